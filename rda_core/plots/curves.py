"""Scores over training, and accuracy against the attacker's budget. Colour always stands for the metric."""

import itertools
import textwrap
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
import plotly.graph_objects as go

from rda_core import catalog
from rda_core.analysis import names, stages, text
from rda_core.analysis.tables import Table
from rda_core.plots import style
from rda_core.store.records import CurvePoint
from rda_core.store.run import StoredRun

METRICS = ("clean_accuracy", "poison_accuracy", "attack_success", names.SHORT_ATTACK)
MOST_BLOCKS = 40
_MARKERS = dict(zip(METRICS, ("circle", "square", "x", "triangle-up"), strict=True))
_BASELINE = "longdash"


def measured(points: Sequence[CurvePoint]) -> list[str]:
    return [name for name in METRICS if any(getattr(point, name) is not None for point in points)]


def blocks(points: Sequence[CurvePoint]) -> list[int]:
    return sorted({point.block for point in points if point.block is not None})


def overview(run: StoredRun, points: Sequence[CurvePoint]) -> go.Figure:
    """Every metric of each stage's model as a whole. `points` is `run.curve()`, and not empty."""
    settings, whole = run.settings, [point for point in points if point.block is None]
    drawn = {point.stage for point in whole}
    order = [stage for stage in settings.stages if stage in drawn or stage not in run.scores]
    attack = catalog.title("evasion", points[0].attack)
    made = style.figure(
        "Over training",
        "Each panel is the training of another model, from its first epoch. The baseline is there for comparison. "
        f"Measured on {text.count(points[0].images, 'test image')}, so rougher than the final scores. The short "
        f"attack is a few steps of {attack} at ε = {points[0].epsilon:g}, one block at a time.",
        x="",
        y="Share of probe images",
        height=420,
    )
    axes = stage_panels(made, [run], {stage: stages.title(stage, settings) for stage in order})
    for metric in measured(whole):
        look = {"name": names.metric(metric), "line": {"color": style.metric_colour(metric), "width": 2.5}}
        add_lines(made, axes, run, [whole], metric, marker={"symbol": _MARKERS[metric], "size": 6}, **look)
    for stage in sorted(axes.keys() - drawn):  # Plotly puts a panel without a trace on top of the first.
        made.add_scatter(x=[], y=[], xaxis=axes[stage], showlegend=False)
    made.layout.margin.t += 22  # On a narrow screen the legend takes two lines.
    return made


def by_block(run: StoredRun, points: Sequence[CurvePoint], metric: str, block: int | None = None) -> go.Figure:
    """One metric of each block, thin, under their vote's and against the baseline's last. `block` is drawn apart."""
    settings, colour = run.settings, style.metric_colour(metric)
    made = style.figure(names.metric(metric), names.meaning(metric), x="", y=names.metric(metric), height=340)
    own: dict[int | None, list[CurvePoint]] = defaultdict(list)
    for point in points:
        own[point.block].append(point)
    voting = dict.fromkeys(point.stage for point in points if point.block is not None)
    axes = stage_panels(
        made, [run], {stage: stages.title(stage, settings) for stage in settings.stages if stage in voting}
    )
    every = blocks(points)
    name = "Each block" if len(every) <= MOST_BLOCKS else f"{MOST_BLOCKS} of the blocks"
    thin = {"color": "rgba(139,146,158,0.55)", "width": 1}
    add_lines(made, axes, run, [own[one] for one in every[:MOST_BLOCKS]], metric, name=name, mode="lines", line=thin)
    add_lines(made, axes, run, [own[None]], metric, name="Their vote", line={"color": colour, "width": 3})
    if block is not None:
        dotted = {"color": colour, "width": 2, "dash": "dot"}
        add_lines(
            made,
            axes,
            run,
            [own[block]],
            metric,
            name=f"Block {block + 1}",
            line=dotted,
            marker={"symbol": "circle-open"},
        )
    baseline = [point for point in own[None] if point.stage == settings.stages[0]]
    if baseline and (level := getattr(max(baseline, key=lambda point: point.position), metric)) is not None:
        line = {"color": colour, "width": 1.5, "dash": _BASELINE}
        made.add_shape(
            type="line", xref="paper", x0=0, x1=1, y0=level, y1=level, line=line, name="Baseline", showlegend=True
        )
    return made


def stage_panels(made: go.Figure, runs: Sequence[StoredRun], titles: dict[str, str]) -> dict[str, str]:
    """Give a figure a panel for each stage, with the baseline set apart. Returns each stage's x axis."""
    baseline = runs[0].settings.stages[0]
    axes, wrap = [], 64 // max(1, len(titles))
    for stage in titles:
        lengths = [_epochs(run, stage, 1) for run in runs if stage in run.settings.stages]
        known = [length for length in lengths if length is not None]
        unit = {"title": {"text": "Epochs"}} if known else {"title": {"text": "Share trained"}, "tickformat": ".0%"}
        axes.append(unit | {"range": [0, 1.05 * max(known, default=1)], "nticks": 5, "tickangle": 0, "showgrid": False})
    shown = [f"Baseline: {title.lower()}" if stage == baseline else title for stage, title in titles.items()]
    wrapped = ["<br>".join(map(text.plotly, textwrap.wrap(title, max(wrap, 12)))) for title in shown]
    named = dict(zip(titles, style.panels(made, wrapped, axes, apart=baseline in titles), strict=True))
    for stage, axis in named.items():
        look = (
            {"line": {"color": style.GREY, "dash": "dash", "width": 1}}
            if stage == baseline
            else {"fillcolor": style.FAINT, "line": {"width": 0}}
        )
        made.add_shape(type="rect", xref=f"{axis} domain", x0=0, x1=1, yref="paper", y0=0, y1=1, layer="below", **look)
    made.update_layout(
        yaxis=style.share_axis(),
        showlegend=True,
        margin={"t": 40 + 18 * max(title.count("<br>") + 1 for title in wrapped or [""])},
        legend={"y": 1, "yref": "container", "yanchor": "top"},
    )
    return named


def add_lines(
    made: go.Figure,
    axes: dict[str, str],
    run: StoredRun,
    series: Sequence[Sequence[CurvePoint]],
    metric: str,
    **look: Any,
) -> None:
    """Draw these series of one run in each panel of `stage_panels`, under one name in the legend."""
    look = {"mode": "lines+markers", "legendgroup": look["name"], "hovertemplate": "%{y}<br>%{text}"} | look
    for stage, axis in axes.items():
        own = [sorted((at for at in points if at.stage == stage), key=lambda at: at.position) for points in series]
        broken: list[CurvePoint | None] = [point for points in own if points for point in (*points, None)]
        if broken:
            places = {position: _epochs(run, stage, position) for position in {at.position for at in broken if at}}
            x = [at and (places[at.position] or at.position) for at in broken]
            y = [at and getattr(at, metric) for at in broken]
            made.add_scatter(
                x=x, y=y, text=[at and _about(at, places[at.position]) for at in broken], xaxis=axis, **look
            )
            look["showlegend"] = False


def against_epsilon(run: StoredRun) -> go.Figure | None:
    """Each attacked stage's accuracy against ε; None if there is none."""
    settings = run.settings
    curves = {stage: score.epsilon_curve for stage, score in run.scores.items() if score.epsilon_curve}
    if not curves:
        return None
    first = next(iter(curves.values()))
    made = style.figure(
        "Accuracy under attack against ε",
        f"The further right, the more the attacker may change an image; a robust model's line falls later. One attack "
        f"({catalog.title('evasion', first.attack)}) on {text.count(first.images, 'test image')}. The headline "
        "figure takes the worst of several attacks, so it can be lower.",
        x="ε, the length of the change"
        if first.attack == "pgd-l2"
        else "ε, the largest change to a pixel (1 is black to white)",
        y="Accuracy under attack",
        yaxis=style.share_axis(),
        showlegend=True,
    )
    between = itertools.cycle(("square-open", "diamond-open", "triangle-up-open", "cross-open"))
    for stage, curve in curves.items():
        ends = {settings.stages[0]: (_BASELINE, 2, "x"), settings.stages[-1]: ("solid", 4, "circle")}
        dash, width, symbol = ends.get(stage) or ("dot", 1.5, next(between))
        made.add_scatter(
            x=curve.epsilons,
            y=curve.accuracies,
            name=text.plotly(stages.title(stage, settings)),
            mode="lines+markers",
            line={"color": style.metric_colour(names.SHORT_ATTACK), "width": width, "dash": dash},
            marker={"symbol": symbol, "size": 9},
        )
    return made


def epsilon_table(run: StoredRun) -> Table:
    """The figures of `against_epsilon`: a row for each stage, and a column for each ε."""
    settings, found = run.settings, {}
    for stage, score in run.scores.items():
        if curve := score.epsilon_curve:
            found[stages.title(stage, settings)] = dict(zip(curve.epsilons, curve.accuracies, strict=True))
    epsilons = sorted({epsilon for accuracies in found.values() for epsilon in accuracies})
    rows = [(title, *map(accuracies.get, epsilons)) for title, accuracies in found.items()]
    return Table(["Stage", *(f"ε = {epsilon:.3g}" for epsilon in epsilons)], rows)


def table(run: StoredRun) -> Table:
    """Every point of the curves."""
    points = run.curve()
    metrics = measured(points)
    epochs = {place: _epochs(run, *place) for place in {(at.stage, at.position) for at in points}}
    return Table(
        ["Stage", "Block", "Position", "Epoch", "Probe images", *(names.metric(name) for name in metrics)],
        [
            [
                at.stage,
                None if at.block is None else at.block + 1,
                at.position,
                epochs[at.stage, at.position],
                at.images,
            ]
            + [getattr(at, name) for name in metrics]
            for at in points
        ],
        {"Epoch": "{:.3g}".format},
    )


def _epochs(run: StoredRun, stage: str, position: float) -> float | None:
    """The epochs that a stage has trained at this position; None for a stage whose entry does not say."""
    setup = run.setup
    phases = catalog.stage(stage).epochs(run.settings, setup.target_count) if setup else ()
    return float(np.interp(position * len(phases), range(len(phases) + 1), np.cumsum([0, *phases]))) if phases else None


def _about(point: CurvePoint, epochs: float | None) -> str:
    when = f"{point.position:.0%} trained" if epochs is None else f"epoch {epochs:.3g}"
    if point.block is not None:
        return f"block {point.block + 1}, {when}"
    return when + (f", {point.members:,} blocks voting" if point.members > 1 else "")
