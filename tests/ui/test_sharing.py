"""Who may do what on a shared dashboard. The server itself is tested in browser/test_classroom.py."""

import socket
from types import SimpleNamespace

import pytest

from rda_core import Experiment
from rda_core.cli import main
from rda_core.commands import sharing
from rda_core.errors import LabError
from rda_core.execution import runner
from rda_core.planning import estimate
from rda_core.store import launch, queue, sweeps
from rda_core.store.records import Outcome
from rda_core.store.run import create
from rda_core.ui.classroom import access, gate, limits


@pytest.fixture
def become(home, monkeypatch):
    """become("teacher") or become(any student's name) changes who is at the browser."""
    room, jars = gate.Classroom(gate.Keys(), "http://127.0.0.1:1"), {}
    monkeypatch.setattr(gate, "classroom", room)
    monkeypatch.setattr(launch, "ensure_worker", lambda: None)

    def switch(name):
        key = room.keys.teacher if name == "teacher" else room.keys.students
        jars[name] = {room.cookie: room.admit(key, jars.get(name, {}))} if name else {}
        monkeypatch.setattr(access.st, "context", SimpleNamespace(cookies=jars[name]))

    return switch


def toy(**settings):
    return Experiment.preset("toy", **settings)


def test_only_a_key_earns_a_cookie_and_a_students_cannot_be_made_the_teachers():
    room = gate.Classroom(gate.Keys(), "")
    student = room.admit(room.keys.students.upper(), {})
    name, _, signature = student.partition(".")
    assert room.viewer({room.cookie: student}) == name != gate.HOST
    assert room.viewer({room.cookie: room.admit(room.keys.teacher, {})}) == gate.HOST
    assert [room.viewer({room.cookie: edited}) for edited in ("", ".", f".{signature}", f"x.{signature}", "é")] == [
        None
    ] * 5
    assert [room.admit(key, {}) for key in ("", "é", room.keys.teacher[:-1])] == [None] * 3
    once = room.once
    assert room.admit(once, {})
    assert room.admit(once, {}) is None


def test_a_failure_tells_students_no_path(become, home):
    run = create(toy())
    run.end(Outcome(status="failed", seconds=1, message=f"the disk that holds {home} is full"))
    become("teacher")
    assert str(home) in access.problem(run)
    become("ada")
    assert access.problem(run) == "your teacher can see why"


def test_students_see_nothing_made_from_the_teachers_data(become, tmp_path):
    public, private = create(toy()), create(toy(target=str(tmp_path)))
    sweeps.record(toy(), {"source": ["toy-source", str(tmp_path)]})
    open_sweep = sweeps.record(toy(), {"blocks": [1, 2]})
    become("teacher")
    assert (len(access.runs()), len(access.sweeps())) == (2, 2)
    become("ada")
    assert [run.run_id for run in access.runs()] == [public.run_id]
    assert [sweep.sweep_id for sweep in access.sweeps()] == [open_sweep.sweep_id]
    with pytest.raises(LabError, match="there is no run"):
        access.open_run(private.run_id)
    become(None)
    with pytest.raises(LabError, match="Open the link"):
        access.runs()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"source": "."}, "source: students can choose from"),
        ({"target": "no/such/folder"}, "target: students can choose from"),
        ({"target": "usps"}, "target: students can choose from"),  # It would be downloaded.
        ({"epochs": 10_000, "budget": 100}, "too long"),
        ({"image_size": 512}, "image_size"),
        ({"batch_size": 2}, "batch_size"),
        ({"blocks": 41}, "blocks"),
    ],
)
def test_students_launch_only_small_runs_on_built_in_data(become, settings, message):
    become("ada")
    with pytest.raises(LabError, match=message):
        access.launch(toy(**settings))
    assert not queue.waiting()


def test_students_may_run_the_demo_but_no_resnet(become):
    become("ada")
    access.check(Experiment.preset("demo"))
    with pytest.raises(LabError, match="ResNets"):
        access.check(Experiment.preset("demo", student="resnet18"))


def test_the_queue_is_fair_and_students_stop_only_what_is_theirs_alone(become):
    become("ada")
    first, second = (access.launch(toy(seed=seed), "a rude name") for seed in range(limits.RUNS_EACH))
    with pytest.raises(LabError, match="You have 2 runs"):
        access.launch(toy(seed=9))
    assert first.request.name == ""
    become("bob")
    bobs = access.launch(toy(seed=5))
    assert access.launch(toy(seed=0)).run_id == first.run_id
    for action, run in ((access.cancel, first), (access.cancel, second), (access.delete, bobs)):
        with pytest.raises(LabError, match="Only the teacher"):
            action(run)
    become("teacher")
    teachers = access.launch(toy(seed=6))
    assert [run.run_id for run in queue.waiting()] == [run.run_id for run in (teachers, first, bobs, second)]

    become("ada")
    assert not access.may_steer(first)  # Bob waits for it too.
    access.cancel(second)
    assert second.status == "cancelled"
    bobs.end(Outcome(status="done", seconds=1))
    assert access.launch(toy(seed=5)).run_id == bobs.run_id


def test_links_use_a_real_interface_and_are_new_unless_kept(home, monkeypatch, capsys):
    cards = {
        "lo": "127.0.0.1",
        "docker0": "172.17.0.1",
        "eth0": "169.254.3.3",
        "down": "192.0.2.9",
        "wlan0": "192.0.2.7",
    }
    listed = {name: [SimpleNamespace(family=socket.AF_INET, address=address)] for name, address in cards.items()}
    monkeypatch.setattr(sharing.psutil, "net_if_addrs", lambda: listed)
    monkeypatch.setattr(
        sharing.psutil, "net_if_stats", lambda: {name: SimpleNamespace(isup=name != "down") for name in cards}
    )
    monkeypatch.setattr(gate, "classroom", None)
    assert sharing.network_addresses() == ["192.0.2.7", "172.17.0.1"]

    def links(same):
        sharing.open_class(sharing.EVERYWHERE, 8501, same_links=same)
        return capsys.readouterr().out.splitlines()[:2]

    first, kept, new = links(False), links(True), links(False)
    assert first == kept
    assert not set(first) & set(new)
    assert all("http://192.0.2.7:8501/?key=" in line for line in first)


def test_no_address_is_opened_without_links(home, capsys):
    assert main(["app", "--address", "127.0.0.1"]) == 1
    assert "needs --share" in capsys.readouterr().err


@pytest.mark.parametrize(
    "experiment",
    [toy(epochs=10_000), toy(blocks=40, epochs=2_000), Experiment(attack="clbd", source_epochs=1_000, attack_images=0)],
)
def test_many_small_steps_and_an_attackers_own_training_count_against_a_students_turn(become, experiment):
    become("ada")
    access.check(toy())
    access.check(Experiment.preset())
    with pytest.raises(LabError, match="too long for a student's turn"):
        access.check(experiment)


def test_a_students_run_that_overruns_is_stopped_and_they_are_told_why(become, monkeypatch):
    become("ada")
    theirs, teachers = access.launch(toy(epochs=100)), create(toy(epochs=5))
    monkeypatch.setattr(estimate, "STUDENT_OVERRUN", 0)
    with pytest.raises(LabError, match="overran"):
        runner.execute(theirs)
    runner.execute(teachers)
    assert (theirs.status, teachers.status) == ("failed", "done") and "lower the budget" in access.problem(theirs)
