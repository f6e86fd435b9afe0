"""The one training loop, and the batches that feed it."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import torch
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict
from torch import Tensor, nn

from rda_core.config import Experiment
from rda_core.data.pair import Images, Labels
from rda_core.errors import LabError
from rda_core.models.layers import Dropout
from rda_core.models.network import Classifier, Network
from rda_core.training.augmentation import augment
from rda_core.training.compute import Compute
from rda_core.training.encoding import encoded
from rda_core.training.optimizer import Optimizer
from rda_core.training.randomness import derive, stream

PRETRAINED_RATE = 0.1  # A pretrained backbone learns at this share of the new layers' rate.


class Recipe(BaseModel):
    """The settings that one stage may read. They are also its cache key, so none can be left out of the key."""

    model_config = ConfigDict(frozen=True, extra="ignore")
    stream: ClassVar[str] = "stage"  # Names its random streams. Changing it changes every result.

    @classmethod
    def of(cls, settings: Experiment, **changes: Any) -> Self:
        return cls.model_validate(settings.values() | changes)


class Optimization(Recipe):
    """An optimizer and its schedule."""

    optimizer: str
    learning_rate: float
    weight_decay: float = 0.0
    schedule: str = "cosine"
    decay_epochs: float = 1.0
    momentum: float = 0.9


@dataclass(frozen=True)
class Samples:
    """Some rows of a data set, with their labels if training may see them. The images are not copied.

    For a `HeadStack`, `rows` and `labels` have a column for each block.
    """

    images: NDArray[Any]  # uint8 (N, C, H, W), or a frozen encoder's features (N, width).
    rows: NDArray[np.int64]
    labels: Labels | None = None  # One for each row.

    @classmethod
    def whole(cls, images: Images, labels: Labels | None = None) -> Self:
        return cls(images, np.arange(len(images)), labels)

    @classmethod
    def side_by_side(cls, blocks: Sequence[Samples]) -> Self:
        """Blocks of one data set as columns. A shorter block starts over to fill its column."""
        length = max(map(len, blocks))
        rows = np.stack([np.resize(block.rows, length) for block in blocks], 1)
        known = [np.resize(block.labels, length) for block in blocks if block.labels is not None]
        return cls(blocks[0].images, rows, np.stack(known, 1) if known else None)

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, index: NDArray[Any] | slice) -> Self:
        return type(self)(self.images, self.rows[index], None if self.labels is None else self.labels[index])


class Batch(NamedTuple):
    """B images (B, C, H, W) or their features (B, width), with their labels and positions (B,)."""

    images: Tensor
    labels: Tensor  # -1 where there are none.
    positions: Tensor  # In the Samples that the batch came from.


class Step(NamedTuple):
    """Where training stands: step `number` of `total`, counted from 0."""

    number: int
    total: int
    per_epoch: int

    @property
    def progress(self) -> float:
        return self.number / self.total

    @property
    def epoch(self) -> float:
        return self.number / self.per_epoch


@dataclass(frozen=True)
class Job:
    """What the training of one network is given.

    Attributes:
        seed: Its own, from which all its random streams derive.
        report: Takes the share of training that is done, and the network as it stands.
    """

    compute: Compute
    seed: int
    report: Callable[[float, Classifier], None] = lambda fraction, model: None

    def part(self, name: str, start: float, end: float) -> Job:
        """A stretch of this job, such as one round, with random streams of its own."""
        return replace(
            self,
            seed=derive(self.seed, name),
            report=lambda fraction, model: self.report(start + fraction * (end - start), model),
        )

    def generator(self, name: str) -> torch.Generator:
        return torch.Generator().manual_seed(derive(self.seed, name))

    def encoded(self, model: Classifier, samples: Samples, augmentation: str = "none") -> Samples:
        """The samples as the model's frozen encoder gives them, if it has one and no augmentation needs pixels."""
        encoder = model.encoder if augmentation == "none" else None
        return replace(samples, images=encoded(encoder, samples.images, self.compute))

    def batches(self, name: str, samples: Samples, size: int, augmentation: str = "none") -> Iterator[Batch]:
        """Endless shuffled batches. An epoch's last one is filled from the next, so that none has a single image."""
        order, changes = stream(self.seed, name, "order"), self.generator(f"{name}/augment")
        size = max(2, min(size, len(samples)))
        labels = np.full(samples.rows.shape, -1) if samples.labels is None else samples.labels
        positions = np.arange(samples.rows.size).reshape(samples.rows.shape)
        waiting, device = np.empty(0, np.int64), self.compute.device
        while True:
            while len(waiting) < size:
                waiting = np.concatenate([waiting, order.permutation(len(samples))])
            index, waiting = waiting[:size], waiting[size:]
            with torch.autocast(device, enabled=False):
                images = augment(
                    self.compute.pixels(samples.images[samples.rows[index].ravel()]), augmentation, changes
                )
            yield Batch(images, *(torch.as_tensor(each[index].ravel(), device=device) for each in (labels, positions)))

    def scan(self, read: Callable[[Tensor], tuple[Tensor, ...]], samples: Samples, size: int = 256) -> list[Tensor]:
        """Apply `read` to all the samples in batches, in order and without gradients, and join each of its outputs."""
        parts = []
        with torch.no_grad(), self.compute.autocast():
            for start in range(0, len(samples), size):
                self.compute.check()
                parts.append(read(self.compute.pixels(samples.images[samples.rows[start : start + size].ravel()])))
        return [torch.cat(part) for part in zip(*parts, strict=True)]


def fit(
    network: Network,
    loss: Callable[[Step], Tensor],
    optimization: Optimization,
    job: Job,
    *,
    epochs: float,
    per_epoch: int,
    helper: nn.Module | None = None,
    after_step: Callable[[Step], None] | None = None,
) -> None:
    """Minimize a loss, in place. The network ends in eval mode.

    Args:
        loss: Draws a step's batch and gives its scalar loss.
        epochs: Times `per_epoch`, the number of steps.
        helper: Further layers to train, such as a discriminator.
        after_step: Is called after each update of the weights.
    """
    learners = nn.ModuleList([network, helper] if helper else [network]).train()
    masks = job.generator("dropout")
    for module in learners.modules():
        if isinstance(module, Dropout):
            module.generator = masks
    optimizers = _optimizers(learners, network, optimization)
    total = max(1, math.ceil(epochs * per_epoch))
    for number in range(total):
        job.compute.check()
        step = Step(number, total, per_epoch)
        with job.compute.autocast():
            value = loss(step)
        value.backward()
        for rate, optimizer in optimizers.items():
            optimizer.step(rate * rate_factor(optimization, step))
        if (number % 16 == 0 or number == total - 1) and not value.isfinite():
            raise LabError(f"the loss became NaN or infinite by step {number + 1} of {total}; lower the learning rate")
        if after_step:
            after_step(step)
        job.report((number + 1) / total, network)
    learners.eval()


def steps_per_epoch(samples: Samples, batch_size: int) -> int:
    """The batches in one pass over the samples."""
    return math.ceil(len(samples) / batch_size)


def rate_factor(optimization: Optimization, step: Step) -> float:
    """The learning rate at this step, as a share of the highest."""
    match optimization.schedule:
        case "cosine":
            warm = min(1.0, (step.number + 1) / (0.05 * step.total))
            return warm * (1 + math.cos(math.pi * step.progress)) / 2
        case "halving":
            return float(0.5 ** (step.epoch // optimization.decay_epochs))
        case "annealed":
            return float((1 + 0.001 * step.number) ** -0.75)
        case "drop":
            return 1.0 if step.epoch < optimization.decay_epochs else 0.1
    return 1.0


def _optimizers(learners: nn.Module, network: Network, optimization: Optimization) -> dict[float, Optimizer]:
    """By their highest learning rates."""
    slow = set(network.body.parameters()) if network.pretrained else set()
    weights = [weight for weight in learners.parameters() if weight.requires_grad]
    groups = {
        optimization.learning_rate: [weight for weight in weights if weight not in slow],
        optimization.learning_rate * PRETRAINED_RATE: [weight for weight in weights if weight in slow],
    }
    return {
        rate: Optimizer(group, optimization.optimizer, optimization.momentum, optimization.weight_decay)
        for rate, group in groups.items()
    }
