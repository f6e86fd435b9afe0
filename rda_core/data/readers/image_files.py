"""A domain made of image files: in class folders, in a flat folder, or named by a list; loose or in an archive."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import chain, zip_longest
from pathlib import Path

import numpy as np

from rda_core.data import aliases, cache, classes, limits
from rda_core.data.domain import Domain, Rows, Say
from rda_core.data.pixels import Picture
from rda_core.data.readers import layout, lists
from rda_core.data.readers.containers import Container, Contents, open_path
from rda_core.data.readers.decode import Decoded, Unreadable, decode_on, is_image
from rda_core.data.readers.depth import Scale
from rda_core.data.readers.listing import EMPTY_CLASS, SYSTEM_FILE, Item, Listing, held_out
from rda_core.data.readers.survey import suited, survey
from rda_core.errors import LabError
from rda_core.store.files import Arrays

_THREADS = 4
_BATCH_FILES, _BATCH_BYTES = 16, 32 * 2**20
_SMALL_BYTES = 8192  # Below this, handing a file to a thread costs more than decoding it.


def read_files(path: Path, say: Say, labelled: bool = True) -> Domain:
    """Read a folder, an archive, a list or one image. With `labelled` off, labels and splits are ignored."""
    container, inner = open_path(path)
    file = container.locate(inner) if inner else None
    prefix = f"{inner}/" if inner and file is None else ""
    if file is None:
        names = container.walk(prefix)
        listing = layout.arrange(names, prefix, str(path)) if labelled else layout.images_among(names, prefix)
    elif lists.is_list(file):
        listing = lists.read_list(container, file, labelled)
    elif is_image(file):
        listing = Listing([Item(file)])
    else:
        raise LabError(f"cannot read {path}: give a folder, a zip or tar of one, an .npz, or a .csv or .txt image list")
    limits.check(len(listing.items), limits.MAX_IMAGES, path, "images")
    classes.number([item.label for item in listing.items], str(path))  # Refuses too many before any is decoded.
    return _domain(container, listing, prefix, str(path), say)


def decoded(container: Container, names: Sequence[str], scale: Scale) -> Iterator[tuple[int, Decoded | Unreadable]]:
    """Each file's position in `names` and its picture, in any order."""

    def work(file: tuple[int, bytes | Unreadable]) -> tuple[int, Decoded | Unreadable]:
        position, data = file
        try:
            return position, data if isinstance(data, Unreadable) else decode_on(scale, data, names[position])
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
    index = cache.index(key, lambda: _surveyed(container, listed, say))
    scale = Scale.of(index["types"], index["needs"])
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
        for position, read in decoded(container, [items[row].name for row in rows], scale):
            if isinstance(read, Unreadable):
                raise LabError(f"{items[rows[position]].name} in {where} changed while it was being read ({read})")
            yield position, read.picture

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
        aliases=aliases.find(_signs(items), labels, class_names) if listing.from_list else (),
        scale=scale,
    )


def _surveyed(container: Container, names: list[str], say: Say) -> Arrays:
    """Survey the files, each on its own scale, and once more if the set's scale turns out to differ for any."""
    types, needs = np.zeros(len(names), np.int8), np.zeros(len(names), np.int32)

    def pictures(scale: Scale) -> Iterator[tuple[int, Picture | Unreadable]]:
        for row, read in decoded(container, names, scale):
            if isinstance(read, Unreadable):
                yield row, read
            else:
                types[row], needs[row] = read.number_type, read.least_white
                yield row, read.picture

    index = survey(pictures(Scale()), len(names), say)
    scale = Scale.of(types, needs)
    if ((needs > 0) & (needs < np.take(scale.whites, types))).any():
        index = survey(pictures(scale), len(names), say)
    return index | {"types": types, "needs": needs}


def _signs(items: list[Item]) -> Iterator[list[str]]:
    """What else may name each listed image's class: another column, a folder above it, or its file name."""
    yield from map(list, zip_longest(*(item.cells for item in items), fillvalue=""))
    yield from map(list, zip_longest(*(item.name.split("/")[-2::-1] for item in items), fillvalue=""))
    stems = [posixpath.splitext(posixpath.basename(item.name))[0] for item in items]
    yield [re.sub(r"^[\W\d_]+|[\W\d_]+$", "", stem) for stem in stems]
