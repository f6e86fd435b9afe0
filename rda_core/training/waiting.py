"""Waiting for other threads in short spells, because on Windows an untimed wait ignores Ctrl-C."""

from collections.abc import Sequence
from concurrent.futures import FIRST_EXCEPTION, Future, wait


def results[R](futures: Sequence[Future[R]]) -> list[R]:
    """Every result, in order. A failure is raised as soon as there is one."""
    pending = set(futures)
    while pending:
        done, pending = wait(pending, 0.2, FIRST_EXCEPTION)
        for future in done:
            future.result()
    return [future.result() for future in futures]
