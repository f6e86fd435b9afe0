"""Single arrays of a stored run, read once and shared by every viewer."""

from functools import lru_cache
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
from numpy.typing import NDArray

from rda_core.errors import LabError
from rda_core.store.records import Setup
from rda_core.store.run import StoredRun

_KEPT_BYTES = 32 * 2**20  # Arrays of larger files are read afresh, so that the server's memory stays small.


def optional(run: StoredRun, file: str, name: str) -> NDArray[Any] | None:
    """One read-only array of `file`.npz, or None if the file does not have it."""
    path = run.folder / f"{file}.npz"
    try:
        facts = path.stat()
        return (_read if facts.st_size <= _KEPT_BYTES else _read.__wrapped__)(path, name, facts.st_mtime_ns)
    except OSError, ValueError, EOFError, BadZipFile:
        raise LabError(f"run {run.run_id} is damaged: {path.name} is missing or unreadable") from None


def get(run: StoredRun, file: str, name: str) -> NDArray[Any]:
    array = optional(run, file, name)
    if array is None:
        raise LabError(f"run {run.run_id} is damaged: {file}.npz lacks {name!r}")
    return array


def setup(run: StoredRun) -> Setup:
    """The setup of a run that has results."""
    if (found := run.setup) is None:
        raise LabError(f"run {run.run_id} is damaged: setup.json is missing")
    return found


@lru_cache(maxsize=48)
def _read(path: Path, name: str, _version: int) -> NDArray[Any] | None:
    with np.load(path) as archive:
        if name not in archive:
            return None
        array: NDArray[Any] = archive[name]
    array.flags.writeable = False
    return array
