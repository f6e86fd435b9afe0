"""Activation clustering (Chen et al. 2018)."""

import torch
from torch import Tensor

from rda_core.detection.base import within_classes
from rda_core.detection.evidence import Evidence
from rda_core.detection.whitening import principal_axes

COMPONENTS = 10
STEPS = 20


def clustering(evidence: Evidence) -> Tensor:
    """Split each class in two by k-means. The smaller cluster is suspect, and the more so the smaller it is."""
    return within_classes(evidence, _smaller_cluster)


def _smaller_cluster(features: Tensor) -> Tensor:
    points = features @ principal_axes(features, COMPONENTS)[1]
    side = points[:, 0] > 0
    for _ in range(STEPS):
        if side.all() or not side.any():
            return torch.zeros(len(points))
        side = torch.cdist(points, torch.stack([points[~side].mean(0), points[side].mean(0)])).argmin(1).bool()
    smaller = side if 2 * side.sum() < len(side) else ~side
    return smaller * (1 - smaller.float().mean())
