"""The queue's order and bookkeeping. No worker runs here: the tests take its place."""

import json
import threading

import pytest

from rda_core import Experiment, LabError
from rda_core.errors import Cancelled
from rda_core.execution.runner import recording
from rda_core.store import launch, queue
from rda_core.store.records import Progress
from rda_core.store.run import StoredRun, all_runs, holding


@pytest.fixture(autouse=True)
def started(home, monkeypatch):
    """The workers that would have been started."""
    calls = []
    monkeypatch.setattr(launch, "detached", lambda module, *arguments: calls.append(arguments[0]))
    return calls


def ask(seed, **who):
    return queue.submit(Experiment(seed=seed), **who)


def serve():
    with queue.taking_next() as run, recording(run):
        return run.config.seed


def test_the_host_goes_first_then_students_in_turns_then_sweeps():
    ask(0, sweep="s")
    for seed in (1, 2, 3):
        ask(seed, owner="eager")
    ask(4, owner="patient")
    ask(5, owner="patient")
    ask(6)
    promised = [run.config.seed for run in queue.waiting()]
    assert promised == [serve() for _ in range(7)] == [6, 1, 4, 2, 5, 3, 0]


def test_a_student_who_was_just_served_waits_for_a_newcomer():
    ask(0, owner="eager")
    ask(1, owner="eager")
    serve()
    ask(2, owner="new")
    assert [serve(), serve()] == [2, 1]


def test_people_who_ask_at_once_for_the_same_run_share_it():
    asking = [threading.Thread(target=ask, args=(0,), kwargs={"owner": str(number)}) for number in range(6)]
    for thread in asking:
        thread.start()
    for thread in asking:
        thread.join()
    assert len(all_runs()) == 1


def test_a_shared_run_takes_the_hosts_place_and_is_the_hosts():
    ask(0, owner="a")
    theirs = ask(1, owner="b")
    ours = ask(1)
    assert (ours.run_id, ours.request.owner) == (theirs.run_id, "")
    assert serve() == 1


@pytest.mark.parametrize(("seconds_left", "gives_way"), [(600, True), (2, False)])
def test_a_long_sweep_cell_gives_way_to_the_host(seconds_left, gives_way):
    ask(0, sweep="s")
    with pytest.raises(Cancelled), queue.taking_next() as cell, recording(cell):
        cell.append("progress.jsonl", Progress(stage="", message="", fraction=0, seconds=1, seconds_left=seconds_left))
        ask(1, owner="student")
        assert not cell.asked_to_stop
        ask(2)
        assert cell.asked_to_stop == gives_way
        raise Cancelled
    assert [run.config.seed for run in queue.waiting()] == ([2, 1, 0] if gives_way else [2, 1])


def test_cancel_and_resume():
    run = ask(0)
    queue.cancel(run)
    assert (run.status, queue.waiting()) == ("cancelled", [])
    queue.resume(run)
    with pytest.raises(Cancelled), queue.taking_next() as taken, recording(taken):
        queue.cancel(run)
        assert taken.asked_to_stop
        assert ask(0).run_id != run.run_id  # A run on its way out is not shared.
        raise Cancelled
    assert run.status == "cancelled"
    queue.resume(run)
    assert (run.status, run.asked_to_stop) == ("queued", False)
    serve()
    with pytest.raises(LabError, match="is done"):
        queue.resume(run)


def test_deleting_a_running_run_stops_it_first():
    run = ask(0)
    with queue.taking_next() as taken, recording(taken):
        deleting = threading.Thread(target=queue.delete, args=(run,))
        deleting.start()
        while not taken.asked_to_stop:
            deleting.join(0.01)
        assert run.folder.exists()
    deleting.join()
    assert list(run.folder.parent.iterdir()) == []


def test_find_takes_a_setting_that_is_newer_than_the_run_as_its_default():
    run = ask(0)
    assert queue.find(Experiment()) is None
    serve()
    request = json.loads((run.folder / "run.json").read_text())
    del request["config"]["margin"]
    (run.folder / "run.json").write_text(json.dumps(request))
    assert queue.find(Experiment()).run_id == run.run_id
    assert queue.find(Experiment(margin=3)) is None


def test_a_damaged_run_does_not_hold_up_the_queue():
    broken = ask(0)
    ask(1)
    (broken.folder / "run.json").write_text("{")
    assert serve() == 1
    assert "run.json is missing or unreadable" in queue.problem(StoredRun(broken.run_id))


def test_relative_paths_mean_the_askers_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "usps").mkdir()
    (tmp_path / "mine.zip").touch()
    config = queue.submit(Experiment(source="mine.zip/inner", target="usps")).config
    assert (config.source, config.target) == (str(tmp_path / "mine.zip" / "inner"), "usps")


def test_a_live_worker_is_kept_unless_it_would_read_other_data(started, monkeypatch):
    ask(0)
    with holding(launch.presence(started[0])):
        ask(1)
        assert len(started) == 1
        monkeypatch.setenv("RDA_DATA", "elsewhere")
        queue.wake()
    assert [launch.is_wanted(signature) for signature in started] == [False, True]
