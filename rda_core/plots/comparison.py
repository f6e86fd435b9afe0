"""Runs side by side: the settings that differ, the changes against a baseline, and their curves overlaid."""

import itertools
import string
from collections.abc import Iterator, Sequence
from typing import Any

import plotly.graph_objects as go

from rda_core import catalog
from rda_core.analysis import grid, names, results, stages, sweep_tables, text
from rda_core.analysis.labels import apart
from rda_core.analysis.tables import Cell, Table
from rda_core.config import Experiment
from rda_core.plots import curves, style, sweeps
from rda_core.store.records import Metrics
from rda_core.store.run import StoredRun

MOST_RUNS = 10
LETTERS = string.ascii_uppercase


def differing(runs: Sequence[StoredRun]) -> list[str]:
    """The settings that were asked for differently, and came to different values."""
    asked, used = [run.config for run in runs], [run.settings for run in runs]
    return [name for name in Experiment.fields() if all(_varies(name, each) for each in (asked, used))]


def _varies(name: str, settings: Sequence[Experiment]) -> bool:
    return any(getattr(other, name) != getattr(settings[0], name) for other in settings)


def labels(runs: Sequence[StoredRun]) -> list[str]:
    """A letter for each run, its name if no other has that, and the settings that set it apart."""
    given, different = [run.request.name[:40] for run in runs], differing(runs)
    used = [run.settings for run in runs]
    settings = apart([{name: getattr(each, name) for name in different} for each in used])
    words = [
        " · ".join(filter(None, (name * (given.count(name) == 1), own))) or f"run {run.run_id[-6:]}"
        for run, name, own in zip(runs, given, settings, strict=True)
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
    metrics = [name for name in measured if name in (*sweep_tables.MAIN, "pgd_accuracy")] or measured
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
    if len({(each.norm, results.budget(each)) for each in used if each.attack_images != 0}) > 1:
        notes.append("Their adversarial figures are for different budgets ε.")
    return notes


def over_training(runs: Sequence[StoredRun], metric: str) -> go.Figure:
    order = grid.in_order(point.stage for run in runs for point in run.curve())
    made = style.figure(
        f"{names.metric(metric)} over training",
        "One colour for each run, and a panel for each model. Measured on few images, so rougher than the table.",
        x="",
        y=names.metric(metric),
    )
    axes = curves.stage_panels(made, runs, {stage: grid.stage_title(stage) for stage in order})
    for run, look in _looks(runs):
        curves.add_lines(made, axes, run, [[point for point in run.curve() if point.block is None]], metric, **look)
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
    return names.value(name, getattr(run.settings, name))[:60]


def _points(change: float) -> str:
    return f"{change * 100:+.1f}".replace("-", "−") if round(change * 100, 1) else "0.0"
