"""The estimator behind the voting paper's defense, on plain numbers."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from rda_core.training.randomness import stream

COUNT, TRUTH = 200, 10.0
FACTS = ("count", "truth", "outliers", "outlier", "blocks", "mean", "median", "spoilt")


@dataclass(frozen=True)
class Sample:
    """Noisy readings of TRUTH, of which some are replaced by outliers, dealt into equal blocks."""

    outliers: int = 4
    outlier: int = 300
    blocks: int = 15
    seed: int = 0
    count, truth = COUNT, TRUTH

    @cached_property
    def is_outlier(self) -> NDArray[np.bool_]:
        return np.asarray(stream(self.seed, "outliers").permutation(COUNT) < self.outliers)

    @cached_property
    def values(self) -> NDArray[np.float64]:
        return np.where(self.is_outlier, self.outlier, stream(self.seed, "readings").normal(TRUTH, 1, COUNT))

    @property
    def block(self) -> NDArray[np.int64]:
        return np.arange(COUNT) % self.blocks

    @property
    def block_means(self) -> NDArray[np.float64]:
        return np.asarray(np.bincount(self.block, self.values) / np.bincount(self.block))

    @property
    def is_spoilt(self) -> NDArray[np.bool_]:
        """Whether each block holds an outlier."""
        return np.bincount(self.block, self.is_outlier) > 0

    @property
    def spoilt(self) -> int:
        return int(self.is_spoilt.sum())

    @property
    def mean(self) -> float:
        return float(self.values.mean())

    @property
    def median(self) -> float:
        """The median of the blocks' means."""
        return float(np.median(self.block_means))
