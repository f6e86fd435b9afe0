"""The count of busy cores, by which threads of one run make way for each other."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager


class Cores:
    """Work that the run is waiting for takes its cores at once. Work that can wait fills what is left."""

    def __init__(self) -> None:
        self._busy = 0
        self._freed = threading.Condition()
        self._own = threading.local()

    @property
    def held(self) -> int:
        """How many the calling thread holds."""
        return getattr(self._own, "count", 0)

    @contextmanager
    def hold(self, count: int, *, once_below: int | None = None) -> Iterator[None]:
        """Count these cores as the calling thread's, unless it holds some already.

        Args:
            once_below: Wait first until fewer than this are busy.
        """
        if self.held:
            yield
            return
        with self._freed:
            self._freed.wait_for(lambda: once_below is None or self._busy < once_below)
            self._busy += count
        self._own.count = count
        try:
            yield
        finally:
            self._own.count = 0
            with self._freed:
                self._busy -= count
                self._freed.notify_all()
