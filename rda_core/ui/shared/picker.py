"""The run being looked at. It is named in the address, and follows the viewer from page to page."""

from collections.abc import Collection
from typing import Any

import streamlit as st

from rda_core.analysis import names, text
from rda_core.errors import LabError
from rda_core.store.run import StoredRun
from rda_core.ui.classroom import access
from rda_core.ui.shared import frame

_LISTED = 50


def select(run_id: str | None) -> None:
    """Look at this run from now on. Points and images picked in another run mean nothing in it."""
    st.session_state["run-id"] = run_id
    frame.remember(run=run_id, points=None, image=None)


def forget(run_ids: Collection[str]) -> None:
    """Stop looking at a run that has been deleted."""
    if st.session_state.get("run-id") in run_ids:
        select(None)


def current(*, or_newest: bool = True, only_live: bool = False) -> StoredRun | None:
    """The run in the address, else the one last looked at, else the newest (with `only_live`, if it is not over)."""
    run = None
    if run_id := st.query_params.get("run") or st.session_state.get("run-id"):
        try:
            run = access.open_run(run_id)
        except LabError:
            st.warning(f"There is no run {text.markdown(run_id[:64])} here. It may have been deleted.")
            select(None)
    elif or_newest:
        run = next(iter(access.runs()), None)
        if (
            run
            and only_live
            and (run.status not in ("queued", "running") or run.request.sweep or not access.may_steer(run))
        ):
            run = None
    if run:
        st.session_state["run-id"] = run.run_id
        frame.remember(run=run.run_id)
    return run


def menu(place: Any, run: StoredRun | None) -> None:
    """A menu of the latest runs, put in `place`: the row that `frame.header` returns."""
    listed = {other.run_id: other for other in access.runs()[:_LISTED]} | ({run.run_id: run} if run else {})
    if not listed:
        return
    st.session_state["run-menu"] = run.run_id if run else None
    place.selectbox(
        "Run",
        list(listed),
        index=None,
        format_func=lambda run_id: f"{names.run(listed[run_id])} · {run_id[-6:]}",
        key="run-menu",
        on_change=lambda: select(st.session_state["run-menu"]),
        placeholder="Open an earlier run",
        required=True,
        label_visibility="collapsed",
        width=480,
    )


def page(title: str, lead: str) -> StoredRun:
    """Begin a page about one run: the heading and the menu. Without a run, say what to do and end the page."""
    controls = frame.header(title, lead)
    run = current()
    menu(controls, run)
    if run is None:
        advice = "Choose a run from the menu above." if access.runs() else "There is no run to look at yet."
        st.info(advice, icon=":material/science:")
        frame.link("experiment", "Train one on the Experiment page")
        st.stop()
    return run
