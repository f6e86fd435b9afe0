"""The user's trigger image as arrays that can be laid over images."""

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from rda_core.data import trigger_image


def layers(uri: str, channels: int, height: int, width: int) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """The colours (C, H, W) from 0 to 255 and the opacity (H, W) from 0 to 1, stretched to that size."""
    picture = trigger_image.decode(uri)
    enlarged = width >= picture.width and height >= picture.height  # Then its pixels stay crisp.
    picture = picture.resize((width, height), Image.Resampling.NEAREST if enlarged else Image.Resampling.BOX)
    colours = np.atleast_3d(np.asarray(picture.convert("L" if channels == 1 else "RGB"), np.float32))
    return colours.transpose(2, 0, 1), np.asarray(picture.getchannel("A"), np.float32) / np.float32(255)


def within(uri: str, side: int) -> tuple[int, int]:
    """The height and width of the image when its longer side is `side`."""
    width, height = trigger_image.decode(uri).size
    return max(1, round(height * side / max(width, height))), max(1, round(width * side / max(width, height)))
