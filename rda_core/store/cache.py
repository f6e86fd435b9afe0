"""The stage cache: a folder for each output, named by a hash of everything that went into it."""

import hashlib
import json
import os
import threading
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any
from zipfile import is_zipfile

import numpy as np
from cachetools import LRUCache
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open

from rda_core.store import files, home

type Blob = Path | bytes  # A file of the cache, or its contents.


def key(*parts: Any) -> str:
    """A hash of JSON values."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:20]


def fingerprint(*arrays: NDArray[Any] | None) -> str:
    """A hash of arrays' shapes, types and contents."""
    digest = hashlib.sha256()
    for array in arrays:
        digest.update(repr(None if array is None else (array.shape, array.dtype.str)).encode())
        if array is not None:
            digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()[:20]


def contents(blob: Blob) -> bytes:
    """Read whole and not mapped, or Windows could not delete the file."""
    return blob if isinstance(blob, bytes) else blob.read_bytes()


class DiskCache:
    """The cache under RDA_HOME, which all processes share."""

    def find(self, key: str, name: str) -> Blob | None:
        path = entry(key) / name
        return path if path.exists() else None

    def keep(self, key: str, name: str, data: bytes) -> Blob:
        path = entry(key) / name
        with files.appearing(path) as scratch:
            scratch.write_bytes(data)
        return path


class MemoryCache:
    """A cache in this process. Past `limit` bytes it forgets what has gone unused the longest."""

    def __init__(self, limit: int) -> None:
        self._kept: LRUCache[tuple[str, str], bytes] = LRUCache(limit, len)
        self._lock = threading.Lock()

    def find(self, key: str, name: str) -> Blob | None:
        with self._lock:
            return self._kept.get((key, name))

    def keep(self, key: str, name: str, data: bytes) -> Blob:
        with self._lock:
            if len(data) <= self._kept.maxsize:
                self._kept[key, name] = data
        return data


def entry(name: str) -> Path:
    """An entry's folder, marked as in use, so that a clean-up spares it until the run is over."""
    path = home.home() / "cache" / name
    with suppress(OSError):  # Not made yet.
        os.utime(path)
    _drop_damaged(path)
    return path


@lru_cache(maxsize=1)  # A stage asks for its entry once for each block.
def _drop_damaged(folder: Path) -> None:
    """Remove what a power cut or an edit of a linked run has broken, so that it is made again."""
    damaged = [path for path in folder.glob("[!.]*") if not is_whole(path)]
    if damaged:
        for path in (*folder.glob("[!.]*.json"), *damaged):  # A JSON file is the mark of a finished entry.
            path.unlink(missing_ok=True)


def is_whole(path: Path) -> bool:
    try:
        if path.suffix == ".json":
            json.loads(path.read_bytes())
        elif path.suffix == ".safetensors":
            with safe_open(path, "numpy"):
                pass
    except FileNotFoundError, ValueError, SafetensorError:
        return False
    return path.suffix != ".npz" or is_zipfile(path)
