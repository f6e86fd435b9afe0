"""The nearest-neighbour graph of a set of images, and diffusion over it (Zhou et al. 2004)."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional as F

from rda_core.evaluation.pca import principal_components

NEIGHBOURS = 5


def directions(features: Tensor, count: int = 96) -> Tensor:
    """Centred features as short unit vectors, so that a dot product is a cosine."""
    return F.normalize(torch.from_numpy(principal_components(features.float().cpu().numpy(), count))).to(
        features.device
    )


@dataclass(frozen=True)
class Graph:
    """Each image is joined to its nearest neighbours, and they to it."""

    ends: Tensor  # The far end of every edge, grouped by the near end.
    starts: Tensor  # Where each image's group begins.
    nearest: Tensor  # (N, k)

    @classmethod
    def of(cls, points: Tensor) -> Graph:
        count = min(NEIGHBOURS, len(points) - 1)
        found = torch.cat([(part @ points.T).topk(count + 1).indices for part in points.split(512)])
        nearest = found[:, 1:] if count else found
        own = torch.arange(len(points), device=points.device).repeat_interleave(nearest.shape[1])
        near, far = torch.cat([own, nearest.flatten()]), torch.cat([nearest.flatten(), own])
        degrees = torch.bincount(near)
        return cls(far[near.argsort(stable=True)], degrees.cumsum(0) - degrees, nearest)

    def agreement(self, labels: Tensor) -> float:
        """The share of edges whose ends have the same label."""
        return float((labels[self.nearest] == labels[:, None]).float().mean())

    def cut(self, labels: Tensor) -> float:
        """The share of edges whose ends differ, relative to the share if these labels were dealt out at random."""
        by_chance = 1 - float(((torch.bincount(labels) / len(labels)) ** 2).sum())
        return (1 - self.agreement(labels) + 1e-6) / (by_chance + 1e-6)

    def diffuse(self, values: Tensor, alpha: float) -> Tensor:
        """The mean of the values where a random walk stops, if after each step it goes on with chance `onward`."""
        mixed = values
        for _ in range(math.ceil(2 / (1 - alpha))):
            mixed = torch.lerp(values, F.embedding_bag(self.ends, mixed, self.starts, mode="mean"), alpha)
        return mixed
