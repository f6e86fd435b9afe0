"""One image set as it was read: what is known about each image, and a way to get its pixels."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from rda_core.data.pair import Labels
from rda_core.data.pixels import Picture

Rows = NDArray[np.intp]
Kind = Literal["grey", "colour", "photo"]
Say = Callable[[str], None]
Pictures = Callable[[Rows], Iterator[tuple[int, Picture]]]  # Yields (position in rows, picture), in any order.
UNLABELLED = -1


def quiet(message: str) -> None:
    """Say nothing."""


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

    def __len__(self) -> int:
        return len(self.labels)

    def shape(self, side: int | None = None) -> tuple[int, int, int]:
        side = side or self.side
        return 1 if self.kind == "grey" else 3, side, side
