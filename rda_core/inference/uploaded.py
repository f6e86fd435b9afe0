"""An image that was uploaded to the Inspector: resized as a target's file is, and prepared as a drawing is."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from PIL import Image
lazy from scipy import ndimage

from rda_core.data import pixels
from rda_core.data.pair import Images
from rda_core.data.readers import decode
from rda_core.errors import LabError
from rda_core.inference.image_edits import DIGIT_BOX, PEN, Picture, Shape, ground, softened

_LEAST_SIDE = 256  # Smaller files are enlarged first, so that a pen can be thickened by less than one of their pixels.
_FAINTEST = 8  # Of 255. Anything fainter is the paper's grain.
_SPECK = 0.05  # A patch of ink smaller than this share of the largest is dirt.


@dataclass(frozen=True)
class Upload:
    resized: Picture
    redrawn: Picture | None  # Black on white or white on black, as the file is. None if it holds no ink.
    shrinkage: float  # The file's longer side over the model's.

    def resembles(self, examples: Images) -> bool:
        """Whether the file may be one of these images' own kind, which needs no preparing."""
        return self.shrinkage <= 2 and (len(self.resized) > 1 or abs(ground(self.resized) - ground(examples)) < 16)


def read(data: bytes, name: str, shape: Shape) -> Upload:
    """Raises LabError for a file that is no image."""
    try:
        picture = decode.decode(data, name)
    except decode.Unreadable as error:
        raise LabError(f"{name} cannot be used ({error})") from None
    drawing = picture if (alpha := decode.opacity(data)) is None else alpha
    return Upload(np.array(pixels.fit(picture, shape)), _redrawn(drawing, shape), max(picture.shape[:2]) / shape[-1])


def _redrawn(picture: pixels.Picture, shape: Shape) -> Picture | None:
    image = Image.fromarray(picture).convert("L")
    if (zoom := _LEAST_SIDE / max(image.size)) > 1:
        image = image.resize((round(image.width * zoom), round(image.height * zoom)), Image.Resampling.BILINEAR)
    off_paper = ndimage.uniform_filter(_less_paper(np.asarray(image, np.float32)), 3)
    dark = -off_paper.min() > off_paper.max()
    strength = -off_paper if dark else off_paper
    if strength.max() < _FAINTEST:
        return None
    patches, _ = ndimage.label(strength > 0.4 * strength.max(), np.ones((3, 3)))
    sizes = np.bincount(patches.ravel())[1:]
    ink = np.isin(patches, 1 + np.flatnonzero(sizes >= _SPECK * sizes.max()))
    drawn = softened(Image.fromarray(_with_the_pen(ink).astype(np.uint8) * 255), shape)
    return 255 - drawn if dark else drawn


def _less_paper(values: NDArray[np.float32]) -> NDArray[np.float32]:
    """The image less the plane that fits its edges, which takes uneven light away too."""
    y, x = np.indices(values.shape)
    plane, edge = np.dstack([y, x, np.ones_like(x)]), np.ones(values.shape, bool)
    edge[1:-1, 1:-1] = False
    return np.asarray(values - plane @ np.linalg.lstsq(plane[edge], values[edge])[0], np.float32)


def _with_the_pen(ink: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """The ink in the middle of a square sheet that it fills as a digit does, and at least as thick as the pen."""
    ink = np.pad(ink[ndimage.find_objects(ink.astype(int))[0]], 1)
    width = 4 * ndimage.distance_transform_edt(ink)[ink].mean() - 2  # A stroke's mean depth is a quarter of its width.
    share = PEN / DIGIT_BOX
    added = max(0.0, (share * max(ink.shape) - width) / (1 - share))
    side = round((max(ink.shape) + added) / DIGIT_BOX)
    sheet = np.pad(ink, [((side - length) // 2, (side - length + 1) // 2) for length in ink.shape])
    return np.asarray(ndimage.distance_transform_edt(~sheet) <= added / 2)
