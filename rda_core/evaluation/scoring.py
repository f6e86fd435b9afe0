"""Scoring one model on the held-out target split, in float32."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from rda_core.attacks.evasion import suite
from rda_core.attacks.evasion.gradient import Ball, perturb
from rda_core.config import Experiment
from rda_core.data.pair import Images
from rda_core.evaluation.metrics import Predictions, TestSet
from rda_core.evaluation.probe import shown_epsilon
from rda_core.models.folding import folded
from rda_core.models.network import Classifier
from rda_core.store.files import Arrays
from rda_core.store.records import EpsilonCurve
from rda_core.training.compute import Compute
from rda_core.training.encoding import encoded
from rda_core.training.randomness import derive

CURVE_IMAGES = 200
CURVE_SHARES = (0.125, 0.25, 0.5, 0.75, 1.0, 1.25, 1.5)  # Of the test ε.
READS = {"epsilon", "epsilon_l2", "norm", "evasion", "attack_images"}


def predict(model: Classifier, images: Images, compute: Compute) -> Arrays:
    """Each image's `class` (N,), its `confidence` (N,) and each member's `votes` (K, N)."""
    images = encoded(model.encoder, images, compute)

    @torch.no_grad()
    def work(rows: slice) -> tuple[Tensor, Tensor, Tensor]:
        scores, votes = model.scores_and_votes(compute.pixels(images[rows]))
        return scores.argmax(1).short(), scores.softmax(1).amax(1), votes.short()

    parts = zip(*compute.chunks(work, images), strict=True)
    return {
        name: torch.cat(part, -1).cpu().numpy()
        for name, part in zip(("class", "confidence", "votes"), parts, strict=True)
    }


def plain(model: Classifier, test: TestSet, compute: Compute) -> tuple[Predictions, Arrays]:
    """The model's answers on the clean and the triggered test images, and the arrays that a run stores of them."""
    clean = predict(model, test.images, compute)
    arrays = {"clean": clean["class"], "confidence": clean["confidence"], "votes": clean["votes"]}
    if test.triggered is not None:
        triggered = predict(model, test.triggered, compute)
        arrays |= {"triggered": triggered["class"], "triggered_votes": triggered["votes"]}
    return Predictions(test, arrays["clean"], arrays.get("triggered")), arrays


def attacked(
    model: Classifier,
    found: Predictions,
    settings: Experiment,
    classes: int,
    compute: Compute,
    *,
    full: bool,
    curve: bool = True,
    advance: Callable[[float], None] = lambda share: None,
) -> tuple[Predictions, Arrays, EpsilonCurve | None]:
    """Add PGD-40 on the fixed subset to `found`; with `full`, also the whole suite, and the `curve` against ε."""
    test, rows = found.test, found.test.subset(settings.attack_images or 0)
    if test.labels is None or not model.differentiable or not len(rows):
        return found, {}, None
    assert settings.epsilon is not None and settings.epsilon_l2 is not None
    model, images, truth = folded(model), test.images[rows], test.labels[rows]
    right = torch.tensor(found.clean[rows] == truth, device=compute.device)
    paper_ball = Ball(settings.epsilon)
    ball = paper_ball if settings.norm == "linf" else Ball(settings.epsilon_l2, "l2")
    epsilons = [part * shown_epsilon(settings) for part in CURVE_SHARES if curve]

    def work(part: slice) -> tuple[Tensor, Tensor, Tensor]:
        pixels, labels = compute.pixels(images[part]), torch.tensor(truth[part], device=compute.device)
        generator = torch.Generator().manual_seed(derive(0, "attack", part.start))

        def outlast(alive: Tensor, attack: suite.Attack) -> Tensor:
            compute.check()
            return suite.survivors(model, pixels, labels, alive, [attack])

        after_pgd = alive = outlast(right[part], suite.pgd40(model, paper_ball, generator))
        by_epsilon = [right[part] & (torch.arange(len(labels), device=compute.device) + part.start < CURVE_IMAGES)]
        if full:
            if ball is not paper_ball:
                alive = outlast(right[part], suite.pgd40(model, ball, generator))
            for attack in suite.stronger(model, ball, classes, generator):
                alive = outlast(alive, attack)
            for epsilon in epsilons:  # An image fooled within a smaller budget is fooled within every larger one.
                same_norm = (ball.norm == "l2") == (settings.evasion == "pgd-l2")
                withstood = by_epsilon[-1] & alive & (same_norm and epsilon <= ball.epsilon)  # By far stronger attacks.
                chosen = _chosen(model, settings.evasion, epsilon)
                by_epsilon.append(withstood | outlast(by_epsilon[-1] & ~withstood, chosen))
        advance(0.9 * len(labels) / len(rows))
        return after_pgd, alive, torch.stack(by_epsilon)

    after_pgd, alive, by_epsilon = (
        torch.cat(part, -1).cpu().numpy() for part in zip(*compute.chunks(work, images), strict=True)
    )
    found = replace(found, survived_pgd=after_pgd, survived_suite=alive if full else None)
    count = min(CURVE_IMAGES, len(rows))
    accuracies = np.divide(by_epsilon.sum(1), count).tolist()
    line = EpsilonCurve(attack=settings.evasion, images=count, epsilons=[0, *epsilons], accuracies=accuracies)
    return found, {"attacked": rows, "robust": alive}, line if full else None


def _chosen(model: Classifier, attack: str, epsilon: float) -> suite.Attack:
    return lambda images, labels: perturb(model, images, labels, attack, epsilon, stop_early=True)
