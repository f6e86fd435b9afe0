"""The Playground's scheduler, with tasks that wait for the test."""

import threading

import pytest

from rda_core.errors import LabError
from rda_core.execution.scheduler import Scheduler, Task, Urgency


@pytest.fixture
def busy():
    """A scheduler that is held up until `release`, the names of the tasks that it ran, and a maker of tasks."""
    scheduler, started, release, ran = Scheduler(), threading.Event(), threading.Event(), []
    scheduler.wish("first", [Task("hold", Urgency.FIRST, lambda: (started.set(), release.wait(60)))], teacher=True)
    assert started.wait(60)
    return scheduler, release, ran, lambda name, urgency=Urgency.FIRST: Task(name, urgency, lambda: ran.append(name))


def test_a_drag_leaves_only_its_last_move_and_equal_tasks_run_once(busy):
    scheduler, release, ran, task = busy
    for stop in range(5):
        scheduler.wish("ann", [task(stop)], teacher=False)
    scheduler.wish("ben", [task(4), task("last")], teacher=False)
    release.set()
    assert scheduler.wait("last", 60) and ran == [4, "last"]


def test_the_teacher_goes_first_and_every_move_before_any_curve(busy):
    scheduler, release, ran, task = busy
    scheduler.wish("ann", [task("ann's vote"), task("ann's curve", Urgency.BACKGROUND)], teacher=False)
    scheduler.wish(
        "host", [task("vote"), task("attack", Urgency.SLOW), task("curve", Urgency.BACKGROUND)], teacher=True
    )
    release.set()
    assert scheduler.wait("ann's curve", 60) and ran == ["vote", "attack", "ann's vote", "curve", "ann's curve"]


def test_background_work_gives_way_to_a_move_and_is_taken_up_again():
    scheduler, started, moved, ran = Scheduler(), threading.Event(), threading.Event(), []

    def long():
        ran.append("curve")
        started.set()
        while not moved.wait(0.01):
            scheduler.checkpoint()

    scheduler.wish("ann", [Task("curve", Urgency.BACKGROUND, long)], teacher=True)
    assert started.wait(60)
    scheduler.wish("ben", [Task("move", Urgency.FIRST, lambda: (ran.append("move"), moved.set()))], teacher=False)
    assert scheduler.wait("curve", 60) and ran == ["curve", "move", "curve"]


def test_a_failure_is_the_tasks_result_and_stops_nothing_else(busy):
    scheduler, release, _, task = busy

    def fail():
        raise LabError("the cause")

    tasks = [Task("bad", Urgency.FIRST, fail), task("good")]
    scheduler.wish("ann", tasks, teacher=False)
    release.set()
    assert scheduler.wait("good", 60) and str(scheduler.wish("ann", tasks, teacher=False)["bad"]) == "the cause"
