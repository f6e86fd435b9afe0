"""A run's scores, stage by stage: tables and confidence intervals."""

import math
from collections.abc import Mapping

import numpy as np

from rda_core import catalog
from rda_core.analysis import arrays, names, stages, tally, text
from rda_core.analysis.tables import Cell, Table
from rda_core.config import Experiment
from rda_core.errors import LabError
from rda_core.planning import premises, usage
from rda_core.store.records import StageScore
from rda_core.store.run import StoredRun

HEADLINE = ("clean_accuracy", "attack_success", "robust_accuracy")
ATTACKED = ("pgd_accuracy", "robust_accuracy")
CLEAR_COST = 0.02
_Z = 1.96


def interval(share: float, images: int) -> tuple[float, float]:
    """Wilson's 95% confidence interval for a share of so many images."""
    spread = _Z * math.sqrt(images * share * (1 - share) + _Z**2 / 4)
    centre, weight = images * share + _Z**2 / 2, images + _Z**2
    return max(0.0, (centre - spread) / weight), min(1.0, (centre + spread) / weight)


def images_behind(run: StoredRun, score: StageScore, metric: str) -> int:
    """How many images a metric was measured on."""
    if metric in ATTACKED:
        return score.attack_images
    setup = arrays.setup(run)
    if metric in ("attack_success", "attack_success_untriggered"):
        return int(np.count_nonzero(np.take(setup.goals, arrays.get(run, "test", "labels")) >= 0))
    return setup.test_count


def budget(settings: Experiment) -> float:
    """The ε behind robust accuracy."""
    return (settings.epsilon_l2 if settings.norm == "l2" else settings.epsilon) or 0.0


def budget_words(settings: Experiment) -> str:
    return f"{'L2 ' if settings.norm == 'l2' else ''}ε = {budget(settings):g}"


def finished_scores(run: StoredRun) -> dict[str, StageScore]:
    scores = run.scores
    if not set(run.config.stages) <= scores.keys():
        raise LabError(f"run {run.run_id} is damaged: scores.json is missing or incomplete")
    return scores


def voting(run: StoredRun) -> list[str]:
    """The stages scored so far that have a model for each block."""
    return [stage for stage in run.scores if catalog.stage(stage).votes]


def changes(settings: Experiment, scores: Mapping[str, StageScore], metric: str) -> dict[str, float]:
    """What each stage did to a metric: its figure less the best among the baseline and the stages that it builds on.

    A stage gets none if the figure is missing for it, or if it is missing for one that it builds on and the gain
    may be that one's.
    """
    values = {stage: value for stage, score in scores.items() if (value := score.metrics.get(metric)) is not None}
    order, best, found = list(scores), min if lower_is_better(metric) else max, {}
    for place, stage in enumerate(order[1:], 1):
        needed = [name for name in catalog.stage(stage).needs(settings, order[:place]) if name in order[:place]]
        known = [values[name] for name in (order[0], *needed) if name in values]
        if stage in values and known and (values.keys() >= set(needed) or _trains_robustly(stage, settings)):
            found[stage] = values[stage] - best(known)
    return found


def lower_is_better(metric: str) -> bool:
    return metric.startswith("attack_success")


def _trains_robustly(stage: str, settings: Experiment) -> bool:
    return "train_epsilon" in usage.read_by([stage], settings)


def measured(run: StoredRun) -> list[str]:
    """The metrics that some stage has."""
    found = run.stages.values()
    known = dict.fromkeys(name for metrics in found for name in metrics)
    return [name for name in known if any(metrics.get(name) is not None for metrics in found)]


def stage_table(run: StoredRun) -> Table:
    """A row for each stage. Without labels, it holds what needs none."""
    settings, scores = run.settings, run.scores
    if not arrays.setup(run).labelled:
        return _unlabelled_table(run)
    metrics = measured(run)
    rows: list[list[Cell]] = []
    for stage, score in scores.items():
        title, origin = stages.title(stage, settings), stages.origin(stage, settings)
        if score.source_only and settings.adaptation != "none":
            rows.append([f"{title}, source only", origin, *(score.source_only.get(name) for name in metrics)])
        rows.append([title, origin, *(score.metrics.get(name) for name in metrics)])
    return Table(["Stage", "From", *(names.metric(name) for name in metrics)], rows)


def interval_table(run: StoredRun) -> Table:
    """Every figure with the number of images behind it and its 95% confidence interval."""
    settings, rows = run.settings, []
    for stage, score in run.scores.items():
        for metric in score.metrics:
            if (value := score.metrics.get(metric)) is not None:
                images = images_behind(run, score, metric)
                rows.append(
                    (stages.title(stage, settings), names.metric(metric), value, *interval(value, images), images)
                )
    return Table(["Stage", "Metric", "Value", "Low", "High", "Images"], rows)


def _unlabelled_table(run: StoredRun) -> Table:
    settings, setup, rows = run.settings, arrays.setup(run), []
    for stage, score in run.scores.items():
        counted = tally.of(run, stage)
        row: list[Cell] = [
            stages.title(stage, settings),
            stages.origin(stage, settings),
            float(arrays.get(run, f"stage-{stage}", "confidence").mean()),
            counted.agreement if score.members > 1 else None,
            len(set(counted.winner.tolist())),
        ]
        rows.append(row if setup.attack_class is None else [*row, score.metrics.get("attack_success_all")])
    columns = ["Stage", "From", "Mean confidence", "Agreement of blocks", "Classes predicted"]
    return Table(columns if setup.attack_class is None else [*columns, "Triggered, given the attacker's label"], rows)


def stage_notes(run: StoredRun) -> list[str]:
    """What the stages say of their choices, why a certificate was withheld, and what came from the cache."""
    scores, settings = run.scores, run.settings
    lines = [note for score in scores.values() for note in score.notes]
    if settings.partition == "hash" and not any(score.certified for score in scores.values()):
        lines.append(f"No certificate: {premises.why_not(run)}.")
    reused = [
        f"{stages.title(stage, settings)} ({' and '.join(score.reused)})"
        for stage, score in scores.items()
        if score.reused
    ]
    return [*lines, f"Reused from the cache: {'; '.join(reused)}."] if reused else lines


def robustness_trade(settings: Experiment, scores: Mapping[str, StageScore]) -> str:
    """A sentence on what a last stage of robust training clearly cost in clean accuracy, or "" if it cost little."""
    *_, (before, accurate), (last, robust) = scores.items()
    was, now = (score.metrics.get("clean_accuracy") for score in (accurate, robust))
    if "train_epsilon" not in catalog.stage(last).reads:
        return ""
    if was is None or now is None:
        return f"Robust training can cost clean accuracy; the stage {before} is the model without it."
    held = robust.metrics.get("robust_accuracy")
    gain = "" if held is None else f" for {text.percent(held)} robust accuracy ({budget_words(settings)})"
    trade = (
        f"“{stages.title(last, settings)}” gives up {(was - now) * 100:.0f} points of clean accuracy{gain}. "
        f"If no one will attack the images, take “{stages.title(before, settings)}” (stage {before}), "
        f"which has {text.percent(was)}."
    )
    return trade if was - now >= CLEAR_COST else ""
