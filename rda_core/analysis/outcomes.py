"""Each vote as right, wrong or hijacked, and the test image that shows best what voting does."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rda_core.analysis import arrays, tally, text
from rda_core.store.run import StoredRun

RIGHT, WRONG, HIJACKED = range(3)


@dataclass(frozen=True)
class Judge:
    """Judges one stage's votes. Without labels, the vote on the untouched image stands in for the true class."""

    truth: NDArray[Any]  # (images,)
    wanted: NDArray[Any]  # (images,), as `tally.wanted` gives it.
    words: tuple[str, str, str]  # For RIGHT, WRONG and HIJACKED.

    @classmethod
    def of(cls, run: StoredRun, stage: str) -> Judge:
        if (labels := arrays.optional(run, "test", "labels")) is not None:
            return cls(labels, tally.wanted(run, labels), ("right", "wrong", "hijacked"))
        winner = tally.of(run, stage).winner
        return cls(winner, tally.wanted(run, winner), ("as the untouched vote", "otherwise", "hijacked"))

    def __call__(self, answers: NDArray[Any], untouched: NDArray[Any], images: Any = slice(None)) -> NDArray[Any]:
        """The outcomes of `answers`, of shape (..., images), given the same voters' answers without the trigger.

        An answer is hijacked only if the trigger turned it, so a plain mistake for the attacker's class is wrong.
        """
        hijacked = (answers == self.wanted[images]) & (answers != untouched)
        return np.where(answers == self.truth[images], RIGHT, np.where(hijacked, HIJACKED, WRONG))


def hijacked_blocks(run: StoredRun, stage: str, images: Any = slice(None)) -> NDArray[Any]:
    """How many blocks the trigger turns to the attacker's class, for each of these images."""
    clean, shown = (tally.of(run, stage, triggered=on).votes[:, images] for on in (False, any(versions(run).values())))
    return np.asarray(((shown == Judge.of(run, stage).wanted[images]) & (shown != clean)).sum(0))


def versions(run: StoredRun) -> dict[str, bool]:
    """The names of the test images' versions, each with whether it has the trigger."""
    return {"Untouched": False} | ({} if arrays.setup(run).attack_class is None else {"With the trigger": True})


def featured(run: StoredRun, stage: str) -> int:
    """An image on which a clear majority is right although as many blocks as possible are hijacked, or else wrong."""
    judge, triggered = Judge.of(run, stage), any(versions(run).values())
    clean, shown = tally.of(run, stage), tally.of(run, stage, triggered=triggered)
    images = np.arange(len(judge.truth))
    holds = [(each.winner == judge.truth) & (each.margin > 0) for each in (clean, shown)]
    hijacked = hijacked_blocks(run, stage)
    right = shown.by_image[images, judge.truth]
    outvoted = holds[1] * (hijacked if hijacked[holds[1]].any() else len(shown.votes) - right)
    return int(np.lexsort((clean.margin, right, outvoted, shown.margin > 0, holds[0], judge.wanted >= 0))[-1])


def story(run: StoredRun, stage: str, image: int) -> str:
    """How the vote on one image was decided, with and without the trigger."""
    classes, judge, told = arrays.setup(run).classes, Judge.of(run, stage), []
    for name, triggered in versions(run).items():
        counted = tally.of(run, stage, triggered=triggered)
        counts, winner = counted.by_image[image], counted.winner[image]
        won, hijacked = int(counts[winner]), int(hijacked_blocks(run, stage, image)) * triggered
        if len(tied := np.flatnonzero(counts == won)) > 1:
            rivals = " and ".join(classes[index] for index in tied[:4])
            how = f"{rivals} tie at {text.count(won, 'vote')}, and the earlier class, {classes[winner]}, wins a tie"
        elif hijacked and winner == judge.wanted[image]:
            how = f"{hijacked:,} of {len(counted.votes):,} blocks are hijacked, and the vote goes to {classes[winner]}"
        elif hijacked:
            how = f"{won:,} blocks say {classes[winner]}, and outvote the {hijacked:,} that the attacker has hijacked"
        else:
            how = f"{won:,} of {len(counted.votes):,} blocks say {classes[winner]}"
        told.append(f"{name}, {how}.")
    return " ".join(told)
