"""What RDA_HOME takes on the disk, and freeing what no run needs."""

import os
import shutil
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from rda_core.store import home, queue
from rda_core.store.run import all_runs, is_held

_ABANDONED_AFTER = 3600.0  # Seconds, for the scratch folder of a process that was killed.
_CLOCK_SLACK = 2.0  # Some file systems round times to two seconds.


class Usage(NamedTuple):
    """Bytes. A file that several runs and the cache share counts once, under runs."""

    runs: int
    cache: int  # Stages that no stored run links to, and prepared images.
    other: int  # Downloads, uploads and logs.
    unused: int  # What `clean` would free now.
    free: int

    @property
    def total(self) -> int:
        return self.runs + self.cache + self.other


def usage() -> Usage:
    seen: set[tuple[int, int]] = set()
    runs = _size([home.folder("runs")], seen)
    cache = _size([home.folder("cache"), *_prepared()], seen)
    other = _size([home.home()], seen)
    return Usage(runs, cache, other, _size(_unused(_needed_since()), set()), shutil.disk_usage(home.home()).free)


def clean() -> int:
    """Remove the cache that nothing needs, and give the bytes freed. Every run stays whole, even one that trains."""
    since, freed = _needed_since(), 0
    for path in _unused(since):
        size = _size([path], set())
        with suppress(OSError):  # Windows keeps a file that is open.
            _remove(path, since)
        freed += 0 if path.exists() else size
    return freed


def _remove(path: Path, since: float) -> None:
    if path.is_file():
        path.unlink()
    elif path.name.startswith("."):
        shutil.rmtree(path)
    else:
        doomed = path.rename(path.with_name(f".{path.name}"))
        if doomed.stat().st_mtime >= since:  # A run took it up a moment ago.
            doomed.rename(path)
        else:
            shutil.rmtree(doomed)


def _needed_since() -> float:
    """Runs mark the cache entries that they use. Those marked since this time may belong to a run that is not over."""
    unfinished = (run for run in all_runs() if run.status in ("running", "queued", "interrupted"))
    begun = [run.request.created - _CLOCK_SLACK for run in unfinished]
    return min([time.time(), *begun])


def _unused(since: float) -> Iterator[Path]:
    for entry in list(home.folder("cache").iterdir()):
        with suppress(OSError):
            if entry.stat().st_mtime < since and all(status.st_nlink == 1 for status in _files(entry)):
                yield entry
    for scratch in list(home.folder("runs").glob(".*")):
        with suppress(OSError):
            if time.time() - scratch.stat().st_mtime > _ABANDONED_AFTER and not is_held(scratch.name[1:]):
                yield scratch
    if not queue.running():
        yield from _prepared()


def _prepared() -> list[Path]:
    return [path for path in home.folder("data").glob("*.np[yz]") if not path.name.startswith(".")]


def _size(paths: Iterable[Path], seen: set[tuple[int, int]]) -> int:
    size = 0
    for path in paths:
        for status in _files(path):
            if (identity := (status.st_dev, status.st_ino)) not in seen:
                seen.add(identity)
                size += status.st_size
    return size


def _files(path: Path) -> Iterator[os.stat_result]:
    inside = (Path(folder, name) for folder, _, names in os.walk(path) for name in names)
    for file in [path] if path.is_file() else inside:
        with suppress(OSError):  # Renamed or removed meanwhile.
            yield file.lstat()
