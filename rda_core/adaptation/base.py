"""The contract of an adaptation method. On its own it is the source-only method."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from torch import Tensor, nn
from torch.nn import functional as F

from rda_core.models.network import Network, Outputs
from rda_core.training.loop import Job, Samples, Step


@dataclass(frozen=True)
class Task:
    """What a method is built from. `target` has no labels."""

    network: Network
    source: Samples
    target: Samples
    job: Job
    hidden_width: int
    feature_width: int
    classes: int
    batch_size: int
    reversal: str = "progress"
    settings: Mapping[str, Any] = frozendict()  # A plugin's own, by name.
    discriminator_width: int = 500  # The papers'. A small head on a frozen encoder gets as many as it has features.


class StepOutputs(NamedTuple):
    """One step's batches, already through the network."""

    source: Outputs
    labels: Tensor
    target: Outputs
    target_index: Tensor  # Positions in `Task.target`.


class Adaptation(nn.Module):
    """A method's own layers, such as a discriminator, train beside the network, which it must not hold as a child."""

    reads_target = False
    source_first = False  # Starts from a network trained on the source alone.
    frozen_source = False  # Source images go through that first network, and the classifier stays as it is.
    step: Step

    def __init__(self, task: Task) -> None:
        super().__init__()
        self.task = task

    def prepare(self, step: Step) -> None:
        """Called before each step's forward pass, for work such as clustering once an epoch."""

    def forward(self, outputs: StepOutputs) -> Tensor:
        return self.loss(outputs, self.step)

    def loss(self, outputs: StepOutputs, step: Step) -> Tensor:
        """One block's loss for one step: a scalar, minimized over the network and the method's own layers."""
        return F.cross_entropy(outputs.source.logits, outputs.labels)


def ramp(progress: float) -> float:
    """2/(1 + exp(−10p)) − 1 (Ganin and Lempitsky 2015)."""
    return 2 / (1 + math.exp(-10 * progress)) - 1
