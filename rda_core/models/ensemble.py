"""The majority vote of the blocks (voting paper, Eq. 4)."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.utils.checkpoint import checkpoint

from rda_core.models.encoder import Encoder
from rda_core.models.network import Classifier, Network

_RECOMPUTE_ABOVE = 10_000_000  # Weights, past which an attack keeps only one member's activations at a time.


def tally(votes: Tensor, classes: int) -> Tensor:
    """Votes (K, N) as counts (N, C). The counts' argmax is the winner, with ties going to the smaller index."""
    by_image = votes.T.long()
    return by_image.new_zeros(by_image.shape[0], classes).scatter_add(1, by_image, torch.ones_like(by_image))


def majority(logits: Tensor) -> tuple[Tensor, Tensor]:
    """The vote's scores (N, C) and each member's vote (K, N), from the members' logits (K, N, C).

    The scores are the log of the members' mean probability, with the vote's winner lifted to the top. So the argmax is
    the real vote, while an attack's gradient passes through every member.
    """
    votes = logits.argmax(2)
    mean = logits.log_softmax(2).logsumexp(0) - math.log(logits.shape[0])
    winner = F.one_hot(tally(votes, mean.shape[1]).argmax(1), mean.shape[1]).bool()
    lift = (mean.masked_fill(winner, -math.inf).amax(1, keepdim=True) + 1e-3 - mean).clamp(min=0).detach()
    return mean + lift * winner, votes


class Ensemble(Classifier):
    """The majority vote of separate networks."""

    def __init__(self, members: Sequence[Network]) -> None:
        super().__init__()
        self.members = nn.ModuleList(members)
        self._networks = list(members)
        self._large = sum(weight.numel() for weight in self.parameters()) > _RECOMPUTE_ABOVE

    @property
    def encoder(self) -> Encoder | None:
        return self._networks[0].encoder

    def scores_and_votes(self, images: Tensor) -> tuple[Tensor, Tensor]:
        images = self.encoder(images) if self.encoder else images
        if self._large and images.requires_grad:
            each = [
                checkpoint(member, images, use_reentrant=False, preserve_rng_state=False) for member in self.members
            ]
        else:
            each = [member(images) for member in self.members]
        return majority(torch.stack(each))

    def forward(self, images: Tensor) -> Tensor:
        return self.scores_and_votes(images)[0]

    def feature_spaces(self) -> Sequence[Network]:
        return self._networks
