"""Passing images through a frozen encoder once. Features are cached by image and encoder, across runs."""

import hashlib
import sqlite3
import threading
import weakref
from collections.abc import Callable, Sequence
from contextlib import closing
from typing import Any

import numpy as np
import torch
from cachetools import LRUCache
from numpy.typing import NDArray

from rda_core.models.encoder import Encoder
from rda_core.store import cache
from rda_core.training.compute import Compute

_MEMORY_BYTES = 128 * 2**20
_ROUND = 8  # Batches for each core between two writes to the cache.


class _InMemory:
    """Features that are quick to make again, kept in this process alone."""

    kept: LRUCache[tuple[str, bytes], bytes] = LRUCache(_MEMORY_BYTES, len)
    lock = threading.Lock()

    def __init__(self, key: str) -> None:
        self._key = key

    def find(self, digests: Sequence[bytes]) -> list[bytes | None]:
        with self.lock:
            return [self.kept.get((self._key, digest)) for digest in digests]

    def keep(self, rows: Sequence[tuple[bytes, bytes]]) -> None:
        with self.lock:
            self.kept.update(((self._key, digest), features) for digest, features in rows)


class _OnDisk:
    """Costly features, kept in the stage cache for all processes."""

    def __init__(self, key: str) -> None:
        self._path = cache.entry(key) / "features.sqlite"

    def find(self, digests: Sequence[bytes]) -> list[bytes | None]:
        with closing(self._open()) as database:
            query = "SELECT features FROM images WHERE digest = ?"
            return [(database.execute(query, (digest,)).fetchone() or [None])[0] for digest in digests]

    def keep(self, rows: Sequence[tuple[bytes, bytes]]) -> None:
        with closing(self._open()) as database, database:
            database.executemany("INSERT OR IGNORE INTO images VALUES (?, ?)", rows)

    def _open(self) -> sqlite3.Connection:
        self._path.parent.mkdir(parents=True, exist_ok=True)
        database = sqlite3.connect(self._path, timeout=60)
        database.execute("CREATE TABLE IF NOT EXISTS images (digest BLOB PRIMARY KEY, features BLOB)")
        return database


_of_arrays: dict[tuple[int, str], NDArray[np.float32]] = {}  # By the id of an array of images, while it lives.


def encoded(
    encoder: Encoder | None,
    images: NDArray[Any],
    compute: Compute,
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> NDArray[Any]:
    """What stands in for uint8 images (N, C, H, W): their features (N, width), or themselves without an encoder.

    Only the images that the cache lacks are encoded, and each batch is kept at once, so a stopped run resumes.

    Args:
        images: They must not be changed afterwards.
        progress: Is told how many of the missing images are done, and how many there are.
    """
    if encoder is None or images.ndim == 2:
        return images
    key = cache.key("features", encoder.identity(), images.shape[1:], compute.device, torch.__version__)
    if (features := _of_arrays.get((id(images), key))) is None:
        store = (_OnDisk if encoder.costly else _InMemory)(key)
        features = _of_arrays[id(images), key] = _encode(encoder, images, store, compute, progress)
        weakref.finalize(images, _of_arrays.pop, (id(images), key), None)
    return features


def _encode(
    encoder: Encoder,
    images: NDArray[np.uint8],
    store: _InMemory | _OnDisk,
    compute: Compute,
    progress: Callable[[int, int], None],
) -> NDArray[np.float32]:
    digests = [hashlib.sha256(np.ascontiguousarray(image)).digest()[:16] for image in images]
    features, missing = np.empty((len(images), encoder.width), np.float32), []
    for start in range(0, len(images), 4096):
        for row, found in enumerate(store.find(digests[start : start + 4096]), start):
            if found is None:
                missing.append(row)
            else:
                features[row] = np.frombuffer(found, np.float32)
    size = encoder.batch_size * (1 if compute.device == "cpu" else 8)

    @torch.no_grad()
    def fill(rows: list[int]) -> None:
        # Every batch is full, so that an image's features do not depend on how many others were missing.
        features[rows] = encoder(compute.pixels(images[np.resize(rows, size)]))[: len(rows)].cpu().numpy()

    step = size * compute.cores * _ROUND
    for start in range(0, len(missing), step):
        progress(start, len(missing))
        rows = missing[start : start + step]
        compute.each(fill, [rows[at : at + size] for at in range(0, len(rows), size)])
        store.keep([(digests[row], features[row].tobytes()) for row in rows])
    return features
