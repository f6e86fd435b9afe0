"""Our networks for small images: a few convolutions with BatchNorm, which a CPU trains quickly."""

import torch
from torch import Tensor, nn

from rda_core import catalog
from rda_core.models.layers import Flatten, Normalize, PixelConv, Shrink
from rda_core.models.network import Network, Shape

FEATURES = 128
MOMENTUM = 0.3  # Of BatchNorm's statistics: a small block takes few steps, so they must catch up quickly.


class Contrast(nn.Module):
    """An S-shaped tone curve that robust training may switch on; until then it changes nothing.

    Against a large ε a network has to learn to threshold pixels, which takes long; this gives it the threshold. The
    curve rises everywhere and has an inverse, so gradients never vanish and an attack can work on its output.
    """

    centre: Tensor
    steepness: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("centre", torch.tensor(0.5))
        self.register_buffer("steepness", torch.tensor(0.0))

    def forward(self, images: Tensor) -> Tensor:
        if self._is_off():
            return images
        offset = images - self.centre
        return self.centre + self._gain() * offset * (1 + (self.steepness * offset) ** 2).rsqrt()

    def inverse(self, tones: Tensor) -> Tensor:
        if self._is_off():
            return tones
        offset = (tones - self.centre) / self._gain()
        return self.centre + offset * (1 - (self.steepness * offset) ** 2).rsqrt()

    def slope(self, images: Tensor) -> Tensor:
        return self._gain() * (1 + (self.steepness * (images - self.centre)) ** 2).rsqrt() ** 3

    def _is_off(self) -> bool:
        """Only where looking is free: it would hold up a GPU, and a traced graph cannot."""
        return not torch.compiler.is_compiling() and self.steepness.is_cpu and not self.steepness

    def _gain(self) -> Tensor:
        """Keeps the output's range about 1 wide."""
        return (1 + self.steepness**2 / 4).sqrt()


def _convolution(
    inputs: int, outputs: int, kernel: int, stride: int, kind: type[nn.Conv2d] = nn.Conv2d
) -> list[nn.Module]:
    convolution = kind(inputs, outputs, kernel, stride, kernel // 2, bias=False)
    return [convolution, nn.BatchNorm2d(outputs, momentum=MOMENTUM), nn.ReLU(inplace=True)]


def _network(shape: Shape, classes: int, layers: list[nn.Module]) -> Network:
    """`layers` end in 64 maps, an eighth as wide as the image."""
    if not all(24 < side <= 32 for side in shape[1:]):  # Other sizes do not end in 4×4 maps by themselves.
        layers.append(Shrink(4))
    body = nn.Sequential(Contrast(), Normalize(), *layers, Flatten())
    neck = nn.Sequential(
        nn.Linear(64 * 4 * 4, FEATURES, bias=False), nn.BatchNorm1d(FEATURES, momentum=MOMENTUM), nn.ReLU()
    )
    return Network(body, neck, nn.Linear(FEATURES, classes))


def convnet(shape: Shape, classes: int) -> Network:
    """Four strided convolutions: the default for symbols."""
    layers = [
        *_convolution(shape[0], 16, 5, 2, PixelConv),
        *_convolution(16, 32, 3, 2),
        *_convolution(32, 32, 3, 1),
        *_convolution(32, 64, 3, 2),
    ]
    return _network(shape, classes, layers)


def wide_convnet(shape: Shape, classes: int) -> Network:
    """A wider network with pooling, which costs more than strides but carries over better to unfamiliar handwriting."""
    layers = [
        *_convolution(shape[0], 32, 5, 2, PixelConv),
        *_convolution(32, 32, 3, 1),
        nn.MaxPool2d(2, ceil_mode=True),
        *_convolution(32, 64, 3, 1),
        *_convolution(64, 64, 3, 1),
        nn.MaxPool2d(2, ceil_mode=True),
    ]
    return _network(shape, classes, layers)


def shrinking_convnet(shape: Shape, classes: int) -> Network:
    """The ConvNet on means of pixels. A change within ε of every pixel stays within ε of every mean."""
    side = min(catalog.model("convnet-32").most_side, *shape[1:])
    network = convnet((shape[0], side, side), classes)
    network.body = nn.Sequential(Shrink(side), *network.body.children())
    return network
