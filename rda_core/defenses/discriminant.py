"""Further training examples for a head with few images a class, from a linear discriminant of their features."""

from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor
from torch.nn import functional as F
lazy from sklearn.covariance import ledoit_wolf

DRAWS_PER_CLASS = 150  # The discriminant counts for this many images of each class, so real ones outweigh it in time.
TEMPERATURE = 2.0
LEAST_VARIANCE = 1e-3  # For classes of one image, which have no spread.


@dataclass(frozen=True)
class Discriminant:
    """Classes as Gaussians with one covariance Σ, shrunk as by Ledoit and Wolf (2004).

    A class with mean μ scores xᵀΣ⁻¹μ / √(μᵀΣ⁻¹μ), both centred. Only μ's direction counts, since few images make it
    too long.

    Attributes:
        spread: The Cholesky factor of Σ (D, D).
        share: The part of a student's examples that are to be draws.
    """

    weights: Tensor  # (D, C)
    biases: Tensor  # (C,); -∞ for a class without images.
    spread: Tensor
    share: float

    @classmethod
    def of(cls, features: Tensor, labels: Tensor, classes: int) -> Self:
        """Fit features (N, D) with their labels (N,)."""
        values, members = features.cpu().double(), F.one_hot(labels.cpu(), classes).double()
        centre, counts = values.mean(0), members.sum(0)
        means = members.T @ (values - centre) / counts.clamp(min=1)[:, None]
        shrunk, _ = ledoit_wolf((values - centre - members @ means).numpy(), assume_centered=True)
        spread = torch.linalg.cholesky(torch.from_numpy(shrunk) + LEAST_VARIANCE * torch.eye(len(centre)))
        weights = torch.cholesky_solve(means.T, spread)
        weights /= (means.T * weights).sum(0).sqrt().clamp(min=1e-6) * TEMPERATURE
        biases = (-centre @ weights).masked_fill(counts == 0, -torch.inf)
        draws = DRAWS_PER_CLASS * int(counts.count_nonzero())
        return cls(weights.to(features), biases.to(features), spread.to(features), draws / (draws + len(features)))

    def probabilities(self, features: Tensor) -> Tensor:
        return (features @ self.weights + self.biases).softmax(1)

    def mixed_in(self, features: Tensor, wanted: Tensor, generator: torch.Generator) -> tuple[Tensor, Tensor]:
        """A batch of features (B, D) and probabilities (B, C), with some rows moved at random and labelled anew."""
        chosen = (torch.rand(len(features), 1, generator=generator) < self.share).to(features.device)
        with torch.autocast(features.device.type, enabled=False):
            drawn = features + torch.randn(features.shape, generator=generator).to(features) @ self.spread.T
            return drawn.where(chosen, features), self.probabilities(drawn).where(chosen, wanted)
