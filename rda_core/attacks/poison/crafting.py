"""The adversarial half of the clean-label backdoor (Turner et al. 2019): hide the class, so the patch is learnt."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from rda_core.attacks.evasion.gradient import Ball, cross_entropy, descend
from rda_core.data.pair import Images, Labels
from rda_core.training.compute import Compute
from rda_core.training.randomness import derive


def craft(clean_model: nn.Module, images: Images, labels: Labels, compute: Compute, seed: int) -> Images:
    """Untargeted PGD-40 with steps of ε/8. ε is 16/255 in colour; grey digits shrug that off, so theirs is 0.3."""
    grey = images.shape[1] == 1
    ball = Ball(0.3 if grey else 16 / 255)

    def work(rows: slice) -> Images:
        generator = torch.Generator().manual_seed(derive(seed, "craft", rows.start))
        pixels, truth = compute.pixels(images[rows]), torch.tensor(labels[rows], device=compute.device)
        free = _near_ink(pixels) if grey else torch.ones_like(pixels)

        def rule(step: int, _: Tensor, current: Tensor, values: Tensor, gradient: Tensor) -> Tensor:
            return current.addcmul(free, gradient.sign(), value=ball.epsilon / 8)

        start = pixels.lerp(ball.sample(pixels, generator), free)
        with compute.autocast():
            crafted = descend(clean_model, pixels, start, ball, cross_entropy(truth), rule, 40)
        return crafted.mul(255).round().byte().cpu().numpy()

    return np.concatenate([images[:0], *compute.chunks(work, images)])


def _near_ink(pixels: Tensor) -> Tensor:
    """1 on the strokes and beside them. Noise on blank paper would be learnt in the patch's place."""
    paper = pixels.flatten(1).median(1).values.view(-1, 1, 1, 1)
    return F.max_pool2d(((pixels - paper).abs() > 0.1).float(), 3, 1, 1)
