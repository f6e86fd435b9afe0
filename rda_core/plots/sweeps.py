"""A sweep as a map, and as curves with their spread over seeds. Both draw a grid of one or two axes."""

import itertools
from collections.abc import Sequence
from typing import Any

import plotly.graph_objects as go
from plotly.colors import hex_to_rgb

from rda_core.analysis import grid as grids
from rda_core.analysis import names, text
from rda_core.analysis.grid import Grid, Place
from rda_core.analysis.sweep_tables import MAIN, main_metrics
from rda_core.analysis.tables import Cell, Table
from rda_core.plots import style
from rda_core.store.sweeps import Sweep

USUAL_LIMIT = 0.1
SYMBOLS = ("circle", "square", "diamond", "triangle-up", "x", "cross", "triangle-down", "star")
_MOST_LABELLED = 120  # Cells; past that, the figures would overlap.


def title(sweep: Sweep) -> str:
    return sweep.request.name or " × ".join(names.setting(axis) for axis in sweep.axes) or "Seeds"


def fixed_words(sweep: Sweep) -> str:
    """The main settings that every run shares."""
    main = ("source", "target", "adaptation", "attack", "poison_ratio", "blocks", "refinement", "robust_training")
    varied = {name for cell in sweep.cells for name in cell.changes}
    values = {name: getattr(sweep.base, name) for name in (*main, "relabel") if name not in varied}
    return " · ".join(
        f"{names.setting(name)}: {names.value(name, value)}"
        for name, value in values.items()
        if value != "none" and value is not False
    )


def heat_map(grid: Grid, metric: str, stage: str, limit: float | None = None) -> go.Figure:
    """One metric over a grid that has an axis, as a map.

    A cell's customdata is its index in `grid.places`.
    """
    *down, across = grid.axes
    columns, rows = len(grid.axes[across]), len(grid.axes[down[0]]) if down else 1
    marks = "" if limit is None else f" A frame marks the fewest blocks with attack success of at most {limit:.0%}."
    made = style.figure(
        f"{names.metric(metric)}: {grids.stage_title(stage).lower()}",
        f"{_seed_words(grid)} Blue is good for the defender, and orange is bad.{marks}",
        x=names.setting(across),
        y=names.setting(down[0]) if down else "",
        height=min(640, 130 + max(66 * rows, 99)),
        xaxis=_ticks(grid, across) | {"range": [-0.5, columns - 0.5]},
        yaxis=(_ticks(grid, down[0]) if down else {"visible": False}) | {"range": [-0.5, rows - 0.5]},
        barmode="overlay",
        bargap=0,
        showlegend=False,
    )
    figures = [grid.at(place, metric, stage) for place in grid.places]
    about = [_about(grid, place, figure) for place, figure in zip(grid.places, figures, strict=True)]
    _add_cells(made, figures, columns, metric, about, range(len(figures)))
    for answer in () if limit is None else grid.enough_blocks(limit, stage):
        if answer.place:
            row, column = divmod(grid.places.index(answer.place), columns)
            line = {"color": style.INK, "width": 3, "dash": "solid" if answer.settled else "dot"}
            made.add_shape(type="rect", x0=column - 0.44, x1=column + 0.44, y0=row - 0.42, y1=row + 0.42, line=line)
    return made


def stage_matrix(grid: Grid, metric: str) -> go.Figure:
    """A row for each of `grid.places`, whose index is a cell's customdata, and a column for each stage."""
    stages = [stage for stage in grid.stages if stage != grids.FINAL]
    rows = [", ".join(map(names.value, grid.axes, place, strict=True)) for place in grid.places]
    made = style.figure(
        "Which defense stops which attack?",
        f"{names.metric(metric)}. {_seed_words(grid)} Blue is good for the defender, and orange is bad. "
        "A defense earns nothing in a row whose attack fails undefended.",
        x="Stage",
        y=" and ".join(names.setting(axis) for axis in grid.axes).capitalize(),
        height=130 + max(48 * len(rows), 99),
        xaxis=_labelled(list(map(grids.stage_title, stages))) | {"range": [-0.5, len(stages) - 0.5]},
        yaxis=_labelled(rows) | {"range": [len(rows) - 0.5, -0.5]},
        barmode="overlay",
        bargap=0,
        showlegend=False,
    )
    cells = list(itertools.product(grid.places, stages))
    figures = [grid.at(place, metric, stage) for place, stage in cells]
    about = [_about(grid, place, figure) for (place, _), figure in zip(cells, figures, strict=True)]
    _add_cells(made, figures, len(stages), metric, about, [at // len(stages) for at in range(len(cells))])
    return made


def _labelled(titles: Sequence[str]) -> dict[str, Any]:
    return {"tickvals": list(range(len(titles))), "ticktext": list(map(text.plotly, titles)), "showgrid": False}


def _add_cells(
    made: go.Figure, figures: Sequence[grids.Figure], columns: int, metric: str, about: list[str], places: Sequence[int]
) -> None:
    """Draw the figures row by row, each shaded and labelled. A click on one gives its entry in `places`."""
    rows = len(figures) // columns
    shades = ["#f0a35e", "#f7f3ec", "#6aaae4"][:: -1 if metric.startswith("attack_success") else 1]
    made.add_heatmap(
        z=[[figure.mean for figure in figures[row * columns : (row + 1) * columns]] for row in range(rows)],
        zmin=0,
        zmax=1,
        colorscale=shades,
        colorbar={"title": {"text": text.plotly(names.metric(metric)), "side": "right"}}
        | {"tickformat": ".0%", "thickness": 12, "outlinewidth": 0, "len": 0.8, "y": 0, "yanchor": "bottom"},
        xgap=3,
        ygap=3,
        hoverinfo="skip",
    )
    y, x = zip(*itertools.product(range(rows), range(columns)), strict=True)
    if len(figures) <= _MOST_LABELLED:
        made.add_scatter(
            x=x,
            y=y,
            mode="text",
            text=[
                str(figure).replace(" ±", "<br>±").replace(" (", "<br>(") if figure.samples else "…"
                for figure in figures
            ],
            textfont={"color": [style.INK if figure.samples else style.GREY for figure in figures]},
            unselected={"textfont": {"color": style.INK}},
            hoverinfo="skip",
        )
    style.clickable(made, about, [[at] for at in places], x=x, y=[1] * len(x), base=[row - 0.5 for row in y])


def curves(grid: Grid, stage: str, limit: float | None = None, metrics: Sequence[str] = ()) -> list[go.Figure]:
    """With one axis, the metrics in one chart. With two, a chart for each metric and a line for each row."""
    *down, _ = grid.axes
    metrics = list(dict.fromkeys(metrics)) or main_metrics(grid, stage)
    if not down:
        made = _curve_frame(grid, grids.stage_title(stage), "Share of test images", limit)
        for metric, symbol in zip(metrics, itertools.cycle(SYMBOLS)):
            _add_curve(made, grid, (), metric, stage, names.metric(metric), style.metric_colour(metric), symbol)
        return [made]
    values = grid.axes[down[0]]
    colours = [style.class_colour(index) for index in range(len(values))]
    figures = []
    for metric in metrics:
        heading = f"{names.metric(metric)}: {grids.stage_title(stage).lower()}"
        made = _curve_frame(grid, heading, names.metric(metric), limit if metric == MAIN[2] else None)
        made.update_layout(legend_title_text=text.plotly(names.setting(down[0])))
        for value, colour, symbol in zip(values, colours, itertools.cycle(SYMBOLS)):
            _add_curve(made, grid, (value,), metric, stage, names.value(down[0], value), colour, symbol)
        figures.append(made)
    return figures


def of_part(made: go.Figure, words: str) -> go.Figure:
    """Say in a figure's title which part of a larger grid it shows."""
    heading, reading = style.caption(made)
    return made.update_layout(meta={"title": f"{heading} ({words})", "reading": reading}) if words else made


def enough_table(grid: Grid, limit: float, stage: str) -> Table:
    down = list(grid.axes)[:-1]
    rows: list[list[Cell]] = []
    for answer in grid.enough_blocks(limit, stage):
        if answer.place:
            blocks = f"{answer.place[-1]:,}" + ("" if answer.settled else " so far")
            figures = [grid.at(answer.place, name, stage).mean for name in ("attack_success", "clean_accuracy")]
        else:
            blocks, figures = "none of these" if answer.settled else "none so far", [None, None]
        rows.append([*map(names.value, down, answer.others, strict=False), blocks, *figures])
    return Table([*map(names.setting, down), "Fewest blocks", "Attack success", "Clean accuracy"], rows)


def for_sliders(grid: Grid) -> dict[str, Any]:
    """The whole grid as assets/sliders.js takes it, so that moving over it asks nothing of the server."""
    stages = [stage for stage in grid.stages if stage != grids.FINAL]
    metrics = [name for name in MAIN if any(name in grid.metrics(stage) for stage in stages)] or grid.metrics(stages[0])
    return {
        "axes": [
            {"name": names.setting(axis), "values": [names.value(axis, value) for value in values]}
            for axis, values in grid.axes.items()
        ],
        "stages": [grids.stage_title(stage) for stage in stages],
        "metrics": [{"name": names.metric(name), "colour": style.metric_colour(name)} for name in metrics],
        "places": [
            [[[(figure := grid.at(place, name, stage)).mean, str(figure)] for stage in stages] for name in metrics]
            for place in grid.places
        ],
    }


def _seed_words(grid: Grid) -> str:
    return f"The mean ± the standard deviation of {_seed_count(grid)}." if grid.seeds > 1 else "One seed."


def _seed_count(grid: Grid) -> str:
    whole = all(len(runs) == grid.seeds for runs in grid.finished.values())
    return f"{grid.seeds} seeds" if whole else f"the seeds that have finished, of {grid.seeds}"


def _about(grid: Grid, place: Place, figure: grids.Figure) -> str:
    state = str(figure) if figure.samples else "no result yet"
    return f"{text.plotly(grid.words(place))}<br>{state}"


def _ticks(grid: Grid, axis: str, at: Sequence[float] | None = None) -> dict[str, Any]:
    labels = [text.plotly(names.value(axis, value)) for value in grid.axes[axis]]
    return {"tickvals": list(at or range(len(labels))), "ticktext": labels, "showgrid": False, "fixedrange": True}


def _positions(grid: Grid) -> Sequence[float]:
    values = list(grid.axes.values())[-1]
    return values if grids.is_numeric(values) else range(len(values))


def _curve_frame(grid: Grid, heading: str, y: str, limit: float | None) -> go.Figure:
    across, at = list(grid.axes)[-1], _positions(grid)
    spread = f"Lines are means of {_seed_count(grid)}, and bands are ± one standard deviation."
    made = style.figure(
        heading,
        (spread if grid.seeds > 1 else "One seed, so the spread is unknown.")
        + ("" if limit is None else " The dashed line is the limit on attack success."),
        x=names.setting(across),
        y=y,
        height=320,
        xaxis=_ticks(grid, across, at) | {"type": "log" if 0 < 30 * min(at) <= max(at) else "linear"},
        yaxis=style.share_axis(),
        showlegend=True,
    )
    if limit is not None:
        made.add_hline(limit, line={"color": style.GREY, "dash": "dash"})
    return made


def _add_curve(
    made: go.Figure, grid: Grid, row: Place, metric: str, stage: str, name: str, colour: str, symbol: str
) -> None:
    figures = [grid.at((*row, value), metric, stage) for value in list(grid.axes.values())[-1]]
    known = [(x, figure.mean, figure) for x, figure in zip(_positions(grid), figures, strict=True)]
    points = [(x, mean, figure.spread or 0, str(figure)) for x, mean, figure in known if mean is not None]
    if not points:
        return
    across, means, spreads, labels = zip(*points, strict=True)
    group = {"legendgroup": name, "name": text.plotly(name)}
    if any(spreads):
        upper = [min(1, mean + spread) for mean, spread in zip(means, spreads, strict=True)]
        lower = [max(0, mean - spread) for mean, spread in zip(means, spreads, strict=True)]
        shade = "rgba({},{},{},0.18)".format(*hex_to_rgb(colour))
        band = {"fill": "toself", "fillcolor": shade, "line": {"width": 0}, "hoverinfo": "skip", "showlegend": False}
        made.add_scatter(x=[*across, *across[::-1]], y=[*upper, *lower[::-1]], mode="lines", **band, **group)
    made.add_scatter(
        x=across,
        y=means,
        text=labels,
        hovertemplate="%{text}",
        mode="lines+markers",
        line={"color": colour, "width": 2.5},
        marker={"symbol": symbol, "size": 8},
        **group,
    )
