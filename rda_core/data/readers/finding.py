"""Finding the files that a list names."""

import posixpath
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import PurePosixPath, PureWindowsPath

from rda_core.data import classes
from rda_core.data.readers.containers import Container, is_system_file
from rda_core.data.readers.decode import is_image
from rda_core.errors import LabError

_MOST_FOLDERS = 50  # Beside a list, that are searched.


def finder(container: Container, list_name: str, sample: Sequence[str], ids: bool) -> Callable[[str], str | None]:
    """A function that finds the file for a path in a list, given a `sample` of them. `ids` lack their extensions.

    Paths start at the list's folder, or near it. Those of another machine are matched by their ends.
    """
    own = PurePosixPath(list_name)

    @cache
    def by_stem(folder: str) -> dict[str, list[str]]:
        names = defaultdict(list)
        for name in sorted(filter(is_image, container.children(folder))):
            names[_stem(posixpath.splitext(name)[0])].append(posixpath.join(folder, name))
        return names

    def find(path: str, base: str, dropped: int = 0) -> list[str]:
        path = path.replace("\\", "/")
        if dropped and PureWindowsPath(path).anchor:
            path = "/".join(path.split("/")[dropped:])
        path = posixpath.normpath(posixpath.join(base, path))
        if not ids:
            return list(filter(None, [container.locate(path)]))
        folder, stem = posixpath.split(path)
        fitting = by_stem(folder).get(_stem(stem), [])
        return [name for name in fitting if posixpath.splitext(name)[0] == path] or fitting

    def count(base: str, dropped: int = 0) -> int:
        return sum(bool(find(path, base, dropped)) for path in sample)

    def start() -> tuple[str, int]:
        bases = [posixpath.join(own.parent, near) for near in ("", "..", "images", own.stem)]
        depth = max((len(PureWindowsPath(path).parts) for path in sample if PureWindowsPath(path).anchor), default=1)
        best, most = (bases[0], 0), 0
        for way in ((base, dropped) for dropped in range(depth) for base in bases):
            if (found := count(*way)) > most:
                best, most = way, found
            if most > len(sample) / 2:
                return best
        beside = sorted(name for name in container.children(bases[0]) if not (is_image(name) or is_system_file(name)))
        counts = {name: count(posixpath.join(own.parent, name)) for name in beside[:_MOST_FOLDERS]}
        fitting = [name for name, found in counts.items() if found == max(counts.values()) > most]
        fitting = [name for name in fitting if name.casefold() in own.stem.casefold()] or fitting
        if len(fitting) > 1:
            raise LabError(
                f"{container.path / list_name} fits the images of {classes.some(fitting)} alike; begin each path with "
                f"its folder, as in {fitting[0]}/{sample[0]}"
            )
        return (posixpath.join(own.parent, fitting[0]), 0) if fitting else best

    way = start()

    def one(path: str) -> str | None:
        if len(found := find(path, *way)) > 1:
            raise LabError(f"{container.path / list_name}: {path} could be {' or '.join(found)}; add the extensions")
        return next(iter(found), None)

    return one


def _stem(name: str) -> str:
    """Spreadsheets drop an id's leading zeros, or add .0 to it."""
    return classes.identity(name).casefold()
