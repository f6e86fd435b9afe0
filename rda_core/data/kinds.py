"""Telling grey symbols, coloured symbols and photographs apart by their pixels.

A symbol is ink on a ground. Its ink is a second tone, and lies in strokes that are thin for the symbol's size. A
photograph has a continuous range of tones, in broad areas. Each sign is the median over a sample of the set.
"""

from collections.abc import Iterable
from typing import Literal, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from PIL import Image

type Kind = Literal["grey", "colour", "photo"]

KINDS = frozendict(grey="grey symbols", colour="coloured symbols", photo="photographs")
SIDE = 28  # Of the thumbnails that are measured.
_WIDEST_STROKE = 9  # Pixels: a third of a symbol.
_TWO_TONE_SHAPES = 0.92  # Above this, even solid ink is a symbol. Products on white paper reach 0.87.
_STROKES = 0.77  # Photographs reach 0.7. Bold digits give 0.86, and 0.79 over photographs.
_GRAIN = 1.5  # Of the two signs together. A fine texture is thin too, but its tones are Gaussian, which gives 2/π.


class Ink(NamedTuple):
    two_tone: float  # The share of an image's variance that its best split into two tones explains (Otsu 1979).
    strokes: float  # The share of its variance that goes when everything thinner than a stroke is wiped out.
    contrast: float  # The distance between the two tones; 1 is black to white.

    @property
    def is_symbol(self) -> bool:
        return self.two_tone >= _TWO_TONE_SHAPES or self.strokes >= max(_STROKES, _GRAIN - self.two_tone)


def measure(thumbnails: Iterable[NDArray[np.uint8]]) -> Ink:
    """The median signs of ink in uint8 thumbnails of shape (3, SIDE, SIDE). Blank images have no say."""
    found = [_ink(thumbnail) for thumbnail in thumbnails if np.ptp(thumbnail, axis=(1, 2)).any()]
    return Ink(*np.median(found, 0).tolist()) if found else Ink(1, 1, 1)


def _ink(thumbnail: NDArray[np.uint8]) -> Ink:
    tones = _tones(thumbnail)
    ordered, darker = np.sort(tones, None), np.arange(1, tones.size)
    gaps = -ordered.cumsum()[:-1] * tones.size / (darker * darker[::-1])  # The tones have mean 0.
    between = gaps**2 * darker * darker[::-1] / tones.size**2
    split = between.argmax()
    inked = tones > ordered[split]
    if np.concatenate([inked[0], inked[-1], inked[:, 0], inked[:, -1]]).mean() > 0.5:  # The ground lies round the edge.
        tones, inked = -tones, ~inked
    figure = _cropped(tones, inked)
    strokes = 1 - float(_opened(figure).var() / (figure.var() + 1e-9))
    return Ink(between[split] / tones.var(), strokes, gaps[split])


def _tones(thumbnail: NDArray[np.uint8]) -> NDArray[np.float64]:
    """Each pixel's place along the colour axis on which the image varies most, about its mean."""
    colours = thumbnail.reshape(3, -1) / 255
    colours -= colours.mean(1, keepdims=True)
    return np.reshape(np.linalg.eigh(colours @ colours.T)[1][:, -1] @ colours / np.sqrt(3), (SIDE, SIDE))


def _cropped(tones: NDArray[np.float64], inked: NDArray[np.bool_]) -> NDArray[np.float32]:
    """The square round the ink, enlarged to SIDE, so that margins do not make an object look thin."""
    places = np.argwhere(inked)
    side = np.ptp(places, axis=0).max() + 1
    top, left = np.clip((places.min(0) + places.max(0) + 1 - side) // 2, 0, SIDE - side)
    square = tones[top : top + side, left : left + side].astype(np.float32)
    return np.asarray(Image.fromarray(square).resize((SIDE, SIDE), Image.Resampling.BILINEAR))


def _opened(tones: NDArray[np.float32]) -> NDArray[np.float32]:
    """The morphological opening: what is left where a square as wide as the widest stroke fits inside the ink."""
    ground = tones.min()
    for reduce in (np.min, np.min, np.max, np.max):  # Each along the rows, then the columns.
        padded = np.pad(tones, ((0, 0), (_WIDEST_STROKE // 2,) * 2), constant_values=ground)
        tones = reduce(sliding_window_view(padded, _WIDEST_STROKE, 1), -1).T
    return tones
