"""A convolution of small maps by way of their spectra (Mathieu et al. 2014), for the LeNets' second layer.

On a CPU that layer is half of a training step. Here it is three matrix products, with the same weights and values.
"""

import math
from functools import cache

import torch
from torch import Tensor, nn

SIDE = 12  # What 28 pixels come to. On larger maps the transforms cost more than they save.
FEWEST_IMAGES = 16  # Fewer do not repay transforming the weights.


class FourierConv(nn.Conv2d):
    """No padding and a stride of 1. Its output may have the batch as the innermost axis, which `Pool` expects."""

    def forward(self, maps: Tensor) -> Tensor:
        if (
            torch.compiler.is_compiling()
            or not maps.is_cpu
            or maps.shape[2:] != (SIDE, SIDE)
            or len(maps) < FEWEST_IMAGES
        ):
            return super().forward(maps)
        assert self.bias is not None
        count, (outputs, inputs, kernel, _) = len(maps), self.weight.shape
        of_maps, of_kernels, inverse = _transforms(kernel, self.weight.dtype)
        spectra = of_maps @ maps.permute(0, 2, 3, 1).flatten(1).T.contiguous().view(SIDE * SIDE, -1)
        factors = (of_kernels @ self.weight.flatten(2).flatten(0, 1).T).view(-1, 2, 2, outputs, inputs)
        products = factors.transpose(2, 3).reshape(-1, 2 * outputs, 2 * inputs) @ spectra.view(-1, 2 * inputs, count)
        summed = torch.addmm(self.bias[:, None].expand(-1, count).flatten(), inverse, products.view(SIDE * SIDE, -1))
        return summed.view(SIDE - kernel + 1, -1, outputs, count).permute(3, 2, 0, 1)


class Pool(nn.MaxPool2d):
    """Max pooling that takes maps with the batch innermost for one image with many channels, and so copies nothing."""

    def forward(self, maps: Tensor) -> Tensor:
        if torch.compiler.is_compiling() or maps.stride(0) != 1:
            plain: Tensor = super().forward(maps)
            return plain
        count, channels, height, width = maps.shape
        pooled: Tensor = super().forward(maps.permute(2, 3, 1, 0).reshape(1, height, width, -1).permute(0, 3, 1, 2))
        return pooled.permute(0, 2, 3, 1).view(*pooled.shape[2:], channels, count).permute(3, 2, 0, 1)


@cache
@torch.inference_mode(False)  # The matrices outlive the call, and may be needed for a gradient later.
def _transforms(kernel: int, dtype: torch.dtype) -> tuple[Tensor, Tensor, Tensor]:
    """From a map to its spectrum; from a kernel to a 2×2 real matrix for each complex factor; and back to a map."""
    cos, sin = _waves(kernel).unbind(1)
    of_kernels = torch.stack([cos, sin, -sin, cos], 1).flatten(0, 1)
    inverse = _waves(SIDE - kernel + 1).flatten(0, 1).T.contiguous() * 2 / SIDE**2
    return _waves(SIDE).flatten(0, 1).to(dtype), of_kernels.to(dtype), inverse.to(dtype)


def _waves(side: int) -> Tensor:
    """Cosines and sines (frequency, 2, place) over a square's corner.

    The vertical frequencies are moved up by a half, so that each has a conjugate other than itself, which is left out.
    """
    places = torch.arange(side, dtype=torch.float64)
    down, across = (torch.arange(SIDE // 2)[:, None] + 0.5) * places, torch.arange(SIDE)[:, None] * places
    angles = 2 * math.pi / SIDE * (down[:, None, :, None] + across[:, None, :]).reshape(-1, side * side)
    return torch.stack([angles.cos(), angles.sin()], 1)
