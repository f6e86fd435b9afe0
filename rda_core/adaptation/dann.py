"""DANN (Ganin and Lempitsky 2015); Eq. 3 of the voting paper."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from rda_core.adaptation.base import Adaptation, StepOutputs, Task, ramp
from rda_core.models.layers import Dropout
from rda_core.training.loop import Step


def discriminator(width: int, hidden: int = 500, dropout: float = 0.5) -> nn.Module:
    """A network from (N, width) to the logit (N,) that each row came from the source."""
    layers: list[nn.Module] = []
    for inputs in (width, hidden):
        layers += [nn.Linear(inputs, hidden), nn.ReLU(), *([Dropout(dropout)] if dropout else [])]
    return nn.Sequential(*layers, nn.Linear(hidden, 1), nn.Flatten(0))


def reverse_gradient(values: Tensor, weight: float) -> Tensor:
    """The same values, whose gradient is multiplied by −weight on its way back."""
    fixed = values.detach()
    return fixed.sub(values - fixed, alpha=weight)


def domain_loss(logits: Tensor, sources: int, weights: Tensor | None = None) -> Tensor:
    """Binary cross-entropy of telling the first `sources` rows from the rest. Each domain counts for half."""
    is_source = (torch.arange(len(logits), device=logits.device) < sources).float()
    losses = F.binary_cross_entropy_with_logits(logits.float(), is_source, reduction="none")
    if weights is None:
        return (losses[:sources].mean() + losses[sources:].mean()) / 2
    shares = torch.cat([part / part.sum() for part in (weights[:sources], weights[sources:])])
    return (losses * shares).sum() / 2


class DANN(Adaptation):
    """Source cross-entropy plus a domain loss through gradient reversal."""

    reads_target = True

    def __init__(self, task: Task) -> None:
        super().__init__(task)
        self.discriminator = discriminator(self.joint_width(), task.discriminator_width)

    def joint_width(self) -> int:
        """The number of values that the discriminator sees of an image."""
        return self.task.feature_width

    def confusion(self, features: Tensor, logits: Tensor, sources: int) -> Tensor:
        return domain_loss(self.discriminator(features), sources)

    def loss(self, outputs: StepOutputs, step: Step) -> Tensor:
        by_steps = self.task.reversal == "steps"  # The voting paper's code: 2/(1 + exp(−t/1000)) − 1, off for an epoch.
        if by_steps and step.epoch < 1:
            return super().loss(outputs, step)
        weight = ramp((step.number - step.per_epoch) / 10_000 if by_steps else step.progress)
        features = reverse_gradient(torch.cat([outputs.source.features, outputs.target.features]), weight)
        logits = torch.cat([outputs.source.logits, outputs.target.logits]).detach()
        return super().loss(outputs, step) + self.confusion(features, logits, len(outputs.labels))
