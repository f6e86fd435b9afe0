"""Curves over training, from a few test images. Training only hands over predictions; the labels stay here."""

import threading
from collections import defaultdict
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn

from rda_core import catalog
from rda_core.attacks.evasion.gradient import perturb
from rda_core.config import Experiment
from rda_core.evaluation.metrics import TestSet, from_predictions, share
from rda_core.models.network import evaluating
from rda_core.store.records import CurvePoint
from rda_core.store.run import StoredRun
from rda_core.training.compute import Compute

ATTACK_STEPS = 5
type Answers = NDArray[np.int64]  # (3, images): the classes given to the clean, the triggered and the attacked images


def shown_epsilon(settings: Experiment) -> float:
    """The budget of the attack that was chosen for curves and plots."""
    epsilon = settings.epsilon_l2 if settings.evasion == "pgd-l2" else settings.epsilon
    assert epsilon is not None
    return epsilon


class Probe:
    def __init__(self, run: StoredRun, test: TestSet, settings: Experiment, classes: int, compute: Compute) -> None:
        costly = (
            test.images.shape[-1] > 32 or catalog.model(settings.model).large or catalog.model(settings.student).large
        )
        self.test = test.take(test.subset(32 if costly else 100))
        self.attack, self.epsilon = settings.evasion, shown_epsilon(settings)
        self._run, self._classes, self._compute = run, classes, compute
        self._lock = threading.Lock()
        self._counts: dict[tuple[str, float], NDArray[Any]] = defaultdict(
            lambda: np.zeros((3, len(self.test.images), classes), np.int32)
        )

    def ask(self, model: nn.Module) -> Answers:
        """The attack works against the model's own answer, so it needs no label."""
        images = self._compute.pixels(self.test.images)
        with evaluating(model), torch.no_grad(), self._compute.autocast():
            clean = model(images).argmax(1)
            triggered = (
                clean if self.test.triggered is None else model(self._compute.pixels(self.test.triggered)).argmax(1)
            )
            attacked = perturb(model, images, clean, self.attack, self.epsilon, steps=ATTACK_STEPS)
            return torch.stack([clean, triggered, model(attacked).argmax(1)]).cpu().numpy()

    def record(
        self, stage: str, block: int | None, position: float, answers: Answers, attack: str, epsilon: float
    ) -> None:
        """Log a block's point, and the vote of all the blocks that have reached it."""
        place = {"stage": stage, "position": position, "attack": attack, "epsilon": epsilon}
        with self._lock:
            counts = self._counts[stage, position]
            counts += answers[..., None] == np.arange(self._classes)
            if block is not None:
                self._log(answers, block=block, members=1, **place)
            self._log(counts.argmax(2), block=None, members=int(counts[0, 0].sum()), **place)

    def _log(self, answers: Answers, **place: Any) -> None:
        clean, triggered, attacked = answers
        labels = self.test.labels
        metrics = from_predictions(self.test, clean, None if self.test.triggered is None else triggered)
        metrics["robust_accuracy"] = None if labels is None else share((clean == labels) & (attacked == labels))
        self._run.append("curves.jsonl", CurvePoint.model_validate(metrics | place | {"images": len(clean)}))
