"""The table of stored runs, and what can be done with those selected."""

import time
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

import streamlit as st

from rda_core.analysis import labels, names, results, text
from rda_core.analysis.tables import Cell, Table
from rda_core.errors import LabError
from rda_core.store import queue
from rda_core.store.run import StoredRun
from rda_core.ui.classroom import access
from rda_core.ui.shared import address, confirm, monitor, picker, show, takeaway

_FIGURES = [names.metric(metric) for metric in results.HEADLINE]
COLUMNS = ("Experiment", "Status", *_FIGURES, "Test images", "Seed", "Asked for", "Run")


def rows(runs: Sequence[StoredRun]) -> list[tuple[Cell, ...]]:
    """The cells of COLUMNS for each run."""
    titles = labels.of(runs)
    return [(titles[run.run_id], *_cells(run)) for run in runs]


def _cells(run: StoredRun) -> tuple[Cell, ...]:
    try:
        if (run.folder / "outcome.json").exists():
            return _ended_row(run.folder, run.folder.stat().st_mtime_ns)
        return _row(run)
    except LabError, OSError:
        return ("damaged", *[None] * (len(COLUMNS) - 3), run.run_id)


@lru_cache(maxsize=20_000)
def _ended_row(folder: Path, _version: int) -> tuple[Cell, ...]:
    """The cells of a run that has ended, kept until its folder changes."""
    return _row(StoredRun(folder.name))


def _row(run: StoredRun) -> tuple[Cell, ...]:
    metrics, setup = run.metrics, run.setup
    figures = (metrics.get(metric) for metric in results.HEADLINE)
    asked = time.strftime("%Y-%m-%d %H:%M", time.localtime(run.request.created))
    return (
        run.status,
        *figures,
        setup.test_count if setup else None,
        run.config.seed,
        asked,
        run.run_id,
    )


def table(rows: Sequence[tuple[Cell, ...]], search: str, current: StoredRun | None) -> list[StoredRun]:
    """Show the rows, and give the ticked runs, or else the `current` one if it is listed.

    Ticks are kept by id, since rows move as runs arrive. They end with the search that they were made in.
    """
    ids, memory = [str(cells[-1]) for cells in rows], address.page_memory()
    searched, ticks = memory.get("ticks", (search, []))
    ticked = [run_id for run_id in ticks if run_id in ids and searched == search]
    memory["ticks"] = search, ticked
    key = f"runs-{hash((search, *ids))}"

    def tick() -> None:
        memory["ticks"] = search, (now := [ids[place] for place in st.session_state[key]["selection"]["rows"]])
        if len(now) < 2:
            picker.select(next(iter(now), None))

    columns = {name: [cells[place] for cells in rows] for place, name in enumerate(COLUMNS)}
    columns |= {name: [None if value is None else 100 * float(value) for value in columns[name]] for name in _FIGURES}
    st.dataframe(
        columns,
        key=key,
        on_select=tick,
        selection_default={"selection": {"rows": [ids.index(run_id) for run_id in ticked]}},
        hide_index=True,
        placeholder="–",
        height=min(len(rows), 9) * 35 + 38,
        column_config={name: st.column_config.NumberColumn(format="%.1f%%") for name in _FIGURES},
    )
    show.downloads(lambda: Table(COLUMNS, rows), "runs")
    return [access.open_run(run_id) for run_id in ticked] or ([current] if current and current.run_id in ids else [])


def actions(runs: Sequence[StoredRun]) -> None:
    steerable = [(run, run.status) for run in runs if access.may_steer(run)]
    live = [run for run, status in steerable if status in monitor.LIVE]
    stopped = [run for run, status in steerable if status in queue.RESUMABLE]
    with st.container(horizontal=True, vertical_alignment="center"):
        if st.button("Open", type="primary", icon=":material/open_in_new:", disabled=len(runs) != 1):
            address.open_page("experiment", run=runs[0].run_id)
        for label, icon, action, among in (
            ("Cancel", "stop_circle", access.cancel, live),
            ("Resume", "resume", access.resume, stopped),
        ):
            if st.button(label, icon=f":material/{icon}:", disabled=not among):
                for run in among:
                    action(run)
                st.rerun()
        if st.button("Compare", icon=":material/compare_arrows:", disabled=len(runs) < 2):
            compared = ",".join(run.run_id for run in runs)
            address.open_page("what_if", view="compare", runs=compared)
        if access.is_host():
            confirm.button(lambda: _deletion(runs), key="delete-runs", disabled=not runs)
        chosen = f"Run {text.markdown(runs[0].run_id)}" if len(runs) == 1 else text.count(len(runs), "run")
        st.caption(f"{chosen} selected." if runs else "Tick a run at the left of its row.")


def details(run: StoredRun) -> None:
    show.heading(names.run(run), f"Run {run.run_id}")
    if problem := access.problem(run):
        st.error(text.markdown(f"{run.status.capitalize()}: {problem}"), icon=":material/error:")
    if run.status != "damaged":
        takeaway.panel(run)


def _deletion(runs: Sequence[StoredRun]) -> confirm.Deletion:
    ids = {run.run_id for run in runs}

    def delete() -> None:
        for run in runs:
            access.delete(run)
        picker.forget(ids)

    return confirm.Deletion(
        f"Delete {text.count(len(runs), 'run')}",
        [f"{label} ({run_id})" for run_id, label in labels.of(access.runs()).items() if run_id in ids],
        "A run that is training is stopped first. No other run is harmed.",
        delete,
    )
