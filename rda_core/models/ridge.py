"""The certificate's cheap learner: thousands of linear voters over fixed features, in one module."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from rda_core.models.dinov2 import small_encoder
from rda_core.models.encoder import Encoder
from rda_core.models.ensemble import tally
from rda_core.models.histograms import WIDTH, gradient_histograms
from rda_core.models.network import Classifier, Shape

NEAREST = 3


class RidgeVote(Classifier):
    """An image is replaced by the smoothed features of its nearest target images, and each block names those.

    `weights` and `biases` have a row for each block. The other buffers come from the target alone.
    """

    differentiable = False
    mean: Tensor
    axes: Tensor
    anchors: Tensor
    smoothed: Tensor
    weights: Tensor  # (blocks, classes, features)
    biases: Tensor  # (blocks, classes)

    def __init__(self, shape: Shape, classes: int, frozen: Encoder | None = None) -> None:
        super().__init__()
        self.frozen = frozen
        self.register_buffer("mean", torch.zeros(frozen.width if frozen else WIDTH))
        for name in ("axes", "anchors", "smoothed", "weights"):
            self.register_buffer(name, torch.empty(0))
        self.register_buffer("biases", torch.empty(0, classes))

    def load_state_dict(self, state_dict: Mapping[str, Any], strict: bool = True, assign: bool = False) -> Any:
        """The sizes of the buffers depend on the run, so they are taken from what is loaded."""
        for name, buffer in self.named_buffers():
            buffer.resize_(state_dict.get(name, buffer).shape)
        return super().load_state_dict(state_dict, strict, assign)

    @property
    def encoder(self) -> Encoder | None:
        return self.frozen

    def describe(self, images: Tensor) -> Tensor:
        """The fixed features: an encoder's for photographs, and histograms of edges for symbols."""
        features: Tensor = self.frozen(images) if self.frozen else gradient_histograms(images)
        return features

    def embed(self, images: Tensor) -> Tensor:
        return F.normalize((self.describe(images) - self.mean) @ self.axes)

    def scores_and_votes(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """Scores are the log of each class's share of the votes. The radius is of these votes, so no autocast."""
        with torch.no_grad(), torch.autocast(images.device.type, enabled=False):
            nearest = (self.embed(images) @ self.anchors.T).topk(min(NEAREST, len(self.anchors))).indices
            scores = F.linear(self.smoothed[nearest].mean(1), self.weights.flatten(0, 1), self.biases.flatten())
            votes = scores.view(len(images), *self.biases.shape).argmax(2).T
            return (tally(votes, self.biases.shape[1]) + 0.01).log().log_softmax(1), votes

    def forward(self, images: Tensor) -> Tensor:
        return self.scores_and_votes(images)[0]


def on_photographs(shape: Shape, classes: int) -> RidgeVote:
    return RidgeVote(shape, classes, small_encoder(shape))
