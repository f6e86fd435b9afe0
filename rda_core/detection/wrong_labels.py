"""Plain wrong labels: those that the model and two kinds of neighbour agree against."""

from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

from rda_core.detection.evidence import Evidence, directions, nearest

WRONG = 2 / 3  # The doubt from which a label is listed as wrong.


@dataclass(frozen=True)
class LabelCheck:
    doubt: Tensor  # (N,), from 0 to 1: above a half, another class is likelier than the label.
    suggested: Tensor  # (N,): the likeliest class.

    @classmethod
    def of(cls, evidence: Evidence, without: Tensor) -> Self:
        """The images marked in `without` (N,) have no say.

        A model may have learnt wrong labels by heart, but an image's neighbours have not. So the model counts only as
        far as it too rejects the labels that both kinds of neighbour reject.
        """
        spaces = evidence.points, directions(evidence.hidden.float())
        votes = torch.stack([evidence.shares(nearest(points, among=~without)) for points in spaces]).mean(0)
        rejected = (evidence.of_label(votes) < 1 - WRONG) & ~without
        trust = ((evidence.probabilities.argmax(1) != evidence.labels)[rejected].sum() + 1) / (rejected.sum() + 2)
        shares = torch.lerp(votes, evidence.probabilities, trust / 2)
        rival = shares.scatter(1, evidence.labels[:, None], 0).amax(1)
        return cls((1 + rival - evidence.of_label(shares)) / 2, shares.argmax(1))
