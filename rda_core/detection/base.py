"""The contract of a detector: a function from `Evidence` to a score for each image, higher for more suspicious."""

from collections.abc import Callable

import torch
from torch import Tensor

from rda_core.detection.evidence import Evidence

type Detector = Callable[[Evidence], Tensor]  # Gives (N,).


def within_classes(evidence: Evidence, score: Callable[[Tensor], Tensor]) -> Tensor:
    """Apply `score`, from features (n, D) to scores (n,), to the centred features of each label's images."""
    scores = torch.zeros(len(evidence))
    for label in evidence.labels.unique():
        features = evidence.features[rows := evidence.labels == label]
        if len(features) > 2:
            scores[rows] = score(features - features.mean(0))
    return scores
