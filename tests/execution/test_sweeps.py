import csv
import json
import statistics

import pytest

from rda_core import Experiment, LabError
from rda_core.cli import main
from rda_core.execution import sweeping
from rda_core.planning import cost
from rda_core.planning.reproduce import command
from rda_core.store import launch, queue, sweeps


@pytest.mark.parametrize(
    ("vary", "message"),
    [
        ({}, "name a setting"),
        ({"blocks": []}, "blocks has no values"),
        ({"blocs": [1]}, "did you mean blocks"),
        ({"poison_ratio": [0.1, 2]}, "poison_ratio"),
        ({"blocks": 5}, "should be a list"),
        ({"variant": ["a"]}, "a name with its settings"),
        ({"variant": {"ours": {"relabl": True}}}, "variant ours: .*did you mean relabel"),
        ({"variant": {"ours": {"blocks": 2}}, "blocks": [1]}, "also varied"),
        ({"blocks": range(1, 10_000), "seed": range(10**6)}, "more than the limit"),
    ],
)
def test_a_bad_grid_is_refused_before_anything_is_stored(vary, message, home):
    with pytest.raises(LabError, match=message):
        sweeps.submit(Experiment(), vary)
    assert sweeps.all_sweeps() == []


def test_values_are_read_as_the_settings_read_them():
    vary = {"poison_ratio": ["0.10", ".1", "0"], "relabel": ["off", "on"]}
    assert sweeps.checked(Experiment(), vary) == {"poison_ratio": [0.1, 0.0], "relabel": [False, True]}


def test_the_cost_counts_shared_stages_once(tiny):
    def seconds(**vary):
        return cost.of(sweeps.plan(tiny(epochs=1000, attack_images=0), vary)).seconds

    one = seconds(blocks=[2])  # The undefended model and the blocks, which take equally long.
    assert seconds(seed=[0, 1, 2]) == pytest.approx(3 * one, rel=0.03)
    assert seconds(blocks=[2, 3, 4]) == pytest.approx(2 * one, rel=0.03)
    assert seconds(epsilon=[0.1, 0.2, 0.3]) == pytest.approx(one, rel=0.03)


def test_a_queued_sweep_fills_the_map_seed_by_seed_and_stops_and_resumes(home, monkeypatch):
    monkeypatch.setattr(launch, "ensure_worker", lambda: None)
    sweep = sweeps.submit(Experiment(), {"blocks": [2, 3], "seed": [0, 1]})
    assert [(run.config.blocks, run.config.seed) for run in queue.waiting()] == [(2, 0), (3, 0), (2, 1), (3, 1)]
    wanted = queue.submit(Experiment(blocks=3, seed=1))
    sweep.stop()
    assert [run.run_id for run in queue.waiting()] == [wanted.run_id]
    queue.delete(wanted)
    assert sweep.status == "stopped"
    again = sweeps.submit(Experiment(blocks=9), {"blocks": ["2", "3"], "seed": [0, 1]})
    assert (again.sweep_id, again.status, len(queue.waiting())) == (sweep.sweep_id, "running", 4)


def test_the_same_command_finishes_a_stopped_sweep(tiny, home, tmp_path, capsys):
    base, vary = tiny(budget=0.1, attack_images=0), {"blocks": [2, 3], "seed": [0, 1]}
    sweep = sweeps.record(base, vary)
    sweeping.drive(sweep, ended=lambda cell: sweep.stop())
    assert [cell.status for cell in sweep.cells] == ["done", None, None, None]
    first = sweep.cells[0].run.outcome

    assert main([*command(base, vary, powershell=False).split()[1:], "--json", "--csv", str(tmp_path / "t.csv")]) == 0
    printed = json.loads(capsys.readouterr().out)
    assert [(run["config"]["blocks"], run["config"]["seed"]) for run in printed] == [(2, 0), (2, 1), (3, 0), (3, 1)]
    assert (sweep.status, sweep.cells[0].run.outcome) == ("done", first)
    assert len(list((home / "cache").glob("*/0000.safetensors"))) == 4 + 2  # One undefended model for each seed.

    figures = [run["stages"]["undefended"]["clean_accuracy"] for run in printed[:2]]
    voted = [run["metrics"]["clean_accuracy"] for run in printed[:2]]
    assert main(["runs", "show", sweep.sweep_id]) == 0
    assert f"{sum(voted) * 50:.1f} ± {statistics.stdev(voted) * 100:.1f}" in capsys.readouterr().out
    rows = list(csv.DictReader((tmp_path / "t.csv").read_text("utf-8-sig").splitlines()))
    assert (len(rows), float(rows[0]["clean_accuracy"])) == (8, figures[0])
