"""A source and a target, brought to one size, one number of channels and one class list."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from rda_core.data.kinds import Kind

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
    kind: Kind  # From the target alone.
    source_names: Sequence[str] | None = None  # File names, where the images came from files.
    notes: tuple[str, ...] = ()  # What was skipped or left out on the way, a line each.
    contrast: float = 1.0  # Between the target's ink and its ground; 1 is black to white.
    # The source's values are read on one scale. It takes this many added or removed images to change that
    # scale, and with it the other images. None where the scale is fixed.
    scale_edits: int | None = None
