"""Progress on standard error: a bar in a terminal, and an occasional line in a log."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

import rich.progress

from rda_core.analysis import text
from rda_core.commands.console import err, plain
from rda_core.execution.runner import Watch
from rda_core.store.records import Progress

_LOG_EVERY = 10.0
_LONG = 3600.0


def announce(what: str, seconds: float) -> None:
    err.print(f"{plain(what)}: about {text.duration(seconds)} on a CPU.")
    if seconds > _LONG:
        err.print(
            "Warning: that is long. A GPU or a smaller --budget (such as 0.1) shortens it. "
            "Ctrl-C stops it, and finished stages and blocks are kept.",
            style="yellow",
        )


@contextmanager
def showing() -> Iterator[Watch]:
    columns = (
        rich.progress.BarColumn(20),
        rich.progress.TaskProgressColumn(),
        rich.progress.TextColumn("{task.description}", markup=False),
    )
    bar = rich.progress.Progress(
        *columns, console=err, transient=True, refresh_per_second=4, redirect_stdout=False, disable=not err.is_terminal
    )
    task = bar.add_task("Starting", total=1)
    logged = -_LOG_EVERY

    def watch(progress: Progress) -> None:
        nonlocal logged
        left = f", {text.duration(progress.seconds_left)} left" if progress.seconds_left else ""
        line = plain(progress.message) + left
        bar.update(task, completed=progress.fraction, description=line)
        if bar.disable and time.monotonic() - logged >= _LOG_EVERY:
            logged = time.monotonic()
            err.print(f"{progress.fraction:4.0%} {line}")

    with bar:
        yield watch
