"""A copy of a source without some of its images: the user's own files, byte for byte, in their own layout."""

import io
import os
import posixpath
import shutil
import tempfile
import zipfile
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path, PurePosixPath
from typing import IO

import numpy as np

from rda_core import catalog
from rda_core.data import cache, classes
from rda_core.data.domain import Domain, Rows
from rda_core.data.load import path_of
from rda_core.data.readers import lists, npz, text
from rda_core.data.readers.containers import Container, is_system_file, open_path
from rda_core.errors import LabError
from rda_core.store.files import appearing

type Files = Iterator[tuple[str, bytes]]  # Each one's relative name and contents. A folder's name ends in "/".


def is_arrays(source: str) -> bool:
    """Whether the cleaned copy is an `.npz`, and not a folder or a zip."""
    return source in catalog.entries("domain") or path_of(source).suffix.lower() == ".npz"


def check_apart(name: str, path: Path, *sets: str) -> None:
    """Refuse to write the output `name` at a path that is one of these data sets, lies in one, or holds one."""
    written = path.resolve()
    for data in (path_of(each).resolve() for each in sets if each not in catalog.entries("domain")):
        if written.is_relative_to(data) or data.is_relative_to(written):
            raise LabError(f"{name}: writing {path} would change the data at {data}; choose another place")


def check_destination(source: str, path: Path) -> None:
    """Raise LabError unless a cleaned copy of this source can go there without harming anything."""
    check_apart("cleaned", path, source)
    if is_arrays(source) != (path.suffix.lower() == ".npz"):
        wanted = "a name that ends in .npz" if is_arrays(source) else "a new folder, or a name that ends in .zip"
        raise LabError(f"cleaned: the copy keeps the source's form, so give {wanted}, not {path.name}")
    if path.exists() and (not path.is_dir() or any(path.iterdir()) or path.suffix.lower() in (".zip", ".npz")):
        raise LabError(f"cleaned: {path} exists already; remove it, or choose another name")


def write(source: str, domain: Domain, left_out: Rows, destination: Path | IO[bytes]) -> None:
    """Copy the source without these rows of its domain. An open file gets an `.npz` or a zip."""
    if isinstance(destination, Path):
        check_destination(source, destination)
        if destination.suffix.lower() not in (".zip", ".npz"):
            _write_folder(_files(source, domain, left_out), destination)
            return
        with appearing(destination) as scratch, scratch.open("wb") as file:
            write(source, domain, left_out, file)
        return
    with zipfile.ZipFile(destination, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, contents in _files(source, domain, left_out):
            archive.writestr(name, contents)


def _files(source: str, domain: Domain, left_out: Rows) -> Files:
    if source in catalog.entries("domain"):
        return _built_in(domain, left_out)
    assert domain.names is not None
    gone = {domain.names[row] for row in left_out}
    if is_arrays(source):
        return _arrays(path_of(source), gone)
    container, inner = open_path(path_of(source))
    if file := container.locate(inner) if inner else None:
        return _listed(container, file, gone)
    prefix = f"{inner}/" if inner else ""
    names = {name: name.removeprefix(prefix) for name in container.walk(prefix) if not is_system_file(name)}
    return _read(container, {name: short for name, short in names.items() if classes.printable(short) not in gone})


def _read(container: Container, copies: dict[str, str]) -> Files:
    """`copies` maps names in the container to their names in the copy. What cannot be read was not audited either."""
    yield from ((copy, b"") for copy in copies.values() if copy.endswith("/"))
    names = [name for name in copies if not name.endswith("/")]
    yield from ((copies[names[at]], data) for at, data in container.read(names) if isinstance(data, bytes))


def _listed(container: Container, list_name: str, gone: Collection[str]) -> Files:
    """The list without those lines, and the images that it still names, all below their common folder."""
    items = lists.read_list(container, list_name).items
    dropped = {item.line for item in items if classes.printable(item.name) in gone}
    kept = [item.name for item in items if item.line not in dropped]
    places = {name: os.path.normpath(container.path / name) for name in (list_name, *kept)}
    root = os.path.commonpath([Path(place).parent for place in places.values()])
    copies = {name: Path(place).relative_to(root).as_posix() for name, place in places.items()}
    for copy, data in _read(container, {list_name: copies.pop(list_name)}):
        read = text.read(data)
        lines = (line for at, line in enumerate(io.StringIO(str(read), newline=""), 1) if at not in dropped)
        yield copy, "".join(lines).encode("utf_8_sig" if read.bom and read.encoding == "utf_8" else read.encoding)
    yield from _read(container, copies)


def _arrays(path: Path, gone: Collection[str]) -> Files:
    """Every array of the file. Those with a row for each image lose the same rows as their images."""
    found = npz.arrays_in(path)
    images = {split: array for (role, split), array in found.items() if role == "images"}
    known = {
        f"{array.name}.npy": None if role == "classes" else images.get(split) for (role, split), array in found.items()
    }
    with zipfile.ZipFile(path) as archive:
        for member in archive.namelist():
            contents = archive.read(member)
            try:
                array = np.load(io.BytesIO(contents))
            except ValueError, EOFError:  # Not an array, or one of Python objects.
                yield member, contents
                continue
            fitting = [each for each in images.values() if each.shape[:1] == array.shape[:1]]
            owner = known.get(member, fitting[0] if len(fitting) == 1 else None)
            if owner and owner.shape[0] in array.shape:
                rows = [row for row in range(owner.shape[0]) if f"{owner.name}[{row}]" in gone]
                contents = _packed(np.delete(array, rows, array.shape.index(owner.shape[0])))
            yield member, contents


def _built_in(domain: Domain, left_out: Rows) -> Files:
    kept = np.delete(np.arange(len(domain)), left_out)
    for split, rows in (("train", kept[~domain.is_test[kept]]), ("test", kept[domain.is_test[kept]])):
        if len(rows):
            yield f"x_{split}.npy", _packed(np.moveaxis(cache.prepared(domain, rows, domain.shape()), 1, -1))
            yield f"y_{split}.npy", _packed(domain.labels[rows])
    yield "classes.npy", _packed(np.array(domain.classes))


def _packed(array: np.ndarray) -> bytes:
    np.save(packed := io.BytesIO(), np.ascontiguousarray(array), allow_pickle=False)
    return packed.getvalue()


def _write_folder(files: Iterable[tuple[str, bytes]], folder: Path) -> None:
    """The folder appears whole or not at all."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent, prefix=".") as scratch:
        (root := Path(scratch, "copy")).mkdir()
        for name, contents in files:
            (root / posixpath.dirname(name)).mkdir(parents=True, exist_ok=True)
            if not name.endswith("/"):
                (root / PurePosixPath(name)).write_bytes(contents)
        if folder.is_dir():
            folder.rmdir()
        shutil.move(root, folder)
