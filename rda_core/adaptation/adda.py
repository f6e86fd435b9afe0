"""ADDA (Tzeng et al. 2017)."""

import torch
from torch import Tensor
from torch.func import functional_call
from torch.nn import functional as F

from rda_core.adaptation.base import Adaptation, StepOutputs, Task
from rda_core.adaptation.dann import discriminator, domain_loss
from rda_core.training.loop import Step


def inverted_label_loss(target_logits: Tensor) -> Tensor:
    """−log D(target): small when the discriminator takes target features for source ones."""
    return -F.logsigmoid(target_logits.float()).mean()


class ADDA(Adaptation):
    """Fits a copy of the source encoder to the target, against a discriminator of frozen source features."""

    reads_target = source_first = frozen_source = True

    def __init__(self, task: Task) -> None:
        super().__init__(task)
        self.discriminator = discriminator(task.feature_width, task.discriminator_width, dropout=0)

    def loss(self, outputs: StepOutputs, step: Step) -> Tensor:
        """The discriminator's loss plus the encoder's. Each term's gradient reaches only its own side."""
        features = torch.cat([outputs.source.features, outputs.target.features]).detach()
        fixed = {name: weight.detach() for name, weight in self.discriminator.named_parameters()}
        judged = functional_call(self.discriminator, fixed, outputs.target.features)
        return domain_loss(self.discriminator(features), len(outputs.labels)) + inverted_label_loss(judged)
