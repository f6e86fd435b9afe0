"""A network without convolutions, for the 2-D toy pair."""

import math

from torch import nn

from rda_core.models.layers import Flatten, Normalize
from rda_core.models.network import Network, Shape


def mlp(shape: Shape, classes: int) -> Network:
    body = nn.Sequential(Normalize(), Flatten(), nn.Linear(math.prod(shape), 64), nn.ReLU())
    return Network(body, nn.Sequential(nn.Linear(64, 32), nn.ReLU()), nn.Linear(32, classes))
