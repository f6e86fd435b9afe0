"""Leads: the suspect groups that deserve a test, each with its recovered trigger."""

from dataclasses import dataclass, replace
from functools import cached_property

import torch
from torch import Tensor

from rda_core.detection.evidence import Evidence, nearest
from rda_core.detection.groups import FEWEST, TRACE, Group, find_groups
from rda_core.detection.moving import MovingPatch, find_moving_patches
from rda_core.detection.transplant import claimed_changes
from rda_core.detection.triggers import ALIKE, Overlay, Patch, Texture, Trigger, Warp

FOLLOWED = 6  # Of the sharp groups, and as many of the blurred ones.
GLANCE = 32  # Members by which groups are ranked.
DIVERSE = 0.25  # The most sameness of images that have nothing in common but a faint mark.
PEELINGS = 4
MOVING_SUSPECTS = 128
SAME = 0.3  # Groups that overlap more than this are one.
EXCESS = 0.3  # How much of the way from the usual share of disputed labels to all of them counts as mislabelled.
GAP = 2.5  # Images without a patch must be this many times as far from it as those with it.
EXACT = 0.01  # Distances below this are rounding.
LARGE_PATCH = 9  # In pixels. Ordinary images share smaller ones, such as a bit of ink.


@dataclass(frozen=True)
class Lead:
    """A group, and what the images outside it say about its labels."""

    evidence: Evidence
    among: Tensor  # (N,): the images that were searched.
    group: Group
    patch: Patch | MovingPatch | None = None  # If that is what the members were matched with.

    @cached_property
    def sample(self) -> Tensor:
        """The rows of some members."""
        return self.evidence.some(self.group.members)

    @cached_property
    def neighbours(self) -> Tensor:
        """For each of those, the rows (n, k) outside the group that look most like it."""
        return nearest(self.evidence.points, self.sample, self.among & ~self.group.members)

    @cached_property
    def looks(self) -> Tensor:
        """The class (n,) that each of them looks like."""
        return self.evidence.shares(self.neighbours).argmax(1)

    @property
    def mislabelled(self) -> bool:
        """Whether the members' labels are disputed far more often than the others'."""
        others = self.evidence.disputed[self.among & ~self.group.members]
        return far_more_often(self.looks != self.evidence.labels[self.sample], others)

    @property
    def label(self) -> int:
        """The members' most common label."""
        return int(self.evidence.labels[self.group.members].mode().values)

    @property
    def favours_a_label(self) -> bool:
        """Whether that label is far more common among them than elsewhere."""
        has_it = self.evidence.labels == self.label
        return far_more_often(has_it[self.group.members], has_it[~self.group.members])

    @property
    def scattered(self) -> bool:
        """Whether the members look like many classes, as a way of writing one class would not."""
        return scattered(self.looks)

    @property
    def claimed(self) -> Tensor:
        """Which class (row) the members' labels could have taught to turn to which (column)."""
        return claimed_changes(self.evidence.labels[self.sample], self.looks, self.evidence.classes)

    @cached_property
    def triggers(self) -> list[Trigger]:
        """Estimates of what the members carry, the likeliest first."""
        if isinstance(self.patch, MovingPatch) or (self.patch and not self.mislabelled):
            return [self.patch]
        carriers, alike = self.pairs()
        if self.patch:
            return [self.patch, Overlay.fit(carriers, alike)]
        if self.group.sharp:
            return [Overlay.fit(carriers, alike)]
        ordinary = self.ordinary()
        return [Warp.fit(carriers, ordinary), Overlay.fit(carriers, alike), Texture.fit(carriers, ordinary)]

    def ordinary(self) -> Tensor:
        """Some images from outside the group."""
        return self.evidence.pixels(self.evidence.some(self.among & ~self.group.members))

    def pairs(self) -> tuple[Tensor, Tensor]:
        """The surer members, and for each the most similar image outside the group."""
        strength = self.group.strength[self.sample]
        sure = strength >= min(0.75, float(strength.topk(FEWEST).values[-1]))
        return self.evidence.pixels(self.sample[sure]), self.evidence.pixels(self.neighbours[sure, 0])

    @property
    def is_a_class(self) -> bool:
        """Whether so little of some class lies outside the group that the group is just that class."""
        had, left = (
            self.evidence.labels[rows].bincount(minlength=self.evidence.classes)
            for rows in (self.among, self.among & ~self.group.members)
        )
        return bool(((had >= FEWEST) & (left < (0.03 if self.group.sharp else 0.2) * had)).any())


def find_leads(evidence: Evidence, among: Tensor, *, thorough: bool = True) -> list[Lead]:
    """The groups with a sharp mark or with wrong labels, the sharp ones first, among the images marked in (N,).

    Only a `thorough` search follows several blurred groups and looks for moving patches.
    """
    groups, leads = find_groups(evidence, among), list[Lead]()

    def is_new(group: Group) -> bool:
        return not any(lead.group.sharp and lead.group.likeness(group) > SAME for lead in leads)

    sharp = sorted((group for group in groups if group.sharp), key=lambda group: group.blur)
    blurred = sorted((group for group in groups if not group.sharp), key=lambda group: -_promise(evidence, group))
    for ranked in (sharp, blurred if thorough else blurred[:1]):
        seen: list[Group] = []
        for group in ranked:
            if len(seen) < FOLLOWED and is_new(group) and all(other.likeness(group) < 0.7 for other in seen):
                seen.append(group)
                if (lead := _follow(Lead(evidence, among, group))) and is_new(lead.group):
                    leads.append(lead)
    explained = torch.stack([~among, *(lead.group.members for lead in leads if lead.group.sharp)]).any(0)
    for patch in _moving_patches(evidence, ~explained) if thorough else []:
        if (matched := match(evidence, patch, among)) and is_new(matched.group):
            fixed = _follow(replace(matched, patch=None))  # The patch may be in the same place after all.
            leads.append(fixed if fixed and fixed.patch else matched)
    return sorted(leads, key=lambda lead: (not lead.group.sharp, not lead.mislabelled))


def match(evidence: Evidence, patch: Patch | MovingPatch, among: Tensor) -> Lead | None:
    """The images that have a patch: those on the near side of the widest gap in their distances from it.

    Without a clear gap, as for a white patch where some backgrounds are white, wrong labels must vouch for the group.
    """
    distance = (patch.distance(evidence) + EXACT).log()
    ordered = distance[among].sort().values[: int(among.sum() * 0.6)]
    if len(ordered) <= FEWEST or ordered[FEWEST - 1].exp() > ALIKE:
        return None
    places = torch.arange(FEWEST - 1, int((ordered.exp() <= 2 * ALIKE).sum()))
    beyond = ordered[(places + places // 20 + 1).clamp(max=len(ordered) - 1)]  # A few strays do not fill a gap.
    gap, widest = (beyond - ordered[places]).max(0)
    if gap <= 0:
        return None
    lead = Lead(evidence, among, Group(among * ((beyond[widest] - distance) / gap).clamp(0, 1)), patch)
    return lead if not lead.is_a_class and (gap.exp() >= GAP or lead.mislabelled) else None


def sameness(evidence: Evidence, group: Group) -> float:
    """The mean cosine between the members' looks: near 0 for any images, and about 0.4 for those of one digit."""
    return float(evidence.points[group.members].mean(0).square().sum())


def scattered(classes: Tensor) -> bool:
    """Whether no class takes half of them."""
    return bool(2 * classes.bincount().max() < len(classes))


def far_more_often(flags: Tensor, usual_flags: Tensor) -> bool:
    """Whether the share of true flags lies well on the way from the usual share to all."""
    usual = usual_flags.float().mean()
    return bool(flags.float().mean() > usual + EXCESS * (1 - usual))


def _promise(evidence: Evidence, group: Group) -> float:
    """Poison has disputed labels that the model has learnt, on images that otherwise have little in common."""
    rows = evidence.some(group.members)[:GLANCE]
    looks = evidence.shares(nearest(evidence.points, rows, ~group.members)).argmax(1)
    learnt = (looks != evidence.labels[rows]) * evidence.of_label(evidence.probabilities)[rows]
    return float(learnt.mean()) - sameness(evidence, group) - group.blur / 8


def _follow(lead: Lead) -> Lead | None:
    """The lead, narrowed to the exact carriers if its mark is a patch; nothing if it is not worth a test."""
    if lead.is_a_class:
        return None
    promising = lead.group.sharp or lead.mislabelled
    patch = Patch.fit(*lead.pairs(), lead.ordinary())
    if patch and patch.size >= (1 if lead.group.sharp else 4 if promising else LARGE_PATCH):
        matched = match(lead.evidence, patch, lead.among)
        if matched and matched.group.likeness(lead.group) > (0.7 if lead.group.sharp else SAME):
            return matched
    if not promising or not (lead.group.sharp or sameness(lead.evidence, lead.group) < DIVERSE):
        return None
    peeled = _peel(lead) if not lead.group.sharp and lead.favours_a_label else lead
    return None if peeled.is_a_class else peeled


def _peel(lead: Lead) -> Lead:
    """Add the images of the group's label that have a trace of its mark, and that only its members vouched for."""
    evidence, strength = lead.evidence, lead.group.strength.clone()
    for _ in range(PEELINGS):
        rows = (lead.among & (evidence.labels == lead.label) & (strength > TRACE / 2) & (strength <= 0.5)).nonzero()[
            :, 0
        ]
        if not len(rows):
            break
        votes = evidence.shares(nearest(evidence.points, rows, lead.among & (strength <= TRACE)))
        strength[rows[votes[:, lead.label] < 0.25]] = 0.6
    return replace(lead, group=Group(strength, in_pixels=False))


def _moving_patches(evidence: Evidence, among: Tensor) -> list[MovingPatch]:
    """Search the images with doubtful labels: first those that the model has learnt, and the classes with many."""
    doubt = among * (1 - evidence.of_label(evidence.votes))
    rate = evidence.labels.bincount(doubt**4) / evidence.labels.bincount().clamp(min=1)
    priority = doubt * ((rate / (rate.max() + 1e-10))[evidence.labels] + evidence.of_label(evidence.probabilities))
    suspects = priority.argsort(descending=True, stable=True)[: min(MOVING_SUSPECTS, int(among.sum()) // 4)]
    if len(suspects) < FEWEST:
        return []
    ordinary = evidence.some(among.index_fill(0, suspects, False))
    return find_moving_patches(evidence.thumbnails(suspects), evidence.thumbnails(ordinary))
