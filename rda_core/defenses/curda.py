"""The CURDA paper's losses: CORTrain on the source, then anchors and TRADES on the target."""

import torch
from torch import Tensor
from torch.nn import functional as F

from rda_core.attacks.evasion import gradient as evasion
from rda_core.models.network import Network, Outputs, evaluating
from rda_core.training.loop import Batch, Recipe, Step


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
    """The attack that makes training images."""

    train_epsilon: float
    train_attack_steps: int

    def on_labelled(self, network: Network, batch: Batch, generator: torch.Generator, strength: float = 1.0) -> Tensor:
        ball, steps = evasion.Ball(strength * self.train_epsilon), self.train_attack_steps
        size = evasion.paper_step(batch.images, ball.epsilon, steps)
        return evasion.pgd(network, batch.images, batch.labels, ball, steps, size, generator)

    def on_unlabelled(self, network: Network, images: Tensor, generator: torch.Generator) -> Tensor:
        ball, steps = evasion.Ball(self.train_epsilon), self.train_attack_steps
        return evasion.trades(network, images, ball, steps, evasion.paper_step(images, ball.epsilon, steps), generator)


class CORTrain(Adversary):
    """Section 3.1. With a contrast weight of 0 it is plain adversarial training."""

    warmup: float
    contrast_weight: float
    margin: float

    def loss(self, network: Network, batch: Batch, step: Step, generator: torch.Generator) -> Tensor:
        strength = min(1.0, step.progress / self.warmup) if self.warmup else 1.0
        _, features, logits = network.outputs(self.on_labelled(network, batch, generator, strength))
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
        self, anchors: Tensor, labels: Tensor, clean: Outputs, adversarial: Outputs, generator_logits: Tensor
    ) -> Tensor:
        sides = [clean.features, adversarial.features]
        anchored = source_anchored(anchors, labels, sides, generator_logits, self.pseudo_threshold, self.margin)
        consistency = evasion.divergence(clean.logits, adversarial.logits).mean()  # Eq. 4, without its stray minus.
        return self.anchor_weight * anchored + self.trades_weight * consistency
