"""Scores over training, and robust accuracy against the attacker's budget."""

from collections import defaultdict
from collections.abc import Sequence

import plotly.graph_objects as go

from rda_core import catalog
from rda_core.analysis import names, stages, text
from rda_core.analysis.tables import Table
from rda_core.config import Experiment
from rda_core.plots import style
from rda_core.store.records import CurvePoint
from rda_core.store.run import StoredRun

METRICS = ("clean_accuracy", "poison_accuracy", "attack_success", names.SHORT_ATTACK)
MOST_BLOCKS = 40
_MARKERS = dict(zip(METRICS, ("circle", "square", "x", "triangle-up"), strict=True))


def measured(points: Sequence[CurvePoint]) -> list[str]:
    return [name for name in METRICS if any(getattr(point, name) is not None for point in points)]


def blocks(points: Sequence[CurvePoint]) -> list[int]:
    return sorted({point.block for point in points if point.block is not None})


def overview(run: StoredRun, points: Sequence[CurvePoint]) -> go.Figure:
    """Every metric of each stage's model as a whole. `points` is `run.curve()`, and not empty."""
    settings = run.settings
    attack = catalog.title("evasion", points[0].attack)
    made = _staged(
        "Over training",
        f"Measured on a probe set of {text.count(points[0].images, 'test image')}, so rougher than the final scores. "
        f"The short attack is a few steps of {attack} at ε = {points[0].epsilon:g}, one block at a time.",
        "Share of probe images",
        settings,
    )
    whole = [point for point in points if point.block is None]
    for metric in measured(whole):
        made.add_scatter(
            **_line([whole], metric, settings),
            name=names.metric(metric),
            mode="lines+markers",
            line={"color": style.metric_colour(metric), "width": 2.5},
            marker={"symbol": _MARKERS[metric], "size": 6},
        )
    return made


def by_block(run: StoredRun, points: Sequence[CurvePoint], metric: str, block: int | None = None) -> go.Figure:
    """One metric of each block, thin, under the stage's as a whole. `block` is drawn apart."""
    settings, colour = run.settings, style.metric_colour(metric)
    reading = names.meaning(metric)
    made = _staged(names.metric(metric), reading, "Share of probe images", settings, short=True)
    own: dict[int | None, list[CurvePoint]] = defaultdict(list)
    for point in points:
        own[point.block].append(point)
    every = blocks(points)
    lines = {
        "Each block" if len(every) <= MOST_BLOCKS else f"{MOST_BLOCKS} of the blocks": (
            [own[one] for one in every[:MOST_BLOCKS]],
            {"color": "rgba(139,146,158,0.55)", "width": 1},
        ),
        "The vote, or the one model": ([own[None]], {"color": colour, "width": 3}),
    }
    if block is not None:
        lines[f"Block {block + 1}"] = ([own[block]], {"color": style.ORANGE, "width": 2.5, "dash": "dot"})
    for name, (series, line) in lines.items():
        if any(series):
            mode = "lines" if line["width"] == 1 else "lines+markers"
            made.add_scatter(**_line(series, metric, settings), name=name, mode=mode, line=line, marker={"size": 4})
    return made


def against_epsilon(run: StoredRun) -> go.Figure | None:
    """None if no stage was attacked."""
    settings = run.settings
    curves = {stage: score.epsilon_curve for stage, score in run.scores.items() if score.epsilon_curve}
    if not curves:
        return None
    first = next(iter(curves.values()))
    made = style.figure(
        "Robust accuracy against ε",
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
    for (stage, curve), symbol in zip(
        curves.items(), ("x", "circle", "square", "diamond", "triangle-up"), strict=False
    ):
        made.add_scatter(
            x=curve.epsilons,
            y=curve.accuracies,
            name=text.plotly(stages.title(stage, settings)),
            mode="lines+markers",
            line={"color": catalog.stage(stage).colour, "width": 2.5},
            marker={"symbol": symbol, "size": 8},
        )
    return made


def table(run: StoredRun) -> Table:
    points = run.curve()
    metrics = measured(points)
    return Table(
        ["Stage", "Block", "Position", "Probe images", *(names.metric(name) for name in metrics)],
        [
            [at.stage, None if at.block is None else at.block + 1, at.position, at.images]
            + [getattr(at, name) for name in metrics]
            for at in points
        ],
    )


def _staged(title: str, reading: str, y: str, settings: Experiment, *, short: bool = False) -> go.Figure:
    order = settings.stages
    labels = [text.plotly(stages.title(stage, settings)) for stage in order]
    bands = [
        {"type": "rect", "x0": at, "x1": at + 1, "y0": 0, "y1": 1, "yref": "paper", "layer": "below"}
        | {"fillcolor": style.FAINT, "line": {"width": 0}}
        for at in range(0, len(order), 2)
    ]
    return style.figure(
        title,
        reading,
        x="Training, stage after stage",
        y=y,
        height=320 if short else 380,
        yaxis=style.share_axis(),
        xaxis={
            "range": [0, len(order)],
            "tickvals": [at + 0.5 for at in range(len(order))],
            "ticktext": [label.replace(" ", "<br>", 1) if short else label for label in labels],
            "tickangle": 0,
            "showgrid": False,
        },
        margin={"b": 80 if short else 62},
        shapes=bands,
        showlegend=True,
    )


def _line(series: Sequence[Sequence[CurvePoint]], metric: str, settings: Experiment) -> dict[str, object]:
    """One trace for many series, broken between them and between stages."""
    x: list[float | None] = []
    y: list[float | None] = []
    about: list[str] = []
    for points in series:
        for place, stage in enumerate(settings.stages):
            own = sorted((point for point in points if point.stage == stage), key=lambda point: point.position)
            x += [*(place + 0.03 + 0.94 * point.position for point in own), None]
            y += [*(getattr(point, metric) for point in own), None]
            about += [*map(_about, own), ""]
    return {"x": x, "y": y, "text": about, "hovertemplate": "%{y}<br>%{text}"}


def _about(point: CurvePoint) -> str:
    if point.block is not None:
        return f"block {point.block + 1}, {point.position:.0%} trained"
    return f"{point.position:.0%} trained" + (f", {point.members:,} blocks voting" if point.members > 1 else "")
