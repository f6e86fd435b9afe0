"""The papers' digit networks."""

from torch import nn

from rda_core.models.fourier import FourierConv, Pool
from rda_core.models.layers import Dropout, Flatten, Normalize, PixelConv
from rda_core.models.network import Network, Shape


def _convolutions(shape: Shape, first: int, second: int, padding: int) -> tuple[list[nn.Module], int]:
    """Two pooled 5×5 convolutions, and the number of values that they give."""
    height, width = (((side + 2 * padding - 4) // 2 - 4) // 2 for side in shape[1:])
    layers = [
        Normalize(),
        PixelConv(shape[0], first, 5, padding=padding),
        nn.MaxPool2d(2),
        nn.ReLU(),
        (FourierConv if second > 16 else nn.Conv2d)(first, second, 5),  # Few filters do not repay the transforms.
        Pool(2),
        nn.ReLU(),
    ]
    return layers, second * height * width


def lenet5(shape: Shape, classes: int) -> Network:
    """LeCun et al. 1998, with ReLU and max pooling."""
    layers, width = _convolutions(shape, 6, 16, padding=2)
    neck = nn.Sequential(nn.Linear(width, 120), nn.ReLU(), nn.Linear(120, 84), nn.ReLU())
    return Network(nn.Sequential(*layers, Flatten()), neck, nn.Linear(84, classes))


def lenet(shape: Shape, classes: int) -> Network:
    """The voting paper's larger LeNet: 20 and 50 filters, a 500-d feature and dropout."""
    layers, width = _convolutions(shape, 20, 50, padding=0)
    neck = nn.Sequential(nn.Linear(width, 500), nn.ReLU())
    return Network(
        nn.Sequential(*layers, Dropout(), Flatten()), neck, nn.Sequential(Dropout(), nn.Linear(500, classes))
    )


def lenet_plain(shape: Shape, classes: int) -> Network:
    """The CURDA paper's, which is ADDA's: the same without dropout."""
    layers, width = _convolutions(shape, 20, 50, padding=0)
    neck = nn.Sequential(nn.Linear(width, 500), nn.ReLU())
    return Network(nn.Sequential(*layers, Flatten()), neck, nn.Linear(500, classes))
