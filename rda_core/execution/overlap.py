"""A second line of work beside a run's main one, for the cores that a light network leaves idle."""

from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace

from rda_core.errors import Cancelled
from rda_core.training.compute import Compute, thread_pool


class Lane:
    """Work is done in the order in which it is given, whether in the lane or not."""

    def __init__(self, compute: Compute, pool: ThreadPoolExecutor) -> None:
        self._compute, self._pool = compute, pool
        self._given: list[Future[None]] = []

    def do(self, work: Callable[[Compute], None], *, aside: bool) -> None:
        """Return at once if the work can be done `aside`, on the spare cores. Otherwise do it now, on all of them."""
        if aside and self._compute.cores > 1:
            self._given.append(self._pool.submit(self._guarded, work))
        else:
            self.wait()
            work(self._compute)

    def wait(self) -> None:
        for future in self._given:
            future.result()

    def _guarded(self, work: Callable[[Compute], None]) -> None:
        with self._compute.failing_together():
            self._compute.check()
            work(replace(self._compute, cores=self._compute.cores - self._compute.light_threads))


@contextmanager
def second_lane(compute: Compute) -> Iterator[Lane]:
    """The block ends when the lane's work has. A failure on either side stops the other, and is the one raised."""
    with thread_pool(1, compute.light_threads) as pool:
        lane = Lane(compute, pool)
        try:
            with compute.failing_together():
                yield lane
                lane.wait()
        except Cancelled:
            lane.wait()  # Raises the lane's own failure, if that was the cause.
            raise
