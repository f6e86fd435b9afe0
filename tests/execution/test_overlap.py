"""Work beside a run's main line changes no result, and hides no failure."""

import threading

import pytest
import torch

from rda_core import run
from rda_core.errors import LabError
from rda_core.execution.overlap import lanes
from rda_core.training.compute import Compute, on_threads


def until_stopped(compute):
    while not threading.Event().wait(0.01):
        compute.check()


def test_work_aside_overlaps_the_main_line_and_keeps_its_order():
    done, main_went_on = [], threading.Event()
    with lanes(Compute(cores=4, light_threads=2)) as (lane, _):
        lane.do(lambda: done.append((main_went_on.wait(60), torch.get_num_threads())))
        main_went_on.set()
        lane.do(lambda: done.append("last"))
    assert done == [(True, 2), "last"]


def test_shared_work_keeps_off_a_light_networks_core_and_takes_it_once_it_is_free():
    compute, holding, let_go = Compute(cores=2), threading.Event(), threading.Event()
    together, at_work = threading.Barrier(2), []

    def light_network():
        with compute.lightly():
            holding.set()
            assert compute.each(abs, [-1, -2]) == [1, 2]  # On its own core, though the other is busy.
            let_go.wait(60)

    def item(number):
        at_work.append(number)
        if len(at_work) == 1:
            threading.Event().wait(0.1)
            assert len(at_work) == 1
            let_go.set()
        together.wait(60)

    with lanes(compute) as (lane, _):
        lane.do(light_network)
        holding.wait(60)
        compute.each(item, range(2))
    assert sorted(at_work) == [0, 1]


def test_a_light_networks_shared_work_also_takes_an_idle_core_and_may_share_again():
    compute, together = Compute(cores=2), threading.Barrier(2)

    def item(number):
        together.wait(60)
        return compute.each(abs, [-number, number])

    with compute.lightly():
        assert compute.each(item, [1, 2]) == [[1, 1], [2, 2]]


def test_a_failure_in_one_lane_stops_the_rest_and_is_the_one_raised():
    def fail():
        raise LabError("the cause")

    compute = Compute(cores=2)
    with pytest.raises(LabError, match="the cause"), lanes(compute) as (one, other):
        one.do(lambda: until_stopped(compute))
        other.do(fail)
        until_stopped(compute)


@pytest.mark.parametrize("error", [LabError, KeyboardInterrupt])
def test_a_failure_in_the_main_line_stops_the_lanes(error):
    compute = Compute(cores=2)
    with pytest.raises(error), lanes(compute) as (lane, _):
        lane.do(lambda: until_stopped(compute))
        raise error


def test_light_networks_come_out_the_same_on_one_core_and_on_two(tiny, tmp_path, monkeypatch):
    experiment = tiny(relabel=True, robust_training="target-pgd", audit=True, relabel_steps=20, robust_steps=5)
    experiment = experiment.changed(student="convnet", attack_images=2, epochs=0.2, source="uci-digits", blocks=2)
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
    run(
        tiny(blocks=1, budget=0.1, attack_images=0),
        watch=lambda progress: said.append((progress.stage, progress.message.partition(":")[0])),
    )
    assert {(stage, work) for stage in ("undefended", "vote") for work in ("Training", "Scoring")} <= set(said)
