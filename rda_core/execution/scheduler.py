"""One worker thread for many viewers: the most urgent task first, equal tasks once, and unwanted ones never."""

import threading
import time
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Any, NamedTuple

from cachetools import LRUCache, TTLCache

from rda_core.errors import Cancelled

KEPT_RESULTS, MOST_VIEWERS = 2000, 500
FORGOTTEN_AFTER = 10.0  # Seconds without a word from a viewer, who has then left the page.


class Urgency(IntEnum):
    """How soon a task is wanted."""

    FIRST = 0  # What a viewer waits for after a move.
    QUICK = 1
    SLOW = 2
    BACKGROUND = 3


class Task(NamedTuple):
    """A piece of work whose result is kept under its key."""

    key: Hashable  # Equal for tasks that give the same.
    urgency: Urgency
    work: Callable[[], Any]


@dataclass(frozen=True)
class _Wish:
    tasks: Sequence[Task]
    teacher: bool
    since: float

    def rank(self, task: Task) -> tuple[bool, bool, Urgency]:
        """A running task is dropped for one of a lower rank."""
        return task.urgency == Urgency.BACKGROUND, not self.teacher, task.urgency


class Scheduler:
    """Each viewer has one list of tasks, which a new list replaces. A task's result is its value or its exception.

    Attributes:
        status: The running task's last line of progress.
    """

    def __init__(self) -> None:
        self.status = "Loading PyTorch"
        self._changed = threading.Condition()
        self._wishes: TTLCache[str, _Wish] = TTLCache(MOST_VIEWERS, FORGOTTEN_AFTER)
        self._results: LRUCache[Hashable, Any] = LRUCache(KEPT_RESULTS)
        self._running: Hashable = None
        self._drop = False
        threading.Thread(target=self._serve, daemon=True).start()

    def wish(self, viewer: str, tasks: Sequence[Task], *, teacher: bool) -> dict[Hashable, Any]:
        """Replace a viewer's tasks, which are done in order. Gives the results that there are so far, by key."""
        with self._changed:
            before = self._wishes.get(viewer)
            same = before is not None and [task.key for task in before.tasks] == [task.key for task in tasks]
            self._wishes[viewer] = _Wish(tasks, teacher, before.since if before and same else time.monotonic())
            if not same:
                self._reconsider()
                self._changed.notify_all()
            return {task.key: self._results[task.key] for task in tasks if task.key in self._results}

    def wait(self, key: Hashable, seconds: float) -> bool:
        """Whether the task is done, after at most so long."""
        with self._changed:
            return self._changed.wait_for(lambda: key in self._results, seconds)

    def checkpoint(self) -> None:
        """For the running task to call between steps. Raises Cancelled once it should make way."""
        if self._drop:
            raise Cancelled

    def say(self, message: str) -> None:
        self.checkpoint()
        self.status = message

    def _next_of_each(self) -> list[tuple[_Wish, Task]]:
        """Each viewer's next task, the most urgent first."""
        firsts = (
            (wish, next((task for task in wish.tasks if task.key not in self._results), None))
            for wish in self._wishes.values()
        )
        waiting = [(wish, task) for wish, task in firsts if task]
        return sorted(waiting, key=lambda each: (each[0].rank(each[1]), each[0].since))

    def _reconsider(self) -> None:
        ranks = [wish.rank(task) for wish, task in self._next_of_each() if task.key == self._running]
        self._drop = not ranks or any(wish.rank(task) < ranks[0] for wish, task in self._next_of_each()[:1])

    def _serve(self) -> None:
        while True:
            with self._changed:
                (_, task), *_ = self._changed.wait_for(self._next_of_each)
                self._running, self._drop = task.key, False
            try:
                result = task.work()
            except Cancelled:
                continue
            except Exception as error:  # The viewer's page raises it again.
                result = error
            with self._changed:
                self._results[task.key] = result
                self._changed.notify_all()
