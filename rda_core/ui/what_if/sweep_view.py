"""A stored sweep, filling in as its runs finish."""

from contextlib import suppress
from functools import partial
from typing import Any

import streamlit as st

from rda_core.analysis import grid as grids
from rda_core.analysis import names, sweep_tables, text
from rda_core.analysis.grid import Grid
from rda_core.config import VARIANT
from rda_core.errors import LabError
from rda_core.planning import reproduce
from rda_core.plots import sweeps as charts
from rda_core.store import queue
from rda_core.store.sweeps import Sweep
from rda_core.ui.classroom import access
from rda_core.ui.shared import address, confirm, frame, linked, monitor, picker, reporting, show, sliders

_MOST_PARTS = 12
_ALL = "all"


def page(stored: list[Sweep]) -> None:
    by_id = {sweep.sweep_id: sweep for sweep in stored}
    if (wanted := address.get("sweep")) and wanted not in by_id:
        st.warning(f"There is no sweep {text.markdown(wanted[:64])} here. It may have been deleted.")
    with st.container(horizontal=True, vertical_alignment="center"):
        titles = {
            key: f"{charts.title(sweep)} · {text.count(len(sweep.cells), 'run')} · {key[-6:]}"
            for key, sweep in by_id.items()
        }
        sweep = by_id[
            linked.choice(
                st.selectbox, "Sweep", "sweep", titles, resets=["at", "across", "down"], label_visibility="collapsed"
            )
        ]
        address.put(sweep=sweep.sweep_id)
        status, grid = sweep.status, grids.of(sweep)
        _buttons(sweep, status, grid)
    st.caption(text.markdown(charts.fixed_words(sweep)))
    if status == "running":
        _follow(sweep, grid.done)
    elif status == "stopped":
        problem = f" {sweep.problem.rstrip('.')}." if sweep.problem and access.is_host() else ""
        st.warning(
            text.markdown(f"Stopped after {grid.done} of {len(sweep.cells)} runs.{problem}"), icon=":material/pause:"
        )
    if grid.done:
        _results(sweep, grid)
    elif grid.axes:
        show.chart(
            charts.heat_map(grid.parts(grid.usual_axes)[0][1], "clean_accuracy", grid.usual_stage), "map", titled=False
        )


def _buttons(sweep: Sweep, status: str, grid: Grid) -> None:
    if grid.done:
        reporting.button(sweep)
    if not access.is_host():
        return
    if status == "running" and st.button("Stop", icon=":material/stop_circle:", help="Finished runs are kept."):
        sweep.stop()
        st.rerun()
    if status == "stopped" and st.button("Resume", icon=":material/resume:", type="primary"):
        sweep.resume()
        st.rerun()
    confirm.button(lambda: _deletion(sweep), key=f"delete-{sweep.sweep_id}")


def _deletion(sweep: Sweep) -> confirm.Deletion:
    def delete() -> None:
        access.require_host("delete sweeps")
        sweep.delete()
        picker.forget({cell.run_id for cell in sweep.cells})
        address.go()

    return confirm.Deletion(
        f"Delete the sweep and its {text.count(len(sweep.cells), 'run')}",
        [f"{charts.title(sweep)} ({sweep.sweep_id})"],
        f"{charts.fixed_words(sweep)}. No other run is harmed.",
        delete,
    )


@st.fragment(run_every=2)
def _follow(sweep: Sweep, done: int) -> None:
    with frame.guarded():
        if sweep.status != "running" or grids.of(sweep).done != done:
            st.rerun()
        queue.wake()
        live = {run.run_id: run for run in queue.running()}
        ahead = "" if sweep.request.cluster else monitor.work_ahead({cell.run_id for cell in sweep.cells})
        fraction, words = 0.0, f"waiting {ahead}" if ahead else "starting"
        for cell in sweep.cells:
            if (run := live.get(cell.run_id)) and (progress := run.progress()):
                place = ", ".join(f"{name} {names.value(name, value)}" for name, value in cell.values.items())
                fraction, words = progress.fraction, f"{place}: {progress.message}"
        words = "stopping" if sweep.asked_to_stop else words
        total = len(sweep.cells)
        st.progress(min(1.0, (done + fraction) / total), text.markdown(f"{done} of {total} runs done · {words}"))


def _results(sweep: Sweep, grid: Grid) -> None:
    with st.container(horizontal=True, vertical_alignment="bottom"):
        titles = {stage: grids.stage_title(stage) for stage in grid.stages}
        stage = linked.choice(st.segmented_control, "Stage", "stage", titles, grid.usual_stage)
        if not (measured := grid.metrics(stage)):
            st.info("These runs have no figures: the target has no labels, and the attack no trigger.")
            return
        metrics = {name: names.metric(name) for name in measured}
        metric = linked.choice(st.selectbox, "Metric", "metric", metrics, "attack_success", width=250)
        parts, limit = _parts(grid), None
        if "blocks" in list(parts[0][1].axes)[-1:] and "attack_success" in measured:
            usual = round(charts.USUAL_LIMIT * 100)
            limit = linked.number(st.slider, "Limit on attack success", "limit", 0, 100, usual, format="%d%%") / 100
    if len(parts) > _MOST_PARTS:
        st.caption(f"The first {_MOST_PARTS} of {len(parts)} combinations are drawn. Pick values to see the others.")
        del parts[_MOST_PARTS:]
    if grid.axes:
        _maps(parts, metric, stage, limit)
        metrics_drawn = [metric] if len(parts) > 1 else [*sweep_tables.main_metrics(grid, stage), metric]
        figures = [
            charts.of_part(figure, words)
            for words, part in parts
            for figure in charts.curves(part, stage, limit, metrics_drawn)
        ]
        show.heading("Move over the grid", "Every stop is a stored run, so nothing has to train.")
        if (place := sliders.show(grid, f"sliders-{sweep.sweep_id}")) is not None:
            _open(grid, place, metric, stage)
        with st.grid(2 if len(figures) == 4 else min(3, len(figures)), min_column_width=340):
            for index, figure in enumerate(figures):
                show.chart(figure, f"sweep-curve-{index}")
    show.heading(f"Every figure: {grids.stage_title(stage).lower()}", sweep_tables.reading(grid))
    show.table(sweep_tables.means(grid, stage), f"sweep-{sweep.sweep_id}")
    with st.container(horizontal=True):
        name = sweep.sweep_id
        show.download("Every stage of every run", lambda: sweep_tables.every_run(sweep).to_csv(), f"{name}-runs.csv")
        show.download("The settings as used", lambda: reproduce.of_sweep(sweep)["toml"], f"{name}.toml")
    st.code(reproduce.command(sweep.base, sweep.request.varied), "bash", wrap_lines=True)


def _parts(grid: Grid) -> list[tuple[str, Grid]]:
    """Ask which two axes to draw, and for each other one a value, or all its values side by side."""
    if len(grid.axes) <= 2:
        return [("", grid)]
    titles, (down, across) = {axis: names.setting(axis) for axis in grid.axes}, grid.usual_axes
    across = linked.choice(st.selectbox, "Across", "across", titles, across, width=170)
    del titles[across]
    down = linked.choice(st.selectbox, "Rows and lines", "down", titles, down, width=170)
    del titles[down]
    picked = {}
    for order, (axis, title) in enumerate(titles.items()):
        options = {f"value-{at}": names.value(axis, value) for at, value in enumerate(grid.axes[axis], 1)}
        options[_ALL] = "Side by side"
        usual = None if order else _ALL
        if (chosen := linked.choice(st.selectbox, title, f"pick-{axis}", options, usual, width=170)) != _ALL:
            picked[axis] = grid.axes[axis][list(options).index(chosen)]
    return grid.parts([down, across], picked)


def _open(grid: Grid, index: int, metric: str, stage: str) -> None:
    """Open the run at a place of the grid, or where it has several seeds, show them all to choose from."""
    place = grid.places[index]
    if grid.seeds > 1:
        _seeds(grid, place, metric, stage)
    else:
        address.open_page("experiment", run=grid.run_ids[place][0])


@st.dialog("Which seed?", on_dismiss="rerun")
def _seeds(grid: Grid, place: grids.Place, metric: str, stage: str) -> None:
    figure = grid.at(place, metric, stage)
    st.caption(text.markdown(f"{grid.words(place).capitalize()}. {names.metric(metric)}: {figure}."))
    for run_id in grid.run_ids[place]:
        with suppress(LabError):  # Not made yet.
            run = access.open_run(run_id)
            result = text.percent(grid.of_run(place, run_id, metric, stage)) if run.status == "done" else run.status
            frame.link("experiment", f"Seed {run.config.seed}: {result}", run=run_id)


def _maps(parts: list[tuple[str, Grid]], metric: str, stage: str, limit: float | None) -> None:
    def pick(part: int, points: list[dict[str, Any]]) -> None:
        for point in points:
            if point.get("customdata"):
                address.page_memory()["cell"] = part, point["customdata"][0]

    if cell := address.page_memory().pop("cell", None):
        _open(parts[cell[0]][1], cell[1], metric, stage)
    alone = len(parts) == 1
    with st.grid(1 if alone or limit is not None else 2, min_column_width=420):
        for index, (words, grid) in enumerate(parts):
            left, right = st.columns([3, 2], gap="medium") if limit is not None else (st.container(), None)
            with left:
                by_stage = alone and "attack" in grid.axes and VARIANT not in grid.axes and limit is None
                figure = charts.stage_matrix(grid, metric) if by_stage else charts.heat_map(grid, metric, stage, limit)
                key = f"map-{index}" if index else "map"
                show.chart(charts.of_part(figure, words), key, on_pick=partial(pick, index), keeps_pick=False)
            if right and limit is not None:
                with right:
                    show.heading(
                        f"The fewest blocks for at most {limit:.0%}",
                        "More blocks dilute the poison, but each learns from fewer images: watch the clean accuracy.",
                    )
                    show.table(charts.enough_table(grid, limit, stage), "fewest-blocks" + f"-{index}" * bool(index))
    st.caption(f"Click a cell to open its {'runs' if parts[0][1].seeds > 1 else 'run'}.")
