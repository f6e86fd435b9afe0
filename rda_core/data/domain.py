"""One image set as it was read: what is known about each image, and a way to get its pixels."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from rda_core.data.pair import Labels
from rda_core.data.pixels import Picture

type Rows = NDArray[np.intp]
type Kind = Literal["grey", "colour", "photo"]
type Say = Callable[[str], None]
type Pictures = Callable[[Rows], Iterator[tuple[int, Picture]]]  # Yields (position in rows, picture), in any order.
UNLABELLED = -1
_REPORT_SECONDS = 2


def quiet(message: str) -> None:
    """Say nothing."""


def counting[T](items: Iterable[T], doing: str, count: int, say: Say) -> Iterator[T]:
    """Pass the items on, and say how far they are every few seconds."""
    due = time.monotonic() + _REPORT_SECONDS
    for done, item in enumerate(items):
        if time.monotonic() > due:
            say(f"{doing}: {done:,} of {count:,}")
            due = time.monotonic() + _REPORT_SECONDS
        yield item


@dataclass(frozen=True)
class Domain:
    key: str  # Changes whenever the files do.
    classes: tuple[str, ...]
    labels: Labels  # Indices into `classes`, or UNLABELLED.
    is_test: NDArray[np.bool_]  # The set's own test split; all False if it has none.
    digests: NDArray[np.uint64]  # Equal for images with equal pixels.
    kind: Kind
    side: int  # The size that suits these images.
    pictures: Pictures
    names: Sequence[str] | None = None
    groups: Labels | None = None  # Images of one group stay on one side of a split.
    skipped: Sequence[tuple[str, str]] = ()  # What was left out, and why.
    folder_names: tuple[str, ...] | None = None  # Where a list numbers its classes: the folder of each.

    def __len__(self) -> int:
        return len(self.labels)

    def shape(self, side: int | None = None) -> tuple[int, int, int]:
        side = side or self.side
        return 1 if self.kind == "grey" else 3, side, side
