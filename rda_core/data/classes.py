"""Class names: their order, and matching them across domains."""

import difflib
import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from rda_core.data import limits
from rda_core.data.domain import UNLABELLED
from rda_core.data.pair import Labels
from rda_core.errors import LabError


def printable(name: str) -> str:
    return unicodedata.normalize("NFC", name.encode(errors="replace").decode())


def tidy(name: str) -> str:
    """A label with plain spaces, and without the .0 that spreadsheets and float arrays add to a 3."""
    return re.sub(r"^(-?\d+)[.,]0+$", r"\1", re.sub(r"[\s\x00-\x1f]+", " ", printable(name)).strip())


def identity(name: str) -> str:
    """A key that is equal for two spellings of a name. Single letters keep their case: "A" and "a" may differ."""
    seen = "".join(letter for letter in name if unicodedata.category(letter) != "Cf")  # Less zero-width marks.
    name = unicodedata.normalize("NFKC", tidy(seen))
    if name.removeprefix("+").isdecimal():
        return name.lstrip("+0") or "0"
    return name if len(name) == 1 else name.casefold().replace("_", " ")


def natural_order(name: str) -> list[Any]:
    """A key that sorts names alphabetically, with 2 before 10."""
    parts = re.split(r"(\d+)", identity(name))
    return [*((len(part.lstrip("0")) if index % 2 else 0, part) for index, part in enumerate(parts))]


def in_order(names: Iterable[str]) -> tuple[str, ...]:
    """One spelling of each name, alphabetically, with 2 before 10."""
    spellings = {identity(name): tidy(name) for name in sorted(set(names), reverse=True)}
    return tuple(sorted(spellings.values(), key=natural_order))


def indices(names: Iterable[str], classes: Sequence[str]) -> Labels:
    """Each name's place among `classes`, or UNLABELLED."""
    places = {identity(name): index for index, name in enumerate(classes)}
    return np.array([places.get(identity(name), UNLABELLED) for name in names], np.int64)


def number(names: Sequence[str], where: str) -> tuple[tuple[str, ...], Labels]:
    """The classes that these labels name, and the labels as indices. Toolkits mark an unlabelled image with −1."""
    distinct = {name: index for index, name in enumerate(dict.fromkeys(names))}
    limits.check(len(distinct) - ("" in distinct), limits.MAX_CLASSES, where, "classes")
    classes = in_order(name for name in distinct if tidy(name))
    signed = set(map(identity, classes)) == {"-1", "1"} or "-2" in classes
    classes = classes if signed else tuple(name for name in classes if name != "-1")
    return classes, indices(distinct, classes)[np.array([distinct[name] for name in names], np.intp)]


def number_groups(groups: Sequence[str]) -> Labels | None:
    """Each image's group as a number; None if there are no groups.

    An image without a group is a group of its own.
    """
    if not any(groups):
        return None
    numbers: dict[object, int] = {}
    return np.array([numbers.setdefault(identity(name) or row, len(numbers)) for row, name in enumerate(groups)])


def some(names: Sequence[str], most: int = 8) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")


def read_renames(text: str) -> dict[str, str]:
    """Read "old=new, old=new". Semicolons or line ends may part the pairs instead, for names that hold commas."""
    renames = {}
    for pair in filter(str.strip, re.split(r"[;\n]" if re.search(r"[;\n]", text) else ",", text)):
        old, _, new = map(tidy, pair.partition("="))
        if not old or not new:
            raise LabError(f"rename_classes: {pair.strip()!r} should read old=new")
        renames[old] = new
    return renames


@dataclass(frozen=True)
class Match:
    classes: tuple[str, ...]
    source: Labels  # For each of the source's own classes: its index in `classes`, or UNLABELLED if it is dropped.
    target: Labels
    note: str = ""


def match(source: Sequence[str], target: Sequence[str], class_sets: str, renames: dict[str, str]) -> Match:
    """Pair two domains' classes by name. An unlabelled target has none, and takes the source's."""
    source, target = renamed(source, target, renames)
    only_source = in_order(name for name, at in zip(source, indices(source, target), strict=True) if target and at < 0)
    only_target = in_order(name for name, at in zip(target, indices(target, source), strict=True) if at < 0)
    shared = [name for name, at in zip(source, indices(source, only_source), strict=True) if at < 0]
    sides = {"source": only_source, "target": only_target}
    difference = "; ".join(f"only the {side} has {some(names)}" for side, names in sides.items() if names)
    if difference and (class_sets == "equal" or not shared):
        cures = "set class_sets to shared, or " if len(shared) > 1 else ""
        if not only_target:
            cures = "set class_sets to shared, or set class_sets to source, or "
        if not shared:
            cures = "set class_sets to unlabelled if the target's are not classes at all, or "
        closest = (difflib.get_close_matches(name, only_target, 1, 0) for name in only_source[:1])
        example = next((f"{only_source[0]}={match[0]}" for match in closest if match), "old=new")
        if _shifted(source, target):
            shift = ",".join(f"{old}={new}" for old, new in zip(source[:10], target[:10], strict=True))
            cures = "look at the images, then "
            example = (
                f'"{len(source)}=0" if one domain writes {len(source)} for 0, as SVHN does, or in '
                f'"{shift}{",…" * (len(source) > 10)}" if the numbers are shifted'
            )
        raise LabError(f"the classes differ: {difference}; {cures}set rename_classes, as in {example}")
    classes = in_order(source if class_sets == "source" else shared)
    if len(classes) < 2:
        raise LabError(f"training needs two classes or more, but there is only {some(classes)}")
    dropped = only_target if class_sets == "source" else only_source + only_target
    note = f"Left out the classes that only one domain has: {some(dropped)}" if dropped else ""
    return Match(classes, indices(source, classes), indices(target, classes), note)


def _shifted(source: Sequence[str], target: Sequence[str]) -> bool:
    """Whether one domain counts from 0 and the other from 1, so that the shared names would be different things."""
    runs = [[str(start + index) for index in range(len(source))] for start in (0, 1)]
    return len(source) > 1 and sorted([list(source), list(target)]) == runs


def renamed(source: Sequence[str], target: Sequence[str], renames: dict[str, str]) -> list[Sequence[str]]:
    """Both lists, with the source renamed if it has every old name, and otherwise the target."""
    sides, new = [source, target], list(renames.values())
    for side, names in enumerate(sides):
        if (indices(renames, names) >= 0).all():
            places = indices(names, list(renames))
            sides[side] = [new[at] if at >= 0 else name for name, at in zip(names, places, strict=True)]
            return sides
    missing = [old for old, at in zip(renames, indices(renames, source), strict=True) if at < 0]
    raise LabError(f"rename_classes: the source has no class {some(missing)}; it has {some(source)}")
