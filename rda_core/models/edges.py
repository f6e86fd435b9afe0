"""The model `edges`: a small head on histograms of edge directions. It needs no download."""

import math

from torch import Tensor

from rda_core.models.encoder import Encoder
from rda_core.models.heads import head_on
from rda_core.models.histograms import WIDTH, gradient_histograms
from rda_core.models.network import Network, Shape

FEATURES = 32


class Edges(Encoder):
    width = WIDTH

    def encode(self, images: Tensor) -> Tensor:
        return gradient_histograms(images, steady=True) * math.sqrt(WIDTH)


def edges(shape: Shape, classes: int) -> Network:
    return head_on(Edges(), FEATURES, classes)
