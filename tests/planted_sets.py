"""Small sets of the offline digits, with marks that the product's attacks have no part in."""

from functools import cache

import numpy as np

from rda_core import Experiment, run
from rda_core.data.load import load_pair


@cache
def _digits():
    pair = load_pair(Experiment())
    return pair.source_images[:, 0], pair.source_labels


def digits(count=600, classes=4):
    """Copies of some images (N, 28, 28) and their labels."""
    images, labels = _digits()
    rows = np.flatnonzero(labels < classes)[:count]
    return images[rows], labels[rows]


def stamp(images, rows, top=0, left=23, patch=((255,) * 5,) * 5):
    for row, y, x in np.broadcast(rows, top, left):
        images[row, y : y + len(patch), x : x + len(patch)] = patch


def audited(folder, images, labels, **settings):
    np.savez(path := folder / "set.npz", x=images, y=labels)
    return run(Experiment.preset("audit", **{"source": path, "target": path, "epochs": 8} | settings))


def rows_of(result, column):
    """The rows of the file that a column of the audit marks."""
    ranking = result.arrays("audit")
    return sorted(int(name[2:-1]) for name in ranking["names"][ranking[column]])
