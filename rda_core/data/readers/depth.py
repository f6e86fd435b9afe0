"""Which value is white: one scale for all the images of a set that share a number type."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

BYTE = 255
_WHITES = {  # For each number type, the values that can be white.
    "8-bit": (1, BYTE),
    "whole-number": (1, BYTE, 1023, 4095, 16383, 65535),
    "floating-point": (1, BYTE),
}
NUMBER_TYPES = tuple(_WHITES)
RANGES = "0–1, 0–255 or whole numbers of up to 16 bits"


def number_type(dtype: np.dtype[Any]) -> int:
    """The index in NUMBER_TYPES."""
    return 2 if dtype.kind == "f" else int(dtype.itemsize > 1)


def least_white(lowest: ArrayLike, highest: ArrayLike, dtype: np.dtype[Any]) -> NDArray[np.int32]:
    """For each image, the smallest white that holds its range: 0 if it is black, and −1 if none does."""
    whites, slack = np.array([0, *_WHITES[NUMBER_TYPES[number_type(dtype)]], -1]), (dtype.kind == "f") / 1000
    found = whites[np.searchsorted(whites[:-1] * (1 + slack), highest)]
    return np.where(np.less(lowest, -slack * np.maximum(found, 1)), -1, found).astype(np.int32)


def to_bytes(values: NDArray[Any], white: int) -> NDArray[np.uint8]:
    if white > BYTE:
        return np.asarray(values >> (white.bit_length() - 8), np.uint8)
    if white == BYTE and values.dtype == np.uint8:
        return values
    return np.asarray(np.rint(values.astype(np.float32) * (BYTE / max(white, 1))).clip(0, BYTE), np.uint8)


@dataclass(frozen=True)
class Scale:
    """How a set's values are read. An image that does not fit its type's white is read on its own scale."""

    whites: tuple[int, ...] = (0, 0, 0)  # For each of NUMBER_TYPES; 0 where there is no such image.
    edits: int | None = None  # The fewest images that, added or removed, could change how others are read.

    @classmethod
    def of(cls, types: NDArray[Any], needs: NDArray[Any]) -> Self:
        """The scale of images with these number types and least whites, both of shape (N,).

        The majority decides between 0–1 and more, so that one stray image cannot blacken the rest. Beyond 8 bits the
        brightest image decides, since most of a microscope's images use only a part of its range.
        """
        whites, edits = [], []
        for index, possible in enumerate(_WHITES.values()):
            own = needs[(types == index) & (needs > 0)]
            lead = int(np.sum(own > 1) - np.sum(own == 1))
            whites.append(white := int(own.max(initial=0)) if lead >= 0 else 1)
            if white:
                edits.append(max(1, abs(lead)))
            if white > 1:
                edits.append(int(np.sum(own == white)) if white == possible[-1] else 1)
        return cls(tuple(whites), min(edits, default=None))

    def white(self, dtype: np.dtype[Any], need: int) -> int:
        """The white of one image, from its type and its least white."""
        return max(self.whites[number_type(dtype)], need)

    def notes(self) -> list[str]:
        """A line for each scale that the number type does not imply."""
        return [
            f"its {name} images are read with {white:,} as white"
            for name, white, implied in zip(NUMBER_TYPES, self.whites, ((BYTE,), (BYTE, 65535), (1, BYTE)), strict=True)
            if white and white not in implied
        ]
