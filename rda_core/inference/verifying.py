"""Scoring a stored run again from its weights, to see whether its figures are its models' own."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from rda_core import catalog
from rda_core.analysis import arrays, results
from rda_core.data.load import load_pair
from rda_core.evaluation.metrics import TestSet
from rda_core.execution.preparation import test_set
from rda_core.inference.evaluating import score
from rda_core.result import Result
from rda_core.training.compute import Compute

ROUNDING = 0.01  # Another machine's sums, and an attack's path from them, can turn up to this share of the images.


class Difference(NamedTuple):
    stage: str
    metric: str
    stored: float | None
    measured: float | None
    rounding: bool  # Whether it is small enough to come from another machine's arithmetic.


def stored_test_set(run: Result) -> TestSet:
    found, setup = run.arrays("test"), arrays.setup(run)
    goals = None if setup.attack_goals is None else np.array(setup.attack_goals)
    return TestSet(found["images"], found.get("labels"), found.get("triggered"), setup.attack_class, goals)


def differences(run: Result) -> Iterator[Difference]:
    """Each stored figure that its stage's weights do not give on the run's own test images."""
    test, scores, compute = stored_test_set(run), run.scores, Compute.choose("cpu", "float32", lambda: None)
    for stage, stored in scores.items():
        settings = run.settings.model_copy(update={"attack_images": stored.attack_images})
        full = stored.metrics.get("robust_accuracy") is not None
        measured, _ = score(run.model(stage), test, settings, len(arrays.setup(run).classes), compute, full=full)
        for metric, was in stored.metrics.items():
            if metric in measured and (now := measured[metric]) != was:
                slack = max(ROUNDING, 1.5 / max(1, results.images_behind(run, stored, metric)))
                yield Difference(
                    stage, metric, was, now, was is not None and now is not None and abs(now - was) <= slack
                )


def has_own_test_set(run: Result) -> bool | None:
    """Whether the stored test images, labels and triggers are what the settings give; None if that cannot be told.

    Only built-in domains that are on this machine are read, since a stranger's run may name any path.
    """
    settings, known = run.settings, catalog.entries("domain")
    names = (settings.source, settings.target)
    if not all(name in known and catalog.load("domain", name).state() in ("built in", "present") for name in names):
        return None
    if not run.request.stages or settings.attack not in catalog.entries("attack"):  # Format 1 ordered images otherwise.
        return None
    fresh, stored = test_set(settings, load_pair(settings)), stored_test_set(run)
    return all(
        np.array_equal(getattr(fresh, part), getattr(stored, part)) for part in ("images", "labels", "triggered")
    )
