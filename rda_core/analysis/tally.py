"""A stage's votes, counted by image and by block."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rda_core.analysis import arrays
from rda_core.store.run import StoredRun


@dataclass(frozen=True)
class Tally:
    votes: NDArray[Any]  # (blocks, images)
    winner: NDArray[Any]  # (images,)
    by_image: NDArray[np.int64]  # (images, classes)
    by_block: NDArray[np.int64]  # (blocks, classes)

    @property
    def margin(self) -> NDArray[np.int64]:
        """The winner's lead over the runner-up, in votes."""
        ranked = np.sort(self.by_image, axis=1)
        return np.asarray(ranked[:, -1] - ranked[:, -2])

    @property
    def agreement(self) -> float:
        """The share of all votes that went to their image's winner."""
        return float(self.by_image.max(1).mean() / len(self.votes))


def count(votes: NDArray[Any], winner: NDArray[Any], classes: int) -> Tally:
    by_image, by_block = np.zeros((votes.shape[1], classes), np.int64), np.zeros((len(votes), classes), np.int64)
    for index in range(classes):
        cast = (votes == index).view(np.uint8)
        by_image[:, index], by_block[:, index] = cast.sum(0, dtype=np.uint16), cast.sum(1, dtype=np.uint32)
    return Tally(votes, winner, by_image, by_block)


def wanted(run: StoredRun, labels: NDArray[Any]) -> NDArray[Any]:
    """The class that the attacker wants for each image of these true classes; −1 where a trigger has nothing to win."""
    return np.asarray(np.array([*arrays.setup(run).goals, -1])[labels])


def of(run: StoredRun, stage: str, *, triggered: bool = False) -> Tally:
    return _of(run.folder, stage, triggered)


@lru_cache(maxsize=6)
def _of(folder: Path, stage: str, triggered: bool) -> Tally:
    run = StoredRun(folder.name)
    names = ("triggered_votes", "triggered") if triggered else ("votes", "clean")
    votes, winner = (arrays.get(run, f"stage-{stage}", name) for name in names)
    return count(votes, winner, len(arrays.setup(run).classes))
