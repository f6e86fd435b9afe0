"""The fixed attacks behind `pgd_accuracy` and `robust_accuracy`."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor, nn

from rda_core.attacks.evasion.gradient import Ball, Objective, cross_entropy, descend, margin, paper_step, pgd, survives
from rda_core.attacks.evasion.tone_steps import curve_of, through_curve
from rda_core.models.network import evaluating

type Attack = Callable[[Tensor, Tensor], Tensor]  # (images, labels) -> adversarial images
type Aim = Callable[[Tensor, Tensor], Objective]  # (images, labels) -> what an attack on them raises
LONG_STEPS, TARGETED_STEPS, TARGETS = 100, 50, 4
OPTIMISM, NEAR = 8, 0.1  # A factor on an image's rate of gain; a margin at which a vote may turn at any step.
PATCHY_STEPS, PATCHY_STARTS = 30, 5


class AdaptiveSteps:
    """After Auto-PGD (Croce and Hein 2020): momentum, and for each image a step that starts at 2ε.

    At ever closer reviews, an image whose objective has stopped rising halves its step and returns to its best point.
    """

    def __init__(self, originals: Tensor, ball: Ball, steps: int) -> None:
        self.originals, self.ball = originals, ball
        self.previous, self.best, self.best_gradient = (torch.zeros_like(originals) for _ in range(3))
        self.size = originals.new_full((len(originals), 1, 1, 1), 2 * ball.epsilon)
        self.best_value, self.last_value = (originals.new_full((len(originals),), -torch.inf) for _ in range(2))
        self.rises = torch.zeros_like(self.best_value)
        self.steps, self.gap = steps, round(0.22 * steps)
        self.review = self.gap
        self.history: list[Tensor] = []

    def __call__(self, step: int, rows: Tensor, images: Tensor, values: Tensor, gradient: Tensor) -> Tensor:
        self.rises[rows] += values > self.last_value[rows]
        self.last_value[rows] = values
        better = values > self.best_value[rows]
        improved = rows[better]
        self.best_value[improved], self.best[improved] = values[better], images[better]
        self.best_gradient[improved] = gradient[better]
        self.history.append(self.best_value.clone())
        if step == self.review:
            stalled = (self.rises[rows] < 0.75 * self.gap).view(-1, 1, 1, 1)
            self.size[rows] /= 1 + stalled
            images = torch.where(stalled, self.best[rows], images)
            gradient = torch.where(stalled, self.best_gradient[rows], gradient)
            self.rises.zero_()
            self.gap = max(self.gap - round(0.03 * self.steps), round(0.06 * self.steps), 1)
            self.review += self.gap
        ahead = self.ball.project(images + self.size[rows] * self.ball.steepest(gradient), self.originals[rows])
        moved = images + 0.75 * (ahead - images) + 0.25 * (images - self.previous[rows]) if step else ahead
        self.previous[rows] = images
        return moved

    def hopeful(self, step: int, rows: Tensor) -> Tensor:
        """After two fifths of the steps, the rows that would reach the boundary at many times their latest rate."""
        window = self.steps // 5
        if step <= 2 * window:
            return torch.ones_like(rows, dtype=torch.bool)
        best, before = self.history[-1][rows], self.history[-1 - window][rows]
        return best + OPTIMISM * (best - before) / window * (self.steps - step) > -NEAR


def survivors(model: nn.Module, images: Tensor, labels: Tensor, alive: Tensor, attacks: list[Attack]) -> Tensor:
    """Which of the `alive` images stay right under every attack. Each attack meets only those that are left."""
    alive = alive.clone()
    for attack in attacks:
        if alive.any():
            alive[alive.clone()] = survives(model, attack(images[alive], labels[alive]), labels[alive])
    return alive


def pgd40(model: nn.Module, ball: Ball, generator: torch.Generator) -> Attack:
    """The CURDA paper's test attack; in L2, which it does not use, with steps of ε/16."""

    def attack(images: Tensor, labels: Tensor) -> Tensor:
        size = paper_step(images, ball.epsilon) if ball.norm == "linf" else ball.epsilon / 16
        return pgd(model, images, labels, ball, 40, size, generator, stop_early=True)

    return attack


def stronger(model: nn.Module, ball: Ball, classes: int, generator: torch.Generator) -> list[Attack]:
    """What the suite adds to PGD-40, each from a new random start: the cross-entropy, the margin, and the margin
    to each of the nearest classes. A network with a steep tone curve is first attacked through that curve."""

    def adaptive(aim: Aim, steps: int, images: Tensor, labels: Tensor) -> Tensor:
        start, rule = ball.sample(images, generator), AdaptiveSteps(images, ball, steps)
        return descend(model, images, start, ball, aim(images, labels), rule, steps, labels, rule.hopeful)

    def by_tones(aim: Aim, steps: int, images: Tensor, labels: Tensor, patchy: bool = False) -> Tensor:
        sizes = [0.02 + 0.5 * (1 - step / steps) ** 2 for step in range(steps)]
        return through_curve(model, images, ball.epsilon, aim(images, labels), sizes, generator, labels, patchy=patchy)

    def any_class(images: Tensor, labels: Tensor) -> Objective:
        return cross_entropy(labels)

    def best_class(images: Tensor, labels: Tensor) -> Objective:
        return margin(labels)

    def near_class(rank: int, images: Tensor, labels: Tensor) -> Objective:
        with evaluating(model), torch.no_grad():
            nearest = model(images).scatter(1, labels[:, None], -torch.inf).argsort(1, descending=True)
        return margin(labels, nearest[:, rank])

    targets: list[Aim] = [partial(near_class, rank) for rank in range(min(TARGETS, classes - 1))]
    attacks: list[Attack] = []
    if ball.norm == "linf" and (curve := curve_of(model)) is not None and curve.steepness:
        attacks += [partial(by_tones, aim, TARGETED_STEPS) for aim in (any_class, best_class)]
        attacks += [partial(by_tones, aim, PATCHY_STEPS, patchy=True) for aim in [any_class] * PATCHY_STARTS + targets]
    attacks.append(partial(adaptive, any_class, LONG_STEPS))
    return attacks + [partial(adaptive, aim, TARGETED_STEPS) for aim in (best_class, *targets)]
