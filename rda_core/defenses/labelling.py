"""Labelling the target without target labels: choose the teachers, then correct their answers on the neighbour graph.

These are pure functions of probabilities and a graph; docs/defense.md explains each correction. Nothing
here assumes that the classes are balanced or all present.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor
from torch.nn import functional as F

from rda_core.defenses.neighbours import Graph

MOST_ONWARD = 0.98  # A random walk's chance to go on: at most 50 steps on average.
VETO, LEAST_PROBABILITY = 0.15, 1e-4  # Neighbours overrule a certain teacher at odds of 1e-4 ** -0.15, or 4 to 1.
LEAD = 2  # In standard errors. By one, a vote of undertrained heads often leads just because it is smoother.
CLEAR_CUT = 0.1  # Above this the graph has no clear clusters, and equal classes would only merge and split real ones.
CUT_PER_NAT = 0.04  # Parting two merged classes cuts about 2% of their edges, halving a true one about 5%; ln 2 each.

type Correction = Literal["none", "smoothed", "lifted", "equalized"]


@dataclass(frozen=True)
class Labelling:
    """The target's labels, and how they were chosen."""

    probabilities: Tensor  # (N, C)
    scores: dict[str, float]  # The label-free score of each possible teacher's own answers.
    teachers: tuple[str, ...]  # Those whose probabilities were averaged.
    score: float  # Of that average, before the correction: afterwards good and bad labels score alike.
    correction: Correction
    changed: float  # The share of labels that the correction changed.


def label_free_score(labels: Tensor, graph: Graph) -> float:
    """How often neighbours get the same label (N,): 1 if always, 0 if no more often than by chance.

    This is Cohen's κ over the graph's edges, so giving every image one label scores 0.
    """
    return 1 - graph.cut(labels)


def margin_of_error(score: float, images: int) -> float:
    """One standard error of a score, counted by images, since an image's edges stand or fall together."""
    return math.sqrt(max(score * (1 - score), 1 / images) / images)


def label_target(teachers: Mapping[str, Tensor], graph: Graph) -> Labelling:
    """Choose or mix the teachers by the label-free score, and correct their answers where the graph bears it out.

    Args:
        teachers: Each model's class probabilities (N, C) for the same target images, by name.
        graph: Those images' neighbours, by features that the source had no part in.
    """
    scores = {name: label_free_score(probabilities.argmax(1), graph) for name, probabilities in teachers.items()}

    def mean(names: list[str]) -> Tensor:
        return torch.stack([teachers[name].float() for name in names]).mean(0)

    # Greedy ensemble selection (Caruana et al. 2004): from the best down, a teacher joins if the score clearly rises.
    # The first teacher has learnt from the most data, so another must be clearly better to go ahead of it.
    first = next(iter(scores))
    lead = LEAD * margin_of_error(scores[first], len(graph.nearest))
    best, *others = sorted(scores, key=lambda name: -scores[name] - lead * (name == first))
    taken, score = [best], scores[best]
    for name in others:
        together = label_free_score(mean([*taken, name]).argmax(1), graph)
        if together > score + margin_of_error(score, len(graph.nearest)):
            taken, score = [*taken, name], together

    mixed = mean(taken)
    correction, corrected = correct(mixed, graph)
    changed = float((corrected.argmax(1) != mixed.argmax(1)).float().mean())
    return Labelling(corrected, scores, tuple(taken), score, correction, changed)


def correct(probabilities: Tensor, graph: Graph) -> tuple[Correction, Tensor]:
    """The boldest correction of a teacher's probabilities (N, C) that the graph bears out, and its name.

    With p the probabilities and D their diffusion, the candidates are, each row normalized:

        equalized   rounds of D and Sinkhorn's scaling to equal classes; brings back a class that p misses altogether
        lifted      smoothed / the class's mean D(p); helps a class that p neglects (Zhu et al. 2003)
        smoothed    D(p) · p^VETO; mends scattered mistakes
        none        p

    Lifting a class that really is rare or absent splits other classes' clusters, which shows as more cut edges.
    """
    own_cut = graph.cut(probabilities.argmax(1))
    diffused = _diffuse(probabilities, graph)
    plain = diffused.argmax(1)

    equalized = _equalize(probabilities, graph)
    labels = equalized.argmax(1)
    allowance = CUT_PER_NAT * (_entropy(labels) - _entropy(plain))
    clearer = graph.cut(labels) < min(CLEAR_CUT, own_cut / 2, graph.cut(plain) + allowance)
    if clearer and _least_staying(plain, labels) >= 1 / 10:
        for _ in range(2):  # Real classes are not quite equal: let a cluster take back what was forced out of it.
            equalized = _diffuse(F.one_hot(equalized.argmax(1), equalized.shape[1]).float(), graph)
        return "equalized", equalized

    smoothed = _vetoed(diffused, probabilities)
    candidates: dict[Correction, Tensor] = {"smoothed": smoothed}
    lifted = F.normalize(smoothed / (diffused.mean(0) + 1e-9), p=1)
    if _least_staying(plain, lifted.argmax(1)) >= 1 / 3:
        candidates["lifted"] = lifted
    cuts = {name: graph.cut(candidate.argmax(1)) for name, candidate in candidates.items()}
    best = min(cuts, key=lambda name: cuts[name])
    if cuts[best] < own_cut - margin_of_error(1 - own_cut, len(probabilities)):
        return best, candidates[best]
    return "none", probabilities


def student_falls_short(student: Tensor, baseline: Tensor, taught: Tensor, graph: Graph) -> bool:
    """Whether a student's labels (N,) are worse than the undefended model's by both signs that need no true labels.

    They score clearly lower, and they are further from the labels that it was taught. One sign is not enough, since
    doing without the student brings the backdoor back.
    """
    score = label_free_score(baseline, graph)
    lower = label_free_score(student, graph) < score - margin_of_error(score, len(student))
    return lower and bool((student != taught).sum() > (baseline != taught).sum())


def smooth(probabilities: Tensor, graph: Graph) -> Tensor:
    """Mix each image's probabilities (N, C) with its neighbours', but let a confident answer resist them."""
    return _vetoed(_diffuse(probabilities, graph), probabilities)


def most_confident(probabilities: Tensor, share: float) -> Tensor:
    """The rows of the surest share of each class. One threshold for all classes would drop the hard ones whole."""
    confidence, labels = probabilities.max(1)
    classes = [(labels == label).nonzero()[:, 0] for label in labels.unique()]
    return torch.cat([rows[confidence[rows].topk(math.ceil(share * len(rows))).indices] for rows in classes])


def _diffuse(probabilities: Tensor, graph: Graph) -> Tensor:
    """Far where the graph bears the labels out, little where not: if a share a is right, a² of the edges agree."""
    return graph.diffuse(probabilities, min(MOST_ONWARD, math.sqrt(graph.agreement(probabilities.argmax(1)))))


def _vetoed(diffused: Tensor, probabilities: Tensor) -> Tensor:
    return F.normalize(diffused * (probabilities + LEAST_PROBABILITY) ** VETO, p=1)


def _equalize(probabilities: Tensor, graph: Graph) -> Tensor:
    """Cubing sharpens what diffusion blurs, so that the borders between classes move to where few edges are."""
    equalized = _diffuse(_sinkhorn(probabilities), graph)
    for _ in range(6):
        equalized = _diffuse(_sinkhorn(_vetoed(equalized**3, probabilities)), graph)
    return equalized


def _sinkhorn(probabilities: Tensor) -> Tensor:
    """Weigh the classes so that each gets the same total probability."""
    probabilities = probabilities + 1e-20
    for _ in range(20):
        probabilities = F.normalize(probabilities / probabilities.mean(0), p=1)
    return probabilities


def _entropy(labels: Tensor) -> float:
    return float(torch.special.entr(torch.bincount(labels) / len(labels)).sum())


def _least_staying(before: Tensor, after: Tensor) -> float:
    """The fewest images that a common class keeps, as a share of an average class.

    No cut shows a whole cluster changing its name, as one does when noisy source labels leave a strong runner-up.
    Equalizing is allowed to move more than lifting, since it is meant for teachers that merge several classes.
    """
    sizes = torch.bincount(before)
    staying = torch.bincount(before[before == after], minlength=len(sizes))
    average = len(before) / len(sizes)
    return float(staying[sizes > average / 2].min()) / average
