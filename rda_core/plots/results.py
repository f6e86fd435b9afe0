"""A run's scores, stage by stage: the headline cards, the table and the bar chart."""

import html
import math
from collections.abc import Collection

import plotly.graph_objects as go

from rda_core import stages
from rda_core.config import Experiment
from rda_core.errors import LabError
from rda_core.plots import arrays, names, style, tally, text
from rda_core.plots.tables import Cell, Table
from rda_core.store.records import METRICS, StageScore
from rda_core.store.run import StoredRun

HEADLINE = ("clean_accuracy", "attack_success", "robust_accuracy")
_ATTACKED = ("pgd_accuracy", "robust_accuracy")
_Z = 1.96


def interval(share: float, images: int) -> tuple[float, float]:
    """Wilson's 95% confidence interval for a share of so many images."""
    spread = _Z * math.sqrt(images * share * (1 - share) + _Z**2 / 4)
    centre, weight = images * share + _Z**2 / 2, images + _Z**2
    return max(0.0, (centre - spread) / weight), min(1.0, (centre + spread) / weight)


def images_behind(run: StoredRun, score: StageScore, metric: str) -> int:
    """How many images a metric was measured on."""
    if metric in _ATTACKED:
        return score.attack_images
    setup = arrays.setup(run)
    if metric in ("attack_success", "attack_success_untriggered"):
        return int((arrays.get(run, "test", "labels") != setup.attack_class).sum())
    return setup.test_count


def budget(settings: Experiment) -> float:
    """The ε behind robust accuracy."""
    return (settings.epsilon_l2 if settings.norm == "l2" else settings.epsilon) or 0.0


def budget_words(settings: Experiment) -> str:
    return f"{'L2 ' if settings.norm == 'l2' else ''}ε = {budget(settings):g}"


def finished_scores(run: StoredRun) -> dict[str, StageScore]:
    scores = run.scores
    if not {"undefended", "vote"} <= scores.keys():
        raise LabError(f"run {run.run_id} is damaged: scores.json is missing or incomplete")
    return scores


def measured(run: StoredRun) -> list[str]:
    """The metrics that some stage has."""
    found = run.stages.values()
    return [name for name in METRICS if any(metrics.get(name) is not None for metrics in found)]


def stages_html(settings: Experiment, scored: Collection[str] = (), active: str = "") -> str:
    """The stages of a run in a row, each with whose idea it is. Those before the `active` one may still be at work."""
    begun = settings.stages[: settings.stages.index(active) + 1] if active in settings.stages else ()
    chips = (
        f'<li class="{"scored" if stage in scored else "active" * (stage in begun)}">'
        f"{html.escape(stages.title(stage, settings))}<small>{stages.origin(stage, settings)}</small></li>"
        for stage in settings.stages
    )
    return f'<ol class="rda-stages">{"".join(chips)}</ol>'


def headline_html(run: StoredRun) -> str:
    """A card for each main metric, with the undefended model, the vote and the final stage."""
    scores, settings = run.scores, run.settings
    shown = [stage for stage in scores if stage in ("undefended", "vote", settings.stages[-1])]
    cards = []
    for metric in HEADLINE:
        values = {stage: value for stage in shown if (value := scores[stage].metrics.get(metric)) is not None}
        if not values:
            continue
        last = list(values)[-1]
        images = images_behind(run, scores[last], metric)
        low, high = interval(values[last], images)
        rows = "".join(
            f"<li><span>{html.escape(stages.title(stage, settings))}</span><b>{text.percent(value)}</b>"
            f'<i><i style="width:{value:.1%};background:{style.METRIC_COLOURS[metric]}"></i></i></li>'
            for stage, value in values.items()
        )
        aside = budget_words(settings) if metric in _ATTACKED else "low is good" * (metric == "attack_success")
        cards.append(
            f'<section title="{html.escape(names.MEANINGS[metric])}"><h4>{names.METRICS[metric]} <small>{aside}</small>'
            f"</h4><ul>{rows}</ul>"
            f"<p>{text.count(images, 'image')}; <span>95% interval {low * 100:.1f}–{high:.1%}</span></p></section>"
        )
    return f'<div class="rda-cards">{"".join(cards)}</div>'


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
    return Table(["Stage", "From", *(names.METRICS[name] for name in metrics)], rows)


def interval_table(run: StoredRun) -> Table:
    """Every figure with the number of images behind it and its 95% confidence interval."""
    settings, rows = run.settings, []
    for stage, score in run.scores.items():
        for metric in METRICS:
            if (value := score.metrics.get(metric)) is not None:
                images = images_behind(run, score, metric)
                rows.append(
                    (stages.title(stage, settings), names.METRICS[metric], value, *interval(value, images), images)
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


def stage_bars(run: StoredRun) -> go.Figure:
    settings, scores = run.settings, run.scores
    made = style.figure(
        "Stage by stage",
        "A good defense keeps the accuracies high and brings attack success down. Whiskers are 95% confidence "
        "intervals. Robust accuracy is measured only at the first and the last stage.",
        x="Stage, and whose idea it is",
        y="Share of test images",
        height=330,
        yaxis=style.share_axis(),
    )
    ticks = [f"{text.plotly(stages.title(stage, settings))}<br>{stages.origin(stage, settings)}" for stage in scores]
    for metric in (name for name in measured(run) if name in (*HEADLINE, "poison_accuracy")):
        values = [score.metrics.get(metric) for score in scores.values()]
        reach = [
            [0, 0]
            if value is None
            else [abs(end - value) for end in interval(value, images_behind(run, score, metric))]
            for value, score in zip(values, scores.values(), strict=True)
        ]
        below, above = zip(*reach, strict=True)
        made.add_bar(
            x=ticks,
            y=values,
            name=names.METRICS[metric],
            marker={"color": style.METRIC_COLOURS[metric], "pattern": style.hatching(metric == "attack_success")},
            error_y={"array": above, "arrayminus": below, "color": style.GREY, "thickness": 1.5, "width": 3},
            hovertemplate="%{y}",
        )
    return made
