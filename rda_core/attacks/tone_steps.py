"""An attack for networks that begin with a steep tone curve: it steps evenly through the curve's output.

Even steps in pixel values mostly land on the curve's flat parts, and make such a network look more robust than it is.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from rda_core.attacks.evasion import Ball, Objective, descend
from rda_core.models.convnet import Contrast


def curve_of(model: nn.Module) -> Contrast | None:
    return next((module for module in model.modules() if isinstance(module, Contrast)), None)


def through_curve(
    model: nn.Module,
    images: Tensor,
    epsilon: float,
    objective: Objective,
    sizes: Sequence[float],
    generator: torch.Generator,
    stop_unless: Tensor | None = None,
) -> Tensor:
    """L∞ PGD from a random start. Each size is a share of the range of tones that a pixel can reach."""
    curve = curve_of(model) or Contrast().to(images.device)
    low, high = curve((images - epsilon).clamp(min=0)), curve((images + epsilon).clamp(max=1))

    def rule(step: int, rows: Tensor, current: Tensor, values: Tensor, gradient: Tensor) -> Tensor:
        least, most = (low, high) if len(rows) == len(images) else (low[rows], high[rows])
        return curve.inverse(
            curve(current).addcmul(most - least, gradient.sign(), value=sizes[step]).clamp(least, most)
        )

    start = curve.inverse(low.lerp(high, torch.rand(images.shape, generator=generator).to(images)))
    return descend(model, images, start, Ball(epsilon), objective, rule, len(sizes), stop_unless)
