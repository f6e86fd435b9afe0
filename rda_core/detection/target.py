"""The audit of the unlabelled target. Triggered images could pass the backdoor on to a student."""

from collections.abc import Sequence

import torch
from torch import Tensor

from rda_core.detection.evidence import Evidence
from rda_core.detection.leads import LARGE_PATCH, Lead, far_more_often, find_leads, match, scattered
from rda_core.detection.proof import Finding
from rda_core.models.network import Network

FEWEST_IMAGES = 50
HIJACKED = 0.8  # The share of a blurred group that the undefended model must give one class.
ONE_OBJECT = 16  # Fewer images than this, if they look alike, may be several shots of one thing.


def triggered_in_target(evidence: Evidence, backdoors: Sequence[Finding] = (), twin: Network | None = None) -> Tensor:
    """Which target images (N,) carry a trigger.

    Args:
        evidence: The target, labelled by the undefended model.
        backdoors: Those that were confirmed in the source.
        twin: The model that was trained without them.
    """
    everything, found = torch.ones(len(evidence), dtype=torch.bool), torch.zeros(len(evidence), dtype=torch.bool)
    if len(evidence) < FEWEST_IMAGES:
        return found
    for patch in (finding.lead.patch for finding in backdoors if finding.lead.patch):
        if lead := match(evidence, patch, everything):
            found |= lead.group.members
    second = Evidence.gather(evidence.images, None, twin, evidence.compute).labels if twin else None
    for lead in find_leads(evidence, ~found, thorough=twin is not None):
        telling = _misleads(lead) or (second is not None and _parts_the_twins(lead, second))
        if telling and (lead.scattered or lead.group.members.sum() >= ONE_OBJECT):
            found |= lead.group.members
    return found


def _misleads(lead: Lead) -> bool:
    """Whether a sharp mark sends images of several classes to one."""
    exact = lead.patch is not None and lead.patch.mask.sum() >= LARGE_PATCH
    return lead.group.sharp and lead.favours_a_label and (bool(exact) or lead.scattered)


def _parts_the_twins(lead: Lead, second: Tensor) -> bool:
    """Whether the group is where the backdoored model and its twin, whose answers are `second` (N,), differ."""
    differ, members = second != lead.evidence.labels, lead.group.members
    # Two models also differ on images that are merely hard, but they do not then give them all one class.
    hijacked = (lead.evidence.labels[members] == lead.label).float().mean() > HIJACKED and scattered(second[members])
    return far_more_often(differ[members], differ[~members]) and (lead.group.sharp or bool(hijacked))
