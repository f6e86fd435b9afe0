"""The pipeline without a run folder: the same stages and scores, kept in this process. The Playground runs on it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np
from cachetools import LRUCache
from numpy.typing import NDArray

from rda_core import catalog, pipeline
from rda_core.config import Experiment
from rda_core.data.domain import Say, quiet
from rda_core.data.load import load_pair
from rda_core.data.pair import Pair
from rda_core.evaluation import projections, scoring
from rda_core.evaluation.metrics import measure
from rda_core.execution.preparation import Prepared, encode, prepare
from rda_core.planning import usage
from rda_core.store.cache import MemoryCache
from rda_core.store.files import Arrays
from rda_core.store.records import Metrics
from rda_core.training.encoding import encoded

CACHE_BYTES = 256 * 2**20
MAPPED_CLEAN, MAPPED_TRIGGERED = 240, 80


@dataclass(frozen=True)
class Scored:
    """One stage's metrics, and its answers on the test images under the names that a stored run gives them."""

    metrics: Metrics
    arrays: Arrays
    notes: tuple[str, ...]


@dataclass(frozen=True)
class FeatureMap:
    """A t-SNE map of the encoder's features. No training moves its points.

    Attributes:
        xy: (P, 2), the clean images first.
        clean: The rows of the clean images in the test split.
        triggered: Those of the images with the trigger.
    """

    xy: NDArray[Any]
    clean: NDArray[np.int64]
    triggered: NDArray[np.int64]


class InMemory:
    """Answers questions about experiments, one at a time.

    Args:
        checkpoint: Is called between steps, and may raise to drop the question. Finished stages are kept.
        say: Takes lines of progress.
    """

    def __init__(self, checkpoint: Callable[[], None] = lambda: None, say: Say = quiet) -> None:
        self._checkpoint, self._say, self._cache = checkpoint, say, MemoryCache(CACHE_BYTES)
        self._pairs: LRUCache[str, Pair] = LRUCache(3)
        self.prepared = lru_cache(maxsize=2)(self._prepare)

    def score(self, experiment: Experiment, stage: str, *, attacked: bool = False) -> Scored:
        """Train a stage and those that it needs, and score it. With `attacked`, under the whole attack suite too."""
        prepared, outputs = self.prepared(experiment), dict[str, Any]()
        context, settings = prepared.context, prepared.context.settings
        for name in settings.steps:
            if name in usage.ancestry(stage, settings):
                self._say(f"Training: {catalog.stage(name).title_in(settings)}")
                needed = {earlier: outputs[earlier] for earlier in usage.needs(name, settings)}
                outputs[name] = catalog.load("stage", name)(replace(context, stage=name, needed=needed.copy))
        model = outputs[stage].model()
        found, arrays = scoring.plain(model, prepared.test, context.compute)
        if attacked:
            self._say(f"Attacking: {catalog.stage(stage).title_in(settings)}")
            settings = settings.changed(attack_images=usage.attack_images(stage, settings))
            found = scoring.attacked(
                model, found, settings, context.data.classes, context.compute, full=True, curve=False
            )[0]
        return Scored(measure(found), arrays, tuple(outputs[stage].notes))

    def feature_map(self, experiment: Experiment) -> FeatureMap:
        prepared = self.prepared(experiment)
        context, test = prepared.context, prepared.test
        self._say("Drawing the map")
        encoder, clean = context.spec(context.settings.model).fresh(0).encoder, test.subset(MAPPED_CLEAN)
        features, triggered = encoded(encoder, test.images, context.compute)[clean], clean[:0]
        if test.triggered is not None:
            triggered = (clean if test.labels is None else clean[test.labels[clean] != test.attack_class])[
                :MAPPED_TRIGGERED
            ]
            features = np.concatenate([features, encoded(encoder, test.triggered, context.compute)[triggered]])
        return FeatureMap(projections.fit("tsne", features, None, 0), clean, triggered)

    def _prepare(self, experiment: Experiment) -> Prepared:
        if (data := experiment.data_key) not in self._pairs:
            self._say("Reading the data")
            self._pairs[data] = load_pair(experiment, self._say)
        settings, compute = pipeline.resolve(experiment, self._pairs[data], self._checkpoint)
        prepared = prepare(settings, compute, self._pairs[data], self._cache)
        encode(prepared, self._say)
        return prepared
