"""A convolution of small maps by way of their spectra (Mathieu et al. 2014), for the larger LeNet's second layer.

On a CPU that layer is half of a training step. This gives the same values with a third of the multiplications.
"""

import math
from functools import cache

import torch
from torch import Tensor, nn

SHAPES = ((12, 12), (14, 14))  # What 28 and 32 pixels come to.
FEWEST_IMAGES = 32  # Fewer do not repay transforming the weights.


class FourierConv(nn.Conv2d):
    """No padding and a stride of 1. Its output may have the batch as the innermost axis, which `Pool` expects."""

    def forward(self, maps: Tensor) -> Tensor:
        if (
            torch.compiler.is_compiling()
            or not maps.is_cpu
            or maps.shape[2:] not in SHAPES
            or len(maps) < FEWEST_IMAGES
        ):
            return super().forward(maps)
        assert self.bias is not None
        (count, inputs, side, _), outputs = maps.shape, self.out_channels
        spectra = _spectra(maps.permute(0, 2, 3, 1).flatten(1).T.contiguous().view(side, side, -1), side)
        real, imaginary = (
            _spectra(self.weight.permute(2, 3, 0, 1).flatten(2), side).unflatten(2, (-1, inputs)).unbind(1)
        )
        conjugates = torch.cat([torch.cat([real, imaginary], 2), torch.cat([-imaginary, real], 2)], 1)
        products = conjugates @ spectra.view(-1, 2 * inputs, count)

        kept = side - self.kernel_size[0] + 1
        down, across = _waves(side, kept, self.weight.dtype)
        rows = (across.T @ products.view(side // 2, 2 * side, -1)).view(side, -1)
        summed = torch.addmm(self.bias[:, None].expand(kept, -1, count).flatten(), down.T * (2 / side**2), rows)
        return summed.view(kept, kept, outputs, count).permute(3, 2, 0, 1)


class Pool(nn.MaxPool2d):
    """Max pooling that takes maps with the batch innermost for one image with many channels, and so copies nothing."""

    def forward(self, maps: Tensor) -> Tensor:
        if torch.compiler.is_compiling() or maps.stride(0) != 1:
            plain: Tensor = super().forward(maps)
            return plain
        count, channels, height, width = maps.shape
        pooled: Tensor = super().forward(maps.permute(2, 3, 1, 0).reshape(1, height, width, -1).permute(0, 3, 1, 2))
        return pooled.permute(0, 2, 3, 1).view(*pooled.shape[2:], channels, count).permute(3, 2, 0, 1)


def _spectra(squares: Tensor, side: int) -> Tensor:
    """From (height, width, M), as if padded to `side`, to (frequency, real or imaginary, M)."""
    height, width, count = squares.shape
    down, across = _waves(side, height, squares.dtype)
    return (across @ (down @ squares.flatten(1)).view(-1, 2 * width, count)).view(-1, 2, count)


@cache
@torch.inference_mode(False)  # The matrices outlive the call, and may be needed for a gradient later.
def _waves(side: int, length: int, dtype: torch.dtype) -> tuple[Tensor, Tensor]:
    """Real matrices for the transform of real columns, and then of complex rows, whose first `length` values count.

    The vertical frequencies are moved up by a half, so that each has a conjugate other than itself, which is left out.
    """
    turns = 2 * math.pi / side * torch.arange(length, dtype=torch.float64)
    vertical, horizontal = (torch.arange(side // 2)[:, None] + 0.5) * turns, torch.arange(side)[:, None] * turns
    cos, sin = horizontal.cos(), horizontal.sin()
    down = torch.stack([vertical.cos(), vertical.sin()], 1)
    across = torch.stack([torch.cat([cos, -sin], 1), torch.cat([sin, cos], 1)], 1)
    return down.flatten(0, 1).to(dtype), across.flatten(0, 1).to(dtype)
