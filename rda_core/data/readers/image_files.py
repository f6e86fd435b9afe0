"""A domain made of image files: in class folders, in a flat folder, or named by a list; loose or in an archive."""

import posixpath
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from pathlib import Path

import numpy as np

from rda_core.data import cache, classes, limits
from rda_core.data.domain import Domain, Rows, Say
from rda_core.data.pair import Labels
from rda_core.data.pixels import Picture
from rda_core.data.readers import layout, lists
from rda_core.data.readers.containers import Container, Contents, open_path
from rda_core.data.readers.decode import Unreadable, decode, is_image
from rda_core.data.readers.listing import EMPTY_CLASS, SYSTEM_FILE, Item, Listing, held_out
from rda_core.data.readers.survey import suited, survey
from rda_core.errors import LabError

_THREADS = 4
_BATCH_FILES, _BATCH_BYTES = 16, 32 * 2**20
_SMALL_BYTES = 8192  # Below this, handing a file to a thread costs more than decoding it.
Decoded = Iterator[tuple[int, Picture | Unreadable]]


def read_files(path: Path, say: Say, labelled: bool = True) -> Domain:
    """With `labelled` off, every image counts, however the folders are arranged."""
    container, inner = open_path(path)
    file = container.locate(inner) if inner else None
    prefix = f"{inner}/" if inner and file is None else ""
    if file is None:
        names = container.walk(prefix)
        listing = layout.arrange(names, prefix, str(path)) if labelled else layout.images_among(names, prefix)
    elif lists.is_list(file):
        listing = lists.read_list(container, file)
    elif is_image(file):
        listing = Listing([Item(file)])
    else:
        raise LabError(f"cannot read {path}: give a folder, a zip or tar of one, an .npz, or a .csv or .txt image list")
    limits.check(len(listing.items), limits.MAX_IMAGES, path, "images")
    classes.number([item.label for item in listing.items], str(path))  # Refuses too many before any is decoded.
    return _domain(container, listing, prefix, str(path), say)


def decoded(container: Container, names: Sequence[str]) -> Decoded:
    """Each file's position in `names` and its picture, in any order."""

    def work(file: tuple[int, bytes | Unreadable]) -> tuple[int, Picture | Unreadable]:
        position, data = file
        try:
            return position, data if isinstance(data, Unreadable) else decode(data, names[position])
        except Unreadable as error:
            return position, error.with_traceback(None)

    with ThreadPoolExecutor(_THREADS) as pool:
        for batch, size in _batches(container.read(names)):
            yield from map(work, batch) if size < _SMALL_BYTES * len(batch) else pool.map(work, batch)


def _batches(contents: Contents) -> Iterator[tuple[list[tuple[int, bytes | Unreadable]], int]]:
    batch, size = [], 0
    for position, data in contents:
        batch.append((position, data))
        size += len(data) if isinstance(data, bytes) else 0
        if len(batch) == _BATCH_FILES or size > _BATCH_BYTES:
            yield batch, size
            batch, size = [], 0
    yield batch, size


def _domain(container: Container, listing: Listing, prefix: str, where: str, say: Say) -> Domain:
    listed = [item.name for item in listing.items]
    key = cache.key(chain(["files"], container.stamps(listed)))
    index = cache.index(key, lambda: survey(decoded(container, listed), len(listed), say))
    good = np.delete(np.arange(len(listed)), index["failed"])
    items = [listing.items[row] for row in good]
    problems = [(listed[row], str(why)) for row, why in zip(index["failed"], index["reasons"], strict=True)]
    emptied = {item.label for item in listing.items} - {item.label for item in items} - {""}
    problems += [(label, f"{EMPTY_CLASS}: none of its images could be read") for label in sorted(emptied)]
    skipped = [(classes.printable(name.removeprefix(prefix)), why) for name, why in problems + listing.skipped]
    if not items:
        cause = next((f" ({name}: {why})" for name, why in skipped if why != SYSTEM_FILE), "")
        raise LabError(f"no image could be read in {where}{cause}")

    def pictures(rows: Rows) -> Iterator[tuple[int, Picture]]:
        for position, picture in decoded(container, [items[row].name for row in rows]):
            if isinstance(picture, Unreadable):
                raise LabError(f"{items[rows[position]].name} in {where} changed while it was being read ({picture})")
            yield position, picture

    class_names, labels = classes.number([item.label for item in items], where)
    return Domain(
        key,
        class_names,
        labels,
        held_out([item.split for item in items]),
        index["digests"][good],
        *suited(index),
        pictures,
        names=[classes.printable(item.name.removeprefix(prefix)) for item in items],
        groups=classes.number_groups([item.group for item in items]),
        skipped=skipped,
        folder_names=_folder_names(items, class_names, labels),
    )


def _folder_names(items: list[Item], class_names: tuple[str, ...], labels: Labels) -> tuple[str, ...] | None:
    if not class_names or not all(name.isdecimal() for name in class_names):
        return None
    folders = (posixpath.basename(posixpath.dirname(item.name)) for item in items)
    pairs = sorted({pair for pair in zip(labels.tolist(), folders, strict=True) if pair[0] >= 0})
    one_each = len(pairs) == len(class_names) == len({folder for _, folder in pairs})
    return tuple(classes.tidy(folder) for _, folder in pairs) if one_each else None
