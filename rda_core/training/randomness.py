"""One random stream for each use of randomness, derived from the seed and a name."""

import hashlib

import numpy as np


def derive(seed: int, *name: object) -> int:
    """A 63-bit seed that depends on nothing but `seed` and the name."""
    text = "/".join(str(part) for part in (seed, *name))
    return int.from_bytes(hashlib.sha256(text.encode()).digest()[:8]) >> 1


def stream(seed: int, *name: object) -> np.random.Generator:
    """A NumPy generator that depends on nothing but `seed` and the name."""
    return np.random.default_rng(derive(seed, *name))
