"""Variants and any number of axes: from a file, the command line and Python, to a table and an archive."""

import csv
import json
import shlex
import tomllib
from zipfile import ZipFile

import pytest

import rda_core
from rda_core import Experiment, LabError
from rda_core.analysis import grid
from rda_core.cli import main
from rda_core.commands import sweep as command
from rda_core.config import read_file
from rda_core.planning import reproduce
from rda_core.store import files, sweep_archive, sweeps
from rda_core.store.records import Outcome
from rda_core.ui.shared import reporting
from tests.page_visits import _no_other_processes, visit, words  # noqa: F401

FILE = """
preset = "playground"
attack_images = 0
[variants.one]
blocks = 1
relabel = false
[variants."ours, all"]
relabel = true
trigger-size = "auto"
[vary]
attack = ["badnet", "sig"]
poison-ratio = [0.01, 0.1]
seed = [0, 1]
"""


@pytest.fixture
def described(tmp_path):
    (path := tmp_path / "table.toml").write_text(FILE, encoding="utf-8")
    return path


def planned(path):
    written, vary = read_file(path)
    return Experiment.written(written), vary


@pytest.fixture
def filled(home, described):
    """Attack success tells the cell: 10 points for the attack, the ratio's tenth, and 2 points for the seed."""
    stored = sweeps.record(*planned(described))
    for cell in stored.cells:
        run, values = stored.prepare(cell), cell.values
        success = 0.1 * (values["attack"] == "sig") + values["poison_ratio"] / 10 + 0.02 * values["seed"]
        stages = {"undefended": 1.0, "vote": 0.5 + success} | ({"relabel": success} if run.config.relabel else {})
        rest = {"model": "edges", "members": 1, "attack_images": 0}
        scores = {stage: {"metrics": {"attack_success": value}} | rest for stage, value in stages.items()}
        files.write_json(run.folder / "scores.json", scores)
        run.end(Outcome(status="done", seconds=1))
    return rda_core.SweepResult(stored.sweep_id)


def test_the_table_names_each_rows_stage_beside_the_baseline(filled, tmp_path, capsys):
    latex = filled.table().to_latex()
    assert r"Stage & Attack success, undefended & Attack success & Seeds" in latex
    rows = filled.table().rows
    assert (rows[0][0], *rows[0][3:]) == ("one", grid.stage_title("vote"), "100.0 ± 0.0", "51.1 ± 1.4", 2)
    assert rows[-1][3:6] == [grid.stage_title("relabel"), "100.0 ± 0.0", "12.0 ± 1.4"]
    last = list(csv.DictReader(filled.table().to_csv().decode("utf-8-sig").splitlines()))[-1]
    assert (last["Variant"], last["Stage"], float(last["Attack success"])) == (
        "ours, all",
        "relabel",
        pytest.approx(0.12),
    )

    command.show(filled, json=False, output=tmp_path / "runs.csv", latex=tmp_path / "table.tex")
    assert "12.0 ± 1.4" in capsys.readouterr().out
    assert (tmp_path / "table.tex").read_text(encoding="utf-8") == latex
    first = next(csv.DictReader((tmp_path / "runs.csv").read_text("utf-8-sig").splitlines()))
    assert [first[name] for name in ("variant", "blocks", "relabel", "seed")] == ["one", "1", "False", "0"]


def test_a_figure_overlays_the_variants_at_the_picked_attack(filled):
    lines = [trace for trace in filled.figure(attack="sig").data if trace.mode == "lines+markers"]
    assert {line.name: line.y for line in lines} == {
        "one": pytest.approx((0.611, 0.62)),
        "ours, all": pytest.approx((0.111, 0.12)),
    }
    with pytest.raises(LabError, match="pick a value"):
        filled.figure()


def test_the_page_and_the_report_set_a_third_axis_side_by_side(filled):
    both, one = (words(visit("what_if", sweep=filled.sweep_id, **pick)) for pick in ({}, {"pick-attack": "value-2"}))
    assert both.count("(attack ") == 4  # A map and a chart of curves for each.
    assert one.count("(attack SIG") == one.count("(attack ") == 2
    assert "(attack SIG" in reporting.document(filled)


def test_each_printed_form_gives_the_same_grid(filled, described, tmp_path, monkeypatch):
    wanted, forms, planned_ones = sweeps.plan(*planned(described)), reproduce.of_sweep(filled, powershell=False), []
    (again := tmp_path / "again.toml").write_text(forms["toml"], encoding="utf-8")
    monkeypatch.setattr(
        command.cost, "of", lambda each, say: planned_ones.append(each) or Outcome(status="done", seconds=1)
    )
    assert main(["sweep", str(again), "--dry-run"]) == 0
    assert main([*shlex.split(forms["command"], comments=True)[1:], "--dry-run"]) == 0
    assert planned_ones == [wanted, wanted]
    assert main(["run", str(described)]) == 1


def test_a_sweep_trains_from_python_and_moves_to_another_machine(tmp_path, monkeypatch, capsys):
    base = Experiment.preset("playground", attack_images=0, relabel=False)
    result = rda_core.sweep(base, variants={"one": {"blocks": 1}, "three": {"blocks": 3}})
    frame = result.to_frame().query("stage == 'vote'")
    assert list(frame["blocks"]) == [1, 3]
    assert list(frame["clean_accuracy"]) == [run.metrics["clean_accuracy"] for run in result.finished()]
    assert f"{frame['clean_accuracy'].iloc[1] * 100:.1f}" in result._repr_html_()

    packed = tmp_path / "sweep.zip"
    assert main(["runs", "archive", result.sweep_id[-6:], "-o", str(packed)]) == 0
    with ZipFile(packed) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    settings = members[f"{result.sweep_id}/settings.toml"].decode()
    assert "torch " in settings.splitlines()[0]
    assert tomllib.loads(settings)["precision"] == result.finished()[0].settings.precision != "auto"

    rows = result.rows()
    monkeypatch.setenv("RDA_HOME", str(tmp_path / "elsewhere"))
    assert main(["runs", "verify", str(packed)]) == 0
    assert capsys.readouterr().out.count(": verified") == 2
    assert sweep_archive.unpack(packed).rows() == sweep_archive.unpack(packed).rows() == rows

    def edited(name, change):
        with ZipFile(packed, "w") as archive:
            for member, content in members.items():
                archive.writestr(member, json.dumps(change(json.loads(content))) if member.endswith(name) else content)
        return packed

    other = sweep_archive.unpack(edited("001/outcome.json", lambda outcome: outcome | {"seconds": 7}))
    assert (other.status, other.finished()[1].outcome.seconds, len(sweeps.all_sweeps())) == ("done", 7, 2)
    swapped = {"variants": {"one": {"blocks": 3}, "three": {"blocks": 1}}}
    with pytest.raises(LabError, match="does not have the blocks"):
        sweep_archive.unpack(edited("sweep.json", lambda request: request | swapped))
