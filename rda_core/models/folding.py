"""A finished model made quicker for the thousands of passes that attacks take."""

import copy
from collections.abc import Callable
from itertools import pairwise

from torch import nn
from torch.nn.utils import fuse_conv_bn_eval, fuse_linear_bn_eval

from rda_core.models.layers import PixelConv
from rda_core.models.network import Classifier

_FOLDS: frozendict[tuple[type, type], Callable[..., nn.Module]] = frozendict(
    {
        (nn.Conv2d, nn.BatchNorm2d): fuse_conv_bn_eval,
        (PixelConv, nn.BatchNorm2d): fuse_conv_bn_eval,
        (nn.Linear, nn.BatchNorm1d): fuse_linear_bn_eval,
    }
)


def folded(model: Classifier) -> Classifier:
    """A frozen copy that computes the same, with each BatchNorm in a plain sequence merged into the layer before."""
    model = copy.deepcopy(model).eval().requires_grad_(False)
    for layers in [module for module in model.modules() if type(module) is nn.Sequential]:
        for place, (layer, norm) in enumerate(pairwise(list(layers))):
            fold = _FOLDS.get((type(layer), type(norm)))
            if fold and norm.affine and norm.track_running_stats:
                layers[place], layers[place + 1] = fold(layer, norm), nn.Identity()
    return model
