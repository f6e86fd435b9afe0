"""Splitting a domain into blocks."""

import hashlib

import numpy as np
from numpy.typing import NDArray

from rda_core.training.loop import Samples
from rda_core.training.randomness import stream

type Blocks = list[NDArray[np.int64]]


def even(count: int, blocks: int, seed: int, name: str) -> Blocks:
    """Random blocks whose sizes differ by one at most (Algorithm 1, line 2)."""
    return np.array_split(stream(seed, "partition", name).permutation(count), blocks)


def hashed(source: Samples, blocks: int, seed: int) -> Blocks:
    """An image's block, and its place in it, depend on nothing but that image. So it can sway only one vote."""
    assert source.labels is not None
    key, images = str(seed).encode(), (source.images[row] for row in source.rows)
    digests = np.array([hashlib.blake2b(image.tobytes(), digest_size=16, key=key).digest() for image in images], "S16")
    halves = np.frombuffer(digests.tobytes(), "<u8").reshape(-1, 2)
    block = (halves[:, 0] % np.uint64(blocks)).astype(np.int64)
    order = np.lexsort((source.labels, halves[:, 0], halves[:, 1], block))
    return np.split(order, np.cumsum(np.bincount(block, minlength=blocks))[:-1])
