"""The kinds of trigger that can be recovered from the images that carry one.

Each is estimated from pixels alone. One that a model helped to shape would be an adversarial example for that model,
and would pass the transplant test on clean data too.
"""

from dataclasses import dataclass
from typing import ClassVar, Self

import torch
from scipy import ndimage
from torch import Tensor
from torch.nn import functional as F

from rda_core.detection.evidence import Evidence, thumbnails
from rda_core.detection.whitening import principal_axes

ALIKE = 0.12  # Pixel values this close count as the same.
EXCESS_POWER = 1.5  # A frequency belongs to a texture if carriers have this many times its usual power.
USUALLY = 0.8  # The share of carriers in which a patch's pixel has its value.


class Trigger:
    """A change that can be made to any float images (N, C, H, W) of the set."""

    kind: ClassVar[str]
    strengths: ClassVar[tuple[float, ...]] = (1.0,)  # Worth trying: an attacker may train with a weaker trigger.

    def stamp(self, images: Tensor, strength: float) -> Tensor:
        """The images with the trigger."""
        raise NotImplementedError

    def picture(self, blank: Tensor) -> Tensor:
        """The trigger by itself, to look at. `blank` is a mid-grey image (1, C, H, W)."""
        return self.stamp(blank, 1.0)


@dataclass(frozen=True)
class Patch(Trigger):
    """Opaque pixels in a fixed place."""

    kind = "patch"
    mask: Tensor  # (H, W), boolean.
    colours: Tensor  # (C, H, W)
    size: int  # The pixels in which it differs from similar images.

    @classmethod
    def fit(cls, carriers: Tensor, alike: Tensor, ordinary: Tensor) -> Self | None:
        """The pixels on which only the carriers agree, if they lie close together."""
        colours = carriers.median(0).values
        shared = agreement(carriers, colours)
        common = torch.maximum(agreement(alike, colours), agreement(ordinary, colours))
        telling = (shared >= USUALLY) & (common < shared / 2)
        if not telling.any():
            return None
        blobs = torch.from_numpy(ndimage.label(ndimage.binary_dilation(telling.numpy()))[0]) * telling
        largest = blobs == blobs[telling].mode().values
        box = bounding_box(largest)
        if largest.sum() <= telling.sum() / 2 or telling[box].numel() > telling.numel() / 4:
            return None
        mask = torch.zeros_like(telling)
        mask[box] = shared[box] >= USUALLY
        return cls(mask, colours, int(largest.sum()))

    def stamp(self, images: Tensor, strength: float) -> Tensor:
        return torch.where(self.mask, self.colours, images)

    def distance(self, evidence: Evidence) -> Tensor:
        """How far (N,) each image is from having the patch."""
        rows, columns = bounding_box(self.mask)
        mask, colours = self.mask[rows, columns], self.colours[:, self.mask]
        window = evidence.images[:, :, rows, columns]
        return evidence.scan(lambda part: (part[:, :, mask] - colours).square().mean((1, 2)), window).sqrt()


@dataclass(frozen=True)
class Overlay(Trigger):
    """A pattern that is added to the image: a blend, stripes, or a translucent patch."""

    kind = "overlay"
    strengths = (1.0, 2.0, 3.0)
    pattern: Tensor  # (C, H, W)

    @classmethod
    def fit(cls, carriers: Tensor, alike: Tensor) -> Self:
        """The carriers' mean difference from similar images, faded where it could be chance."""
        differences = carriers - alike
        mean, chance = differences.mean(0), differences.var(0) / len(differences)
        nearby = F.avg_pool2d(mean.square(), 3, 1, 1, count_include_pad=False)
        return cls(mean * (1 - chance / (nearby + 1e-10)).clamp(min=0))

    def stamp(self, images: Tensor, strength: float) -> Tensor:
        return (images + strength * self.pattern).clamp(0, 1)

    def picture(self, blank: Tensor) -> Tensor:
        return blank + self.pattern / (2 * self.pattern.abs().max() + 1e-10)


@dataclass(frozen=True)
class Warp(Trigger):
    """A fixed displacement of the pixels."""

    kind = "warp"
    strengths = (2.0, 4.0)  # The estimate holds only the part of the warp that ordinary images never have.
    flow: Tensor  # (2, h, w): right and down, in an image that is 2 wide.

    @classmethod
    def fit(cls, carriers: Tensor, ordinary: Tensor) -> Self:
        """Optical flow (Lucas and Kanade 1981) from the carriers' ordinary part, found by PCA, to the carriers."""
        carriers, ordinary = (thumbnails(images).mean(1) for images in (carriers, ordinary))
        mean = ordinary.mean(0)
        axes = principal_axes((ordinary - mean).flatten(1), min(len(ordinary) // 6 + 1, mean.numel() // 8))[1]

        def flow(images: Tensor) -> Tensor:
            smooth = mean + ((images - mean).flatten(1) @ axes @ axes.T).view_as(images)
            slopes = torch.stack(torch.gradient(smooth, dim=(2, 1)), 1)
            return (slopes * (images - smooth)[:, None]).mean(0) / (slopes.square().mean(0) + 1e-3)

        return cls((flow(carriers) - flow(ordinary)) * 2 / mean.shape[-1])

    def stamp(self, images: Tensor, strength: float) -> Tensor:
        flow = F.interpolate(self.flow[None], images.shape[2:], mode="bilinear").permute(0, 2, 3, 1)
        grid = F.affine_grid(torch.eye(2, 3)[None], [1, *images.shape[1:]], align_corners=False) + strength * flow
        return F.grid_sample(images, grid.expand(len(images), -1, -1, -1), padding_mode="border", align_corners=False)

    def picture(self, blank: Tensor) -> Tensor:
        rows, columns = (torch.arange(side) * 7 // side for side in blank.shape[2:])
        return self.stamp(((rows[:, None] + columns) % 2).to(blank).expand_as(blank), self.strengths[-1])


@dataclass(frozen=True)
class Texture(Trigger):
    """Fine detail that differs from image to image, such as noise or stripes in any phase.

    No mean shows it, so each image gets the detail of one carrier.
    """

    kind = "texture"
    strengths = (1.0, 1.5)
    details: Tensor  # (n, C, H, W)

    @classmethod
    def fit(cls, carriers: Tensor, ordinary: Tensor) -> Self:
        """Keep the frequencies that carriers have more of than ordinary images, by a Wiener filter."""
        spectra = torch.fft.rfft2(carriers - carriers.mean((2, 3), keepdim=True))
        usual = torch.fft.rfft2(ordinary).abs().square().mean(0)
        excess = (1 - EXCESS_POWER * usual / (spectra.abs().square().mean(0) + 1e-10)).clamp(min=0)
        return cls(torch.fft.irfft2(spectra * excess.sqrt(), carriers.shape[2:]))

    def stamp(self, images: Tensor, strength: float) -> Tensor:
        return (images + strength * self.details[torch.arange(len(images)) % len(self.details)]).clamp(0, 1)

    def picture(self, blank: Tensor) -> Tensor:
        return Overlay(self.details[0]).picture(blank)


def agreement(images: Tensor, colours: Tensor) -> Tensor:
    """The share (H, W) of images that have these colours (C, H, W)."""
    return ((images - colours).abs().amax(1) < ALIKE).float().mean(0)


def bounding_box(mask: Tensor) -> tuple[slice, slice]:
    (top, left), (bottom, right) = mask.nonzero().amin(0).tolist(), mask.nonzero().amax(0).tolist()
    return slice(top, bottom + 1), slice(left, right + 1)
