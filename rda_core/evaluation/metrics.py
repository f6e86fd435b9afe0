"""Metrics from predictions. Each is a fraction, or None where it is undefined."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rda_core.data.pair import Images, Labels
from rda_core.store.records import METRICS, Metrics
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


def share(flags: NDArray[Any]) -> float | None:
    return float(flags.mean()) if len(flags) else None


def from_predictions(test: TestSet, clean: NDArray[Any], triggered: NDArray[Any] | None) -> Metrics:
    """Every metric that needs no adversarial attack."""
    metrics: Metrics = dict.fromkeys(METRICS)
    if triggered is not None:
        metrics["attack_success_all"] = share(triggered == test.attack_class)
    if test.labels is not None:
        metrics["clean_accuracy"] = share(clean == test.labels)
    if test.labels is not None and triggered is not None:
        others = test.labels != test.attack_class
        metrics["poison_accuracy"] = share(triggered == test.labels)
        metrics["attack_success"] = share(triggered[others] == test.attack_class)
        metrics["attack_success_untriggered"] = share(clean[others] == test.attack_class)
    return metrics
