"""The user's own trigger. The setting holds the PNG itself, as a data URI, so that it travels with its run."""

import base64
import io
from functools import lru_cache
from pathlib import Path
from typing import IO

lazy from PIL import Image, ImageOps, UnidentifiedImageError

PREFIX = "data:image/png;base64,"
LARGEST = 512  # In pixels. A larger picture is shrunk.
_UNREADABLE = (OSError, ValueError, SyntaxError, RuntimeError)


def embed(source: str | Path | IO[bytes] | Image.Image) -> str:
    """The data URI of a picture, or of the file that holds one. Raises ValueError if it cannot be a trigger."""
    if isinstance(source, str) and source.startswith("data:"):
        decode(source)
        return source
    if isinstance(source, str | Path):
        source = Path(str(source).strip().strip('"'))
    picture = _checked(source) if isinstance(source, Image.Image) else _read(source)
    picture.thumbnail((LARGEST, LARGEST))
    picture.save(png := io.BytesIO(), "png")
    return PREFIX + base64.b64encode(png.getvalue()).decode()


@lru_cache(maxsize=8)
def decode(uri: str) -> Image.Image:
    """The RGBA picture in a data URI. It is shared, so it must not be changed."""
    if not is_embedded(uri):
        raise ValueError(f"give a picture's path, or a URI that starts with {PREFIX}")
    return _read(io.BytesIO(base64.b64decode(uri.removeprefix(PREFIX))), most_pixels=LARGEST**2)


def is_embedded(value: object) -> bool:
    """Whether this value of the setting is a picture. Any other names a file, which a link or an import may not do."""
    return isinstance(value, str) and value.startswith(PREFIX)


def _read(file: Path | IO[bytes], most_pixels: int = 2**26) -> Image.Image:
    try:
        with Image.open(
            file.expanduser() if isinstance(file, Path) else file, formats=("PNG", "JPEG", "WEBP", "GIF", "BMP")
        ) as opened:
            if opened.width * opened.height > most_pixels:
                raise ValueError(f"{opened.width}×{opened.height} pixels are too many")
            upright = ImageOps.exif_transpose(opened)
    except (*_UNREADABLE, Image.DecompressionBombError) as error:
        unknown = isinstance(error, UnidentifiedImageError)
        reason = "it is no PNG, JPEG, WebP, GIF or BMP" if unknown else getattr(error, "strerror", None) or error
        raise ValueError(
            f"cannot read {repr(str(file)) if isinstance(file, Path) else 'the picture'}: {reason}"
        ) from None
    return _checked(upright.point(lambda value: value / 257) if upright.mode.startswith("I") else upright)


def _checked(picture: Image.Image) -> Image.Image:
    picture = picture.convert("RGBA")
    if picture.getbbox() is None:
        raise ValueError("the picture is wholly transparent")
    return picture
