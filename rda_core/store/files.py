"""Files that appear whole or not at all."""

import json
import os
import secrets
import shutil
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

lazy import numpy as np
lazy from numpy.typing import NDArray

type Arrays = dict[str, NDArray[Any]]


@contextmanager
def appearing(path: Path) -> Iterator[Path]:
    """Give a scratch path to write, and rename it to `path` once that has worked."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{secrets.token_hex(4)}{path.suffix}")
    try:
        yield scratch
        _patiently(lambda: scratch.replace(path))
    except OSError as error:
        if error.errno and error.filename in (None, str(scratch)):
            error.filename = str(path)
        raise
    finally:
        scratch.unlink(missing_ok=True)


def remove(path: Path) -> None:
    """Delete a file, if it is there, that a page may be reading."""
    _patiently(lambda: path.unlink(missing_ok=True))


def _patiently(change: Callable[[], object]) -> None:
    """Windows refuses while a page is reading the old file, which takes a moment."""
    for _ in range(40):
        with suppress(PermissionError):
            change()
            return
        time.sleep(0.05)
    change()


def write_json(path: Path, value: Any) -> None:
    with appearing(path) as scratch:
        scratch.write_text(json.dumps(value, indent=1, allow_nan=False), encoding="utf-8")


def read_json(path: Path) -> Any:
    return json.loads(path.read_text(encoding="utf-8"))


def write_arrays(path: Path, arrays: Mapping[str, NDArray[Any] | None]) -> None:
    """Write an `.npz`, leaving out the arrays that are None."""

    with appearing(path) as scratch:
        np.savez(scratch, allow_pickle=False, **{name: array for name, array in arrays.items() if array is not None})


def read_arrays(path: Path | IO[bytes]) -> Arrays:

    with np.load(path) as archive:
        return dict(archive)


def share(source: Path, path: Path) -> None:
    """Give a file a second name, or a copy on file systems without hard links. Either outlives the other."""
    with appearing(path) as scratch:
        try:
            os.link(source, scratch)
        except OSError:
            shutil.copyfile(source, scratch)
