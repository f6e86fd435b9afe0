"""Images that a Python program holds, kept as a file so that the run can name them and read them again."""

import io
import zipfile
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from rda_core.data import uploads
from rda_core.errors import LabError


def keep(side: str, given: Any) -> str:
    """Store `(images, labels)`, images alone or a `Dataset` among the uploads, and give the path.

    Images are arrays, tensors or PIL images, and are then read as those of an `.npz` are. Equal data get one path.
    """
    try:
        images, labels = _split(given)
        pictures = _array(images) if hasattr(images, "shape") else [_array(image) for image in images]
        if any(np.ndim(picture) < 1 for picture in pictures[:1]):
            raise TypeError("these are not images")
        named = None if labels is None else _array(labels)
    except (TypeError, ValueError, KeyError) as error:
        raise LabError(f"{side}: give a name, a path, (images, labels), images or a Dataset ({error})") from None
    if not len(pictures) or (named is not None and len(named) != len(pictures)):
        raise LabError(f"{side}: there are {len(pictures):,} images and {0 if named is None else len(named):,} labels")
    classes = getattr(given, "classes", None) if named is not None else None
    if isinstance(pictures, list) and len({picture.shape for picture in pictures}) > 1:
        return str(uploads.save_file(f"{side}.zip", _as_files(side, pictures, named, classes)))
    arrays = {"x": np.asarray(pictures), "y": named, "classes": None if classes is None else np.array(classes)}
    np.savez(
        packed := io.BytesIO(), allow_pickle=False, **{name: each for name, each in arrays.items() if each is not None}
    )
    return str(uploads.save_file(f"{side}.npz", packed.getbuffer()))


def _split(given: Any) -> tuple[Any, Any]:
    if hasattr(given, "shape"):
        return given, None
    if isinstance(given, tuple) and len(given) == 2:
        return given
    items = [given[index] for index in range(len(given))]
    if not items or not isinstance(items[0], tuple | list):
        return items, None
    return [item[0] for item in items], [_array(item[1]) for item in items] if len(items[0]) > 1 else None


def _array(value: Any) -> NDArray[Any]:
    if isinstance(value, Image.Image) and value.mode in ("P", "1", "CMYK"):
        value = value.convert("RGB")
    array = np.asarray(value.numpy(force=True) if hasattr(value, "numpy") else value)
    return array.astype(str) if array.dtype == object and all(isinstance(each, str) for each in array.flat) else array


def _as_files(
    side: str, pictures: Sequence[NDArray[Any]], labels: NDArray[Any] | None, classes: Sequence[str] | None
) -> memoryview:
    """Images of several sizes, as a zip of class folders."""
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        for index, picture in enumerate(pictures):
            if picture.dtype != np.uint8:
                raise LabError(f"{side}: images of several sizes must be PIL images or uint8; leave out the transform")
            folder = "images" if labels is None else classes[labels[index]] if classes else labels[index]
            Image.fromarray(picture).save(file := io.BytesIO(), "png", compress_level=1)
            archive.writestr(zipfile.ZipInfo(f"{folder}/{index:07}.png"), file.getvalue())
    return packed.getbuffer()
