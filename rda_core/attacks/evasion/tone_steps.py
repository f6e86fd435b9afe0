"""An attack for networks that begin with a steep tone curve: it steps evenly through the curve's output.

Even steps in pixel values mostly land on the curve's flat parts, and make such a network look more robust than it is.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from rda_core.attacks.evasion.gradient import Ball, Objective, descend
from rda_core.models.convnet import Contrast

KNOTS = 5  # Across the field whose sign gives a patchy start.
BLURRED = 0.6  # The share of a patchy attack's steps that follow the blurred gradient.


def curve_of(model: nn.Module) -> Contrast | None:
    """The model's tone curve, if it has one."""
    return next((module for module in model.modules() if isinstance(module, Contrast)), None)


def through_curve(
    model: nn.Module,
    images: Tensor,
    epsilon: float,
    objective: Objective,
    sizes: Sequence[float],
    generator: torch.Generator,
    stop_unless: Tensor | None = None,
    *,
    patchy: bool = False,
) -> Tensor:
    """L∞ PGD from a random start. Each size is a share of the range of tones that a pixel can reach.

    A `patchy` attack starts from light and dark patches, and at first moves neighbouring pixels together. That can
    erase or add a whole piece of a stroke, where no single pixel's gradient leads.
    """
    curve = curve_of(model) or Contrast().to(images.device)
    low, high = curve((images - epsilon).clamp(min=0)), curve((images + epsilon).clamp(max=1))

    def rule(step: int, rows: Tensor, current: Tensor, values: Tensor, gradient: Tensor) -> Tensor:
        least, most = (low, high) if len(rows) == len(images) else (low[rows], high[rows])
        if patchy and step < BLURRED * len(sizes):
            gradient = F.avg_pool2d(gradient * (most - least) / curve.slope(current), 3, 1, 1)
        return curve.inverse(
            curve(current).addcmul(most - least, gradient.sign(), value=sizes[step]).clamp(least, most)
        )

    if patchy:
        field = torch.rand(*images.shape[:2], KNOTS, KNOTS, generator=generator)
        shares = F.interpolate(field, images.shape[2:], mode="bilinear").round()
    else:
        shares = torch.rand(images.shape, generator=generator)
    start = curve.inverse(low.lerp(high, shares.to(images)))
    return descend(model, images, start, Ball(epsilon), objective, rule, len(sizes), stop_unless)
