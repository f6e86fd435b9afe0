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

    def subset(self, count: int) -> NDArray[np.int64]:
        """A fixed random choice of images: the same for every run, and inside every larger one."""
        return stream(0, "test subset").permutation(len(self.images))[:count]

    def take(self, rows: NDArray[np.int64]) -> TestSet:
        labels = None if self.labels is None else self.labels[rows]
        triggered = None if self.triggered is None else self.triggered[rows]
        return TestSet(self.images[rows], labels, triggered, self.attack_class)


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
    return None if found.triggered is None else share(found.triggered == found.test.attack_class)


def pgd_accuracy(found: Predictions) -> float | None:
    return share(found.survived_pgd)


def robust_accuracy(found: Predictions) -> float | None:
    return share(found.survived_suite)


def _accuracy(classes: NDArray[Any] | None, test: TestSet) -> float | None:
    return None if classes is None or test.labels is None else share(classes == test.labels)


def _turned(classes: NDArray[Any] | None, test: TestSet) -> float | None:
    """The share of the other classes' images that got the attacker's class."""
    if classes is None or test.labels is None:
        return None
    return share(classes[test.labels != test.attack_class] == test.attack_class)
