"""The label-free score that a run reports for each of its models."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch

from rda_core.data.limits import MIN_SIDE
from rda_core.data.pair import Images
from rda_core.defenses.labelling import label_free_score
from rda_core.defenses.neighbours import Graph, directions
from rda_core.defenses.stage import Context
from rda_core.defenses.teachers import class_probabilities, pool_of, trusted_features, trusted_network
from rda_core.models.network import Classifier
from rda_core.store import cache
from rda_core.store.files import Arrays
from rda_core.training.compute import Compute
from rda_core.training.loop import Job, Samples
from rda_core.training.randomness import stream

IMAGES = 750  # Of each split.


@dataclass(frozen=True)
class Rater:
    """Scores answers on held-out images, so that a model earns nothing by learning the training images by heart.

    Training images join the graph, since a small test split alone has too few look-alikes. The score chooses nothing.
    """

    context: Context
    test_images: Images

    def __call__(self, model: Classifier, compute: Compute) -> float | None:
        """None for the toy's points, which are not pictures."""
        if self.test_images.shape[-1] < MIN_SIDE:
            return None
        labels = class_probabilities(model, self._images, Job(compute, 0)).argmax(1).cpu()
        return label_free_score(labels, self._graph)

    @property
    def key(self) -> str:
        """A hash of all that the score depends on but the model and the code."""
        return cache.key(cache.fingerprint(self._images.images), trusted_network(self.context))

    @cached_property
    def _images(self) -> Samples:
        held_out = stream(0, "trust").permutation(len(self.test_images))[:IMAGES]
        pool = pool_of(self.context.data.target, 0).take(slice(IMAGES))
        return Samples.whole(np.concatenate([self.test_images[held_out], pool.images[pool.rows]]))

    @cached_property
    def _graph(self) -> Graph:
        def make() -> Arrays:
            return {"features": directions(trusted_features(self.context, self._images)).cpu().numpy()}

        return Graph.of(torch.tensor(self.context.remember(make, self.key)["features"]))
