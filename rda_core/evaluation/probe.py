"""Curves over training, from a few test images. Training only hands over predictions; the labels stay here."""

import threading
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from rda_core import catalog
from rda_core.attacks.evasion.gradient import perturb
from rda_core.config import Experiment
from rda_core.evaluation.metrics import Predictions, TestSet, measure, share
from rda_core.models.ensemble import tally
from rda_core.models.network import evaluating
from rda_core.store.cache import fingerprint
from rda_core.store.records import CurvePoint
from rda_core.store.run import StoredRun
from rda_core.training.compute import Compute

ATTACK_STEPS = 5
IMAGES, FEWER_IMAGES = 100, 32  # The second is for large images and large networks.
type Answers = NDArray[np.int64]  # (3, images): the classes given to the clean, the triggered and the attacked images


def shown_epsilon(settings: Experiment) -> float:
    """The budget of the attack that was chosen for curves and plots."""
    epsilon = settings.epsilon_l2 if settings.evasion == "pgd-l2" else settings.epsilon
    assert epsilon is not None
    return epsilon


class Probe:
    """Takes the points of the curves, and writes them into the run."""

    def __init__(self, run: StoredRun, test: TestSet, settings: Experiment, classes: int, compute: Compute) -> None:
        self.test = test.take(test.subset(IMAGES))
        self.key = fingerprint(self.test.images, self.test.triggered)
        self.attack, self.epsilon = settings.evasion, shown_epsilon(settings)
        self._run, self._classes, self._compute = run, classes, compute
        self._lock = threading.Lock()
        self._counts: dict[tuple[str, float], Tensor] = {}

    def ask(self, model: nn.Module, entry: catalog.ModelEntry) -> Answers:
        """The model's classes for the probe images. The attack works against its own answer, so it needs no label."""
        count = FEWER_IMAGES if entry.large or self.test.images.shape[-1] > 32 else IMAGES
        images, triggered = self._compute.pixels(self.test.images[:count]), self.test.triggered
        with evaluating(model), torch.no_grad(), self._compute.autocast():
            clean = model(images).argmax(1)
            turned = clean if triggered is None else model(self._compute.pixels(triggered[:count])).argmax(1)
            attacked = perturb(model, images, clean, self.attack, self.epsilon, steps=ATTACK_STEPS)
            return torch.stack([clean, turned, model(attacked).argmax(1)]).cpu().numpy()

    def record(
        self, stage: str, block: int | None, position: float, answers: Answers, attack: str, epsilon: float
    ) -> None:
        """Log a block's point, and the vote of all the blocks that have reached it."""
        place = {"stage": stage, "position": position, "attack": attack, "epsilon": epsilon}
        cast = tally(torch.tensor(answers).view(1, -1), self._classes).view(3, -1, self._classes)
        with self._lock:
            counts = self._counts[stage, position] = self._counts.get((stage, position), 0) + cast
            if block is not None:
                self._log(answers, block=block, members=1, **place)
            self._log(counts.argmax(2).numpy(), block=None, members=int(counts[0, 0].sum()), **place)

    def _log(self, answers: Answers, **place: Any) -> None:
        clean, triggered, attacked = answers
        test = self.test.take(np.arange(len(clean)))
        metrics = measure(Predictions(test, clean, None if test.triggered is None else triggered))
        held = None if test.labels is None else share((clean == test.labels) & (attacked == test.labels))
        metrics["short_attack_accuracy"] = held
        self._run.append("curves.jsonl", CurvePoint.model_validate(metrics | place | {"images": len(clean)}))
