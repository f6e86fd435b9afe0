"""Random changes to a batch of images that leave its labels true.

Every draw comes from the caller's CPU generator, so blocks that train side by side in threads
stay reproducible and a run draws the same numbers on every device.
"""

from functools import cache

import torch
from torch import Tensor
from torch.nn import functional

# Largest log zoom, log aspect ratio, rotation, shear, and two shifts (an image is 2 wide).
GLYPH_LIMITS = (0.4, 0.25, 0.15, 0.3, 0.14, 0.14)
GENTLE_LIMITS = (0.1, 0.05, 0.1, 0.1, 0.06, 0.06)
ELASTIC_LIMIT = 0.1
PHOTO_LIMITS = (0.15, 0.1, 0.0, 0.0, 0.2, 0.2)
BLUR = 1.2  # In pixels.
UNTOUCHED_SHARE = 0.15


def augment(images: Tensor, kind: str, generator: torch.Generator) -> Tensor:
    """Return a randomly changed copy of float NCHW images in [0, 1].

    ``affine`` bends grey glyphs, ``tones`` also recolours them, ``gentle`` bends them a little, and ``photo`` flips
    and crops.
    A share of the images stays as it is, so that a model also meets what it will be tested on.
    """
    if kind == "none":
        return images
    if kind == "photo":
        changed = _warp(images, PHOTO_LIMITS, generator, mirror=True)
    elif kind == "affine":
        changed = _restroke(_warp(images, GLYPH_LIMITS, generator, elastic=ELASTIC_LIMIT), generator)
    elif kind == "gentle":
        changed = _warp(images, GENTLE_LIMITS, generator, elastic=ELASTIC_LIMIT / 2)
    elif kind == "tones":
        changed = _recolour(augment(images, "affine", generator), generator)
    else:
        raise ValueError(f"unknown augmentation {kind!r}")
    untouched = _uniform(images, generator, 1, 1, 1).abs() < UNTOUCHED_SHARE
    return torch.where(untouched, images, changed)


def under_attack(kind: str) -> str:
    """The augmentation for target images that are also attacked: blurred or faded strokes would not outlast ε."""
    return "gentle" if kind in ("affine", "tones") else kind


def _uniform(images: Tensor, generator: torch.Generator, *shape: int) -> Tensor:
    """Draw an array of this shape from U(-1, 1) for each image."""
    return (torch.rand(len(images), *shape, generator=generator) * 2 - 1).to(images)


def _smooth_field(images: Tensor, generator: torch.Generator, channels: int, knots: int) -> Tensor:
    """Draw a field in [-1, 1] for each image that varies slowly across it."""
    coarse = _uniform(images, generator, channels, knots * knots)
    if max(images.shape[2:]) > 64:  # The matrix would take up to hundreds of megabytes.
        return _enlarged(coarse.unflatten(2, (knots, knots)), *images.shape[2:])
    return (coarse @ _tents(knots, *images.shape[2:]).to(images)).view(-1, channels, *images.shape[2:])


@cache
def _tents(knots: int, height: int, width: int) -> Tensor:
    """Bilinear enlargement as a matrix, which is several times faster for a batch of small images."""
    return _enlarged(torch.eye(knots * knots).view(-1, 1, knots, knots), height, width).flatten(1)


def _enlarged(coarse: Tensor, height: int, width: int) -> Tensor:
    return functional.interpolate(coarse, (height, width), mode="bilinear", align_corners=True)


@cache
def _places(height: int, width: int) -> Tensor:
    """The x, y and 1 of every pixel, as three rows."""
    grid = functional.affine_grid(torch.eye(2, 3)[None], [1, 1, height, width], align_corners=False)
    return functional.pad(grid.view(-1, 2).T, (0, 0, 0, 1), value=1)


def _warp(
    images: Tensor,
    limits: tuple[float, ...],
    generator: torch.Generator,
    elastic: float = 0.0,
    mirror: bool = False,
) -> Tensor:
    draws = _uniform(images, generator, len(limits)) * images.new_tensor(limits)
    zoom, aspect, angle, shear, shift_x, shift_y = draws.unbind(1)
    width, height = (zoom + aspect).exp(), zoom.exp()
    if mirror:
        width = width * _uniform(images, generator).sign()
    cos, sin = angle.cos(), angle.sin()
    rows = (width * cos, height * (shear - sin), shift_x, width * sin, height * cos, shift_y)
    grid = (torch.stack(rows, 1).view(-1, 3) @ _places(*images.shape[2:]).to(images)).view(-1, 2, *images.shape[2:])
    if elastic:
        grid.add_(_smooth_field(images, generator, 2, 4), alpha=elastic)
    # Repeating the border suits any background; zeros would frame dark ink on white paper in black.
    return functional.grid_sample(images, grid.permute(0, 2, 3, 1), padding_mode="border", align_corners=False)


def _restroke(images: Tensor, generator: torch.Generator) -> Tensor:
    """Blur half of the images, as a coarser scanner would, and press the pen harder on all."""
    blurred = _blur_matrix(images, 2) @ images @ _blur_matrix(images, 3).T
    images = images.lerp(blurred, (1.5 * _uniform(images, generator, 1, 1, 1)).clamp(0, 1))
    paper = images.mean((1, 2, 3), keepdim=True).round()  # Black or white.
    pressure = (0.6 * _uniform(images, generator, 1, 1, 1).abs()).exp()
    return paper.lerp(images, pressure).clamp_(0, 1)


def _blur_matrix(images: Tensor, axis: int) -> Tensor:
    places = torch.arange(images.shape[axis]).to(images)
    return (-(((places[:, None] - places) / BLUR) ** 2) / 2).softmax(1)


def _recolour(images: Tensor, generator: torch.Generator) -> Tensor:
    """Mix each image's channels at random (signs too), then light it unevenly."""
    channels = images.shape[1]
    mixing = _uniform(images, generator, channels, channels)
    mixed = (mixing @ images.flatten(2)).view_as(images)
    mixed = mixed - mixed.mean((2, 3), keepdim=True)
    mixed = mixed / (mixed.abs().amax((1, 2, 3), keepdim=True) + 1e-6)
    contrast = 0.55 + 0.35 * _uniform(images, generator, 1, 1, 1)
    base = 0.5 + 0.25 * _uniform(images, generator, channels, 1, 1)
    light = sum(
        contrast * 0.35 * _uniform(images, generator, 1, 1, 1) * _smooth_field(images, generator, 1, k)
        for k in (3, 7, 14)
    )
    return (base + contrast * mixed + light).clamp(0, 1)
