"""MCC: minimum class confusion (Jin et al. 2020)."""

import torch
from torch import Tensor

from rda_core.adaptation.base import Adaptation, StepOutputs, ramp
from rda_core.adaptation.cdan import certainty
from rda_core.training.loop import Step

TEMPERATURE = 2.5


def class_confusion(logits: Tensor) -> Tensor:
    """The mean off-diagonal mass of PᵀWP, each row normalized, for target logits (N, C). W is 1 + exp(−H)."""
    probabilities = (logits / TEMPERATURE).softmax(1)
    confusion = probabilities.T @ (certainty(probabilities.detach())[:, None] * probabilities)
    return 1 - (torch.diagonal(confusion) / confusion.sum(1).clamp(min=1e-12)).float().mean()


class MCC(Adaptation):
    """The confusion's weight grows as DANN's does: a new head's first guesses are not worth sharpening."""

    reads_target = True

    def loss(self, outputs: StepOutputs, step: Step) -> Tensor:
        return super().loss(outputs, step) + ramp(step.progress) * class_confusion(outputs.target.logits)
