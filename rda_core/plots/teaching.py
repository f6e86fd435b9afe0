"""The lessons' charts: one point each, across several runs."""

import math
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import plotly.graph_objects as go
from plotly.colors import hex_to_rgb

from rda_core.analysis import arrays, names, text
from rda_core.data.builtin import toy
from rda_core.errors import LabError
from rda_core.lessons.median_of_means import TRUTH, Sample
from rda_core.plots import plane, style, sweeps
from rda_core.store.records import POINT_KINDS
from rda_core.store.run import StoredRun

_STEPS = 86  # Places along each side of the plane: every third of a pixel's 256 values.
_MOST_LINES = 40
_VIEW = (6.0, 44.0)  # Of the readings; anything larger is drawn at the right edge.


@dataclass(frozen=True)
class Model:
    run: StoredRun
    stage: str
    label: str


def bars(models: Sequence[Model], metrics: Sequence[str]) -> go.Figure:
    made = style.figure(
        " and ".join(names.metric(name).lower() for name in metrics).capitalize(),
        " ".join(f"{names.metric(name)}: {names.meaning(name)}" for name in metrics),
        x="Model",
        y="Share of test images",
        height=300,
        xaxis={
            "tickvals": list(range(len(models))),
            "ticktext": [_wrapped(each.label) for each in models],
            "tickangle": 0,
        },
        yaxis=style.share_axis() | {"range": [0, 1.15], "dtick": 0.25},
        showlegend=len(metrics) > 1,
    )
    for metric in metrics:
        values = [model.run.stages[model.stage].get(metric) for model in models]
        made.add_bar(
            y=[value or 0 for value in values],
            text=["not<br>measured" if value is None else f"{value:.0%}" for value in values],
            hovertext=["not measured" if value is None else text.percent(value) for value in values],
            name=names.metric(metric),
            marker={"color": style.metric_colour(metric), "pattern": style.hatching(metric == "attack_success")},
            textposition="outside",
            hoverinfo="text",
        )
    return made


def against_epsilon(models: Sequence[Model]) -> go.Figure:
    made = style.figure(
        "Accuracy under attack",
        "The further right, the more the attacker may change each pixel. A robust model's line falls later.",
        x="ε, the largest change to a pixel (1 is black to white)",
        y="Accuracy under attack",
        height=300,
        yaxis=style.share_axis(),
        showlegend=True,
    )
    for model, colour, symbol in zip(
        models, (style.RED, style.ORANGE, style.BLUE, style.GREEN) * 2, sweeps.SYMBOLS, strict=False
    ):
        if (curve := model.run.scores[model.stage].epsilon_curve) is None:
            raise LabError(f"{model.label} has no curve against ε: that needs a first or last stage, and attack_images")
        line, marker = {"color": colour, "width": 3}, {"symbol": symbol, "size": 8}
        made.add_scatter(x=curve.epsilons, y=curve.accuracies, name=text.plotly(model.label), line=line, marker=marker)
    return made


def boundaries(model: Model, kinds: Sequence[str], *, regions: bool = True, blocks: bool = False) -> go.Figure:
    """The toy pair's points, over the regions that a model gives to each class and each block's own boundary."""
    setup = arrays.setup(model.run)
    if setup.shape[-1] != toy.SIDE:
        raise LabError(f"{model.label} has no plane to draw: that needs the toy pair")
    frame = {"range": [-0.03, 1.04], "showgrid": False, "fixedrange": True, "tickvals": [0, 1]}
    made = style.figure(
        model.label if regions else "The points",
        "Blue is A and yellow is B; the background is the model's answer."
        if regions
        else "Blue is class A and yellow is class B. The model is told the source's classes only.",
        x="x",
        y="y",
        height=400,
        xaxis=frame,
        yaxis=frame,
        margin={"l": 66, "b": 72},
        legend={"itemclick": False},
        showlegend=True,
    )
    if regions:
        _regions(made, model, blocks)
    pictures, kind, label = (arrays.get(model.run, "points", name) for name in ("images", "kind", "label"))
    for name in kinds:
        rows = np.flatnonzero(kind == POINT_KINDS.index(name))
        poison = name == "poisoned source" and setup.attack_class is not None
        colours = [style.class_colour(setup.taught(own) if poison else own) for own in label[rows].tolist()]
        x, y = toy.decode(pictures[rows]).T
        symbol, outline = (
            style.KIND_MARKERS[name],
            {"width": 1.5 * poison + ("open" in style.KIND_MARKERS[name]), "color": style.RED},
        )
        marker = {"symbol": symbol, "color": colours, "size": 13 if poison else 6, "line": outline}
        made.add_scatter(x=x, y=y, mode="markers", marker=marker, hoverinfo="skip", showlegend=False)
        if len(rows):
            _key(made, name.removesuffix(" source"), symbol, style.RED if poison else style.GREY)
    return made


def _regions(made: go.Figure, model: Model, blocks: bool) -> None:
    ticks, points = toy.grid(_STEPS)
    votes = plane.votes(model.run, model.stage, points)
    answers = votes.mean(0) > 0.5  # Of two classes, and a tie goes to the first.
    tints = ["rgba({},{},{},0.22)".format(*hex_to_rgb(style.class_colour(index))) for index in range(2)]

    over = {"x": ticks, "y": ticks, "showscale": False, "hoverinfo": "skip"}
    sides = [(own, style.PURPLE, 1) for own in votes[:_MOST_LINES] if blocks and len(votes) > 1]
    made.add_heatmap(z=_square(answers), colorscale=tints, zmin=0, zmax=1, zsmooth="best", **over)
    for found, colour, width in [*sides, (answers, style.GREY, 4)]:
        levels = {"start": 0.5, "end": 0.5, "size": 1, "coloring": "none"}
        line = {"color": colour, "width": width, "smoothing": 1.3}
        made.add_contour(z=_square(found), contours=levels, line=line, showlegend=False, **over)


def _square(found: Any) -> Any:
    return found.reshape(_STEPS, _STEPS).astype(np.uint8)


def _key(made: go.Figure, name: str, symbol: str, colour: str) -> None:
    marker = {"symbol": symbol, "color": colour, "size": 10}
    made.add_scatter(x=[None], y=[None], mode="markers", name=text.plotly(name), marker=marker)


def median_of_means(sample: Sample, *, estimates: bool = True) -> go.Figure:
    made = style.figure(
        "A mean against a median of means" if estimates else "The readings",
        "Each row is a block, and each dot a reading. Arrows stand for outliers beyond the edge."
        + " A diamond is its block's mean." * estimates,
        x="Value",
        y="Block",
        height=330,
        xaxis={"range": [_VIEW[0], _VIEW[1] + 1], "fixedrange": True},
        yaxis={
            "range": [0.3, sample.blocks + 0.7],
            "showgrid": False,
            "fixedrange": True,
            "dtick": math.ceil(sample.blocks / 8),
        },
    )

    def dots(name: str, values: Any, rows: Any, symbol: str, **marker: Any) -> None:
        symbols = np.where(values > _VIEW[1], "triangle-right", symbol)
        hover = {"customdata": values, "hovertemplate": "%{customdata:.1f}<extra></extra>"}
        made.add_scatter(
            x=np.minimum(values, _VIEW[1]),
            y=rows + 1,
            name=name,
            mode="markers",
            marker={"symbol": symbols, **marker},
            showlegend=False,
            **hover,
        )

    wild = sample.is_outlier
    dots("Readings", sample.values[~wild], sample.block[~wild], "circle", color=style.GREY, size=5, opacity=0.7)
    dots("Outliers", sample.values[wild], sample.block[wild], "circle", color=style.RED, size=11)
    lines = [("Truth", TRUTH, style.GREY, "dot")]
    if estimates:
        colours = np.where(sample.is_spoilt, style.ORANGE, style.BLUE)
        dots("Block means", sample.block_means, np.arange(sample.blocks), "diamond", color=colours, size=10)
        lines += [("Mean", sample.mean, style.RED, "dash"), ("Median of means", sample.median, style.GREEN, "solid")]
    for name, value, colour, dash in lines:
        line = {"color": colour, "dash": dash, "width": 3}
        made.add_scatter(
            x=[min(value, _VIEW[1])] * 2, y=[0, sample.blocks + 1], name=f"{name}: {value:.1f}", mode="lines", line=line
        )
    return made.update_layout(showlegend=True)


def _wrapped(label: str) -> str:
    return "<br>".join(map(text.plotly, textwrap.wrap(label, 16)))
