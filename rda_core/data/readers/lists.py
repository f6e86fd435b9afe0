"""Image lists: CSV files, and the `path label` text files of domain adaptation toolkits."""

import csv
import io
import posixpath
import re
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import PurePosixPath, PureWindowsPath

from rda_core.data import limits
from rda_core.data.readers.containers import Container
from rda_core.data.readers.decode import EXTENSIONS, Unreadable, is_image
from rda_core.data.readers.listing import Item, Listing, split_named
from rda_core.errors import LabError

SUFFIXES = (".csv", ".tsv", ".txt", ".lst", ".list")
_TITLES = frozendict(
    {  # In order of preference.
        "label": (
            "label",
            "labels",
            "class",
            "classname",
            "labelname",
            "category",
            "target",
            "y",
            "classid",
            "labelid",
        ),
        "group": ("group", "groups", "groupid"),
        "split": ("split", "subset"),
    }
)
_ROW_NUMBERS = ("", "id", "index", "unnamed0")
_PATH_THEN_REST = re.compile(rf'"?(.+?\.(?:{"|".join(EXTENSIONS)}))"?(?:\s+(.*))?', re.IGNORECASE)
_LOST_VALUE = re.compile(r"nan|#?n/a|#[a-z/0]+[!?]", re.IGNORECASE)  # As pandas and spreadsheets write one.
_SAMPLE = 200
type Row = tuple[int, list[str]]  # The line's number, and its cells.


def is_list(name: str) -> bool:
    return name.lower().endswith(SUFFIXES)


def read_list(container: Container, name: str) -> Listing:
    where = str(container.path / name)
    text = _text(container, name, where)
    delimiter = max(("\t", ";", ",", "|", " "), key=lambda delimiter: _score(text, delimiter))
    try:
        rows = list(islice(_rows(text, delimiter), limits.MAX_IMAGES + _SAMPLE))
    except csv.Error as error:
        raise LabError(f"{where} is not a list of images ({error})") from None
    first = next((index for index, (_, cells) in enumerate(rows) if any(map(is_image, cells))), None)
    if first is None:
        raise LabError(f"{where} names no image; each row needs a file name with its extension, such as cat/1.jpg")
    limits.check(len(rows) - first, limits.MAX_IMAGES, where, "images")
    above, rows = [cells for _, cells in rows[:first]], rows[first:]
    columns, width = _columns(above, [cells for _, cells in rows], delimiter == " ", where)

    def cell(cells: list[str], role: str) -> str:
        return cells[columns[role]] if columns.get(role, len(cells)) < len(cells) else ""

    resolve = _resolver(container, name, [cell(cells, "path") for _, cells in rows[:: len(rows) // _SAMPLE + 1]])
    listing = Listing(from_list=True)
    for number, cells in rows:
        path, label, split = cell(cells, "path"), cell(cells, "label"), cell(cells, "split")
        if delimiter == " " and columns.get("label") == width - 1:
            label, cells = " ".join(cells[width - 1 :]), cells[:width]
        if not is_image(path):
            listing.skipped.append((f"line {number}", "it names no image"))
        elif (found := resolve(path)) is None:
            listing.skipped.append((path, f"not found (line {number})"))
        elif _LOST_VALUE.fullmatch(label):
            raise LabError(f"{where}, line {number}: the label of {path} is {label}; correct it, or leave it empty")
        elif split and not split_named(split):
            raise LabError(f"{where}, line {number}: the split {split!r} is not train, validation or test")
        elif any(cells[width:]):
            raise LabError(f"{where}, line {number}: more cells than columns; quote any text that holds {delimiter!r}")
        else:
            others = tuple(word for index, word in enumerate(cells) if index not in columns.values())
            listing.items.append(Item(found, label, split_named(split), cell(cells, "group"), others, number))
    return listing


def _text(container: Container, name: str, where: str) -> str:
    ((_, data),) = container.read([name])
    if isinstance(data, Unreadable):
        raise LabError(f"{where}: {data}")
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise LabError(f'{where} is not UTF-8 text; save it as "CSV UTF-8"') from None


def _rows(text: str, delimiter: str) -> Iterator[Row]:
    """The rows that are not blank. A path may hold spaces, so between spaces it is told by its extension."""
    lines = io.StringIO(text, newline=None)
    if delimiter == " ":
        for number, line in enumerate(lines, 1):
            match = _PATH_THEN_REST.fullmatch(line.strip())
            if cells := [match[1], *(match[2] or "").split()] if match else line.split():
                yield number, cells
        return
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    for row in reader:
        if any(cells := [cell.strip() for cell in row]):
            yield reader.line_num, cells


def _score(text: str, delimiter: str) -> tuple[int, int]:
    """How many of the first rows name an image under this delimiter, and how many of those say more."""
    try:
        rows = [cells for _, cells in islice(_rows(text[:200_000], delimiter), _SAMPLE) if any(map(is_image, cells))]
    except csv.Error:
        return 0, 0
    return len(rows), sum(len(cells) > 1 for cells in rows)


def _columns(above: list[list[str]], rows: list[list[str]], spaced: bool, where: str) -> tuple[dict[str, int], int]:
    """The column of each role, and the number of columns."""
    path = next(index for index, cell in enumerate(rows[0]) if is_image(cell))
    width = max(index + 1 for cells in rows for index, cell in enumerate(cells) if cell and any(map(is_image, cells)))
    if spaced and not any(word.isdecimal() for cells in rows[:_SAMPLE] for word in cells[2:]):
        width = min(width, 2)  # Further words belong to a label such as "sea lion".
    candidates = [[re.sub(r"[\W_]", "", title.lower()) for title in row] for row in reversed(above)]
    known = {title for titles in _TITLES.values() for title in titles}
    titled = (row for row in candidates if len(row) > 1 and known.intersection(row))
    titles = next(titled, None) or next((row for row in candidates if len(row) == width), [])
    columns = {"path": path}
    for role, spellings in _TITLES.items():
        if title := next((title for title in spellings if title in titles and titles.index(title) != path), None):
            columns[role] = titles.index(title)
    if "label" not in columns:
        numbering = [index for index, title in enumerate(titles[:path]) if title in _ROW_NUMBERS]
        others = [index for index in range(width) if index not in (*columns.values(), *numbering)]
        if len(others) > 1:
            raise LabError(f'{where}: cannot tell which column holds the labels; title it "label" in a first row')
        columns |= {"label": others[0]} if others else {}
    return columns, len(titles) or width


def _resolver(container: Container, list_name: str, sample: list[str]) -> Callable[[str], str | None]:
    """A function that finds the file for a path in a list.

    Paths start at the list's folder, or near it. Those of another machine are matched by their ends.
    """
    own = PurePosixPath(list_name)
    bases = [posixpath.join(own.parent, near) for near in ("", "..", "images", own.stem)]

    def resolve(path: str, base: str, dropped: int) -> str | None:
        path = path.replace("\\", "/")
        if dropped and PureWindowsPath(path).anchor:
            path = "/".join(path.split("/")[dropped:])
        return container.locate(posixpath.normpath(posixpath.join(base, path)))

    depth = max((len(PureWindowsPath(path).parts) for path in sample if PureWindowsPath(path).anchor), default=1)
    best, most = (bases[0], 0), 0
    for way in ((base, dropped) for dropped in range(depth) for base in bases):
        if (found := sum(resolve(path, *way) is not None for path in sample)) > most:
            best, most = way, found
        if most > len(sample) / 2:
            break
    return lambda path: resolve(path, *best)
