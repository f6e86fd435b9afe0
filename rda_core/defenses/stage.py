"""The contract of a stage: a function from a `Context` to its `Trained` models."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from rda_core import catalog
from rda_core.config import Experiment
from rda_core.data.pair import Images, Labels
from rda_core.defenses import partition
from rda_core.models.heads import HeadStack
from rda_core.models.network import Classifier, Network, Shape
from rda_core.models.weights import ModelSpec
from rda_core.store import cache
from rda_core.store.files import Arrays
from rda_core.training.compute import Compute
from rda_core.training.loop import Job, Recipe, Samples

type Work = Callable[[int, Job], Classifier]  # (block, job) -> that block's trained network


@dataclass(frozen=True)
class TrainingData:
    """All the data that training receives. No target label is in it, and nothing tells which images are poisoned."""

    source: Samples
    target: Samples
    classes: int
    kind: str  # "grey", "colour" or "photo".
    key: str  # A hash of the images and labels.

    @classmethod
    def of(cls, source: Images, labels: Labels, target: Images, classes: int, kind: str) -> Self:
        key = cache.key(cache.fingerprint(source, labels, target), classes, kind)
        return cls(Samples.whole(source, labels), Samples.whole(target), classes, kind, key)

    def without(self, rows: NDArray[np.bool_]) -> Self:
        """The same data without the source images marked in (N,)."""
        if not rows.any():
            return self
        return replace(self, source=self.source.take(~rows), key=cache.key(self.key, cache.fingerprint(rows)))

    @property
    def shape(self) -> Shape:
        channels, height, width = self.target.images.shape[1:]
        return channels, height, width

    def source_blocks(self, settings: Experiment, stacked: int = 1) -> list[Samples]:
        """Each block's source images; for a stack of heads, a single entry with a column for each block."""
        if settings.partition == "hash":
            blocks = partition.hashed(self.source, settings.blocks, settings.seed)
        else:
            blocks = partition.even(len(self.source), settings.blocks, settings.seed, "source")
        return _split(self.source, blocks, stacked)

    def target_blocks(self, settings: Experiment, stacked: int = 1) -> list[Samples]:
        blocks = partition.even(len(self.target), settings.blocks, settings.seed, "target")
        return _split(self.target, blocks, stacked)


def _split(samples: Samples, blocks: partition.Blocks, stacked: int) -> list[Samples]:
    apart = [samples.take(block) for block in blocks]
    return [Samples.side_by_side(apart)] if stacked > 1 else apart


@dataclass(frozen=True)
class Trained:
    """A stage's models, as weights in the cache. Only those in use are loaded.

    Attributes:
        key: A hash of everything that went into them.
        spec: The kind of each network.
        weights: One for each network, or one for all if they trained as a stack of heads.
        stacked: The number of heads in that stack; otherwise 1.
        reused: Whether an earlier run had trained them all.
        repeatable: False if training a block a second time gave other weights.
        source_only: The same networks before adaptation, if the method has such a step.
        anchors: The networks that source images went through during adaptation, if not these.
        notes: What the stage has to say of its choices, a sentence each.
    """

    key: str
    spec: ModelSpec
    weights: Sequence[cache.Blob]
    stacked: int = 1
    reused: bool = False
    repeatable: bool = True
    source_only: Trained | None = None
    anchors: Trained | None = None
    notes: Sequence[str] = ()

    @property
    def members(self) -> int:
        return len(self.weights) * self.stacked

    @property
    def saved_spec(self) -> ModelSpec:
        """The kind of network that each of `weights` holds."""
        return replace(self.spec, stacked=self.stacked)

    def saved(self, index: int) -> Network:
        """A new copy of what one of `weights` holds, in eval mode."""
        return self.saved_spec.member(self.weights[index])

    def member(self, block: int) -> Network:
        """A new copy of one block's network, in eval mode."""
        network = self.saved(block // self.stacked)
        return network.member(block) if isinstance(network, HeadStack) else network

    def model(self) -> Classifier:
        """The stage's model as a whole: the lone network, or the vote of all."""
        return self.saved_spec.load(self.weights)


@dataclass(frozen=True)
class Context(ABC):
    """What a stage is given.

    Attributes:
        settings: The run's, with nothing left automatic.
        stage: The stage's own name.
        needed: Waits for the stages that its catalog entry needs, and gives their outputs by name, in order.
    """

    settings: Experiment
    data: TrainingData
    compute: Compute
    stage: str
    needed: Callable[[], dict[str, Any]]

    @property
    def earlier(self) -> dict[str, Trained]:
        """The models among the outputs that the stage needs."""
        return {name: output for name, output in self.needed().items() if isinstance(output, Trained)}

    @property
    def previous(self) -> Trained:
        """The last of `earlier`."""
        return list(self.earlier.values())[-1]

    def spec(self, model: str | None, stacked: int = 1) -> ModelSpec:
        """A network of the catalog, sized for this run. Its `fresh(seed)` makes one."""
        options = catalog.own_settings(catalog.model(model), self.settings)
        return ModelSpec(
            str(model),
            self.data.shape,
            self.data.classes,
            self.compute.device,
            self.compute.precision,
            stacked,
            options,
        )

    @abstractmethod
    def train(
        self,
        recipe: Recipe,
        work: Work,
        spec: ModelSpec,
        *,
        after: Sequence[Trained] = (),
        members: int = 1,
        span: tuple[float, float] = (0.0, 1.0),
        points: int = 8,
    ) -> Trained:
        """Train the networks that the cache lacks, side by side, with progress and curves.

        Args:
            recipe: Every setting that `work` reads. With the data, the code and `after`, it is the cache key.
            work: Trains one network.
            spec: The kind of network that `work` returns.
            after: The earlier models that `work` uses.
            members: The number of networks.
            span: The part of the stage that this call is, from 0 to 1.
            points: How many points each network's curves get.
        """

    @abstractmethod
    def remember(self, make: Callable[[], Arrays], *inputs: object) -> Arrays:
        """What `make` gives, from the cache if the data, the code and the JSON values `inputs` are the same."""
