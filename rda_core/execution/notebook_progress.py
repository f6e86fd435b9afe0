"""A run's progress as a bar under a notebook's cell."""

import html
from collections.abc import Callable

from IPython.display import HTML, display

from rda_core.analysis import text
from rda_core.store.records import Progress


def progress_bar() -> Callable[[Progress], None]:
    """Show a bar under the cell, and give the function that moves it."""
    handle = display(HTML(""), display_id=True)

    def move(progress: Progress) -> None:
        left = f", {text.duration(progress.seconds_left)} left" if progress.seconds_left else ""
        bar = f'<progress value="{progress.fraction:.3f}"></progress> {html.escape(progress.message)}{left}'
        handle.update(HTML("" if progress.message == "Finished" else bar))

    return move
