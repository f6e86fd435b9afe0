"""Image lists: CSV files, and the `path label` text files of domain adaptation toolkits."""

import csv
import io
import re
from collections.abc import Iterator, Mapping
from itertools import islice
from typing import NamedTuple

from rda_core.data import classes, limits
from rda_core.data.readers import text
from rda_core.data.readers.containers import Container
from rda_core.data.readers.decode import EXTENSIONS, Unreadable, is_image
from rda_core.data.readers.finding import finder
from rda_core.data.readers.listing import Item, Listing, splits_named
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
        "split": ("split", "subset", "partition"),
    }
)
_ID_TITLES = ("path", "filename", "file", "image", "imageid", "imagename", "img", "imgid", "idcode", "id", "name")
_BITS = frozendict({"": False, "0": False, "false": False, "1": True, "true": True})
_ROW_NUMBERS = ("", "id", "index", "unnamed0")
_PATH_THEN_REST = re.compile(rf'"?(.+?\.(?:{"|".join(EXTENSIONS)}))"?(?:\s+(.*))?', re.IGNORECASE)
_LOST_VALUE = re.compile(r"nan|#?n/a|#[a-z/0]+[!?]", re.IGNORECASE)  # As pandas and spreadsheets write one.
_SAMPLE = 200
type Row = tuple[int, list[str]]  # The line's number, and its cells.


class _Columns(NamedTuple):
    roles: dict[str, int]  # The column of the path, and of each role in _TITLES that has one.
    width: int
    one_hot: Mapping[int, str] = frozendict()  # The class that each such column stands for.


def is_list(name: str) -> bool:
    return name.lower().endswith(SUFFIXES)


def read_list(container: Container, name: str, labelled: bool = True) -> Listing:
    """The images that a list names. With `labelled` off, only its paths are looked at."""
    where = str(container.path / name)
    delimiter, rows = _table(container, name, where)
    first, path_at, ids = _start(rows)
    limits.check(len(rows) - first, limits.MAX_IMAGES, where, "images")
    above, rows = [cells for _, cells in rows[:first]], rows[first:]
    paths = [_cell(cells, path_at) for _, cells in rows]
    find = finder(container, name, paths[:: len(rows) // _SAMPLE + 1], ids)
    listing, named = Listing(from_list=True), []
    for (number, cells), path in zip(rows, paths, strict=True):
        if not (path if ids else is_image(path)):
            listing.skipped.append((f"line {number}", "it names no image"))
        elif (found := find(path)) is None:
            listing.skipped.append((path, f"not found (line {number})"))
        else:
            listing.items.append(Item(found, line=number))
            named.append(cells)
    if not named and (ids or not rows):
        raise LabError(
            f"{where} names no image; each row needs a file's name, such as cat/1.jpg, in or beside its folder"
        )
    if labelled and named:
        columns = _columns(above, named, path_at, delimiter == " ", where)
        listing.items = list(_labelled(listing.items, named, columns, delimiter, where))
    return listing


def _table(container: Container, name: str, where: str) -> tuple[str, list[Row]]:
    """The delimiter and the rows."""
    ((_, data),) = container.read([name])
    if isinstance(data, Unreadable):
        raise LabError(f"{where}: {data}")
    try:
        content = str(text.read(data))
        delimiter = max(("\t", ";", ",", "|", " "), key=lambda delimiter: _score(content, delimiter))
        return delimiter, list(islice(_rows(content, delimiter), limits.MAX_IMAGES + _SAMPLE))
    except (csv.Error, ValueError) as error:
        raise LabError(f"{where} is not a list of images ({error})") from None


def _start(rows: list[Row]) -> tuple[int, int, bool]:
    """The first row of images, their column, and whether that holds ids without extensions."""
    for first, (_, cells) in enumerate(rows):
        for column, cell in enumerate(cells):
            if is_image(cell):
                return first, column, False
    for first, (_, cells) in enumerate(rows[:_SAMPLE], 1):
        titles = list(map(_plain, cells))
        if known := [title for title in _ID_TITLES if title in titles]:
            return first, titles.index(known[0]), True
    return int(bool(rows) and any(_plain(cell) in _TITLES["label"][:3] for cell in rows[0][1])), 0, True


def _labelled(
    items: list[Item], rows: list[list[str]], columns: _Columns, delimiter: str, where: str
) -> Iterator[Item]:
    """Each item with what its row says of it. Raises LabError, naming the lines, where the list contradicts itself."""
    roles, width, seen = columns.roles, columns.width, dict[str, Item]()
    splits = splits_named([_cell(cells, roles.get("split")) for cells in rows], where)
    for item, cells, split in zip(items, rows, splits, strict=True):
        line, label = f"{where}, line {item.line}", _cell(cells, roles.get("label"))
        if delimiter == " " and roles.get("label") == width - 1:
            label, cells = " ".join(cells[width - 1 :]), cells[:width]
        if len(marked := [title for at, title in columns.one_hot.items() if _BITS[_bit(cells, at)]]) > 1:
            raise LabError(f"{line}: {item.name} is marked as {' and '.join(marked)}; an image has one class")
        if _LOST_VALUE.fullmatch(label):
            raise LabError(f"{line}: the label of {item.name} is {label}; correct it, or leave it empty")
        if (word := _cell(cells, roles.get("split"))) and not split:
            raise LabError(f"{line}: the split {word!r} is not train, validation or test")
        if any(cells[width:]):
            raise LabError(f"{line}: more cells than columns; quote any text that holds {delimiter!r}")
        others = tuple(word for at, word in enumerate(cells) if at not in roles.values() and at not in columns.one_hot)
        group = _cell(cells, roles.get("group"))
        item = item._replace(label=label or "".join(marked), split=split, group=group, cells=others)
        earlier = seen.setdefault(item.name, item)
        for one, other in ((earlier.label, item.label), (earlier.split, split)) if earlier is not item else ():
            if one and other and classes.identity(one) != classes.identity(other):
                raise LabError(f"{where}, lines {earlier.line} and {item.line}: {item.name} is both {one} and {other}")
        yield item


def _cell(cells: list[str], column: int | None) -> str:
    return cells[column] if column is not None and column < len(cells) else ""


def _plain(title: str) -> str:
    return re.sub(r"[\W_]", "", title.lower())


def _bit(cells: list[str], column: int) -> str:
    return classes.tidy(_cell(cells, column)).lower()


def _rows(content: str, delimiter: str) -> Iterator[Row]:
    """The rows that are not blank. A path may hold spaces, so between spaces it is told by its extension."""
    lines = io.StringIO(content, newline=None)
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


def _score(content: str, delimiter: str) -> tuple[int, int]:
    """How many of the first rows name an image under this delimiter, and how many of those (or of all) say more."""
    try:
        rows = [cells for _, cells in islice(_rows(content[:200_000], delimiter), _SAMPLE)]
    except csv.Error:
        return 0, 0
    named = [cells for cells in rows if any(map(is_image, cells))]
    return len(named), sum(len(cells) > 1 for cells in named or rows)


def _columns(above: list[list[str]], rows: list[list[str]], path: int, spaced: bool, where: str) -> _Columns:
    width = max(at + 1 for cells in rows for at, cell in enumerate(cells) if cell)
    if spaced and not any(word.isdecimal() for cells in rows[:_SAMPLE] for word in cells[2:]):
        width = min(width, 2)  # Further words belong to a label such as "sea lion".
    known = {title for titles in _TITLES.values() for title in titles}
    titled = (row for row in reversed(above) if len(row) > 1 and known.intersection(map(_plain, row)))
    written = next(titled, None) or next((row for row in reversed(above) if len(row) == width), [])
    titles, roles = list(map(_plain, written)), {"path": path}
    for role, spellings in _TITLES.items():
        if title := next((title for title in spellings if title in titles and titles.index(title) != path), None):
            roles[role] = titles.index(title)
    label = roles.pop("label", None)
    numbering = [at for at, title in enumerate(titles[:path]) if title in _ROW_NUMBERS]
    others = [at for at in range(width) if at not in (*roles.values(), *numbering)]
    if _is_one_hot(rows, others, label is not None):
        return _Columns(roles, len(titles) or width, {at: _cell(written, at) or str(n) for n, at in enumerate(others)})
    if label is None and len(others) > 1 and not _is_label_then_box(rows, others):
        raise LabError(f'{where}: cannot tell which column holds the labels; title it "label" in a first row')
    label = next(iter(others), None) if label is None else label
    return _Columns(roles | ({} if label is None else {"label": label}), len(titles) or width)


def _is_one_hot(rows: list[list[str]], columns: list[int], titled: bool) -> bool:
    """Whether these columns are a class each. A title such as "y" is a class only in a table that leaves no doubt."""
    if len(columns) < 2 + titled or not all(_bit(cells, at) in _BITS for cells in rows for at in columns):
        return False
    return not titled or all(sum(_BITS[_bit(cells, at)] for at in columns) == 1 for cells in rows)


def _is_label_then_box(rows: list[list[str]], columns: list[int]) -> bool:
    """A word and four coordinates, as in Tiny ImageNet's val_annotations.txt."""
    kinds = ([_cell(cells, at).replace(".", "", 1).isdecimal() for at in columns] for cells in rows)
    return all(numbers == [False, True, True, True, True] for numbers in kinds)
