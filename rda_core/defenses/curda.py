"""The CURDA paper's losses: CORTrain on the source, then anchors and TRADES on the target."""

import math

import torch
from torch import Tensor
from torch.nn import functional as F

from rda_core.attacks.evasion import gradient as evasion
from rda_core.models.network import Network, Outputs, evaluating
from rda_core.training.loop import Batch, Recipe, Step

SHORT_ATTACK = 10  # With fewer steps, an attack starts anywhere in the ball and takes long ones.
SHORT_REACH = 1.5  # Its steps add up to this many ε. Two steps of ε let a network mask its gradients instead.


def contrastive(
    first: Tensor, first_labels: Tensor, second: Tensor, second_labels: Tensor, margin: float, pairs: Tensor
) -> Tensor:
    """Eq. 1 and 2 over the chosen `pairs`: ½D² within a class, ½max(0, m − D)² across, each kind averaged apart."""
    distance = torch.cdist(first, second)
    alike = first_labels[:, None] == second_labels[None, :]
    same, different = pairs & alike, pairs & ~alike
    pull = (distance.square() * same).sum() / same.sum().clamp(min=1)
    push = ((margin - distance).relu().square() * different).sum() / different.sum().clamp(min=1)
    return (pull + push) / 2


def source_anchored(
    anchors: Tensor, labels: Tensor, target: list[Tensor], generator_logits: Tensor, threshold: float, margin: float
) -> Tensor:
    """Eq. 3, for the clean and the adversarial target features. `guesses` are the generator's logits."""
    confidence, pseudo_labels = generator_logits.softmax(1).max(1)
    trusted = (confidence > threshold)[None, :]
    return torch.stack([contrastive(anchors, labels, side, pseudo_labels, margin, trusted) for side in target]).sum()


class Adversary(Recipe):
    """The attack that makes training images. With 10 steps or more and no warm-up, it is the paper's."""

    train_epsilon: float
    train_attack_steps: int
    warmup: float

    def strength(self, step: Step) -> float:
        """The share of ε in use: it grows from 0 to 1 over the first `warmup` of a phase."""
        return min(1.0, step.progress / self.warmup) if self.warmup else 1.0

    def plan(self, images: Tensor, step: Step) -> tuple[evasion.Ball, int, float]:
        """The ball, the number of steps and their size. A smaller ball takes fewer steps, not shorter ones."""
        ball = evasion.Ball(self.strength(step) * self.train_epsilon)
        steps = math.ceil(self.strength(step) * self.train_attack_steps)
        if self.train_attack_steps < SHORT_ATTACK:
            return ball, steps, SHORT_REACH * ball.epsilon / max(steps, 1)
        return ball, steps, evasion.paper_step(images, self.train_epsilon, self.train_attack_steps)

    def on_labelled(self, network: Network, batch: Batch, step: Step, generator: torch.Generator) -> Tensor:
        return evasion.pgd(network, batch.images, batch.labels, *self.plan(batch.images, step), generator)

    def on_unlabelled(self, network: Network, images: Tensor, step: Step, generator: torch.Generator) -> Tensor:
        anywhere = self.train_attack_steps < SHORT_ATTACK
        return evasion.trades(network, images, *self.plan(images, step), generator, anywhere=anywhere)


class CORTrain(Adversary):
    """Section 3.1. With a contrast weight of 0 it is plain adversarial training."""

    contrast_weight: float
    margin: float

    def loss(self, network: Network, batch: Batch, step: Step, generator: torch.Generator) -> Tensor:
        _, features, logits = network.outputs(self.on_labelled(network, batch, step, generator))
        others = ~torch.eye(len(features), dtype=torch.bool, device=features.device)
        contrast = contrastive(features, batch.labels, features, batch.labels, self.margin, others)
        return F.cross_entropy(logits, batch.labels) + self.contrast_weight * contrast


class TargetTerms(Adversary):
    """What Eq. 5 adds to the adaptation's loss. The baselines set one weight, or both, to 0."""

    anchor_weight: float
    trades_weight: float
    margin: float
    pseudo_threshold: float
    switch_epoch: float | None  # None never switches.

    def generator_logits(self, network: Network, frozen: Network, images: Tensor, step: Step) -> Tensor:
        """The pseudo-label generator's logits: the frozen source model's until τ, then the adapted one's."""
        generator = network if self.switch_epoch is not None and step.epoch >= self.switch_epoch else frozen
        with evaluating(generator), torch.no_grad():
            logits: Tensor = generator(images)
        return logits

    def loss(
        self,
        anchors: Tensor,
        labels: Tensor,
        clean: Outputs,
        adversarial: Outputs,
        generator_logits: Tensor,
        step: Step,
    ) -> Tensor:
        """The anchors' weight grows with ε, so that adaptation can mend the pseudo-labels before they are fixed."""
        anchors = anchors.detach()
        sides = [clean.features, adversarial.features]
        anchored = source_anchored(anchors, labels, sides, generator_logits, self.pseudo_threshold, self.margin)
        consistency = evasion.divergence(clean.logits, adversarial.logits).mean()  # Eq. 4, without its stray minus.
        return self.strength(step) * self.anchor_weight * anchored + self.trades_weight * consistency
