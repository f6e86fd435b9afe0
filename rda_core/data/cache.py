"""Prepared images, kept under RDA_HOME/data so that nothing is decoded twice.

A file is named after everything it depends on and is never rewritten. Small ones are read whole and closed; large ones
are mapped only for as long as their array lives. No run folder holds one, so deleting a run works on Windows too.
"""

import hashlib
import math
import shutil
import zipfile
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path

import numpy as np
from filelock import FileLock

from rda_core.data import pixels
from rda_core.data.domain import Domain, Rows, Say, counting, quiet
from rda_core.data.pair import Images
from rda_core.errors import LabError
from rda_core.store import files, home

MAPPED_BYTES = 256 * 2**20


@cache
def _code() -> bytes:
    """A hash of the reading code, so that an upgrade that reads differently finds no old files."""
    return hashlib.sha256(b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.rglob("*.py")))).digest()


def key(parts: Iterable[object]) -> str:
    state = hashlib.sha256(_code())
    for part in parts:
        state.update(part if isinstance(part, bytes) else ascii(part).encode())
    return state.hexdigest()[:24]


def stamp(path: Path) -> tuple[str, int, int, int]:
    """A file's path, size and times, which change when it is edited or replaced."""
    status = path.stat()
    return str(path), status.st_size, status.st_mtime_ns, status.st_ctime_ns


def index(name: str, make: Callable[[], files.Arrays]) -> files.Arrays:
    """The small arrays that describe a domain, made once."""
    path = home.folder("data") / f"{name}.npz"
    with suppress(OSError, ValueError, EOFError, zipfile.BadZipFile):
        return files.read_arrays(path)
    arrays = make()
    files.write_arrays(path, arrays)
    return arrays


def prepared(domain: Domain, rows: Rows, shape: tuple[int, int, int], say: Say = quiet) -> Images:
    """These rows of the domain as uint8 images (N, C, H, W) of this shape, from the cache if it has them."""
    path = home.folder("data") / f"{key([domain.key, shape, rows.tobytes()])}.npy"
    size = len(rows) * math.prod(shape)
    with suppress(OSError, ValueError, EOFError):
        return _open(path, size)
    with FileLock(path.with_suffix(".lock")):
        with suppress(OSError, ValueError, EOFError):  # Another process may have made it meanwhile.
            return _open(path, size)
        if size > (free := shutil.disk_usage(path.parent).free):
            raise LabError(
                f"{len(rows):,} images at {shape[1]} pixels need {size / 2**30:.1f} GB in {path.parent}, which has "
                f"{free / 2**30:.1f} GB free; lower image_size or free some space"
            )
        _write(path, domain, rows, shape, say)
    return _open(path, size)


def _open(path: Path, size: int) -> Images:
    images: Images = np.load(path, mmap_mode="c" if size > MAPPED_BYTES else None)
    return images


def _write(path: Path, domain: Domain, rows: Rows, shape: tuple[int, int, int], say: Say) -> None:
    with files.appearing(path) as scratch, scratch.open("wb") as file:
        header = {"descr": "|u1", "fortran_order": False, "shape": (len(rows), *shape)}
        np.lib.format.write_array_header_1_0(file, header)
        start, each = file.tell(), math.prod(shape)
        for position, picture in counting(domain.pictures(rows), "Resizing images", len(rows), say):
            file.seek(start + position * each)
            file.write(pixels.fit(picture, shape).tobytes())


def editable(images: Images) -> Images:
    """A copy to change. For a mapped file, only the pages that are changed take memory."""
    if isinstance(images, np.memmap) and images.filename:
        with suppress(OSError):
            again: Images = np.load(images.filename, mmap_mode="c")
            if (again.shape, again.strides) == (images.shape, images.strides):
                return again
    return np.array(images)
