"""Image files and arrays of any common kind, as 8-bit grey or RGB."""

import io
import math
import re
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import PurePosixPath
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageFile, ImageOps, UnidentifiedImageError

from rda_core.data import limits
from rda_core.data.pixels import Picture
from rda_core.data.readers import depth
from rda_core.errors import LabError

EXTENSIONS = ("png", "jpg", "jpeg", "jpe", "jfif", "bmp", "gif", "tif", "tiff", "webp", "avif", "ppm", "pgm", "pbm")
_SUFFIXES = tuple(f".{extension}" for extension in EXTENSIONS)
_FORMATS = ("JPEG", "PNG", "BMP", "GIF", "PPM", "TIFF", "WEBP", "AVIF")  # Not EPS, which would start Ghostscript.
_LARGEST_USEFUL = 1024  # Twice the largest image_size.
_HUGE = 2**24  # Pixels. Larger images are decoded one at a time, and thinned out before anything copies them.
_HUGE_THREAD = ThreadPoolExecutor(1)  # A lock would not do: the allocator keeps each thread's freed memory apart.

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


class Decoded(NamedTuple):
    picture: Picture
    number_type: int  # An index into `depth.NUMBER_TYPES`.
    least_white: int


def decode(data: bytes, name: str) -> Picture:
    """One file's picture as a viewer shows it: upright, with white behind any transparency."""
    return decode_on(depth.Scale(), data, name).picture


def opacity(data: bytes) -> Picture | None:
    """The alpha channel of a file that `decode` reads, at the same size; None if its corners are opaque."""
    if not (file := _opened(data)).has_transparency_data:
        return None
    alpha = _useful(_upright(file).convert("RGBA").getchannel("A"))
    return np.asarray(alpha) if np.median(np.asarray(alpha)[[0, 0, -1, -1], [0, -1, 0, -1]]) < 128 else None


def decode_on(scale: depth.Scale, data: bytes, name: str) -> Decoded:
    """A file's picture on a set's scale, and what it says about that scale. Raises Unreadable."""
    try:
        file = _opened(data)
        limits.check(file.width * file.height, limits.MAX_PIXELS, name, "pixels")
        file.draft(None, (512, 512))
        huge = file.width * file.height > _HUGE
        values = _HUGE_THREAD.submit(_values, file, data).result() if huge else _values(file, data)
        if not np.isfinite(lowest := values.min()) or not np.isfinite(highest := values.max()):
            raise Unreadable("it holds NaN or infinite values")
        if (need := int(depth.least_white(lowest, highest, values.dtype))) < 0:
            raise Unreadable(f"its values run from {lowest:g} to {highest:g}, not {depth.RANGES}")
        image = _useful(_flat(Image.fromarray(depth.to_bytes(values, scale.white(values.dtype, need)))))
    except Image.DecompressionBombError:
        raise LabError(f"{name} is past the limit of {limits.MAX_PIXELS:,} pixels") from None
    except LabError, MemoryError, Unreadable:
        raise
    except UnidentifiedImageError:
        raise Unreadable("corrupt: not an image inside" if data else "corrupt: the file is empty") from None
    except Exception as error:  # Pillow's decoders fail with many kinds of error.
        raise Unreadable(f"corrupt: {error}") from None
    return Decoded(_simplest(np.asarray(image)), depth.number_type(values.dtype), need)


def _opened(data: bytes) -> ImageFile.ImageFile:
    return Image.open(io.BytesIO(data), formats=_FORMATS)


def _upright(file: ImageFile.ImageFile) -> Image.Image:
    """The file's image, of at most _HUGE pixels. A larger one's memory is freed at once."""
    ImageOps.exif_transpose(file, in_place=True)
    if (step := math.ceil(math.sqrt(file.width * file.height / _HUGE))) == 1:
        return file
    thinned = file.resize((math.ceil(file.width / step), math.ceil(file.height / step)), Image.Resampling.NEAREST)
    file.close()
    return thinned


def _useful(image: Image.Image) -> Image.Image:
    """The image within the largest useful side. Pillow's `thumbnail` can leave a thin one without pixels."""
    if (shrink := _LARGEST_USEFUL / max(image.size)) >= 1:
        return image
    width, height = (max(1, round(side * shrink)) for side in image.size)
    return image.resize((width, height), reducing_gap=2)


def _values(file: ImageFile.ImageFile, data: bytes) -> NDArray[Any]:
    """The upright image as HW or HW3, at the depth at which it was saved."""
    low_tiles = [_low_bytes(tile) for tile in file.tile]
    deep_colour = low_tiles != file.tile
    image = _upright(file)
    if not deep_colour:
        return np.asarray(image if image.mode.startswith(("I", "F")) else _flat(image))
    low = _opened(data)
    low.tile = low_tiles
    values: NDArray[Any] = np.asarray(image).astype(np.uint16) << 8 | np.asarray(_upright(low))
    return values[..., :3] if values.shape[2] == 4 and np.ptp(values[..., 3]) == 0 else values


def _low_bytes(tile: ImageFile._Tile) -> ImageFile._Tile:
    """The tile with its byte order swapped if it is 16-bit colour, of which Pillow keeps only the high bytes."""
    mode, *rest = tile.args if isinstance(tile.args, tuple) and tile.args else (tile.args,)
    if not (deep := re.fullmatch(r"(RGB[AX]?;16)([BLN])", str(mode))):
        return tile
    swapped = deep[1] + {"B": "L", "L": "B", "N": "B" if sys.byteorder == "little" else "L"}[deep[2]]
    return tile._replace(args=(swapped, *rest) if rest else swapped)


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
    """The picture with one channel, if its three are equal."""
    return picture[..., 0] if picture.ndim == 3 and (picture == picture[..., :1]).all() else picture
