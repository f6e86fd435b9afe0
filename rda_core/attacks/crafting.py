"""The adversarial half of the clean-label backdoor (Turner et al. 2019): hide the class, so the patch is learnt."""

import numpy as np
import torch
from torch import nn

from rda_core.attacks.evasion import Ball, pgd
from rda_core.compute import Compute
from rda_core.data.pair import Images, Labels
from rda_core.randomness import derive


def craft(clean_model: nn.Module, images: Images, labels: Labels, compute: Compute, seed: int) -> Images:
    """Untargeted PGD-40 with steps of ε/8. ε is 16/255 in colour; grey digits shrug that off, so theirs is 0.3."""
    ball = Ball(0.3 if images.shape[1] == 1 else 16 / 255)

    def work(rows: slice) -> Images:
        generator = torch.Generator().manual_seed(derive(seed, "craft", rows.start))
        truth = torch.tensor(labels[rows], device=compute.device)
        with compute.autocast():
            crafted = pgd(clean_model, compute.pixels(images[rows]), truth, ball, 40, ball.epsilon / 8, generator)
        return crafted.mul(255).round().byte().cpu().numpy()

    return np.concatenate([images[:0], *compute.chunks(work, images)])
