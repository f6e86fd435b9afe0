"""Which files make up a domain, before any of them is opened."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

SYSTEM_FILE = "a hidden or system file"
EMPTY_CLASS = "an empty class"
TRAIN_NAMES = ("train", "training")
TEST_NAMES = ("test", "testing")
VALIDATION_NAMES = ("val", "valid", "validation", "dev", "eval")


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


def held_out(splits: Sequence[str]) -> NDArray[np.bool_]:
    """The test split, or failing that the validation split, if the set has something else to train on."""
    present = set(splits)
    held = "test" if "test" in present else "validation"
    return np.array([split == held and len(present) > 1 for split in splits], bool)
