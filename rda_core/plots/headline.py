"""A run's result at a glance: its stages, the headline cards and the bar chart."""

import html
from collections.abc import Collection
from dataclasses import replace

import plotly.graph_objects as go

from rda_core.analysis import arrays, audit, names, stages, text
from rda_core.analysis.results import (
    ATTACKED,
    HEADLINE,
    budget_words,
    changes,
    images_behind,
    interval,
    lower_is_better,
    measured,
)
from rda_core.analysis.verdict import Verdict, verdict
from rda_core.config import Experiment
from rda_core.plots import style
from rda_core.store.run import StoredRun

_WORTH_A_MARK = 0.02


def stages_html(settings: Experiment, scored: Collection[str] = (), active: str = "") -> str:
    """The stages of a run in a row, each with whose idea it is. Those before the `active` one may still be at work."""
    begun = settings.stages[: settings.stages.index(active) + 1] if active in settings.stages else ()
    chips = (
        f'<li class="{"scored" if stage in scored else "active" * (stage in begun)}">'
        f"{html.escape(stages.title(stage, settings))}<small>{stages.origin(stage, settings)}</small></li>"
        for stage in settings.stages
    )
    return f'<ol class="rda-stages">{"".join(chips)}</ol>'


def story(run: StoredRun) -> Verdict:
    """The verdict on the model and the audit's finding on the source, as one."""
    told, found = verdict(run), run.audit
    if found is None:
        return told
    finding = audit.verdict(run, found)
    if finding.tone == "bad" and not arrays.setup(run).poison_count:  # Unsuspected poison comes first.
        return replace(finding, notes=(told.sentence, *told.notes))
    if finding.tone == "bad":
        cured = " The model is cured; the source itself is still poisoned." * (told.tone == "good")
        line = f"The audit, which was not told of the attack, found it in the source.{cured}"
    else:
        line = f"{finding.title}. {finding.sentence}" if found.findings or found.obstacle else f"{finding.title}."
    return replace(told, notes=(line, *told.notes))


def headline_html(run: StoredRun) -> str:
    """A card for each main metric: the final figure, and what each stage did to it."""
    return f'<div class="rda-cards rda-result">{"".join(_card(run, metric) for metric in HEADLINE)}</div>'


def _card(run: StoredRun, metric: str) -> str:
    scores, settings = run.scores, run.settings
    values = {stage: value for stage, score in scores.items() if (value := score.metrics.get(metric)) is not None}
    if not values:
        return ""
    last, moved, sign = list(values)[-1], changes(settings, scores, metric), -1 if lower_is_better(metric) else 1
    images = images_behind(run, scores[last], metric)
    low, high = interval(values[last], images)
    rows = []
    for stage, value in values.items():
        change = moved.get(stage, 0)
        mark = f"{'▲' if change > 0 else '▼'}{abs(change) * 100:.0f}" * (abs(change) >= _WORTH_A_MARK)
        rows.append(
            f'<li class="{"gain" * (sign * change >= _WORTH_A_MARK)}">'
            f"<span>{html.escape(stages.title(stage, settings))}</span>"
            f'<em title="Points gained or lost by this stage">{mark}</em><b>{text.percent(value)}</b>'
            f'<i><i style="width:{value:.1%};background:{style.metric_colour(metric)}"></i></i></li>'
        )
    aside = budget_words(settings) if metric in ATTACKED else "low is good" * lower_is_better(metric)
    return (
        f'<section title="{html.escape(names.meaning(metric))}"><h4>{names.metric(metric)} <small>{aside}</small></h4>'
        f"<p><strong>{text.percent(values[last])}</strong> <span>{text.count(images, 'image')};</span> "
        f"<span>95% interval {low * 100:.1f}–{high:.1%}</span></p><ul>{''.join(rows)}</ul></section>"
    )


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
