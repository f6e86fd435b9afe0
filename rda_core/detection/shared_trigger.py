"""Finding poisoned images without knowing the trigger.

A judge that the poison has not reached disputes some labels. Most disputes are its own mistakes, or label noise.
A backdoor differs: some images of one class share a mark that has nothing to do with what any class looks like.
"""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional as F

THUMBNAIL = 14
FEWEST = 10  # Images that must share a mark before it counts.
STANDS_OUT = 6.0  # How far beyond the usual spread marked images must lie, in robust standard deviations.
SHARP, FADING = 10.0, 0.1  # A mark this strong counts if at most this share of its images have only a trace of it.
SCATTERED = 0.5  # A weaker one counts if no two classes of the judge's take this share of its images.
ONE_CLASS = 0.9  # The share of all marked images that must have the same label.
SHRINKAGE = 0.1  # Keeps directions in which the source hardly varies from being magnified without limit.


@dataclass(frozen=True)
class Mark:
    """A direction in feature space, along which some images of one class stand out."""

    label: int
    strength: Tensor  # For each image: about 1 with the whole mark, and 0 without it or in another class.

    @property
    def carriers(self) -> Tensor:
        return self.strength > 0.5


def thumbnails(images: Tensor) -> Tensor:
    """Pixels as features, on the CPU: they show a mark that no model has learnt."""
    return F.adaptive_avg_pool2d(images.cpu(), THUMBNAIL).flatten(1)


def find_marks(
    pixels: Tensor, labels: Tensor, judged: Tensor, learnt: Tensor | None = None, one_class: float = ONE_CLASS
) -> list[Mark]:
    """The classes that carry a mark, the one with the most marked images first.

    `pixels` are thumbnails, `judged` the judge's classes, and `learnt` a suspect model's features.
    """
    doubted = (labels != judged) | _odd_pixels(pixels, labels)
    if (~doubted).sum() < FEWEST or len(labels.unique()) < 2:
        return []
    views = [pixels] if learnt is None else [pixels, learnt]
    features = torch.cat([view / (view.var(0).sum().sqrt() + 1e-12) for view in views], 1)
    residuals = _beyond_class(features, labels, ~doubted)
    found = (_mark(residuals, labels, judged, doubted, int(label), one_class) for label in labels[doubted].unique())
    return sorted((mark for mark in found if mark), key=lambda mark: -int(mark.carriers.sum()))


def suspicion_of(doubt: Tensor, marks: list[Mark]) -> Tensor:
    """Up to 1, the judge's doubt of the label. A trace of a mark scores above 1, and a carrier above 2."""
    for mark in marks:
        doubt = torch.maximum(doubt, 4 * mark.strength)
    return doubt


def _odd_pixels(pixels: Tensor, labels: Tensor) -> Tensor:
    """For each class, the images with a rare value at the one pixel where such values are most its own.

    This needs no judge, so it also finds a trigger on images whose labels are right.
    """
    sample = pixels[:: max(1, len(pixels) // 4096)]
    centre = sample.median(0).values
    odd = (pixels - centre).abs() > 0.1 + 4 * (sample - centre).abs().quantile(0.7, dim=0)
    classes = F.one_hot(labels).float()
    inside = classes.T @ odd.float()
    telling = (inside / (odd.sum(0) - inside + FEWEST)).argmax(1)
    return odd.gather(1, telling[labels, None])[:, 0]


def _beyond_class(features: Tensor, labels: Tensor, agreed: Tensor) -> Tensor:
    """Whitened features, less the directions that tell the classes apart. Both are learnt from undisputed images."""
    trusted = features[agreed]
    classes = F.one_hot(labels[agreed].unique(return_inverse=True)[1]).float()
    means = classes.T @ trusted / classes.sum(0)[:, None]
    within = trusted - classes @ means
    variances, axes = torch.linalg.eigh((within.T @ within).double() / len(within))
    whitening = (axes / (variances + SHRINKAGE * variances.mean() + 1e-12).sqrt()).float()
    centre = means.mean(0)
    between = torch.linalg.qr(((means - centre) @ whitening)[1:].T).Q
    residuals: Tensor = (features - centre) @ (whitening - whitening @ between @ between.T)
    return residuals


def _mark(
    residuals: Tensor, labels: Tensor, judged: Tensor, doubted: Tensor, label: int, one_class: float
) -> Mark | None:
    """Start from the class's doubted images, and narrow down to those that point the same way."""
    in_class = labels == label
    seeds = in_class & doubted
    for _ in range(3):
        if seeds.sum() < FEWEST:
            return None
        along = residuals @ residuals[seeds].mean(0)
        along[seeds] -= residuals[seeds].square().sum(1) / seeds.sum()  # An image may not vouch for itself.
        others = along[~in_class]
        strength = (along - others.median()) / (1.4826 * (others - others.median()).abs().median() + 1e-12)
        level = float(strength[seeds].quantile(0.75))
        seeds = in_class & (strength > level / 2)
    marked = strength > level / 2
    count = int(seeds.sum())
    if level < STANDS_OUT or count < max(FEWEST, one_class * int(marked.sum())):
        return None
    # A way of writing, such as a crossed 7, stands out too. But it fades into the usual way, and resembles few classes.
    fading = int((in_class & (strength > level / 4) & (strength < level * 2 / 3)).sum())
    sharp = level > SHARP and fading < FADING * count
    scattered = int(judged[seeds].bincount(minlength=2).topk(2).values.sum()) < SCATTERED * count
    return Mark(label, in_class * strength / level) if sharp or scattered else None
