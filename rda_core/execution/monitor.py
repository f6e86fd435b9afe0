"""A run's progress, time left and request to stop. Blocks report to it from their own threads."""

import threading
import time
from collections import defaultdict
from collections.abc import Callable

from rda_core.errors import Cancelled, LabError
from rda_core.planning import estimate
from rda_core.store.queue import OVERRAN
from rda_core.store.records import Progress
from rda_core.store.run import StoredRun

_INTERVAL = 0.25  # Seconds between lines of progress, and between looks for a request to stop.
_PRIOR = 3.0  # Reference seconds that the machine's earlier pace counts for, against this run's own.


class Monitor:
    """Writes a run's progress, estimates the time left and notices a request to stop."""

    def __init__(self, run: StoredRun, watch: Callable[[Progress], None] | None) -> None:
        self._run, self._watch = run, watch
        self._lock = threading.Lock()
        self._start = self._planned = self._written = self._looked = time.monotonic()
        self._work: dict[str, float] = {}
        self._done: dict[str, float] = defaultdict(float)
        self._skipped = 0.0
        self._pace = 1.0
        self._stage, self._message = "data", ""

    def plan(self, work: dict[str, float], pace: float) -> None:
        """Set the reference seconds of each task (see `estimate.work`)."""
        self._work, self._pace, self._planned = work, pace, time.monotonic()

    def check(self) -> None:
        if time.monotonic() - self._looked > _INTERVAL:
            if self._run.asked_to_stop:
                raise Cancelled
            self._check_turn()
            self._looked = time.monotonic()

    def _check_turn(self) -> None:
        """Stop a student's run that takes far longer than it was allowed, since a whole class waits behind it."""
        allowed = estimate.STUDENT_SECONDS * estimate.STUDENT_OVERRUN
        if self._run.request.owner and time.monotonic() - self._start > allowed:
            request = StoredRun(self._run.run_id).request  # The teacher may have asked for it too by now.
            if request.owner and not request.sweep:
                raise LabError(f"{OVERRAN} of {allowed / 60:g} minutes; lower the budget, or switch a stage off")

    def say(self, message: str, stage: str | None = None) -> None:
        self.check()
        with self._lock:
            self._stage, self._message = stage or self._stage, message
            self._write()

    def advance(self, task: str, share: float, cached: bool = False) -> None:
        with self._lock:
            share = min(share, 1 - self._done[task])
            self._done[task] += share
            self._skipped += cached * share * self._work.get(task, 0)
            if time.monotonic() - self._written > max(_INTERVAL, (self._written - self._start) / 500):
                self._write()

    def spent(self) -> tuple[float, float]:
        """The reference seconds really worked through, and the real seconds that they took."""
        return self._finished() - self._skipped, time.monotonic() - self._planned

    def _finished(self) -> float:
        return sum(seconds * self._done[task] for task, seconds in self._work.items())

    def _write(self) -> None:
        self._written = time.monotonic()
        total, finished = sum(self._work.values()), self._finished()
        reference, real = self.spent()
        pace = (real + _PRIOR * self._pace) / (reference + _PRIOR)
        progress = Progress(
            stage=self._stage,
            message=self._message,
            fraction=min(1.0, finished / total) if total else 0.0,
            seconds=self._written - self._start,
            seconds_left=max(0.0, total - finished) * pace if total else None,
        )
        self._run.append("progress.jsonl", progress)
        if self._watch:
            self._watch(progress)
