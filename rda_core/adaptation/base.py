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
    """What a method is built from.

    Attributes:
        network: The block's network. A method may read it, but must not keep it as a child module.
        source: The block's labelled images.
        target: Its unlabelled images.
        hidden_width: The size of `Outputs.hidden`.
        feature_width: The size of `Outputs.features`.
        reversal: Whether an adversary's weight grows with "progress" or with "steps".
    """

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
    """The network's outputs for one step's batches of B source and B′ target images.

    Attributes:
        labels: (B,) the source images' classes.
        target: The same as `source` unless the method sets `reads_target`.
        target_index: (B′,) the target images' positions in `Task.target`.
    """

    source: Outputs
    labels: Tensor
    target: Outputs
    target_index: Tensor  # Positions in `Task.target`.


class Adaptation(nn.Module):
    """A domain adaptation method: a loss, and any layers of its own, which train beside the network.

    This base class is the source-only method.
    """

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
