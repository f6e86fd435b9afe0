"""A run that is not done: its place in the queue or its progress, or what stopped it, and what can be done."""

from collections.abc import Callable, Collection
from itertools import takewhile

import streamlit as st

from rda_core.analysis import text
from rda_core.store import queue
from rda_core.store.run import StoredRun
from rda_core.ui.classroom import access
from rda_core.ui.features import mapping
from rda_core.ui.shared import frame

LIVE = ("queued", "running")


def watch(run: StoredRun, live: Callable[[], None] | None = None) -> None:
    """Show a run's progress, or what stopped it.

    While it trains, `live` is drawn every second, and the whole page after each stage.
    """
    status = run.status
    if status in LIVE:
        _follow(run, len(run.scores), live)
    elif status == "done":
        mapping.prepare(run)
    else:
        _stopped(run, status)


def wait_for(run: StoredRun, ready: bool, what: str) -> None:
    """Watch the run, and end the page here unless it is `ready`. `what` is what the page is waiting to show."""
    watch(run)
    if ready:
        return
    if run.status in LIVE:
        st.info(f"{what} will appear here as soon as they are scored.", icon=":material/hourglass_top:")
    st.stop()


def work_ahead(own: Collection[str] = ()) -> str:
    """What the queue trains before any of these runs, or before a new sweep, as "behind 2 runs"; "" if nothing."""
    ahead = list(takewhile(lambda run: run.run_id not in own, (*queue.running(), *queue.waiting())))
    if not ahead or any(run.run_id in own for run in queue.running()):
        return ""
    progress = ahead[0].progress()
    left = progress and progress.seconds_left
    return f"behind {text.count(len(ahead), 'other run')}" + (
        f" (the one training has about {text.duration(left)} left)" if left else ""
    )


@st.fragment(run_every=1)
def _follow(run: StoredRun, scored: int, live: Callable[[], None] | None) -> None:
    with frame.guarded():
        status = run.status
        if status not in LIVE or len(run.scores) != scored:
            st.rerun()
        mapping.prepare(run)
        fraction, words = _progress(run, status)
        with st.container(horizontal=True, vertical_alignment="center", border=True):
            st.progress(min(1.0, max(0.0, fraction)), text.markdown(words))
            if access.may_steer(run) and st.button("Cancel", icon=":material/stop_circle:", disabled=run.cancelling):
                access.cancel(run)
                st.rerun()
        if live:
            live()


def _progress(run: StoredRun, status: str) -> tuple[float, str]:
    if status == "queued":
        queue.wake()
        return 0, f"Waiting in the queue, {ahead}" if (ahead := work_ahead([run.run_id])) else "Starting"
    progress = run.progress()
    if run.cancelling or progress is None:
        return progress.fraction if progress else 0, "Stopping" if run.cancelling else "Starting"
    left = "" if progress.seconds_left is None else f" · about {text.duration(progress.seconds_left)} left"
    return progress.fraction, progress.message + left


def _stopped(run: StoredRun, status: str) -> None:
    problem = text.markdown(access.problem(run).rstrip("."))
    if status == "damaged":
        st.error(f"This run cannot be opened: {problem}. The other runs are not affected.", icon=":material/error:")
        frame.link("runs", "Go to Runs")
        return
    if status == "cancelled":
        st.info("This run was cancelled.", icon=":material/stop_circle:")
    else:
        st.error(
            f"This run {'failed' if status == 'failed' else 'was interrupted'}: {problem}.", icon=":material/error:"
        )
    if access.may_steer(run) and st.button(
        "Resume", icon=":material/resume:", help="Finished stages and blocks are kept."
    ):
        access.resume(run)
        st.rerun()
