"""The manual's links lead somewhere, and every table that a benchmark writes has one place."""

import re
from pathlib import Path

import pytest

from benchmarks.tables import PAGES, ROOT


def anchors(page: Path):
    titles = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.M)
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


@pytest.mark.parametrize("page", [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), PAGES[1]], ids=lambda page: page.name)
def test_links_lead_to_a_file_and_a_heading(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        linked = page.parent / file if file else page
        assert linked.exists(), file
        assert not anchor or anchor in anchors(linked), f"{file}#{anchor}"


def test_each_table_stands_once_and_has_rows():
    text = "".join(page.read_text(encoding="utf-8") for page in PAGES)
    tables = re.findall(r"<!-- (\S+) -->(.*?)<!-- end -->", text, re.S)
    assert len(dict(tables)) == len(tables)
    assert not [name for name, rows in tables if rows.strip().count("\n") < 2]
