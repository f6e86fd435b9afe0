"""Work beside a run's main line changes no result, and hides no failure."""

import threading

import pytest
import torch

from rda_core import run
from rda_core.errors import LabError
from rda_core.execution.overlap import second_lane
from rda_core.training.compute import Compute, on_threads


def until_stopped(compute):
    while not threading.Event().wait(0.01):
        compute.check()


def test_work_aside_overlaps_the_main_line_and_keeps_its_order():
    done, main_went_on = [], threading.Event()
    with second_lane(Compute(cores=4, light_threads=2)) as lane:
        lane.do(lambda spare: done.append((main_went_on.wait(60), spare.cores, torch.get_num_threads())), aside=True)
        main_went_on.set()
        lane.do(lambda whole: done.append(whole.cores), aside=False)
        lane.do(lambda spare: done.append("last"), aside=True)
    assert done == [(True, 2, 2), 4, "last"]


def test_a_failure_in_the_lane_stops_the_main_line_and_is_the_one_raised():
    def fail(spare):
        raise LabError("the cause")

    compute = Compute(cores=2)
    with pytest.raises(LabError, match="the cause"), second_lane(compute) as lane:
        lane.do(fail, aside=True)
        until_stopped(compute)


@pytest.mark.parametrize("error", [LabError, KeyboardInterrupt])
def test_a_failure_in_the_main_line_stops_the_lane(error):
    with pytest.raises(error), second_lane(Compute(cores=2)) as lane:
        lane.do(until_stopped, aside=True)
        raise error


def test_light_networks_come_out_the_same_on_one_core_and_on_two(tiny, tmp_path, monkeypatch):
    experiment = tiny(relabel=True, robust_training="target-pgd", audit=True, relabel_steps=20, robust_steps=5)
    results = []
    for cores in (1, 2):
        monkeypatch.setenv("RDA_HOME", str(tmp_path / str(cores)))
        with on_threads(cores):
            result = run(experiment)
            assert torch.get_num_threads() == cores
        assert list(result.stages) == ["undefended", "vote", "relabel", "robust"]
        kept = [result.folder / "audit.json", *sorted(result.folder.glob("weights/*/*"))]
        results.append((result.stages, [path.read_bytes() for path in kept]))
    assert results[0] == results[1]


def test_progress_tells_scoring_from_training_on_the_main_line(tiny):
    said = []
    run(tiny(blocks=1), watch=lambda progress: said.append((progress.stage, progress.message.partition(":")[0])))
    assert {(stage, work) for stage in ("undefended", "vote") for work in ("Training", "Scoring")} <= set(said)
