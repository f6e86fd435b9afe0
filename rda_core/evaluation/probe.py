"""Curves over training, from a few test images. Training only hands over predictions; the labels stay here."""

import threading
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from rda_core import catalog
from rda_core.attacks.evasion.gradient import perturb
from rda_core.config import Experiment
from rda_core.evaluation.metrics import Predictions, TestSet, measure, share
from rda_core.models.ensemble import tally
from rda_core.models.heads import HeadStack, HeadVote
from rda_core.models.network import Classifier, evaluating
from rda_core.store.cache import fingerprint
from rda_core.store.records import CurvePoint
from rda_core.store.run import StoredRun
from rda_core.training.compute import Compute
from rda_core.training.encoding import encoded

ATTACK_STEPS = 5
IMAGES, FEWER_IMAGES = 100, 32  # The second is for large images and large networks.
# (blocks, 2 or 3, images): the classes given to the clean, the triggered and, if any, the attacked images.
type Answers = NDArray[np.int64]
SHOWN_BLOCKS = 40  # Of a stack of heads, only these get lines of their own.


def shown_epsilon(settings: Experiment) -> float:
    """The budget of the attack that was chosen for curves and plots."""
    epsilon = settings.epsilon_l2 if settings.evasion == "pgd-l2" else settings.epsilon
    assert epsilon is not None
    return epsilon


class Probe:
    """Takes the points of the curves, and writes them into the run, if it is given one."""

    def __init__(
        self, run: StoredRun | None, test: TestSet, settings: Experiment, classes: int, compute: Compute
    ) -> None:
        self.test = test.take(test.subset(IMAGES))
        self.key = fingerprint(self.test.images, self.test.triggered)
        self.attack, self.epsilon = settings.evasion, shown_epsilon(settings)
        self._run, self._classes, self._compute = run, classes, compute
        self._lock = threading.Lock()
        self._counts: dict[tuple[str, float], Tensor] = {}

    def ask(self, model: Classifier, entry: catalog.ModelEntry, *, robust: bool) -> Answers:
        """The classes that a network, or each of a stack of heads, gives the probe images.

        The attack works against the model's own answer, so it needs no label. It would cost a head on cached features
        many times its training, so such a head meets it only if it is being trained to be `robust`.
        """
        model = HeadVote(model) if isinstance(model, HeadStack) else model
        on_features = model.encoder is not None and not robust
        count = FEWER_IMAGES if (entry.large or self.test.images.shape[-1] > 32) and not on_features else IMAGES
        sets = [self.test.images, self.test.images if self.test.triggered is None else self.test.triggered]
        sets = [encoded(model.encoder if on_features else None, images, self._compute)[:count] for images in sets]
        with evaluating(model), torch.no_grad(), self._compute.autocast():
            inputs = [self._compute.pixels(images) for images in sets]
            votes = [model.scores_and_votes(images)[1] for images in inputs]
            if not on_features:
                attacked = perturb(
                    model, inputs[0], votes[0][0], self.attack, self.epsilon, steps=ATTACK_STEPS, stop_early=True
                )
                votes.append(model.scores_and_votes(attacked)[1])
            return torch.stack(votes, 1).cpu().numpy()

    def record(
        self, stage: str, block: int | None, position: float, answers: Answers, attack: str, epsilon: float
    ) -> None:
        """Log the points of `block` or of a whole stack, and the vote of all the blocks that have got this far."""
        place = {"stage": stage, "position": position, "attack": attack, "epsilon": epsilon}
        cast = tally(torch.tensor(answers).flatten(1), self._classes).view(*answers.shape[1:], self._classes)
        with self._lock:
            counts = self._counts[stage, position] = self._counts.get((stage, position), 0) + cast
            if block is not None or len(answers) > 1:
                for number, own in enumerate(answers[:SHOWN_BLOCKS], block or 0):
                    self._log(own, block=number, members=1, **place)
            self._log(counts.argmax(2).numpy(), block=None, members=int(counts[0, 0].sum()), **place)

    def _log(self, answers: NDArray[np.int64], **place: Any) -> None:
        clean, triggered, *attacked = answers
        test = self.test.take(np.arange(len(clean)))
        metrics = measure(Predictions(test, clean, None if test.triggered is None else triggered))
        known = attacked and test.labels is not None
        metrics["short_attack_accuracy"] = (
            share((clean == test.labels) & (attacked[0] == test.labels)) if known else None
        )
        if self._run:
            self._run.append("curves.jsonl", CurvePoint.model_validate(metrics | place | {"images": len(clean)}))
