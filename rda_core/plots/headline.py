"""A run's result at a glance: its stages, the headline cards and the bar chart."""

import html
from collections.abc import Collection

import plotly.graph_objects as go

from rda_core.analysis import names, stages, text
from rda_core.analysis.results import ATTACKED, HEADLINE, budget_words, images_behind, interval, measured
from rda_core.config import Experiment
from rda_core.plots import style
from rda_core.store.run import StoredRun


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
            f'<i><i style="width:{value:.1%};background:{style.metric_colour(metric)}"></i></i></li>'
            for stage, value in values.items()
        )
        aside = budget_words(settings) if metric in ATTACKED else "low is good" * (metric == "attack_success")
        cards.append(
            f'<section title="{html.escape(names.meaning(metric))}"><h4>{names.metric(metric)} <small>{aside}</small>'
            f"</h4><ul>{rows}</ul>"
            f"<p>{text.count(images, 'image')}; <span>95% interval {low * 100:.1f}–{high:.1%}</span></p></section>"
        )
    return f'<div class="rda-cards">{"".join(cards)}</div>'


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
            name=names.metric(metric),
            marker={"color": style.metric_colour(metric), "pattern": style.hatching(metric == "attack_success")},
            error_y={"array": above, "arrayminus": below, "color": style.GREY, "thickness": 1.5, "width": 3},
            hovertemplate="%{y}",
        )
    return made
