"""Users' text stays text wherever it is written."""

import csv
import io

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from rda_core.analysis import text
from rda_core.analysis.tables import Table
from rda_core.plots import images, style
from rda_core.ui.features import selection


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.text("ab 1![]()<>*_`#&;\\|~$:/@.-\n", min_size=1))
def test_markdown_reads_escaped_text_as_that_text_alone(name):
    [block] = MarkdownIt("commonmark").parseInline(text.markdown(name))
    assert {token.type for token in block.children} <= {"text"}
    assert "".join(token.content for token in block.children).replace("\u2060", "") == " ".join(name.split())


def test_plotly_sees_no_tag_template_or_formula():
    assert text.plotly("<a href='x'>%{y}$") == "&lt;a href='x'&gt;%&#123;y}&#36;"


def test_a_table_is_harmless_in_every_format():
    table = Table(["Class", "Share", "Images"], [["=1+1", 0.1234, 1200], ["<b>50%_&</b>", None, -3]])
    assert list(csv.reader(io.StringIO(table.to_csv().decode("utf-8-sig")))) == [
        ["Class", "Share", "Images"],
        ["'=1+1", "0.1234", "1200"],
        ["<b>50%_&</b>", "", "-3"],
    ]
    assert r"=1+1 & 12.3\% & 1,200 \\" in table.to_latex()
    assert r"\textless{}b\textgreater{}50\%\_\&" in table.to_latex()
    assert "<b>" not in table.to_html()


def test_a_caption_cannot_leave_its_tag():
    shown = images.gallery_html(np.zeros((1, 1, 4, 4), np.uint8), ['"><script>'])
    assert "<script>" not in shown
    assert "&quot;&gt;&lt;script&gt;" in shown


@pytest.mark.parametrize(("seconds", "words"), [(0.2, "1 s"), (45, "45 s"), (600, "10 min"), (9000, "2.5 hours")])
def test_durations(seconds, words):
    assert text.duration(seconds) == words


def test_the_31_office_classes_have_31_colours():
    assert len({style.class_colour(index) for index in range(31)}) == 31


@settings(max_examples=50, derandomize=True, deadline=None)
@given(st.sets(st.integers(0, 1499), min_size=1))
def test_a_selection_survives_a_link(points):
    assert selection.decode(selection.encode(points), 1500) == sorted(points)


def test_a_mangled_selection_is_no_selection():
    assert selection.decode("é", 10) == selection.decode("A", 10) == []
    assert selection.decode(selection.encode([3, 50]), 10) == [3]
