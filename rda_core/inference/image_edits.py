"""What a person does to one image in the Inspector: draws it, moves the trigger or paints another.

Strokes are text that fits in a link: two hexadecimal bytes for each point, and a dot between strokes.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFilter

from rda_core.attacks.poison import poisoning
from rda_core.config import Experiment
from rda_core.data import pixels
from rda_core.data.pair import Images

MOST_CHARACTERS = 3000
PEN = 0.13  # The width of a drawn digit's line, as a share of the image.
DIGIT_BOX = 20 / 28  # MNIST's digits fill this much of their image.
_FINE = 256

type Shape = tuple[int, int, int]
type Picture = NDArray[np.uint8]  # CHW
type Stroke = list[tuple[int, int]]


def strokes(code: str) -> list[Stroke]:
    """Points from 0 to 255. None, if the link was mangled."""
    try:
        parts = [bytes.fromhex(part) for part in code[:MOST_CHARACTERS].split(".") if part]
        return [list(zip(part[::2], part[1::2], strict=True)) for part in parts if part]
    except ValueError:
        return []


def brush(side: int) -> int:
    """The width of painted lines, in pixels."""
    return max(1, round(side / 14))


def drawn(ink: list[Stroke], shape: Shape) -> Picture:
    """Light on dark, and scaled and centred as the digit sets' images are."""
    points = np.array([point for stroke in ink for point in stroke], float).reshape(-1, 2)
    if not len(points):
        return np.zeros(shape, np.uint8)
    low, high = points.min(0), points.max(0)
    scale = _FINE * (DIGIT_BOX - PEN) / max((high - low).max(), _FINE / 4)
    placed = [(np.array(stroke) - (low + high) / 2) * scale + _FINE / 2 for stroke in ink]
    return softened(_lines(placed, _FINE * PEN), shape)


def softened(sheet: Image.Image, shape: Shape) -> Picture:
    """A square sheet of ink at a model's shape, with the soft edges of a scanned digit."""
    fine = sheet.resize((_FINE, _FINE), Image.Resampling.BILINEAR).filter(ImageFilter.GaussianBlur(_FINE / 50))
    return np.array(pixels.fit(np.asarray(fine), shape))


def painted(image: Picture, paint: list[Stroke]) -> Picture:
    """The image with white lines, whole pixels at a time."""
    side = image.shape[-1]
    sheet = _lines([np.array(stroke, float) for stroke in paint], _FINE * (brush(side) + 0.3) / side)
    covered = np.asarray(sheet.resize((side, image.shape[-2]), Image.Resampling.BOX)) >= 100
    return np.where(covered, np.uint8(255), image)


def _lines(lines: list[NDArray[np.float64]], width: float) -> Image.Image:
    sheet = Image.new("L", (_FINE, _FINE))
    pen = ImageDraw.Draw(sheet)
    for line in lines:
        pen.line(line.ravel().tolist(), 255, round(width))
        for x, y in line:
            pen.circle((x, y), width / 2, 255)
    return sheet


def looks_inverted(image: Picture, examples: Images) -> bool:
    """Whether a grey image has a light border where the test images have a dark one, or the other way round."""

    return len(image) == 1 and abs(ground(image) - ground(examples[:100])) > 127


def ground(images: NDArray[np.uint8]) -> float:
    """The median value along the edges of an image, or of many."""
    return float(np.median([images[..., 0, :], images[..., -1, :], images[..., 0], images[..., -1]]))


@dataclass(frozen=True)
class Patch:
    """A trigger that covers a small part of every image with the same pixels, and so can be moved."""

    pixels: Picture
    opaque: NDArray[np.bool_]
    corner: tuple[int, int]  # (x, y), where the attacker put it.

    @classmethod
    def of(cls, settings: Experiment, shape: Shape) -> Patch | None:
        """Found by trying the trigger on black and on white, so that a plugin's patch can be moved too."""
        blanks = np.stack([np.zeros(shape, np.uint8), np.full(shape, 255, np.uint8)])
        dark, light = stamped = poisoning.apply_trigger(settings, blanks)
        opaque = (dark == light).all(0)
        if not opaque.any() or opaque.all() or (stamped != blanks)[..., ~opaque].any():
            return None
        rows, columns = (slice(found.min(), found.max() + 1) for found in np.nonzero(opaque))
        return cls(dark[:, rows, columns], opaque[rows, columns], (int(columns.start), int(rows.start)))

    def place(self, code: str, shape: Shape) -> tuple[int, int]:
        """The corner that "x,y" names, kept inside the image; the attacker's own for any other text."""
        x, _, y = code.partition(",")
        if not (x.isdecimal() and y.isdecimal() and len(code) < 10):
            return self.corner
        return min(int(x), shape[2] - self.opaque.shape[1]), min(int(y), shape[1] - self.opaque.shape[0])

    def stamp(self, image: Picture, corner: tuple[int, int]) -> Picture:
        (x, y), (height, width) = corner, self.opaque.shape
        stamped = image.copy()
        np.copyto(stamped[:, y : y + height, x : x + width], self.pixels, where=self.opaque)
        return stamped
