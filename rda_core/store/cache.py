"""The stage cache: a folder for each output, named by a hash of everything that went into it."""

import hashlib
import json
import os
from contextlib import suppress
from functools import cache, lru_cache
from pathlib import Path
from typing import Any
from zipfile import is_zipfile

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open

from rda_core.store import home

_PACKAGE = Path(__file__).parent.parent
_CODE = {
    "training": ("adaptation/*", "training/*", "attacks/evasion/*", "defenses/*", "models/*",
                 "augmentation", "catalog", "compute", "optimizer", "pipeline", "randomness", "trainer", "training",
                 "evaluation/probe"),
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
    _drop_damaged(path)
    return path


@lru_cache(maxsize=1)  # A stage asks for its entry once for each block.
def _drop_damaged(folder: Path) -> None:
    """Remove what a power cut or an edit of a linked run has broken, so that it is made again."""
    damaged = [path for path in folder.glob("[!.]*") if not _is_whole(path)]
    if damaged:
        for path in (*folder.glob("[!.]*.json"), *damaged):  # A JSON file is the mark of a finished entry.
            path.unlink(missing_ok=True)


def _is_whole(path: Path) -> bool:
    try:
        if path.suffix == ".json":
            json.loads(path.read_bytes())
        elif path.suffix == ".safetensors":
            with safe_open(path, "numpy"):
                pass
    except FileNotFoundError, ValueError, SafetensorError:
        return False
    return path.suffix != ".npz" or is_zipfile(path)
