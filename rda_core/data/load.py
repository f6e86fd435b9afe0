"""From an experiment's settings to the images that it trains and is scored on."""

import numpy as np

from rda_core import catalog
from rda_core.config import Experiment
from rda_core.data import cache, splits
from rda_core.data.domain import Domain, Say, quiet
from rda_core.data.pair import Pair
from rda_core.errors import LabError


def open_domain(name: str, say: Say = quiet) -> Domain:
    if name not in catalog.entries("domain"):
        raise LabError(f"unknown domain {name!r}; choose from {', '.join(catalog.entries('domain'))}")
    domain: Domain = catalog.load("domain", name)(say)
    return domain


def load_pair(experiment: Experiment, say: Say = quiet) -> Pair:
    source, target = open_domain(experiment.source, say), open_domain(experiment.target, say)
    train, test = splits.target_rows(target, experiment.target_split)
    rows = splits.source_rows(source)
    rows = rows[~np.isin(source.digests[rows], np.delete(target.digests, train))]
    shape = target.shape(experiment.image_size)
    return Pair(
        classes=source.classes,
        source_images=cache.prepared(source, rows, shape, say),
        source_labels=source.labels[rows],
        target_images=cache.prepared(target, train, shape, say),
        test_images=cache.prepared(target, test, shape, say),
        test_labels=target.labels[test],
        kind=target.kind,
    )
