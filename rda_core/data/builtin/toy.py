"""A pair of point clouds in the unit square, stored as 2×2 images so that the engine trains on them unchanged.

A point's x is the top-left pixel and its y the top-right one. BadNet's one-pixel patch at the top right therefore moves
a point to the top edge, y = 1, and the whole backdoor can be drawn in the plane.
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike, NDArray

from rda_core.data.builtin.offline import BuiltIn, Loaded, from_arrays
from rda_core.data.domain import Domain, Say
from rda_core.data.pair import Images
from rda_core.data.pixels import Picture
from rda_core.training.randomness import stream

SIDE = 2
CLASSES = ("A", "B")
_POINTS = 600


def encode(points: ArrayLike) -> Images:
    """(N, 2) points in [0, 1] as (N, 1, 2, 2) images."""
    values = np.rint(np.clip(points, 0, 1) * 255).astype(np.uint8).reshape(-1, 2)
    images = np.zeros((len(values), 1, SIDE, SIDE), np.uint8)
    images[:, 0, 0] = values
    return images


def decode(images: Images) -> NDArray[np.float64]:
    return images[:, 0, 0].astype(np.float64) / 255


def grid(steps: int = 64) -> tuple[NDArray[np.float64], Images]:
    """The ticks of both axes, and the square's images. Predictions reshape to (steps, steps), with y down the rows."""
    ticks = np.linspace(0, 1, steps)
    return ticks, encode(np.stack(np.meshgrid(ticks, ticks), -1))


@dataclass(frozen=True)
class _Clouds(BuiltIn):
    name: str
    centres: tuple[tuple[float, float], tuple[float, float]]
    credit = "Generated from a fixed seed."

    def open(self, say: Say) -> Domain:
        return replace(from_arrays([self], self._load, say), kind="grey", side=SIDE)  # Points, which are not enlarged.

    def _load(self) -> Loaded:
        labels = np.arange(_POINTS) % 2
        points = np.array(self.centres)[labels] + stream(0, self.name).normal(0, (0.06, 0.09), (_POINTS, 2))
        images: Picture = encode(points)[:, 0]
        return Loaded(images, labels, classes=CLASSES)


source = _Clouds("toy-source", ((0.25, 0.3), (0.6, 0.3)))
target = _Clouds("toy-target", ((0.35, 0.45), (0.7, 0.45)))
