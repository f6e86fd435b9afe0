"""Single pictures: their identity, and bringing them to a model's shape."""

import hashlib

import numpy as np
from numpy.typing import NDArray
from PIL import Image

type Picture = NDArray[np.uint8]  # HW if grey, else HW3


def digest(picture: Picture) -> int:
    """A 64-bit hash of the pixels alone."""
    return int.from_bytes(hashlib.sha256(str(picture.shape).encode() + picture.tobytes()).digest()[:8])


def fit(picture: Picture, shape: tuple[int, int, int]) -> NDArray[np.uint8]:
    """The picture as CHW. It is squeezed rather than cropped, as triggers often sit at the edge."""
    channels, height, width = shape
    if channels == 1 and picture.ndim == 3:
        picture = np.asarray(Image.fromarray(picture).convert("L"))
    if picture.shape[:2] != (height, width):
        picture = np.asarray(Image.fromarray(picture).resize((width, height), Image.Resampling.BILINEAR))
    return np.broadcast_to(picture, shape) if picture.ndim == 2 else picture.transpose(2, 0, 1)
