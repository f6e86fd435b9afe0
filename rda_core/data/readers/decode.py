"""Image files and arrays of any common kind, as 8-bit grey or RGB."""

import io
import warnings
from pathlib import PurePosixPath
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps, UnidentifiedImageError

from rda_core.data import limits
from rda_core.data.pixels import Picture
from rda_core.errors import LabError

EXTENSIONS = ("png", "jpg", "jpeg", "jpe", "jfif", "bmp", "gif", "tif", "tiff", "webp", "avif", "ppm", "pgm", "pbm")
_SUFFIXES = tuple(f".{extension}" for extension in EXTENSIONS)
_FORMATS = ("JPEG", "PNG", "BMP", "GIF", "PPM", "TIFF", "WEBP", "AVIF")  # Not EPS, which would start Ghostscript.
_LARGEST_USEFUL = (1024, 1024)  # Twice the largest image_size.

warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)  # limits.MAX_PIXELS is checked instead.


class Unreadable(Exception):
    """One file cannot be used. The message says why."""


def is_image(name: str) -> bool:
    return name.lower().endswith(_SUFFIXES)


def why_not_image(name: str) -> str:
    if PurePosixPath(name).suffix.lower() in (".heic", ".heif", ".dcm", ".svg", ".cr2", ".nef", ".dng"):
        return "this format is not read; convert it to PNG or JPEG"
    return (
        "not an image; if it is an image list, give its own path" if name.lower().endswith(".csv") else "not an image"
    )


def decode(data: bytes, name: str) -> Picture:
    """The picture as a viewer shows it: upright, with white behind any transparency."""
    try:
        image: Image.Image = Image.open(io.BytesIO(data), formats=_FORMATS)
        limits.check(image.width * image.height, limits.MAX_PIXELS, name, "pixels")
        image.draft(None, (512, 512))
        ImageOps.exif_transpose(image, in_place=True)
        if image.mode.startswith(("I", "F")):
            image = Image.fromarray(_deep(np.asarray(image)))
        image = _flat(image)
        image.thumbnail(_LARGEST_USEFUL)
    except Image.DecompressionBombError:
        raise LabError(f"{name} is past the limit of {limits.MAX_PIXELS:,} pixels") from None
    except LabError, MemoryError, Unreadable:
        raise
    except UnidentifiedImageError:
        raise Unreadable("corrupt: not an image inside" if data else "corrupt: the file is empty") from None
    except Exception as error:  # Pillow's decoders fail with many kinds of error.
        raise Unreadable(f"corrupt: {error}") from None
    return _simplest(np.asarray(image))


def _deep(values: NDArray[Any]) -> Picture:
    if not np.isfinite(values).all():
        raise Unreadable("it holds NaN or infinite values")
    if (top := full_scale(values.min(), values.max(), values.dtype)) is None:
        raise Unreadable(f"its values run from {values.min():g} to {values.max():g}, not 0–1, 0–255 or 16 bits")
    return to_bytes(values, top)


def full_scale(lowest: float, highest: float, dtype: np.dtype[Any]) -> int | None:
    """The value of white in data of this range, or None if that cannot be told."""
    tops = (1, 255) if dtype.kind == "f" else (1, 255, 65535)
    return (
        next((top for top in tops if -top / 1000 <= lowest and highest <= top * 1.001), None) if lowest > -1 else None
    )


def to_bytes(values: NDArray[Any], top: int) -> NDArray[np.uint8]:
    if top == 65535:
        return np.asarray(values.clip(0, top) >> 8, np.uint8)
    if top == 255 and values.dtype == np.uint8:
        return values
    scaled: NDArray[np.uint8] = np.rint(values.astype(np.float32) * (255 / top)).clip(0, 255).astype(np.uint8)
    return scaled


def from_channels(values: NDArray[np.uint8]) -> Picture:
    """An HWC array with one to four channels, as a picture."""
    if values.shape[2] == 1:
        return values[..., 0]
    return _simplest(values if values.shape[2] == 3 else np.asarray(_flat(Image.fromarray(values))))


def _flat(image: Image.Image) -> Image.Image:
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image if image.mode in ("L", "RGB") else image.convert("RGB")


def _simplest(picture: Picture) -> Picture:
    """A grey picture is the same picture whether it was saved with one channel or three."""
    return picture[..., 0] if picture.ndim == 3 and (picture == picture[..., :1]).all() else picture
