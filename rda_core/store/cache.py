"""The stage cache: a folder for each output, named by a hash of everything that went into it."""

import hashlib
import json
import os
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rda_core.store import home

_PACKAGE = Path(__file__).parent.parent
_CODE = {
    "training": ("adaptation/*", "defenses/*", "models/*", "attacks/evasion", "attacks/crafting", "attacks/tone_steps",
                 "augmentation", "compute", "pipeline", "randomness", "trainer", "training", "evaluation/probe"),
    "scoring": ("attacks/suite", "evaluation/scoring", "evaluation/metrics", "evaluation/features",
                "evaluation/certificate"),
}  # fmt: skip


def key(*parts: Any) -> str:
    """A hash of JSON values."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:20]


def fingerprint(*arrays: NDArray[Any] | None) -> str:
    digest = hashlib.sha256()
    for array in arrays:
        digest.update(repr(None if array is None else (array.shape, array.dtype.str)).encode())
        if array is not None:
            digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()[:20]


def of_files(paths: list[Path]) -> str:
    return key([path.read_text(encoding="utf-8") for path in paths])


@cache
def code(side: str) -> str:
    """A hash of the "training" or the "scoring" code. Pages and plots are in neither."""
    return of_files([path for pattern in _CODE[side] for path in sorted(_PACKAGE.glob(f"{pattern}.py"))])


def entry(name: str) -> Path:
    """An entry's folder, marked as in use, so that a clean-up spares it until the run is over."""
    path = home.home() / "cache" / name
    with suppress(OSError):  # Not made yet.
        os.utime(path)
    return path
