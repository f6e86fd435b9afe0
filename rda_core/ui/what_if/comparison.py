"""Choosing runs to compare, and showing what sets them apart."""

from contextlib import suppress
from itertools import islice

import streamlit as st

from rda_core.analysis import grid, labels, text
from rda_core.errors import LabError
from rda_core.plots import comparison, curves
from rda_core.store.run import StoredRun
from rda_core.ui.classroom import access
from rda_core.ui.shared import address, frame, linked, show

_LISTED = 300


def page() -> None:
    offered = {run.run_id: run for run in access.runs()[:_LISTED]}
    asked = [run_id for run_id in address.get("runs").split(",") if run_id][: comparison.MOST_RUNS]
    for run_id in asked:
        with suppress(LabError):
            offered[run_id] = access.open_run(run_id)
    for run_id in asked:
        if run_id not in offered or not _has_results(offered[run_id]):
            why = f"it is {offered[run_id].status}, and has no results" if run_id in offered else "there is no such run"
            st.warning(text.markdown(f"Run {run_id[:64]} is left out: {why}."), icon=":material/warning:")
    offered = {run_id: run for run_id, run in offered.items() if _has_results(run)}
    if len(offered) < 2:
        st.info("A comparison needs two runs with results.", icon=":material/science:")
        frame.link("experiment", "Train one on the Experiment page")
        return
    titles = labels.with_ids(offered.values())
    newest = list(islice((run_id for run_id, run in offered.items() if run.status == "done"), 2))
    chosen = linked.several(st.multiselect, "Runs", "runs", titles, newest[::-1], max_selections=comparison.MOST_RUNS)
    address.put(runs=",".join(asked or chosen))
    if len(chosen) < 2:
        st.info("Choose two runs or more. Type a name, an attack or an id to find one.")
        return
    _compare([offered[run_id] for run_id in chosen])


def _has_results(run: StoredRun) -> bool:
    try:
        return bool(run.request) and (run.folder / "scores.json").exists()
    except LabError:
        return False


def _compare(runs: list[StoredRun]) -> None:
    letters = {run.run_id: label for run, label in zip(runs, comparison.labels(runs), strict=True)}
    scored = {grid.FINAL, *(stage for run in runs for stage in run.scores)}
    with st.container(horizontal=True, vertical_alignment="bottom"):
        pinned = linked.choice(st.selectbox, "Baseline", "baseline", letters, width=340)
        stages = {stage: grid.stage_title(stage) for stage in grid.in_order(scored)}
        stage = linked.choice(st.segmented_control, "Stage", "stage", stages, grid.FINAL)
    show.heading("Changes against the baseline", " ".join(["Δ is in percentage points.", *comparison.cautions(runs)]))
    show.table(comparison.changes_table(runs, runs[list(letters).index(pinned)], stage), "changes")
    alike = not comparison.differing(runs)
    show.heading("The settings that differ", "None: these runs have the same settings." * alike)
    show.table(comparison.settings_table(runs), "differences")
    with st.grid(2, min_column_width=620):
        for metric in curves.measured([point for run in runs for point in run.curve()]):
            show.chart(comparison.over_training(runs, metric), f"compare-{metric}")
        if figure := comparison.against_epsilon(runs):
            show.chart(figure, "compare-epsilon")
    with st.container(horizontal=True):
        for run, letter in zip(runs, comparison.LETTERS, strict=False):
            frame.link("experiment", f"Open {letter}", run=run.run_id)
