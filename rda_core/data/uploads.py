"""Image sets that were uploaded through the browser, kept under RDA_HOME/uploads so that runs can read them again."""

import hashlib
import re
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path, PureWindowsPath

from rda_core.data.readers import lists
from rda_core.data.readers.containers import ARCHIVES, is_archive, is_system_file, open_path
from rda_core.data.readers.npz import arrays_in
from rda_core.errors import LabError
from rda_core.store import files, home

SUFFIXES = (*ARCHIVES, ".npz")
type Content = bytes | memoryview


def save_file(name: str, content: Content) -> Path:
    """Keep an archive or an `.npz`. One that is damaged raises LabError. Equal uploads get one path."""
    suffix = next((suffix for suffix in SUFFIXES if name.lower().endswith(suffix)), None)
    if suffix is None:
        raise LabError(f"{name} is not a zip, a tar or an .npz; to upload an image list, zip it with its images")
    path = _place(name[: -len(suffix)], suffix, [content])
    if not path.exists():
        with files.appearing(path) as scratch:
            scratch.write_bytes(content)
    try:
        with by_their_names():
            _ = arrays_in(path) if suffix == ".npz" else open_path(path)[0].walk()
    except LabError:
        remove(path)
        raise
    return path


@contextmanager
def by_their_names() -> Iterator[None]:
    """Let a LabError name an upload as its owner does, without the folder in which it is kept."""
    try:
        yield
    except LabError as error:
        raise LabError(re.sub(re.escape(str(home.home() / "uploads")) + r"[/\\]\w+[/\\]", "", str(error))) from None


def save_folder(contents: Sequence[tuple[str, Content]]) -> Path:
    """Keep a folder's files as one zip, so that none of their names ever reaches the file system."""
    ordered = sorted(dict(contents).items())
    top, slash, _ = ordered[0][0].partition("/")
    path = _place(
        top if slash else "images", ".zip", [part for name, data in ordered for part in (ascii(name).encode(), data)]
    )
    if not path.exists():
        with files.appearing(path) as scratch, zipfile.ZipFile(scratch, "w") as archive:
            for name, data in ordered:
                archive.writestr(name, data)
    return path


def _place(title: str, suffix: str, parts: Sequence[Content]) -> Path:
    state = hashlib.sha256()
    for part in parts:
        state.update(part)
    plain = re.sub(r"[^\w -]+", "_", PureWindowsPath(title).name)[:40].strip() or "upload"
    reserved = re.fullmatch(r"con|prn|aux|nul|(com|lpt)\d", plain, re.IGNORECASE)  # Windows' device names.
    return home.folder("uploads") / state.hexdigest()[:12] / f"{plain}{'_' if reserved else ''}{suffix}"


def stored() -> list[Path]:
    """The uploads, newest first."""
    paths = (path for path in (home.home() / "uploads").glob("*/*") if not path.name.startswith("."))
    return sorted(paths, key=lambda path: path.stat().st_mtime, reverse=True)


def remove(path: Path) -> None:
    if path not in stored():
        raise LabError(f"{path.name} is not an upload")
    path.unlink()
    if not any(path.parent.iterdir()):
        path.parent.rmdir()


def parts(path: Path, most: int = 50) -> list[str]:
    """The image lists in an archive, and its folders that hold further folders: what else could be read from it."""
    if not is_archive(path):
        return []
    names = [name for name in open_path(path)[0].walk() if not is_system_file(name)]
    paths = [name.rstrip("/").split("/") for name in names]
    folders = {"/".join(path[:depth]) for path in paths for depth in (1, 2) if len(path) > depth + 1}
    return [*filter(lists.is_list, names), *sorted(folders)][:most]
