"""MMD: matching the domains' mean embeddings (DAN, Long et al. 2015)."""

import torch
from torch import Tensor

from rda_core.adaptation.base import Adaptation, StepOutputs, ramp
from rda_core.training.loop import Step

BANDWIDTHS = (0.25, 0.5, 1.0, 2.0, 4.0)  # In mean squared distances.


def squared_discrepancy(source: Tensor, target: Tensor) -> Tensor:
    """mean k(s, s′) + mean k(t, t′) − 2·mean k(s, t) for features (N, D) and (M, D); k averages Gaussians."""
    features, count = torch.cat([source, target]), len(source)
    with torch.autocast(features.device.type, enabled=False):
        squares = features.square().sum(1)
        distances = (squares[:, None] + squares - 2 * features @ features.T).clamp(min=0)
    scale = distances.detach().sum() / (len(features) * (len(features) - 1)) + 1e-12
    kernel = torch.stack([(-distances / (width * scale)).exp() for width in BANDWIDTHS]).mean(0)
    return kernel[:count, :count].mean() + kernel[count:, count:].mean() - 2 * kernel[:count, count:].mean()


class MMD(Adaptation):
    """Source cross-entropy plus the features' squared discrepancy, whose weight grows as DANN's does."""

    reads_target = True

    def loss(self, outputs: StepOutputs, step: Step) -> Tensor:
        discrepancy = squared_discrepancy(outputs.source.features, outputs.target.features)
        return super().loss(outputs, step) + ramp(step.progress) * discrepancy
