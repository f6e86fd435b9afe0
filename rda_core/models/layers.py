"""Small layers that the networks share."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F


class Normalize(nn.Module):
    """Models take pixels in [0, 1], so that triggers and ε are in pixel units."""

    mean: Tensor
    deviation: Tensor

    def __init__(self, mean: Sequence[float] = (0.5,), deviation: Sequence[float] = (0.5,)) -> None:
        super().__init__()
        self.register_buffer("mean", torch.tensor(mean).view(-1, 1, 1))
        self.register_buffer("deviation", torch.tensor(deviation).view(-1, 1, 1))

    def forward(self, images: Tensor) -> Tensor:
        return (images - self.mean) / self.deviation


class Shrink(nn.Module):
    """Averages an image down to `side` pixels, as two matrix products, which every device and any size allow."""

    def __init__(self, side: int) -> None:
        super().__init__()
        self.side = side

    def forward(self, images: Tensor) -> Tensor:
        if images.shape[2:] == (self.side, self.side):
            return images
        down, across = (F.adaptive_avg_pool1d(torch.eye(length), self.side).to(images) for length in images.shape[2:])
        with torch.autocast(images.device.type, enabled=False):
            return down.T @ images @ across


class Dropout(nn.Module):
    """Dropout of features, or of whole channels, from the job's own stream: blocks in threads cannot share torch's."""

    def __init__(self, rate: float = 0.5) -> None:
        super().__init__()
        self.dropped = round(256 * rate)  # Of a random byte's 256 values.
        self.generator: torch.Generator | None = None

    def forward(self, values: Tensor) -> Tensor:
        if not self.training:
            return values
        count = values.shape[0] * values.shape[1]
        words = torch.empty(math.ceil(count / 8), dtype=torch.int64).random_(-(2**63), None, generator=self.generator)
        kept = (words.view(torch.uint8)[:count] >= self.dropped).to(values) * (256 / (256 - self.dropped))
        return values * kept.view(*values.shape[:2], *[1] * (values.dim() - 2))


class Flatten(nn.Module):
    """Flattens in channels-last order, which needs no copy."""

    def forward(self, maps: Tensor) -> Tensor:
        return maps.permute(0, 2, 3, 1).flatten(1)


class PixelConv(nn.Conv2d):
    """A network's first convolution (stride 1 or 2, even padding), with a faster route to an attack's gradient.

    A CPU computes 16 output channels at once, so a gradient for one grey channel wastes most of its work.
    Here each 4×4 tile of the gradient is computed as 16 channels. The values are the same.
    """

    def forward(self, images: Tensor) -> Tensor:
        if not (images.requires_grad and images.is_cpu) or images.shape[2] % 4 or images.shape[3] % 4:
            return super().forward(images)
        padding = self.kernel_size[0] - 1 - int(self.padding[0])
        maps = super().forward(images.detach())
        linked: Tensor = _TiledGradient.apply(maps, images, self.weight.detach(), padding, self.stride[0])
        return linked


class _TiledGradient(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, maps: Tensor, images: Tensor, weight: Tensor, padding: int, stride: int) -> Tensor:
        context.weight, context.padding, context.stride = weight, padding, stride
        return maps.detach()

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, Tensor, None, None, None]:
        mirrored = F.pad(context.weight.transpose(0, 1), (3, 3, 3, 3)).to(gradient.dtype)
        side = context.weight.shape[-1] + 3
        shifted = mirrored.unfold(2, side, 1).unfold(3, side, 1).flip(4, 5).permute(0, 2, 3, 1, 4, 5).flatten(0, 2)
        padding, first = divmod(context.padding, context.stride)
        taps = slice(first, None, context.stride)  # A stride leaves no gradient under the other taps.
        tiles = F.conv2d(gradient, shifted[..., taps, taps], stride=4 // context.stride, padding=padding)
        return gradient, F.pixel_shuffle(tiles, 4), None, None, None
