"""What the Playground asks of the engine for one view, most urgent first. All viewers share the engine."""

import threading
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any

import numpy as np

from rda_core import catalog
from rda_core.config import Experiment
from rda_core.execution.scheduler import Scheduler, Task, Urgency
from rda_core.planning import usage
from rda_core.plots import images
lazy from rda_core.execution.in_memory import InMemory

EXAMPLES = 10
_SHOWN_POISON = 6
_starting = threading.Lock()


def scheduler() -> Scheduler:
    with _starting:
        return _scheduler()


@cache
def _scheduler() -> Scheduler:
    return Scheduler()


@cache
def _engine() -> InMemory:
    """Only the scheduler's thread calls this, so no page waits for PyTorch to load."""
    return InMemory(scheduler().checkpoint, scheduler().say)


@dataclass(frozen=True)
class Scene:
    """The data as the attacker leaves them.

    Attributes:
        labels: The test images' classes; None if the target has none.
        poison: A few corrupted source images, each as a PNG address and its label.
        examples: The test images whose votes are shown, by row, as PNG addresses. They carry the trigger, if any.
    """

    classes: tuple[str, ...]
    attack_class: int | None
    labels: Any
    poison_count: int
    poison: list[tuple[str, str]]
    examples: dict[int, str]


def _scene(experiment: Experiment) -> Scene:
    prepared = _engine().prepared(experiment)
    classes, poisoned, test = prepared.pair.classes, prepared.poisoned, prepared.test
    poison = [
        (images.data_uri(poisoned.source_images[row]), classes[poisoned.source_labels[row]])
        for row in np.flatnonzero(poisoned.mask)[:_SHOWN_POISON]
    ]
    rows = test.subset(len(test.images))
    if test.labels is not None:  # One of each class first.
        rows = rows[test.labels[rows] != test.attack_class]
        rows = np.concatenate([rows[np.unique(test.labels[rows], return_index=True)[1]], rows])
    shown = test.images if test.triggered is None else test.triggered
    examples = {row: images.data_uri(shown[row]) for row in list(dict.fromkeys(rows.tolist()))[:EXAMPLES]}
    return Scene(classes, test.attack_class, test.labels, int(poisoned.mask.sum()), poison, examples)


@lru_cache(maxsize=4096)
def _score(experiment: Experiment, stage: str, urgency: Urgency, attacked: bool = False) -> Task:
    key = (stage, attacked, experiment.model_dump_json(exclude=usage.unread(stage, experiment)))
    return Task(key, urgency, lambda: _engine().score(experiment, stage, attacked=attacked))


@dataclass(frozen=True)
class Questions:
    """The tasks behind one view.

    Attributes:
        scores: By stage, the vote first.
        attacks: The same under adversarial attack, for the first and the last stage.
        curve: By stage, a task for each stop of the slider.
    """

    scene: Task
    scores: Mapping[str, Task]
    attacks: Mapping[str, Task]
    feature_map: Task
    curve: Mapping[str, list[Task]]

    @property
    def in_order(self) -> list[Task]:
        tasks = [self.scene, *self.scores.values(), *self.attacks.values(), self.feature_map]
        tasks += [task for line in self.curve.values() for task in line]
        return sorted(tasks, key=lambda task: task.urgency)

    def unanswered(self, results: Mapping[Hashable, Any]) -> Task | None:
        return next((task for task in self.in_order if task.key not in results), None)


@lru_cache(maxsize=256)
def about(experiment: Experiment, slider: str = "blocks", stops: tuple[float, ...] = ()) -> Questions:
    """The tasks for an experiment, and for the curve over the `stops` of one slider."""
    baseline, vote = experiment.stages[0], next(stage for stage in experiment.stages if catalog.stage(stage).votes)

    def urgency(stage: str) -> Urgency:
        if stage == vote:
            return Urgency.FIRST
        entries = map(catalog.stage, usage.ancestry(stage, experiment))
        slow = any(entry.report or "train_epsilon" in entry.reads for entry in entries)  # The audit, robust training.
        return Urgency.SLOW if slow else Urgency.QUICK

    scores = {stage: _score(experiment, stage, urgency(stage)) for stage in (vote, *experiment.stages)}
    attacks = {stage: _score(experiment, stage, Urgency.SLOW, True) for stage in (experiment.stages[-1], baseline)}
    curve = {
        stage: [_score(experiment.changed(**{slider: stop}), stage, Urgency.BACKGROUND) for stop in stops]
        for stage, task in scores.items()
        if task.urgency < Urgency.SLOW
    }
    attack = experiment.model_dump_json(exclude=usage.claimed() | {*Experiment.groups()["Defense"]})
    trigger = experiment.model_dump_json(exclude=usage.claimed() | {*Experiment.groups()["Defense"], "poison_ratio"})
    scene = Task(("scene", attack), Urgency.FIRST, lambda: _scene(experiment))
    feature_map = Task(("map", trigger), Urgency.SLOW, lambda: _engine().feature_map(experiment))
    return Questions(scene, scores, attacks, feature_map, curve)
