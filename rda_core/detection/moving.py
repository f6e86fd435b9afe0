"""A patch that is in a new place in each image. No fixed direction shows it, so it is searched for by its look."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional as F

from rda_core.detection.evidence import Evidence, thumbnails
from rda_core.detection.groups import FEWEST
from rda_core.detection.triggers import USUALLY, Trigger, agreement, bounding_box
from rda_core.detection.whitening import Whitening

WINDOWS = (3, 5)  # The sides of the pieces that are tried, in a thumbnail's pixels.
MARGIN = 3  # How far the patch may reach beyond such a piece.
CLOSER = 0.4  # A piece is shared if suspects come this much closer to it than nearly all other images do.


@dataclass(frozen=True)
class MovingPatch(Trigger):
    """Opaque pixels in any place, at the scale of a thumbnail."""

    kind = "moving patch"
    mask: Tensor  # (h, w), boolean.
    colours: Tensor  # (C, h, w)

    def stamp(self, images: Tensor, strength: float) -> Tensor:
        scale = images.shape[-1] / thumbnails(images[:1]).shape[-1]
        layers = F.interpolate(torch.cat([self.mask[None], self.colours])[None], scale_factor=scale)[0]
        height, width = layers.shape[1:]
        room = torch.tensor([images.shape[2] - height + 1, images.shape[3] - width + 1])
        places = (torch.rand(len(images), 2, generator=torch.Generator().manual_seed(0)) * room).long()
        stamped = images.clone()
        for image, (top, left) in zip(stamped, places.tolist(), strict=True):
            image[:, top : top + height, left : left + width].lerp_(layers[1:], layers[:1])
        return stamped

    def distance(self, evidence: Evidence) -> Tensor:
        """How far (N,) each image is from having the patch somewhere."""
        pieces = self.colours[None]
        return evidence.scan(lambda part: _distances(part, pieces, self.mask).amin((1, 2, 3)), evidence.small).sqrt()


def find_moving_patches(suspects: Tensor, ordinary: Tensor) -> list[MovingPatch]:
    """Try the oddest piece of each suspect on the other suspects. Both arguments are thumbnails (N, C, H, W)."""
    if len(suspects) < FEWEST or min(suspects.shape[2:]) < 2 * max(WINDOWS):
        return []
    oddness = Whitening.fit(ordinary)(suspects).view_as(suspects).abs().sum(1, keepdim=True)
    found = []
    for side in WINDOWS:
        whole = torch.ones(side, side, dtype=torch.bool)
        pieces = _cut(suspects, F.avg_pool2d(oddness, side, 1), side, 0)
        inside, outside = (
            torch.cat([_distances(part, pieces, whole).amin((2, 3)) for part in images.split(16)]).sqrt()
            for images in (suspects, ordinary[: len(suspects)])
        )
        usual = outside.quantile(0.1, 0)
        ratio = (inside.kthvalue(FEWEST, 0).values + 0.01) / (usual + 0.01)
        best = int(ratio.argmin())
        if ratio[best] < CLOSER:
            carriers = suspects[inside[:, best] + 0.01 < CLOSER * (usual[best] + 0.01)]
            around = _cut(carriers, -_distances(carriers, pieces[best, None], whole), side, MARGIN)
            found += _outline(around, ordinary.median(0).values.flatten(1).median(1).values)
    return found


def _outline(around: Tensor, background: Tensor) -> list[MovingPatch]:
    """The patch on which aligned cut-outs agree, less the plain background about it."""
    colours = around.nanmedian(0).values.nan_to_num()
    shared = agreement(around, colours) >= USUALLY
    telling = shared & (agreement(background.view(1, -1, 1, 1), colours) == 0)
    if not telling.any():
        return []
    rows, columns = bounding_box(telling)
    return [MovingPatch(shared[rows, columns], colours[:, rows, columns])]


def _cut(images: Tensor, scores: Tensor, side: int, margin: int) -> Tensor:
    """From each image, the square at its highest score (N, 1, h, w), with a margin that is NaN past the edge."""
    framed, span = F.pad(images, (margin,) * 4, value=torch.nan), side + 2 * margin
    places = (divmod(place, scores.shape[3]) for place in scores.flatten(1).argmax(1).tolist())
    return torch.stack([image[:, y : y + span, x : x + span] for image, (y, x) in zip(framed, places, strict=True)])


def _distances(images: Tensor, pieces: Tensor, mask: Tensor) -> Tensor:
    """The mean squared difference (N, P, h, w) of each piece from each place of each image, within the mask."""
    weights = (mask / (mask.sum() * images.shape[1])).expand(1, images.shape[1], -1, -1)
    constant = (pieces.square() * weights).sum((1, 2, 3))
    return F.conv2d(images, -2 * pieces * weights, constant).add_(F.conv2d(images.square(), weights)).clamp_(min=0)
