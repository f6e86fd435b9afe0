"""Suspect groups: images that share a direction, grown from a few seeds.

The seeds are cheap, many and mostly wrong. From a seed that holds some poison, growth ends at the poisoned images.
"""

from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from rda_core.detection.evidence import Evidence
from rda_core.detection.whitening import Whitening, principal_axes, whitened

FEWEST = 6  # Images that make a group.
SEARCHED = 12_000  # The most images that groups are grown among; the others are matched afterwards.
GROWTH_STEPS = 5
TRACE = 0.2  # The strength of a mark up to which ordinary images may have it.
SHARP = 0.25  # The most blur of a mark that an image either has or lacks.


@dataclass(frozen=True)
class Group:
    strength: Tensor  # (N,): about 1 for an image with the whole mark, and 0 for one without.
    in_pixels: bool = True  # Whether the pixels show the mark, and not only the model's features.

    @cached_property
    def members(self) -> Tensor:
        return self.strength > 0.5

    @cached_property
    def blur(self) -> float:
        """Images with half of the mark, for each one with all of it. A way of writing fades; a trigger does not."""
        whole = self.strength > 2 / 3
        return float((((self.strength > 1 / 3) & ~whole).sum() + 2) / (whole.sum() + 1))

    @property
    def sharp(self) -> bool:
        return self.in_pixels and self.blur <= SHARP

    def overlap(self, other: Group) -> float:
        """The share of the smaller group that is in the other too."""
        return float((self.members & other.members).sum() / min(self.members.sum(), other.members.sum()))

    def likeness(self, other: Group) -> float:
        """The share of all members of either group that are in both."""
        return float((self.members & other.members).sum() / (self.members | other.members).sum())


def grow(rows: Tensor, seeds: Tensor, first: Tensor | None = None) -> tuple[Tensor, Tensor]:
    """Grow each seed into the rows that point the same way as its mean.

    Args:
        rows: Whitened features (N, D).
        seeds: Which rows (N, G) each group starts from.
        first: Rows (N, D) to take the first mean from, if not from `rows`.

    Returns:
        The strength (N, G') of each group that lasted, and the direction (D + 1, G') that gives it for further rows.
    """
    lengths = rows.square().sum(1, keepdim=True)
    say = 1 / (lengths + lengths.median() + 1e-10)  # A busy image says less about a faint mark.
    members, strength, directions = seeds, seeds[:, :0].float(), torch.zeros(rows.shape[1] + 1, 0)
    for step in range(GROWTH_STEPS):
        if not members.shape[1]:
            break
        origin, weights = first if step == 0 and first is not None else rows, members * say
        means = origin.T @ weights
        along = rows @ means - weights * (origin * rows).sum(1, keepdim=True)  # No image vouches for itself.
        zero = along[:: len(along) // 1000 + 1].median(0).values
        level = torch.where(members, along - zero, torch.nan).nanquantile(0.75 if step < 2 else 0.5, 0)
        strength = (along - zero) / level
        members = strength > (0.7 if step < 2 else 0.5)  # At first, most of a seed may be ordinary images.
        lasting = (level > 0) & (members.sum(0) >= FEWEST // 2) & (members.sum(0) < len(rows) * 0.6)
        directions = (torch.cat([means, -zero[None]]) / level)[:, lasting]
        members, strength = members[:, lasting], strength[:, lasting]
    return strength, directions


def find_groups(evidence: Evidence, among: Tensor) -> list[Group]:
    """Groups in the pixels and in the model's features, among the images marked in `among` (N,)."""
    disputed = among & (evidence.of_label(evidence.votes) < 0.5)
    seeds = torch.cat([_disputed_seeds(evidence, disputed), _outlying_seeds(evidence, among)], 1)
    seeds = seeds[:, seeds.sum(0) >= FEWEST // 2]
    strength = grow(whitened(evidence.hidden[among].float()), seeds[among])[0]
    learnt = torch.zeros(len(evidence), strength.shape[1]).index_put_((among,), strength)
    groups = grow_in_pixels(evidence, seeds, among, disputed, evidence.votes.argmax(1))
    return groups + [
        Group(column, in_pixels=False) for column in learnt.T.contiguous() if (column > 0.5).sum() >= FEWEST
    ]


def grow_in_pixels(evidence: Evidence, seeds: Tensor, among: Tensor, doubted: Tensor, looks: Tensor) -> list[Group]:
    """Grow seeds (N, G). `doubted` (N,) marks the images that may not be ordinary; `looks` (N,) are likely classes."""
    chance = torch.rand(len(evidence), generator=torch.Generator().manual_seed(0))
    seeded = seeds.any(1) & (chance < SEARCHED / 2 / seeds.any(1).sum())
    searched = (chance * ~seeded + 2 * ~among).argsort()[: min(SEARCHED, int(among.sum()))].sort().values
    pixels = evidence.thumbnails(searched)
    ordinary = ~doubted[searched] if (~doubted[searched]).sum() > len(searched) / 4 else among[searched]
    whiten = Whitening.fit(pixels[ordinary])
    rows, looks = whiten(pixels), looks[searched]
    of_class = (looks[:, None] == torch.arange(evidence.classes)) & ordinary[:, None]
    usual = (of_class / of_class.sum(0).clamp(min=1)).T @ rows
    found, directions = grow(rows, seeds[searched], rows - usual[looks])
    strength = torch.zeros(len(evidence), found.shape[1])
    if len(searched) < among.sum():
        strength = evidence.scan(lambda part: whiten(part) @ directions[:-1] + directions[-1], evidence.small)
    strength[searched] = found
    return [Group(column) for column in (strength.T * among).contiguous() if (column > 0.5).sum() >= FEWEST]


def _disputed_seeds(evidence: Evidence, disputed: Tensor) -> Tensor:
    """Labels that the neighbours dispute: each class's, and all that the model has learnt nevertheless."""
    of_class = evidence.labels[:, None] == torch.arange(evidence.classes)
    learnt = disputed & (evidence.of_label(evidence.probabilities) > 0.5)
    return torch.cat([of_class & disputed[:, None], of_class & learnt[:, None], learnt[:, None]], 1)


def _outlying_seeds(evidence: Evidence, among: Tensor) -> Tensor:
    """The ends of each class, along the directions in which it varies most and the other classes do not."""
    features = evidence.features - evidence.features.mean(0)
    if features.shape[1] > 128:
        features = features @ principal_axes(features[:: len(features) // 4000 + 1], 128)[1]
    seeds = [torch.zeros_like(among)]
    for label in evidence.labels[among].unique():
        own, others = among & (evidence.labels == label), features[among & (evidence.labels != label)]
        if own.sum() < 2 * FEWEST or len(others) < 2:
            continue
        variances, axes = torch.linalg.eigh(others[:: len(others) // 3000 + 1].T.cov().double())
        scaled = (axes / (variances + 0.05 * variances.mean() + 1e-10).sqrt()).float()
        spread = (features[own] - features[own].mean(0)) @ scaled
        along = spread @ principal_axes(spread, 8)[1][:, :2]
        for end in torch.cat([along, -along], 1).T:
            seeds.append(torch.zeros_like(own).index_put_((own,), end > 0.6 * end.topk(FEWEST).values[-1]))
    return torch.stack(seeds, 1)
