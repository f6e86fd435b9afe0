"""How much poison a vote of hashed blocks provably survives (Levine and Feizi 2021, Theorem 1)."""

import torch
from torch import Tensor

from rda_core.models.ensemble import tally


def radius(votes: Tensor, classes: int) -> Tensor:
    """For votes (K, N): how many of them can change, for each image, with the winner staying the same.

    Each changed vote closes the gap to a rival by two at most, and a rival with a smaller index wins a tie.
    """
    counts = tally(votes, classes)
    winner = counts.argmax(1, keepdim=True)
    rivals = (counts + (torch.arange(classes) < winner)).scatter(1, winner, 0)
    return (counts.amax(1) - rivals.amax(1)) // 2
