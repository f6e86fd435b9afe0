"""A source and a target, brought to one size, one number of channels and one class list."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

type Images = NDArray[np.uint8]  # NCHW
type Labels = NDArray[np.int64]


@dataclass(frozen=True)
class Pair:
    classes: tuple[str, ...]
    source_images: Images
    source_labels: Labels
    target_images: Images  # The unlabelled training split.
    test_images: Images
    test_labels: Labels | None
    kind: Literal["grey", "colour", "photo"]  # Grey symbols, coloured symbols, or photographs; from the target alone.
    source_names: Sequence[str] | None = None  # File names, where the images came from files.
    notes: tuple[str, ...] = ()  # What was skipped or left out on the way, a line each.
