"""Which files make up a domain, before any of them is opened."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rda_core.data.classes import some, tidy
from rda_core.errors import LabError

SYSTEM_FILE = "a hidden or system file"
EMPTY_CLASS = "an empty class"
TRAIN_NAMES = ("train", "training")
TEST_NAMES = ("test", "testing")
VALIDATION_NAMES = ("val", "valid", "validation", "dev", "eval")
_NUMBERED = frozendict({"0": "train", "1": "validation", "2": "test"})


class Item(NamedTuple):
    name: str  # Inside the container.
    label: str = ""
    split: str = ""  # "train", "validation", "test", or empty.
    group: str = ""
    cells: tuple[str, ...] = ()  # The other cells of its row in a list.
    line: int = 0  # Of the list, from 1.


@dataclass
class Listing:
    items: list[Item] = field(default_factory=list)
    skipped: list[tuple[str, str]] = field(default_factory=list)
    from_list: bool = False


def split_named(word: str) -> str:
    """The split that a folder or a cell stands for, or nothing."""
    names = {"train": TRAIN_NAMES, "test": TEST_NAMES, "validation": VALIDATION_NAMES}
    return next((split for split, spellings in names.items() if word.lower() in spellings), "")


def splits_named(words: Sequence[str], where: object) -> list[str]:
    """The split of each image, from a column of them; empty where it names none. Raises LabError for bare numbers.

    Only 0, 1 and 2 with most images at 0 are read, as in CelebA. Others may be folds, and 1 is "train" in some sets.
    """
    numbers = Counter(tidy(word) for word in words if tidy(word).isdecimal())
    if numbers and (numbers.keys() != _NUMBERED.keys() or numbers["0"] <= len(words) / 2):
        raise LabError(
            f"{where}: cannot tell which of the splits {some(sorted(numbers))} is for training; write train, "
            "validation or test in their place"
        )
    return [_NUMBERED.get(tidy(word)) or split_named(word) for word in words]


def held_out(splits: Sequence[str]) -> NDArray[np.bool_]:
    """The test split, or failing that the validation split, if the set has something else to train on."""
    present = set(splits)
    held = "test" if "test" in present else "validation"
    return np.array([split == held and len(present) > 1 for split in splits], bool)
