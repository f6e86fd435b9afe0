"""The run being looked at. It is named in the address, and follows the viewer from page to page."""

from collections.abc import Collection
from typing import Any

import streamlit as st

from rda_core.analysis import labels, text
from rda_core.config import Experiment
from rda_core.errors import LabError
from rda_core.store.run import StoredRun
from rda_core.ui.classroom import access
from rda_core.ui.shared import address, frame, linked

_LISTED = 50
_OF_ONE_RUN = ("points", "image", "block", "classes", "beside", "sheet", "preset", "name")


def select(run_id: str | None, **values: object) -> None:
    """Look at this run from now on. What was picked or edited in another run means nothing in it."""
    address.put(**dict.fromkeys((*_OF_ONE_RUN, *Experiment.fields())) | {"run": run_id} | values)


def forget(run_ids: Collection[str]) -> None:
    """Stop looking at a run that has been deleted."""
    if address.get("run") in run_ids:
        address.put(run=None)


def current(*, or_newest: bool = True, only_live: bool = False) -> StoredRun | None:
    """The run in the address, else the one last looked at, else the newest (with `only_live`, if it is not over)."""
    run = None
    if run_id := address.get("run"):
        try:
            run = access.open_run(run_id)
        except LabError:
            st.warning(f"There is no run {text.markdown(run_id[:64])} here. It may have been deleted.")
    elif or_newest:
        run = next(iter(access.runs()), None)
        if (
            run
            and only_live
            and (run.status not in ("queued", "running") or run.request.sweep or not access.may_steer(run))
        ):
            run = None
    address.put(run=run and run.run_id)
    return run


def menu(place: Any, run: StoredRun | None) -> None:
    """A menu of the latest runs, put in `place`: the row that `frame.header` returns."""
    listed = labels.with_ids([*access.runs()[:_LISTED], *filter(None, [run])])
    if not listed:
        return
    # A new widget for each run on show: an old one may yet report its old value, and would pull the page back to it.
    key = f"run-menu-{hash((run and run.run_id, *listed.values()))}"
    place.selectbox(
        "Run",
        list(listed),
        index=None,
        format_func=listed.__getitem__,
        placeholder="Open an earlier run",
        required=True,
        label_visibility="collapsed",
        width=480,
        **linked.showing(key, run and run.run_id, select),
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
