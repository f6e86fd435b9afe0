"""CDAN with entropy conditioning (Long et al. 2018)."""

import math

import torch
from torch import Tensor

from rda_core.adaptation.base import Task
from rda_core.adaptation.dann import DANN, domain_loss

WIDEST, PROJECTED = 4096, 1024


def outer_product(features: Tensor, probabilities: Tensor) -> Tensor:
    """Features (N, D) times probabilities (N, C), flattened to (N, C·D)."""
    return (probabilities[:, :, None] * features[:, None, :]).flatten(1)


def certainty(probabilities: Tensor) -> Tensor:
    """1 + exp(−H): confident images count up to twice as much."""
    return 1 + torch.xlogy(probabilities, probabilities).sum(1).exp()


class CDAN(DANN):
    """DANN whose discriminator sees the feature and the prediction together."""

    feature_map: Tensor
    class_map: Tensor

    def __init__(self, task: Task) -> None:
        super().__init__(task)
        if self.projects:
            self.register_buffer("feature_map", torch.randn(task.feature_width, PROJECTED))
            self.register_buffer("class_map", torch.randn(task.classes, PROJECTED))

    @property
    def projects(self) -> bool:
        return self.task.feature_width * self.task.classes > WIDEST

    def joint_width(self) -> int:
        return PROJECTED if self.projects else self.task.feature_width * self.task.classes

    def confusion(self, features: Tensor, logits: Tensor, sources: int) -> Tensor:
        probabilities = logits.softmax(1)
        if self.projects:
            joint = (features @ self.feature_map) * (probabilities @ self.class_map) / math.sqrt(PROJECTED)
        else:
            joint = outer_product(features, probabilities)
        return domain_loss(self.discriminator(joint), sources, certainty(probabilities))
