"""Adversarial images: one descent loop, with the budget enforced in one place."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from rda_core.models.network import evaluating

# Both are given `rows`, the positions of the images that are still under attack.
type Objective = Callable[[Tensor, Tensor], Tensor]  # (scores, rows) -> a value to raise, for each image
type Rule = Callable[
    [int, Tensor, Tensor, Tensor, Tensor], Tensor
]  # (step, rows, images, values, gradient) -> next images


def _lengths(images: Tensor) -> Tensor:
    lengths: Tensor = images.flatten(1).norm(dim=1)
    return lengths.clamp(min=1e-30).view(-1, 1, 1, 1)


@dataclass(frozen=True)
class Ball:
    """The images within ε of an original, in the "linf" or "l2" norm."""

    epsilon: float
    norm: str = "linf"

    def project(self, images: Tensor, originals: Tensor) -> Tensor:
        change = images - originals
        if self.norm == "linf":
            change = change.clamp_(-self.epsilon, self.epsilon)
        else:
            change = change * (self.epsilon / _lengths(change)).clamp(max=1)
        return change.add_(originals).clamp_(0, 1)

    def steepest(self, gradient: Tensor) -> Tensor:
        """The step of length 1 that raises the objective most."""
        return gradient.sign() if self.norm == "linf" else gradient / _lengths(gradient)

    def sample(self, originals: Tensor, generator: torch.Generator) -> Tensor:
        noise = torch.empty(originals.shape).uniform_(-1, 1, generator=generator).to(originals.device)
        return originals + self.epsilon * (noise if self.norm == "linf" else noise / _lengths(noise))

    def steps_of(self, size: float) -> Rule:
        return lambda step, rows, images, values, gradient: images.add(self.steepest(gradient), alpha=size)


def descend(
    model: nn.Module,
    originals: Tensor,
    start: Tensor,
    ball: Ball,
    objective: Objective,
    rule: Rule,
    steps: int,
    stop_unless: Tensor | None = None,
    hopeful: Callable[[int, Tensor], Tensor] | None = None,
) -> Tensor:
    """Raise an objective by repeated steps inside a ball, and give the images (N, C, H, W) where they end.

    Args:
        originals: (N, C, H, W) in [0, 1]: the ball's centres.
        start: Where the steps begin; it is projected into the ball first.
        objective: The value to raise for each image.
        rule: Takes one step.
        stop_unless: (N,) labels. An image stops as soon as the model no longer gives it its label.
        hopeful: Takes a step and the rows, and says which are worth more steps. It needs `stop_unless`.
    """
    images = ball.project(start.detach(), originals)
    result = torch.empty_like(images)
    rows = torch.arange(len(images), device=images.device)
    with evaluating(model), torch.enable_grad():
        for step in range(steps):
            scores = model(images.requires_grad_())
            values = objective(scores, rows)
            holding = None if stop_unless is None else scores.argmax(1) == stop_unless[rows]
            if holding is not None and hopeful:
                holding &= hopeful(step, rows)
            if holding is not None and not holding.any():
                break
            (gradient,) = torch.autograd.grad(values.sum(), images)
            images, values = images.detach(), values.detach()
            if holding is not None and not holding.all():
                result[rows] = images
                rows, images, originals, values, gradient = (
                    x[holding] for x in (rows, images, originals, values, gradient)
                )
            images = ball.project(rule(step, rows, images, values, gradient), originals)
    result[rows] = images.detach()
    return result


def _rivals(scores: Tensor, labels: Tensor) -> Tensor:
    """How far each other class's score stands above the label's."""
    return (scores - scores.gather(1, labels[:, None])).scatter(1, labels[:, None], -math.inf)


def cross_entropy(labels: Tensor) -> Objective:
    """log((1 − p)/p): it rises with the cross-entropy, in the same direction, but its gradient never rounds to zero."""
    return lambda scores, rows: _rivals(scores, labels[rows]).logsumexp(1)


def margin(labels: Tensor, towards: Tensor | None = None) -> Objective:
    """Carlini and Wagner's margin to the best other class, or to the class given for each image."""
    if towards is None:
        return lambda scores, rows: _rivals(scores, labels[rows]).amax(1)
    return lambda scores, rows: _rivals(scores, labels[rows]).gather(1, towards[rows, None])[:, 0]


def divergence(clean_logits: Tensor, logits: Tensor) -> Tensor:
    """KL(clean ‖ adversarial) for each image, finite on saturated logits."""
    return F.kl_div(logits.log_softmax(1), clean_logits.log_softmax(1), reduction="none", log_target=True).sum(1)


def paper_step(images: Tensor, epsilon: float, steps: int = 40) -> float:
    """The CURDA paper's step, 0.01 for grey and 0.007 for colour, raised where it could not reach ε."""
    return max(0.01 if images.shape[1] == 1 else 0.007, 4 / 3 * epsilon / steps)


def pgd(
    model: nn.Module,
    images: Tensor,
    labels: Tensor,
    ball: Ball,
    steps: int,
    size: float,
    generator: torch.Generator,
    *,
    stop_early: bool = False,
) -> Tensor:
    """Madry et al. 2018: steepest steps on the cross-entropy from a random start."""
    start = ball.sample(images, generator)
    return descend(
        model, images, start, ball, cross_entropy(labels), ball.steps_of(size), steps, labels if stop_early else None
    )


def trades(
    model: nn.Module,
    images: Tensor,
    ball: Ball,
    steps: int,
    size: float,
    generator: torch.Generator,
    *,
    anywhere: bool = False,
) -> Tensor:
    """Zhang et al. 2019: move the prediction as far as possible, with no label, from beside the image or `anywhere`."""
    with evaluating(model), torch.no_grad():
        clean = model(images)
    if anywhere:
        start = ball.sample(images, generator)
    else:
        start = images + 0.001 * torch.randn(images.shape, generator=generator).to(images.device)
    return descend(
        model, images, start, ball, lambda scores, rows: divergence(clean, scores), ball.steps_of(size), steps
    )


def perturb(
    model: nn.Module,
    images: Tensor,
    labels: Tensor,
    attack: str,
    epsilon: float,
    *,
    steps: int = 20,
    seed: int = 0,
    stop_early: bool = False,
) -> Tensor:
    """Adversarial versions of images (N, C, H, W) that lead away from `labels` (N,).

    Args:
        attack: "fgsm", "pgd" or "pgd-l2".
        epsilon: The budget in that attack's norm, in pixel units from 0 to 1.
        stop_early: Whether an image stops once it is misread.
    """
    ball = Ball(epsilon, "l2" if attack == "pgd-l2" else "linf")
    if attack == "fgsm":
        return descend(model, images, images, ball, cross_entropy(labels), ball.steps_of(epsilon), 1)
    generator = torch.Generator().manual_seed(seed)
    return pgd(model, images, labels, ball, steps, 2.5 * epsilon / steps, generator, stop_early=stop_early)


def survives(model: nn.Module, images: Tensor, labels: Tensor) -> Tensor:
    """Which images (N,) the model still gives their labels."""
    with evaluating(model), torch.no_grad():
        right: Tensor = model(images).argmax(1) == labels
    return right
