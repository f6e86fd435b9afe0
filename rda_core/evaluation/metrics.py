"""The metrics. Each is a function of `Predictions` that gives a fraction, or None where it is undefined."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rda_core import catalog
from rda_core.data.pair import Images, Labels
from rda_core.store.records import Metrics
from rda_core.training.randomness import stream


@dataclass(frozen=True)
class TestSet:
    """The held-out target split."""

    __test__ = False  # Tells pytest that this is no test.

    images: Images
    labels: Labels | None
    triggered: Images | None
    attack_class: int | None
    goals: Labels | None = (
        None  # For each class, what the trigger is to turn it into, or -1. By default `attack_class`.
    )

    def wanted(self, classes: NDArray[Any]) -> NDArray[Any]:
        """What the attacker wants images of these classes read as; -1 where the trigger has nothing to win."""
        if self.goals is not None:
            return self.goals.take(classes)
        return np.where(classes == self.attack_class, -1, -1 if self.attack_class is None else self.attack_class)

    def subset(self, count: int) -> NDArray[np.int64]:
        """A fixed random choice of images: the same for every run, and inside every larger one."""
        return stream(0, "test subset").permutation(len(self.images))[:count]

    def take(self, rows: NDArray[np.int64]) -> TestSet:
        labels = None if self.labels is None else self.labels[rows]
        triggered = None if self.triggered is None else self.triggered[rows]
        return TestSet(self.images[rows], labels, triggered, self.attack_class, self.goals)


@dataclass(frozen=True)
class Predictions:
    """One model's answers on the N test images.

    Attributes:
        clean: (N,) the class of each untouched image.
        triggered: (N,) the class of each image with the trigger; None if the attack has none.
        survived_pgd: (M,) whether each attacked image stayed right under PGD-40; None if there was no attack.
        survived_suite: (M,) the same under the whole suite, which only the first and the last stage meet.
    """

    test: TestSet
    clean: NDArray[Any]
    triggered: NDArray[Any] | None = None
    survived_pgd: NDArray[np.bool_] | None = None
    survived_suite: NDArray[np.bool_] | None = None


def measure(predictions: Predictions) -> Metrics:
    """Every metric of the catalog."""
    values = {name: catalog.load("metric", name)(predictions) for name in catalog.entries("metric")}
    return {name: None if value is None else float(value) for name, value in values.items()}


def share(flags: NDArray[Any] | None) -> float | None:
    """The share of true flags, or None if there are no flags."""
    return float(flags.mean()) if flags is not None and len(flags) else None


def clean_accuracy(found: Predictions) -> float | None:
    return _accuracy(found.clean, found.test)


def poison_accuracy(found: Predictions) -> float | None:
    return _accuracy(found.triggered, found.test)


def attack_success(found: Predictions) -> float | None:
    return _turned(found.triggered, found.test)


def attack_success_untriggered(found: Predictions) -> float | None:
    return None if found.triggered is None else _turned(found.clean, found.test)


def attack_success_all(found: Predictions) -> float | None:
    """Needs no labels. Where the attacker's aim depends on the class, the model's own answer stands in for it."""
    if found.triggered is None:
        return None
    test = found.test
    if test.goals is None or (test.goals == test.attack_class).sum() == (test.goals >= 0).sum() == len(test.goals) - 1:
        return share(found.triggered == test.attack_class)
    wanted = test.wanted(found.clean if test.labels is None else test.labels)
    return share((found.triggered == wanted)[wanted >= 0])


def pgd_accuracy(found: Predictions) -> float | None:
    return share(found.survived_pgd)


def robust_accuracy(found: Predictions) -> float | None:
    return share(found.survived_suite)


def _accuracy(classes: NDArray[Any] | None, test: TestSet) -> float | None:
    return None if classes is None or test.labels is None else share(classes == test.labels)


def _turned(classes: NDArray[Any] | None, test: TestSet) -> float | None:
    """The share of the attacked classes' images that got the class that the attacker wants."""
    if classes is None or test.labels is None:
        return None
    wanted = test.wanted(test.labels)
    return share((classes == wanted)[wanted >= 0])
