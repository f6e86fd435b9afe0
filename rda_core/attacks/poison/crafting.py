"""The adversarial half of the clean-label backdoor (Turner et al. 2019): hide the class, so the patch is learnt."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from rda_core.attacks.evasion.gradient import Ball, cross_entropy, descend
from rda_core.data.pair import Images, Labels
from rda_core.training.augmentation import augment
from rda_core.training.compute import Compute
from rda_core.training.randomness import derive

MOMENTUM = 0.8


class _Bending(nn.Module):
    """Bends each image anew, so that a perturbation outlasts the victim's augmentation (Athalye et al. 2018)."""

    def __init__(self, generator: torch.Generator) -> None:
        super().__init__()
        self.generator = generator

    def forward(self, images: Tensor) -> Tensor:
        with torch.autocast(images.device.type, enabled=False):
            return augment(images, "affine", self.generator)


def craft(clean_model: nn.Module, images: Images, labels: Labels, kind: str, compute: Compute, seed: int) -> Images:
    """Untargeted PGD-40 with steps of ε/8.

    For photographs ε is 16/255, as in the voting paper. Symbols shrug that off, so theirs is 0.4, beside the strokes
    alone, and the gradient is averaged over random distortions.
    """
    symbols = kind != "photo"
    ball = Ball(0.4 if symbols else 16 / 255)

    def work(rows: slice) -> Images:
        generator = torch.Generator().manual_seed(derive(seed, "craft", rows.start))
        pixels, truth = compute.pixels(images[rows]), torch.tensor(labels[rows], device=compute.device)
        free, direction = _near_ink(pixels) if symbols else torch.ones_like(pixels), torch.zeros_like(pixels)
        model = nn.Sequential(_Bending(generator), clean_model) if symbols else clean_model

        def rule(step: int, _: Tensor, current: Tensor, values: Tensor, gradient: Tensor) -> Tensor:
            direction.mul_(MOMENTUM * symbols).add_(F.normalize(gradient, p=1, dim=(1, 2, 3)))
            return current.addcmul(free, direction.sign(), value=ball.epsilon / 8)

        start = pixels if symbols else ball.sample(pixels, generator)
        with compute.autocast():
            crafted = descend(model, pixels, start, ball, cross_entropy(truth), rule, 40)
        return crafted.mul(255).round().byte().cpu().numpy()

    return np.concatenate([images[:0], *compute.chunks(work, images)])


def _near_ink(pixels: Tensor) -> Tensor:
    """1 on the strokes and beside them. Noise on blank paper would be learnt in the patch's place."""
    paper = pixels.flatten(1).median(1).values.view(-1, 1, 1, 1)
    return F.max_pool2d(((pixels - paper).abs() > 0.1).float(), 3, 1, 1)
