"""Stored images as pictures that a page or a report can hold."""

import base64
import html
import io
import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from PIL import Image

_THUMBNAIL = 64


def data_uri(image: NDArray[np.uint8]) -> str:
    """One CHW image as a PNG."""
    return _encoded(_picture(image))


def gallery_html(
    images: NDArray[np.uint8], captions: Sequence[str] = (), *, side: int = 64, marked: Sequence[bool] = ()
) -> str:
    """NCHW images in rows that wrap, each over its plain-text caption. The `marked` ones get a frame."""
    tiles = []
    for at, image in enumerate(images):
        caption = html.escape(captions[at]) if len(captions) else ""
        mark = ' class="marked"' if len(marked) and marked[at] else ""
        tiles.append(
            f'<figure{mark} title="{caption}"><img src="{data_uri(image)}" alt="{caption}">'
            f"<figcaption>{caption}</figcaption></figure>"
        )
    return f'<div class="rda-gallery" style="--side:{side / 16}rem">{"".join(tiles)}</div>'


def sheet(images: NDArray[np.uint8]) -> tuple[str, int]:
    """All the images as one square picture, row by row, and how many there are to a row."""
    across = math.ceil(math.sqrt(len(images)))
    side = min(images.shape[-1], _THUMBNAIL)
    whole = Image.new("L" if images.shape[1] == 1 else "RGB", (across * side, across * side))
    for at, image in enumerate(images):
        whole.paste(_picture(image).resize((side, side)), (at % across * side, at // across * side))
    return _encoded(whole, "png" if images.shape[1] == 1 else "jpeg"), across


def _picture(image: NDArray[np.uint8]) -> Image.Image:
    return Image.fromarray(image[0] if len(image) == 1 else image.transpose(1, 2, 0))


def _encoded(picture: Image.Image, kind: str = "png") -> str:
    out = io.BytesIO()
    picture.save(out, kind, compress_level=1, quality=90)
    return f"data:image/{kind};base64,{base64.b64encode(out.getvalue()).decode()}"
