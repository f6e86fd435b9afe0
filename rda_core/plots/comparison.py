"""Runs side by side: the settings that differ, the changes against a baseline, and their curves overlaid."""

import itertools
import string
from collections.abc import Iterator, Sequence
from typing import Any

import plotly.graph_objects as go

from rda_core import catalog
from rda_core.analysis import grid, names, results, stages, text
from rda_core.analysis.tables import Cell, Table
from rda_core.config import Experiment
from rda_core.plots import style, sweeps
from rda_core.store.records import Metrics
from rda_core.store.run import StoredRun

MOST_RUNS = 10
LETTERS = string.ascii_uppercase
_MOST_IN_LABEL = 2


def differing(runs: Sequence[StoredRun]) -> list[str]:
    """The settings that were asked for differently, and came to different values."""
    asked, used = [run.config for run in runs], [run.settings for run in runs]
    return [name for name in Experiment.fields() if all(_varies(name, each) for each in (asked, used))]


def _varies(name: str, settings: Sequence[Experiment]) -> bool:
    return any(getattr(other, name) != getattr(settings[0], name) for other in settings)


def labels(runs: Sequence[StoredRun]) -> list[str]:
    """A letter for each run, and what sets it apart if that is short."""
    apart = differing(runs)
    words = [
        ", ".join(f"{names.setting(name).lower()} {_value(run, name)}" for name in apart)
        if 0 < len(apart) <= _MOST_IN_LABEL
        else run.request.name[:40] or names.experiment(run.config).partition(" · ")[2]
        for run in runs
    ]
    return [f"{letter}: {word}" for letter, word in zip(LETTERS, words, strict=False)]


def settings_table(runs: Sequence[StoredRun]) -> Table:
    rows = [[names.setting(name), *(_value(run, name) for run in runs)] for name in differing(runs)]
    return Table(["Setting", *LETTERS[: len(runs)]], [*rows, ["Run", *(run.run_id for run in runs)]])


def metrics_of(run: StoredRun, stage: str) -> Metrics:
    return run.metrics if stage == grid.FINAL else run.stages.get(stage, {})


def changes_table(runs: Sequence[StoredRun], baseline: StoredRun, stage: str) -> Table:
    """Each figure, then its change from the baseline's in percentage points."""
    figures, base = [metrics_of(run, stage) for run in runs], metrics_of(baseline, stage)
    measured = [name for name in catalog.entries("metric") if any(each.get(name) is not None for each in figures)]
    metrics = [name for name in measured if name in (*sweeps.MAIN, "pgd_accuracy")] or measured
    rows: list[list[Cell]] = []
    for run, label, own in zip(runs, labels(runs), figures, strict=True):
        pinned = run.run_id == baseline.run_id
        row: list[Cell] = [label + " (baseline)" * pinned]
        for name in metrics:
            now, was = own.get(name), base.get(name)
            row += [now, "" if pinned else None if now is None or was is None else now - was]
        rows.append(row)
    columns = [column for name in metrics for column in (names.metric(name), f"Δ {names.metric(name).lower()}")]
    return Table(["Run", *columns], rows, dict.fromkeys(columns[1::2], _points))


def cautions(runs: Sequence[StoredRun]) -> list[str]:
    """Why some figures are not like for like."""
    used = [run.settings for run in runs]
    notes = [
        f"Run {letter} is {run.status}." for letter, run in zip(LETTERS, runs, strict=False) if run.status != "done"
    ]
    if any(_varies(name, used) for name in ("target", "target_split")):
        notes.append("These runs were scored on different test images.")
    if len({(each.norm, results.budget(each)) for each in used if each.attack_images}) > 1:
        notes.append("Their adversarial figures are for different budgets ε.")
    return notes


def over_training(runs: Sequence[StoredRun], metric: str) -> go.Figure:
    order = grid.in_order(stage for run in runs for stage in run.config.stages)
    made = style.figure(
        f"{names.metric(metric)} over training",
        "One colour for each run, stage after stage. Measured on a small probe set, so rougher than the table.",
        x="Training, stage after stage",
        y="Share of probe images",
        yaxis=style.share_axis(),
        xaxis={
            "range": [0, len(order)],
            "tickvals": [place + 0.5 for place in range(len(order))],
            "ticktext": [grid.stage_title(stage) for stage in order],
            "showgrid": False,
        },
        showlegend=True,
    )
    for place in range(0, len(order), 2):
        made.add_vrect(
            place, place + 1, fillcolor=style.FAINT, line_width=0, layer="below", exclude_empty_subplots=False
        )
    for run, look in _looks(runs):
        points = sorted((point for point in run.curve() if point.block is None), key=lambda point: point.position)
        x: list[float | None] = []
        y: list[float | None] = []
        for place, stage in enumerate(order):
            own = [point for point in points if point.stage == stage]
            x += [*(place + point.position for point in own), None]
            y += [*(getattr(point, metric) for point in own), None]
        made.add_scatter(x=x, y=y, hovertemplate="%{y}", **look)
    return made


def against_epsilon(runs: Sequence[StoredRun]) -> go.Figure | None:
    """The last stage of each run that was attacked; None if none was."""
    made = style.figure(
        "Accuracy under attack against ε",
        "Each run's last stage. The further right, the more the attacker may change an image.",
        x="ε",
        y="Accuracy under attack",
        yaxis=style.share_axis(),
        showlegend=True,
    )
    for run, look in _looks(runs):
        last = run.config.stages[-1]
        if (score := run.scores.get(last)) and (curve := score.epsilon_curve):
            about = text.plotly(f"{stages.title(last, run.settings)}, {curve.attack}")
            made.add_scatter(x=curve.epsilons, y=curve.accuracies, hovertemplate=f"%{{y}}<br>{about}", **look)
    return made if made.data else None


def _looks(runs: Sequence[StoredRun]) -> Iterator[tuple[StoredRun, dict[str, Any]]]:
    for index, (run, label, symbol) in enumerate(zip(runs, labels(runs), itertools.cycle(sweeps.SYMBOLS))):
        line = {"color": style.class_colour(index), "width": 2.5}
        yield run, {"name": text.plotly(label), "mode": "lines+markers", "line": line, "marker": {"symbol": symbol}}


def _value(run: StoredRun, name: str) -> str:
    return grid.value_name(name, getattr(run.settings, name))[:60]


def _points(change: float) -> str:
    return f"{change * 100:+.1f}".replace("-", "−") if round(change * 100, 1) else "0.0"
