"""The count of busy cores, by which threads of one run make way for each other."""

import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager


class Cores:
    """Work that the run is waiting for takes its cores at once. Work that can wait fills what is left."""

    def __init__(self) -> None:
        self._busy = 0
        self._freed = threading.Condition()
        self._own = threading.local()

    @contextmanager
    def hold(self, count: int) -> Iterator[None]:
        """Count these cores as the calling thread's, unless it holds some already."""
        before = self._held()
        self._own.count = before or count
        self._add(0 if before else count)
        try:
            yield
        finally:
            self._own.count = before
            self._add(0 if before else -count)

    def lender(self, total: int) -> Callable[[], AbstractContextManager[None]]:
        """For the calling thread's workers: a block that waits for one of its cores, or for an idle one of `total`."""
        spare = self._held()

        @contextmanager
        def one() -> Iterator[None]:
            nonlocal spare
            with self._freed:
                self._freed.wait_for(lambda: spare or self._busy < total)
                lent = min(spare, 1)
                spare, self._busy = spare - lent, self._busy + 1 - lent
            self._own.count = 1
            try:
                yield
            finally:
                self._own.count = 0
                with self._freed:
                    spare += lent
                    self._add(lent - 1)

        return one

    def _held(self) -> int:
        return getattr(self._own, "count", 0)

    def _add(self, count: int) -> None:
        with self._freed:
            self._busy += count
            self._freed.notify_all()
