"""Views of images in which a shared mark is one direction, and the ordinary variation is damped."""

from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

FITTED_ON = 2000
COMPONENTS = 96
VARIANCE_FLOOR = 0.1  # Of the mean variance: keeps pixels that hardly vary from being magnified without limit.
TINY = 1e-10


def principal_axes(rows: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """The variances (q,) and axes (D, q) of centred rows (N, D), the strongest first, by subspace iteration."""
    basis = torch.randn(rows.shape[1], min(count, *rows.shape), generator=torch.Generator().manual_seed(0))
    for _ in range(2):
        basis = torch.linalg.qr(rows.T @ (rows @ basis)).Q
    projected = (rows @ basis).double()
    variances, rotation = torch.linalg.eigh(projected.T @ projected / len(rows))
    return variances.flip(0).float().clamp(min=TINY), basis @ rotation.flip(1).float()


@dataclass(frozen=True)
class Whitening:
    """Decorrelates the colours, damps the principal components and evens out the pixels of ordinary images."""

    mean: Tensor
    colours: Tensor
    axes: Tensor
    damping: Tensor
    deviation: Tensor

    @classmethod
    def fit(cls, images: Tensor) -> Self:
        """Learn from ordinary float images (N, C, H, W)."""
        images = images[:: len(images) // FITTED_ON + 1]
        mean = images.mean(0)
        edges = (images - mean).diff(dim=3).transpose(0, 1).flatten(1)
        variances, colours = torch.linalg.eigh(edges @ edges.T / edges.shape[1])
        largest = variances.max() + TINY
        colours = (colours * (largest / (variances + 0.02 * largest)).sqrt()).T
        rows = (colours @ (images - mean).flatten(2)).flatten(1)
        variances, axes = principal_axes(rows, min(COMPONENTS, len(rows) // 6 + 1, rows.shape[1] // 4))
        damping = 1 - (variances[-1] / variances).sqrt()
        rest = (rows - (rows @ axes * damping) @ axes.T).square().mean(0)
        return cls(mean, colours, axes, damping, (rest + VARIANCE_FLOOR * rest.mean() + TINY).sqrt())

    def __call__(self, images: Tensor) -> Tensor:
        """Rows (N, C·H·W) in which something added to several images is their common direction."""
        rows = (self.colours @ (images - self.mean).flatten(2)).flatten(1)
        return rows.addmm_(rows @ self.axes * self.damping, self.axes.T, alpha=-1).div_(self.deviation)


def whitened(features: Tensor, count: int = 128) -> Tensor:
    """The strongest principal components (N, q) of features (N, D), each with a variance near 1."""
    centred = features - features.mean(0)
    variances, axes = principal_axes(centred[:: len(centred) // (2 * FITTED_ON) + 1], min(count, len(centred) // 6 + 1))
    return centred @ (axes / (variances + 0.02 * variances.mean()).sqrt())
