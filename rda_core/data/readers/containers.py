"""Folders, zips and tars behind one interface. Archives are read where they lie, never unpacked."""

import lzma
import os
import posixpath
import tarfile
import unicodedata
import zipfile
import zlib
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache as once
from functools import cached_property
from pathlib import Path, PureWindowsPath

import numpy as np

from rda_core.data import cache, limits
from rda_core.data.readers.decode import Unreadable, is_image
from rda_core.errors import LabError
from rda_core.store.files import Arrays

ARCHIVES = (".zip", ".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz")
DAMAGE = (
    OSError,
    EOFError,
    RuntimeError,
    UnicodeError,
    zipfile.BadZipFile,
    tarfile.TarError,
    zlib.error,
    lzma.LZMAError,
)
_MAX_ENTRIES = 2 * limits.MAX_IMAGES  # A Mac's archive holds a second file beside each image.
Contents = Iterator[tuple[int, bytes | Unreadable]]


def is_system_file(name: str) -> bool:
    parts = name.lower().split("/")
    return any(part.startswith(".") or part in ("__macosx", "thumbs.db", "desktop.ini", "@eadir") for part in parts)


def _loose(name: str) -> str:
    """A file name without case and with one spelling of accents, as Windows and macOS compare them."""
    return unicodedata.normalize("NFC", name).casefold()


class Container(ABC):
    """A folder or an archive of files.

    Names are relative and use "/". A folder's name ends in "/".
    """

    def __init__(self, path: Path) -> None:
        self.path = path

    @abstractmethod
    def walk(self, prefix: str = "") -> list[str]:
        """Every file and folder whose name starts with `prefix`, which is empty or a folder."""

    @abstractmethod
    def locate(self, name: str) -> str | None:
        """The file that a list means by this name, if there is one."""

    @abstractmethod
    def children(self, folder: str) -> Iterable[str]:
        """The bare names of the files and folders in a folder; none if it is not there."""

    @abstractmethod
    def read(self, names: Sequence[str]) -> Contents:
        """Each file's position in `names` and its bytes, in the order that is quickest."""

    def stamps(self, names: Sequence[str]) -> Iterable[object]:
        """Values that change when any of these files does."""
        return [cache.stamp(self.path), *names]


class Folder(Container):
    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._children = once(self._list)

    def walk(self, prefix: str = "") -> list[str]:
        names: list[str] = []
        waiting: list[tuple[str, tuple[Path, ...]]] = [(prefix, ())]
        while waiting:
            folder, above = waiting.pop()
            if (real := (self.path / folder).resolve()) in above:  # A link that leads back up.
                continue
            with os.scandir(real) as entries:
                for entry in entries:
                    names.append(folder + entry.name + ("/" if entry.is_dir() else ""))
                    limits.check(len(names), _MAX_ENTRIES, self.path, "files")
                    if entry.is_dir() and not is_system_file(entry.name):
                        waiting.append((names[-1], (*above, real)))
        return sorted(names)

    def _list(self, folder: Path) -> dict[str, str]:
        with suppress(OSError, ValueError):
            return {_loose(child.name): child.name for child in folder.iterdir()}
        return {}

    def children(self, folder: str) -> Iterable[str]:
        return self._children(self.path / folder).values()

    def locate(self, name: str) -> str | None:
        with suppress(OSError):
            if (self.path / name).is_file():
                return name
            found = Path()
            for part in Path(name).parts:
                found /= self._children(self.path / found).get(_loose(part), part)
            if (self.path / found).is_file():
                return found.as_posix()
        return None

    def read(self, names: Sequence[str]) -> Contents:
        for position, name in enumerate(names):
            path = self.path / name
            try:
                limits.check_bytes(path.stat().st_size, limits.MAX_FILE_BYTES, path)
                yield position, path.read_bytes() if path.is_file() else Unreadable("not an ordinary file")
            except OSError as error:
                yield position, Unreadable(f"cannot be opened: {error.strerror}")

    def stamps(self, names: Sequence[str]) -> Iterable[object]:
        for name in names:
            try:
                yield cache.stamp(self.path / name)
            except OSError:
                yield name


class Archive(Container):
    @abstractmethod
    def _entries(self) -> Iterator[tuple[str, int, int]]:
        """Each entry's name, its place in the archive (negative for a link or a device) and its unpacked size."""

    @abstractmethod
    def _read(self, places: Iterable[tuple[int, int]]) -> Iterator[bytes | Unreadable]: ...

    @cached_property
    def _table(self) -> dict[str, tuple[int, int]]:
        """Each entry's place and size, cached because listing a compressed tar means reading all of it."""
        index = cache.index(cache.key(["table", cache.stamp(self.path)]), self._checked_table)
        names = index["names"].tobytes().decode(errors="surrogatepass").split("\0")
        return {name: (place, size) for name, (place, size) in zip(names, index["places"].tolist(), strict=False)}

    def _checked_table(self) -> Arrays:
        table, total = {}, 0
        try:
            for count, (written, place, size) in enumerate(self._entries(), 1):
                name = written.replace("\\", "/")
                if PureWindowsPath(name).anchor or ".." in name.split("/"):
                    raise LabError(f"{self.path} is refused: its entry {written!r} points outside the archive")
                total += size
                limits.check(count, _MAX_ENTRIES, self.path, "files")
                limits.check_bytes(total, limits.MAX_UNPACKED_BYTES, self.path)
                if is_image(name):
                    limits.check_bytes(size, limits.MAX_FILE_BYTES, f"{name} in {self.path}")
                if (plain := posixpath.normpath(name)) != ".":
                    table[plain + ("/" if name.endswith("/") else "")] = (place, size)
        except DAMAGE as error:
            reason = str(error).splitlines()[0].rstrip(":") if str(error) else type(error).__name__
            raise LabError(f"{self.path} is damaged or incomplete ({reason})") from None
        names = "\0".join(table).encode(errors="surrogatepass")
        return {"names": np.frombuffer(names, np.uint8), "places": np.array(list(table.values()), np.int64)}

    @cached_property
    def _loosely(self) -> dict[str, str]:
        return {_loose(name): name for name in self._table}

    def walk(self, prefix: str = "") -> list[str]:
        return sorted(name for name in self._table if name.startswith(prefix) and name != prefix)

    @cached_property
    def _children(self) -> dict[str, set[str]]:
        children = defaultdict(set)
        for name in self._table:
            parts = name.rstrip("/").split("/")
            for depth, part in enumerate(parts):
                children["/".join(parts[:depth]) or "."].add(part)
        return dict(children)

    def children(self, folder: str) -> Iterable[str]:
        return self._children.get(posixpath.normpath(folder), ())

    def locate(self, name: str) -> str | None:
        name = posixpath.normpath(name)
        return name if name in self._table else self._loosely.get(_loose(name))

    def read(self, names: Sequence[str]) -> Contents:
        files = []
        for position, name in enumerate(names):
            place, size = self._table[name]
            limits.check_bytes(size, limits.MAX_FILE_BYTES, f"{name} in {self.path}")
            if place < 0:
                yield position, Unreadable("a link, which is not followed in an archive")
            else:
                files.append((place, size, position))
        files.sort()
        yield from zip((file[2] for file in files), self._read(file[:2] for file in files), strict=True)


class Zip(Archive):
    def _entries(self) -> Iterator[tuple[str, int, int]]:
        with zipfile.ZipFile(self.path) as archive:
            for place, entry in enumerate(archive.infolist()):
                if entry.flag_bits & 0x1:
                    raise LabError(f"{self.path} has a password; unpack it first")
                name = entry.filename
                if not entry.flag_bits & 0x800:  # macOS writes UTF-8 names without saying so.
                    with suppress(UnicodeError):
                        name = name.encode("cp437").decode()
                yield name, place, entry.file_size

    def _read(self, places: Iterable[tuple[int, int]]) -> Iterator[bytes | Unreadable]:
        with zipfile.ZipFile(self.path) as archive:
            for place, size in places:
                try:
                    with archive.open(archive.infolist()[place]) as file:
                        yield file.read(size)
                except DAMAGE as error:
                    yield Unreadable(f"corrupt: {error}")


class Tar(Archive):
    def _entries(self) -> Iterator[tuple[str, int, int]]:
        places: dict[str, tuple[int, int]] = {}
        with tarfile.open(self.path) as archive:
            for entry in archive:
                if entry.isfile() and not entry.issparse():
                    places[entry.name] = entry.offset_data, entry.size
                place = places.get(entry.linkname if entry.islnk() else entry.name, (-1, entry.size))
                yield entry.name + ("/" if entry.isdir() else ""), *place
            assert archive.fileobj is not None
            archive.fileobj.seek(archive.offset)  # tarfile takes a broken header for the end, and skips the checksum.
            if set(archive.fileobj.read(2**20)[: tarfile.BLOCKSIZE]) != {0}:
                raise tarfile.ReadError("it breaks off")

    def _read(self, places: Iterable[tuple[int, int]]) -> Iterator[bytes | Unreadable]:
        with tarfile.open(self.path) as archive:
            assert archive.fileobj is not None
            for place, size in places:
                archive.fileobj.seek(place)
                yield archive.fileobj.read(size)


def is_archive(path: Path) -> bool:
    return path.name.lower().endswith(ARCHIVES) and path.is_file()


def open_path(path: Path) -> tuple[Container, str]:
    """The container at a path, and the name inside it. A path may go on into an archive: `sets.zip/amazon`."""
    if path.is_dir():
        return Folder(path), ""
    for outer in (path, *path.parents):
        if is_archive(outer):
            archive = Zip(outer) if outer.suffix.lower() == ".zip" else Tar(outer)
            return archive, "/".join(path.relative_to(outer).parts)
    return Folder(path.parent), path.name
