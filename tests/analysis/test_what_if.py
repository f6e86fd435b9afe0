"""Sweeps' grids, comparisons and reports."""

import html
import json
import re

import pytest

from rda_core.analysis import grid, labels
from rda_core.cli import main
from rda_core.config import Experiment
from rda_core.errors import LabError
from rda_core.plots import comparison
from rda_core.plots import sweeps as charts
from rda_core.store import files, sweeps
from rda_core.store.records import Outcome
from rda_core.store.run import create
from rda_core.ui.shared import reporting
from rda_core.ui.what_if.sweep_form import parse

SUCCESS = {(0.01, 1): (0.9, 1.0), (0.01, 5): (0.05, 0.15), (0.01, 20): (0.02, 0.02)}
SUCCESS |= {(0.1, 1): (1.0, 1.0), (0.1, 5): (0.8, 0.6), (0.1, 20): (0.1, 0.3)}
MARKUP = "</script><img src=x onerror=alert(1)>"


def finish(run, success, clean=0.9):
    stages = {"undefended": (0.95, 1.0), "vote": (clean, success)}
    scores = {
        stage: {"metrics": {"clean_accuracy": right, "attack_success": fooled}}
        | {"model": "lenet5", "members": 1, "attack_images": 0}
        for stage, (right, fooled) in stages.items()
    }
    files.write_json(run.folder / "scores.json", scores)
    run.end(Outcome(status="done", seconds=1))
    return run


def fill(sweep, but=()):
    for cell in sweep.unfinished():
        if (place := (cell.values["poison_ratio"], cell.values["blocks"])) not in but:
            finish(sweep.prepare(cell), SUCCESS[place][cell.values["seed"]])
    return grid.of(sweep)


@pytest.fixture
def sweep(home, tiny):
    return sweeps.record(tiny(), {"blocks": [20, 1, 5], "poison_ratio": [0.1, 0.01], "seed": [0, 1]}, name=MARKUP)


def test_the_map_holds_means_over_seeds_in_order_with_blocks_across(sweep):
    filled = fill(sweep)
    assert filled.axes == {"poison_ratio": [0.01, 0.1], "blocks": [1, 5, 20]}
    assert str(filled.at((0.1, 5), "attack_success", "vote")) == "70.0% ± 14.1"
    heat, *_, clickable = charts.heat_map(filled, "attack_success", "vote").data
    assert [list(row) for row in heat.z] == [pytest.approx([0.95, 0.1, 0.02]), pytest.approx([1, 0.7, 0.2])]
    [index] = clickable.customdata[4]
    opened = next(cell for cell in sweep.cells if cell.run_id == filled.run_ids[filled.places[index]][0])
    assert (clickable.x[4], clickable.base[4]) == (1, 0.5)
    assert opened.values == {"blocks": 5, "poison_ratio": 0.1, "seed": 0}


def test_a_half_filled_map_says_which_cells_lack_a_seed(sweep):
    for cell in sweep.unfinished()[:7]:
        finish(sweep.prepare(cell), 0.5)
    made = charts.heat_map(grid.of(sweep), "attack_success", "vote")
    assert sorted(made.data[1].text) == ["50.0%<br>(1 of 2 seeds)"] * 5 + ["50.0%<br>± 0.0"]
    assert "the seeds that have finished, of 2" in made.layout.meta["reading"]


@pytest.mark.parametrize(
    ("typed", "values"),
    [("0,5%, 1%", [0.005, 0.01]), ("0,1; 1,5", ["0.1", "1.5"]), ("1%,3%,10%", [0.01, 0.03, 0.1]), ("1,5", ["1", "5"])],
)
def test_a_decimal_comma_is_one_where_something_else_parts_the_values(typed, values):
    assert parse(typed, numbers=True) == values
    with pytest.raises(LabError, match="1,5 could be one number or several"):
        parse("1,5, 10", numbers=True)


def test_labels_say_what_sets_runs_apart(home, sweep):
    budgets = [create(Experiment(budget=budget)) for budget in (0.25, 0.5, 1)]
    other = create(Experiment(blocks=9))
    found = labels.of([*budgets, other])
    assert [label.partition(" · ")[0] for label in found.values()] == [
        *("budget 0.25", "budget 0.5", "budget 1"),
        "mnist-5k → uci-digits",
    ]
    cells = [sweep.prepare(cell) for cell in sweep.cells[:10]]
    assert len(set(labels.of(cells).values())) == len({label[3:] for label in comparison.labels(cells)}) == 10


def test_the_fewest_blocks_are_provisional_until_smaller_numbers_have_finished(sweep):
    early = fill(sweep, but=[(0.01, 5)])
    assert [row[:2] for row in charts.enough_table(early, 0.1, "vote").rows] == [
        ["1%", "20 so far"],
        ["10%", "none of these"],
    ]
    filled = fill(sweep)
    assert [answer.place for answer in filled.enough_blocks(0.1, "vote")] == [(0.01, 5), None]
    assert [answer.place for answer in filled.enough_blocks(0.2, "vote")] == [(0.01, 5), (0.1, 20)]
    assert [(shape.x0, shape.y0) for shape in charts.heat_map(filled, "clean_accuracy", "vote", 0.1).layout.shapes] == [
        (0.56, -0.42)
    ]


def test_a_band_is_one_standard_deviation_either_way(sweep):
    *_, band, line = charts.curves(fill(sweep), "vote")[-1].data
    assert (line.x, line.y) == ((1, 5, 20), pytest.approx((1, 0.7, 0.2)))
    assert (band.y[1], band.y[-2]) == pytest.approx((0.7 + 0.02**0.5, 0.7 - 0.02**0.5))


def test_values_are_read_as_people_type_them():
    assert parse("0.7%, 3 %;10%  0.2,", numbers=True) == [0.007, 0.03, 0.1, "0.2"]
    assert parse("my photos/a, usps", numbers=False) == ["my photos/a", "usps"]


def test_a_comparison_shows_only_what_differs_and_changes_against_the_baseline(home, tiny):
    runs = [finish(create(tiny(blocks=blocks)), *figures) for blocks, figures in ((1, (1.0, 0.9)), (9, (0.25, 0.8)))]
    assert comparison.differing(runs) == ["blocks"]
    table = comparison.changes_table(runs, runs[1], grid.FINAL).to_latex()
    assert r"A: blocks 1 & 90.0\% & +10.0 & 100.0\% & +75.0" in table
    assert comparison.cautions(runs) == []
    assert "different test images" in comparison.cautions([*runs, finish(create(tiny(target="usps")), 0)])[0]


def test_a_sweeps_report_keeps_its_name_as_text_and_holds_the_whole_grid(sweep):
    fill(sweep)
    page = reporting.document(sweep)
    assert MARKUP not in page
    assert html.escape(MARKUP) in page
    data = json.loads(re.search('<script id="data" type="application/json">(.*?)</script>', page)[1])
    assert data["grid"]["places"][4][1][1] == [0.7, "70.0% ± 14.1"]


def test_rda_report_writes_one_file_and_refuses_what_has_no_results(stored, tiny, tmp_path, capsys):
    assert main(["report", stored.run_id, "-o", str(tmp_path)]) == 0
    [file] = tmp_path.iterdir()
    assert f"{stored.metrics['clean_accuracy']:.1%}" in file.read_text(encoding="utf-8")
    assert main(["report", stored.run_id, "-o", str(tmp_path / "notes.txt")]) == 1
    assert main(["report", "nothing-like-it"]) == 1
    assert "there is no run" in capsys.readouterr().err
    assert list(tmp_path.iterdir()) == [file]
