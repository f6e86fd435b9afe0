"""The engine's answers so far as what the Playground's script draws. A panel that still waits is None."""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np

from rda_core import catalog
from rda_core.analysis import names, stages, text
from rda_core.analysis.outcomes import Judge
from rda_core.config import Experiment
from rda_core.store.records import Metrics
from rda_core.ui.playground.questions import Questions, Scene

type Results = Mapping[Hashable, Any]
_METRICS = ("clean_accuracy", "poison_accuracy", "attack_success", "robust_accuracy")
_TAKES, _CHANCE = (
    0.2,
    0.03,
)  # Success above the untriggered floor: from which a backdoor works, and up to which it is gone.


def shown_metrics(scene: Scene) -> tuple[str, ...]:
    return _METRICS if scene.labels is not None else ("attack_success_all",)


def scores(experiment: Experiment, asked: Questions, results: Results) -> list[dict[str, Any]]:
    """A row for each stage. A metric that is still being measured is left out, and one that is undefined is None."""
    rows = []
    for stage in experiment.stages:
        scored = results.get(asked.scores[stage].key)
        metrics = dict(scored.metrics) if scored else {}
        if stage in asked.attacks:
            metrics.pop("robust_accuracy", None)
            if attacked := results.get(asked.attacks[stage].key):
                metrics = attacked.metrics
        title, about = stages.title(stage, experiment), " ".join(scored.notes) if scored else ""
        rows.append(
            {"stage": stage, "title": title, "about": about or catalog.stage(stage).description, "metrics": metrics}
        )
    return rows


def columns(scene: Scene) -> list[dict[str, str]]:
    return [
        {"name": name, "title": names.metric(name), "about": names.meaning(name), "colour": catalog.metric(name).colour}
        for name in shown_metrics(scene)
    ]


def verdict(experiment: Experiment, asked: Questions, results: Results) -> dict[str, str] | None:
    """One sentence on the stages that are trained so far."""
    done = {
        stage: results[asked.scores[stage].key].metrics
        for stage in experiment.stages
        if asked.scores[stage].key in results
    }
    if len(done) < 2:
        return None
    tone, sentence = judge(
        {stages.title(stage, experiment): metrics for stage, metrics in done.items()}, experiment.poison_ratio > 0
    )
    return {"tone": tone, "sentence": sentence}


def judge(by_title: Mapping[str, Metrics], poisoned: bool) -> tuple[str, str]:
    """The tone and the sentence for the baseline's metrics followed by each defense's."""
    (_, before), *defenses = by_title.items()
    after = defenses[-1][1]

    def steps(metric: str) -> str:
        (title, first), *later = ((title, text.percent(metrics[metric], 0)) for title, metrics in defenses)
        return ", then ".join([f"{first} with “{title}”", *(f"{value} with “{title}”" for title, value in later)])

    if before["clean_accuracy"] is None:
        if before["attack_success_all"] is None:
            return "neutral", "The target has no labels and the attack no trigger, so there is nothing to score."
        share = text.percent(before["attack_success_all"], 0)
        return (
            "neutral",
            f"Undefended, {share} of triggered images get the attacker's class: {steps('attack_success_all')}.",
        )
    if before["attack_success"] is None or not poisoned:
        lead = "With no poison added" if not poisoned else "With no trigger to look for"
        return (
            "neutral",
            f"{lead}, accuracy is {text.percent(before['clean_accuracy'], 0)} undefended: {steps('clean_accuracy')}.",
        )

    def excess(metrics: Metrics) -> float:
        return (metrics["attack_success"] or 0) - (metrics["attack_success_untriggered"] or 0)

    success = f"{text.percent(before['attack_success'], 0)} of triggered images undefended, {steps('attack_success')}"
    if excess(before) < _TAKES:
        return "neutral", f"The backdoor barely takes: it turns {success}."
    if excess(after) <= _CHANCE:
        return "good", f"The backdoor is stopped: it turns {success}."
    if excess(after) < excess(before) / 2:
        return "mixed", f"The backdoor is weakened: it turns {success}."
    return "bad", f"The backdoor gets through: it turns {success}."


def votes(scene: Scene, scored: Any) -> dict[str, Any]:
    """For each example, what became of each block's vote, and the winner."""
    rows, arrays = np.array(list(scene.examples)), scored.arrays
    cast, winners = (
        arrays.get(hit, arrays[plain])[..., rows]
        for hit, plain in (("triggered_votes", "votes"), ("triggered", "clean"))
    )
    judged = _judge(scene, scored)
    return {
        "images": list(scene.examples.values()),
        "votes": ["".join(map(str, column)) for column in judged(cast, arrays["votes"][:, rows], rows).T],
        "winners": [scene.classes[winner] for winner in winners],
        "outcomes": judged(winners, arrays["clean"][rows], rows).tolist(),
    }


def feature_map(scene: Scene, mapped: Any, by_stage: Mapping[str, Any]) -> dict[str, Any]:
    """The points, the classes' names at their middles, and what became of each point under each stage's model."""
    xy, clean = mapped.xy - mapped.xy.min(0), len(mapped.clean)
    xy = (xy / (xy.max(0) + 1e-9)).astype(float).round(3)
    outcomes = {}
    for stage, scored in by_stage.items():
        judged, arrays = _judge(scene, scored), scored.arrays
        plain = judged(arrays["clean"], arrays["clean"])[mapped.clean]
        hit = judged(arrays.get("triggered", arrays["clean"]), arrays["clean"])[mapped.triggered]
        outcomes[stage] = "".join(map(str, [*plain, *hit]))
    known = np.empty(0, int) if scene.labels is None else scene.labels[mapped.clean]
    middles = [[scene.classes[label], *np.median(xy[:clean][known == label], 0)] for label in np.unique(known)[:12]]
    return {"xy": xy.tolist(), "clean": clean, "outcomes": outcomes, "names": middles}


def curve(experiment: Experiment, scene: Scene, asked: Questions, results: Results) -> dict[str, Any]:
    """Attack success over the slider's stops, or clean accuracy if there is no trigger."""
    metric = (
        "clean_accuracy"
        if scene.attack_class is None
        else "attack_success"
        if scene.labels is not None
        else "attack_success_all"
    )
    lines = [
        {
            "title": catalog.stage(stage).title,
            "colour": catalog.stage(stage).colour,
            "values": [getattr(results.get(task.key), "metrics", {}).get(metric) for task in asked.curve[stage]],
        }
        for stage in experiment.stages
        if stage in asked.curve
    ]
    return {"metric": names.metric(metric), "lines": lines}


def _judge(scene: Scene, scored: Any) -> Judge:
    """Without labels, the model's own answers on the untouched images stand in for them."""
    truth = scored.arrays["clean"] if scene.labels is None else scene.labels
    return Judge(truth, np.full(len(truth), -1 if scene.attack_class is None else scene.attack_class), ("", "", ""))
