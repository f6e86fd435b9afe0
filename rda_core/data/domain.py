"""One image set as it was read: what is known about each image, and a way to get its pixels."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from rda_core.data.kinds import Kind
from rda_core.data.pair import Labels
from rda_core.data.pixels import Picture
from rda_core.data.readers.depth import Scale

type Rows = NDArray[np.intp]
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
    contrast: float  # Between ink and ground; 1 is black to white.
    pictures: Pictures
    names: Sequence[str] | None = None
    groups: Labels | None = None  # Images of one group stay on one side of a split.
    skipped: Sequence[tuple[str, str]] = ()  # What was left out, and why.
    aliases: Sequence[tuple[str, ...]] = ()  # Other spellings of `classes` that its files hold, such as folders.
    scale: Scale = Scale()  # noqa: RUF009
    originals: NDArray[np.uint64] | None = None  # For images made from others: the digests of those.

    def __len__(self) -> int:
        return len(self.labels)

    def shape(self, side: int | None = None) -> tuple[int, int, int]:
        """The channels, height and width to prepare its images at. Symbols gain nothing from more than 64 pixels."""
        side = side or (self.side if self.kind == "photo" else min(self.side, 64))
        return 1 if self.kind == "grey" else 3, side, side
