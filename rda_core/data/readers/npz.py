"""A domain in an `.npz`. Images are read a few at a time, and nothing is unpickled."""

import math
import re
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tokenize import TokenError
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from rda_core.data import cache, classes, limits
from rda_core.data.domain import Domain, Rows, Say
from rda_core.data.pixels import Picture
from rda_core.data.readers import decode, depth
from rda_core.data.readers.containers import DAMAGE
from rda_core.data.readers.listing import held_out, split_named, splits_named
from rda_core.data.readers.survey import suited, survey
from rda_core.errors import LabError
from rda_core.store.files import Arrays

_ROLES = frozendict(
    {
        "images": ("x", "images", "image", "imgs", "data", "arr0"),
        "labels": ("y", "labels", "label", "targets", "target", "arr1"),
        "groups": ("group", "groups"),
        "splits": ("split", "splits", "subset"),
        "classes": ("classes", "classnames", "labelnames", "targetnames"),
    }
)
_CHUNK_BYTES = 8 * 2**20
_MAX_WHOLE_BYTES = 2 * 2**30  # Of an array that cannot be read in pieces.


@dataclass(frozen=True)
class _Array:
    path: Path
    name: str
    shape: tuple[int, ...]
    by_columns: bool
    dtype: np.dtype[Any]

    def __str__(self) -> str:
        return f"{self.name} in {self.path}"

    @property
    def bytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize

    def whole(self) -> NDArray[Any]:
        limits.check_bytes(self.bytes, _MAX_WHOLE_BYTES, self)
        with _opened(self.path) as archive, archive.open(f"{self.name}.npy") as file:
            return npy.read_array(file, allow_pickle=False)

    def chunks(self) -> Iterator[NDArray[Any]]:
        each = self.bytes // self.shape[0]
        step = max(1, _CHUNK_BYTES // each)
        if self.by_columns:
            yield from np.array_split(self.whole(), range(step, self.shape[0], step))
            return
        with _opened(self.path) as archive, archive.open(f"{self.name}.npy") as file:
            _header(file)
            for start in range(0, self.shape[0], step):
                count = min(step, self.shape[0] - start)
                yield np.frombuffer(file.read(count * each), self.dtype).reshape(count, *self.shape[1:])


@contextmanager
def _opened(path: Path) -> Iterator[zipfile.ZipFile]:
    try:
        with zipfile.ZipFile(path) as archive:
            yield archive
    except LabError:
        raise
    except (*DAMAGE, ValueError, TokenError, SyntaxError) as error:
        raise LabError(f"{path} is damaged or is not an .npz ({error})") from None


def _header(file: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype[Any]]:
    return npy.read_array_header_1_0(file) if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0(file)


def arrays_in(path: Path, labelled: bool = True) -> dict[tuple[str, str], _Array]:
    """The arrays by role and split: `x_train`, `train_images` and `X_train` are all ("images", "train")."""
    arrays: list[_Array] = []
    found: dict[tuple[str, str], _Array] = {}
    with _opened(path) as archive:
        for member in archive.namelist():
            if member.endswith(".npy"):
                with archive.open(member) as file:
                    arrays.append(_Array(path, member.removesuffix(".npy"), *_header(file)))
    limits.check_bytes(sum(array.bytes for array in arrays), limits.MAX_UNPACKED_BYTES, path)
    for array in arrays:
        words = re.findall(r"[a-z\d]+", array.name.lower())
        split, rest = "".join(map(split_named, words)), "".join(word for word in words if not split_named(word))
        role = next((role for role, names in _ROLES.items() if rest in names), "images" if len(arrays) == 1 else None)
        if role is None or not (labelled or role == "images"):
            continue
        if array.dtype.hasobject:
            raise LabError(f"{array} holds Python objects, which are never unpickled; save it as numbers or text")
        if found.setdefault((role, split), array) is not array:
            raise LabError(f"{path}: both {found[role, split].name} and {array.name} could be the {role}; keep one")
    if not any(role == "images" for role, _ in found):
        held = classes.some([array.name for array in arrays]) or "nothing"
        raise LabError(f"{path} holds {held}; name the arrays x and y, or x_train, y_train, x_test and y_test")
    return found


def _axes(array: _Array) -> tuple[tuple[int, ...], bool]:
    """One image's shape with a channel axis, and whether that axis is the first."""
    shape = array.shape[1:]
    if array.dtype.kind not in "buif":
        raise LabError(f"{array} holds {array.dtype} values, not pixels")
    limits.check(math.prod(shape), limits.MAX_PIXELS, f"an image of {array}", "values")
    if len(shape) == 1 and shape[0] >= 16 and math.isqrt(shape[0]) ** 2 == shape[0]:
        return (math.isqrt(shape[0]), math.isqrt(shape[0]), 1), False
    if len(shape) == 1 and (side := math.isqrt(shape[0] // 3)) >= 4 and 3 * side**2 == shape[0]:
        return ((3, side, side), True) if _is_planar(array, side) else ((side, side, 3), False)
    if len(shape) == 2 and min(shape) > 0 and shape[1] != 3:
        return (*shape, 1), False
    if len(shape) == 3 and min(shape) > 0 and (shape[0] <= 4) != (shape[2] <= 4):
        return shape, shape[0] <= 4
    raise LabError(f"{array} has the shape {array.shape}; images are N×H×W, N×H×W×C or N×C×H×W, with C up to 4")


def _is_planar(array: _Array, side: int) -> bool:
    """Whether flat colour images hold one channel after another, as CIFAR's do. Read wrongly, they are far rougher."""
    sample = next(array.chunks())[:256].astype(np.float32)
    planar, mixed = (
        sum(float(np.abs(np.diff(sample.reshape(-1, *shape), axis=axis)).mean()) for axis in axes)
        for shape, axes in (((3, side, side), (2, 3)), ((side, side, 3), (1, 2)))
    )
    if min(planar, mixed) > 0.85 * max(planar, mixed):
        raise LabError(
            f"{array} has the shape {array.shape}, and its pixels do not tell the order of the channels; reshape it "
            f"to N×3×{side}×{side} or N×{side}×{side}×3"
        )
    return planar < mixed


def _least_whites(array: _Array) -> NDArray[np.int32]:
    """The smallest white that holds each image."""
    flat = (chunk.reshape(len(chunk), -1) for chunk in array.chunks())
    lowest, highest = np.concatenate([[chunk.min(1), chunk.max(1)] for chunk in flat], 1, dtype=float)
    if len(rows := np.flatnonzero(~np.isfinite(lowest) | ~np.isfinite(highest))):
        raise LabError(f"{array} holds NaN or infinite values, in images {classes.some(list(map(str, rows)))}")
    if (needs := depth.least_white(lowest, highest, array.dtype)).min() < 0:
        raise LabError(f"the values of {array} run from {lowest.min():g} to {highest.max():g}, not {depth.RANGES}")
    return needs


def _pictures(arrays: list[_Array], whites: NDArray[Any], rows: Rows) -> Iterator[tuple[int, Picture]]:
    order, start = np.argsort(rows), 0
    wanted = rows[order]
    for array in arrays:
        shape, channels_first = _axes(array)
        for chunk in array.chunks():
            low, high = np.searchsorted(wanted, [start, start + len(chunk)])
            for position, row in zip(order[low:high].tolist(), wanted[low:high].tolist(), strict=True):
                image = depth.to_bytes(chunk[row - start], int(whites[row])).reshape(shape)
                yield position, decode.from_channels(image.transpose(1, 2, 0) if channels_first else image)
            start += len(chunk)
            if high == len(rows):
                return


def _words(array: _Array | None, count: int) -> list[str]:
    """An array of labels, groups or class names as text. One-hot rows give their column."""
    if array is None:
        return [""] * count
    if array.shape[:1] != (count,):
        raise LabError(f"{array} has the shape {array.shape}, but there are {count:,} images")
    values = array.whole().reshape(count, -1)
    if values.dtype.kind == "f" and len(rows := np.flatnonzero(~np.isfinite(values).all(1))):
        raise LabError(f"{array} holds NaN or infinite values, in rows {classes.some(list(map(str, rows)))}")
    if values.shape[1] != 1:
        if values.dtype.kind not in "buif" or not ((values != 0).sum(1) == 1).all():
            raise LabError(f"{array} has the shape {array.shape}; give one value for each image, or one-hot rows")
        values = values.argmax(1)
    return [word.decode(errors="replace") if isinstance(word, bytes) else str(word) for word in values.ravel().tolist()]


def _labels(found: dict[tuple[str, str], _Array], parts: list[tuple[str, _Array]]) -> list[str]:
    """Each image's class, by name where the file has names: a list of the classes, or a name for each image."""
    labels, lists = [], []
    for split, images in parts:
        own = _words(found.get(("labels", split)), images.shape[0])
        array = found.get(("classes", split)) or found.get(("classes", ""))
        names = _words(array, array.shape[0]) if array and array.shape else []
        for_each_image = len(set(names)) < len(names) == len(own)
        labels.append(names if for_each_image else own)
        lists.append((array, [] if for_each_image else names))
    numbers = {label: classes.tidy(label) for own in labels for label in set(own) - {"", "-1"}}
    if numbers and all(map(str.isdecimal, numbers.values())):
        used = [int(number) for number in numbers.values()]
        for own, (array, names) in zip(labels, lists, strict=True):
            first = 1 if max(used) == len(names) and min(used) > 0 else 0  # From 1 only where nothing else fits.
            if first and classes.identity(names[0]) in ("0", "zero"):
                raise LabError(
                    f"{array} begins with {names[0]}, but the labels run to {len(names)}; if {len(names)} stands for "
                    "it, as in SVHN, write 0 in its place, and if 1 does, subtract 1 from every label"
                )
            if names and max(used) - first >= len(names):
                raise LabError(f"{array} names {len(names)} classes, but there is a label {max(used)}")
            if names:
                own[:] = [names[int(numbers[label]) - first] if label in numbers else "" for label in own]
    return [label for own in labels for label in own]


def _splits(found: dict[tuple[str, str], _Array], split: str, count: int) -> list[str]:
    """Each image's split: the one in its array's name, else its entry in an array of splits."""
    array = found.get(("splits", ""))
    return (
        [split] * count
        if split or not array or array.shape[:1] != (count,)
        else splits_named(_words(array, count), array)
    )


def read_npz(path: Path, say: Say, labelled: bool = True) -> Domain:
    """Read the images, labels, class names and groups of an `.npz`, which are found by their arrays' names."""
    found = arrays_in(path, labelled)
    parts = [(split, array) for (role, split), array in found.items() if role == "images" and array.shape[:1] != (0,)]
    parts.sort(key=lambda part: part[0] == "test")
    arrays = [array for _, array in parts]
    for array in arrays:
        _axes(array)
    if not (count := sum(array.shape[0] for array in arrays)):
        raise LabError(f"{path} holds no images")
    limits.check(count, limits.MAX_IMAGES, path, "images")

    def whites(needs: NDArray[Any]) -> NDArray[Any]:
        return np.asarray(np.maximum(np.take(depth.Scale.of(types, needs).whites, types), needs))

    def describe() -> Arrays:
        class_names, labels = classes.number(_labels(found, parts), str(path))
        needs = np.concatenate([_least_whites(array) for array in arrays])
        return survey(_pictures(arrays, whites(needs), np.arange(count)), count, say) | {
            "needs": needs,
            "classes": np.array(class_names, str),
            "labels": labels,
            "is_test": held_out([word for split, array in parts for word in _splits(found, split, array.shape[0])]),
        }

    types = np.repeat([depth.number_type(array.dtype) for array in arrays], [array.shape[0] for array in arrays])
    groups = [word for split, array in parts for word in _words(found.get(("groups", split)), array.shape[0])]
    key = cache.key([cache.stamp(path), labelled])
    index = cache.index(key, describe)
    return Domain(
        key,
        tuple(index["classes"].tolist()),
        index["labels"],
        index["is_test"],
        index["digests"],
        *suited(index),
        lambda rows: _pictures(arrays, whites(index["needs"]), rows),
        names=[f"{array.name}[{row}]" for array in arrays for row in range(array.shape[0])],
        groups=classes.number_groups(groups),
        scale=depth.Scale.of(types, index["needs"]),
    )
