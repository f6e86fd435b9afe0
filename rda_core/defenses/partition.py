"""Splitting a domain into blocks."""

import hashlib

import numpy as np
from numpy.typing import NDArray

from rda_core.data.pair import Images, Labels
from rda_core.training.randomness import stream

type Blocks = list[NDArray[np.int64]]


def even(count: int, blocks: int, seed: int, name: str) -> Blocks:
    """Random blocks whose sizes differ by one at most (Algorithm 1, line 2)."""
    return np.array_split(stream(seed, "partition", name).permutation(count), blocks)


def hashed(images: Images, labels: Labels, blocks: int, seed: int) -> Blocks:
    """An image's block, and its place in it, depend on nothing but that image. So it can sway only one vote."""
    key = str(seed).encode()
    digests = np.array([hashlib.blake2b(image.tobytes(), digest_size=16, key=key).digest() for image in images], "S16")
    halves = np.frombuffer(digests.tobytes(), "<u8").reshape(-1, 2)
    block = (halves[:, 0] % np.uint64(blocks)).astype(np.int64)
    order = np.lexsort((labels, halves[:, 0], halves[:, 1], block))
    return np.split(order, np.cumsum(np.bincount(block, minlength=blocks))[:-1])


def of_source(images: Images, labels: Labels, partition: str, blocks: int, seed: int) -> Blocks:
    return hashed(images, labels, blocks, seed) if partition == "hash" else even(len(images), blocks, seed, "source")
