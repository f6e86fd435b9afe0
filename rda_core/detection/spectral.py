"""Spectral signatures (Tran, Li and Madry 2018)."""

import torch
from torch import Tensor

from rda_core.detection.base import within_classes
from rda_core.detection.evidence import Evidence


def spectral(evidence: Evidence) -> Tensor:
    """The squared projection of each image's centred features on the top singular vector of its class."""
    return within_classes(evidence, lambda features: (features @ torch.linalg.svd(features, False).Vh[0]).square())
