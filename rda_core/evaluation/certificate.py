"""How much poison a vote of hashed blocks provably survives (Levine and Feizi 2021, Theorem 1)."""

import torch
from torch import Tensor

from rda_core.config import Experiment
from rda_core.models.ensemble import tally


def holds(stage: str, settings: Experiment) -> bool:
    """Whether one source image can reach only one of this stage's votes, and nothing else in it is poisoned.

    The proof needs training that repeats bit for bit, which only the CPU promises.
    """
    votes = stage in ("vote", "refine")
    return votes and settings.partition == "hash" and settings.target_poison_ratio == 0 and settings.device == "cpu"


def radius(votes: Tensor, classes: int) -> Tensor:
    """For votes (K, N): how many of them can change, for each image, with the winner staying the same.

    Each changed vote closes the gap to a rival by two at most, and a rival with a smaller index wins a tie.
    """
    counts = tally(votes, classes)
    winner = counts.argmax(1, keepdim=True)
    rivals = (counts + (torch.arange(classes) < winner)).scatter(1, winner, 0)
    return (counts.amax(1) - rivals.amax(1)) // 2
