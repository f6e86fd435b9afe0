"""Small heads on a frozen encoder: one alone, or those of all the blocks stacked and run as batched products."""

import copy
from collections import OrderedDict
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils import _pytree as pytree

from rda_core.models.encoder import Encoder
from rda_core.models.ensemble import majority
from rda_core.models.layers import Dropout
from rda_core.models.network import Classifier, Network, Outputs


class Linear(nn.Linear):
    """A linear layer that, once stacked, takes (K, N, inputs) and gives each of the K blocks its own weights."""

    def forward(self, values: Tensor) -> Tensor:
        if self.weight.dim() == 2:
            return super().forward(values)
        return torch.baddbmm(self.bias[:, None], values, self.weight.mT)


class Centre(nn.Module):
    """Subtracts the mean of all the features that it has trained on, which lets a head learn in a few steps."""

    mean: Tensor
    batches: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(1, width))
        self.register_buffer("batches", torch.zeros(1, 1))

    def forward(self, features: Tensor) -> Tensor:
        if self.training:
            self.mean.lerp_(features.detach().mean(-2, keepdim=True), 1 / self.batches.add_(1))
        return features - self.mean


class FeatureDropout(Dropout):
    """Dropout that also takes a stack's features (K, N, width)."""

    def forward(self, values: Tensor) -> Tensor:
        return super().forward(values.flatten(0, -2)).view(values.shape) if self.training and self.dropped else values


def head_on(encoder: Encoder, features: int, classes: int, dropout: float = 0.0) -> Network:
    """An encoder followed by two dense layers, with `features` values between them."""
    layers = OrderedDict(
        centre=Centre(encoder.width),
        dropout=FeatureDropout(dropout),
        dense=Linear(encoder.width, features),
        relu=nn.ReLU(),
    )
    return Network(encoder, nn.Sequential(layers), Linear(features, classes))


def stack[M: nn.Module](modules: Sequence[M]) -> M:
    """The first module, with every weight and buffer replaced by those of all the modules along a new first axis."""
    for layers in zip(*(module.modules() for module in modules), strict=True):
        for name, first in [*layers[0].named_parameters(recurse=False), *layers[0].named_buffers(recurse=False)]:
            stacked = torch.stack([getattr(layer, name).detach() for layer in layers])
            setattr(layers[0], name, nn.Parameter(stacked) if isinstance(first, nn.Parameter) else stacked)
    return modules[0]


def _unstacked(module: nn.Module, block: int) -> nn.Module:
    """A copy of a stacked module with one block's weights. A deep copy would take longer than the block's training."""
    own = copy.copy(module)
    own._parameters = {
        name: nn.Parameter(each[block].detach().clone()) for name, each in module.named_parameters(recurse=False)
    }
    own._buffers = {name: each[block].clone() for name, each in module.named_buffers(recurse=False)}
    own._modules = {name: _unstacked(child, block) for name, child in module.named_children()}
    return own


class HeadStack(Network):
    """K blocks' heads in training. Row i of a batch belongs to block i mod K, so batches join and split as usual."""

    def __init__(self, members: Sequence[Network]) -> None:
        stacked = stack(members)
        super().__init__(stacked.body, stacked.neck, stacked.head)
        self.blocks = len(members)

    def outputs(self, images: Tensor) -> Outputs:
        hidden = self.body(images)
        features = self.neck(hidden.unflatten(0, (-1, self.blocks)).transpose(0, 1))
        return Outputs(
            hidden, *(each.transpose(0, 1).flatten(0, 1).float() for each in (features, self.head(features)))
        )

    def forward(self, images: Tensor) -> Tensor:
        return self.outputs(images).logits

    def per_block(self, function: Callable[..., Tensor], *batches: Any) -> Tensor:
        apart = pytree.tree_map(lambda batch: batch.unflatten(0, (-1, self.blocks)), batches)
        if not isinstance(function, nn.Module):
            return torch.vmap(function, in_dims=1, out_dims=-1)(*apart).flatten()
        state = dict(function.named_parameters()) | dict(function.named_buffers())

        def call(own: dict[str, Tensor], arguments: tuple[Any, ...]) -> Any:
            return torch.func.functional_call(function, own, arguments)

        values: Tensor = torch.vmap(call, in_dims=(0, 1), randomness="same")(state, apart)
        return values

    def member(self, block: int) -> Network:
        """One block's head as a network of its own."""
        return Network(self.body, _unstacked(self.neck, block), _unstacked(self.head, block)).eval()


class HeadVote(Classifier):
    """The majority vote of stacked heads: every head sees every image, which is encoded once."""

    def __init__(self, heads: HeadStack) -> None:
        super().__init__()
        self.heads = heads

    @property
    def encoder(self) -> Encoder | None:
        return self.heads.encoder

    def scores_and_votes(self, images: Tensor) -> tuple[Tensor, Tensor]:
        centre, dense = self.heads.neck.get_submodule("centre"), self.heads.neck.get_submodule("dense")
        weight, bias = dense.get_parameter("weight"), dense.get_parameter("bias")
        # Centring each block's copy of the features would take K times the memory, so it goes into the bias.
        shifted = bias - (centre.get_buffer("mean") @ weight.mT)[:, 0]
        hidden = nn.functional.linear(self.heads.body(images), weight.flatten(0, 1), shifted.flatten()).relu()
        return majority(self.heads.head(hidden.unflatten(1, bias.shape).transpose(0, 1)).float())

    def forward(self, images: Tensor) -> Tensor:
        return self.scores_and_votes(images)[0]

    def feature_spaces(self) -> Sequence[Network]:
        return self._members

    @cached_property
    def _members(self) -> list[Network]:
        return [self.heads.member(block) for block in range(self.heads.blocks)]
