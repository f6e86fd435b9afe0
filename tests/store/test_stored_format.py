"""A run that release 0.1 stored, imported on a machine that lacks its data. Every later release must open it.

If a test here fails, change the code that reads runs, never the stored run.
"""

import csv
from pathlib import Path

import pytest
from page_visits import VIEWS, _no_other_processes, visit, words  # noqa: F401

from rda_core import open_run
from rda_core.cli import main
from rda_core.store import archive


@pytest.fixture
def old(home):
    return open_run(archive.unpack(Path(__file__).parents[1] / "stored" / "format-1.zip").run_id)


def test_its_models_still_give_its_numbers(old):
    assert (old.request.format, list(old.stages)) == (1, ["undefended", "vote", "relabel"])
    images, labels = old.test_set()
    for stage, metrics in old.stages.items():
        for metric, shown in (("clean_accuracy", images), ("poison_accuracy", old.apply_trigger(images))):
            right = old.model(stage)(shown).argmax(1) == labels
            assert right.float().mean().item() == pytest.approx(metrics[metric])
    assert old.votes().shape == (2, len(images))
    assert old.certified_radius().shape == (len(images),)


def test_every_page_draws_it(old):
    for page, query in [*VIEWS, ("inspector", {})]:
        app = visit(page, run=old.run_id, **query)
        assert [error.value for error in app.error if "damaged" in error.value or "built-in" in error.value] == []
        assert app.get("plotly_chart") or app.dataframe or "data:image" in words(app), (page, query)


def test_the_commands_read_it(old, tmp_path, capsys):
    assert main(["runs", "show", old.run_id]) == main(["report", old.run_id, "-o", str(tmp_path)]) == 0
    assert f"{old.metrics['clean_accuracy']:.1%}" in capsys.readouterr().out
    assert main(["runs", "audit", old.run_id]) == 0
    ranking = list(csv.DictReader(capsys.readouterr().out.splitlines()))
    assert sorted(int(row["index"]) for row in ranking) == list(range(old.setup.source_count))
    assert sum(int(row["poisoned"]) for row in ranking) == old.setup.poison_count
