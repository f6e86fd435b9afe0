"""UMAP (McInnes et al. 2018) with nothing to compile: umap-learn's graph, laid out an epoch at a time in NumPy.

umap-learn's own layout needs Numba, which takes a minute on first use. Its graph is quick as plain Python, so the
process that makes maps switches Numba off.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray
lazy from sklearn.neighbors import NearestNeighbors
lazy from umap.umap_ import find_ab_params, fuzzy_simplicial_set

NEIGHBOURS, MIN_DISTANCE, EPOCHS, NEGATIVES = 15, 0.4, 300, 5
LONGEST_STEP = 4.0

type Points = NDArray[np.floating[Any]]


def umap(features: Points, start: Points, seed: int) -> Points:
    """Map features (N, D) to a plane (N, 2), from the positions `start`."""
    count, neighbours = len(features), min(NEIGHBOURS, len(features) - 1)
    distances, nearest = NearestNeighbors(n_neighbors=neighbours).fit(features).kneighbors(features)
    graph = fuzzy_simplicial_set(features, neighbours, seed, "euclidean", {}, nearest, distances)[0].tocoo()
    a, b = map(float, find_ab_params(1.0, MIN_DISTANCE))
    random, xy = np.random.default_rng(seed), (10 * (start - start.min(0)) / np.ptp(start, axis=0).max()).T.copy()

    def move(points: NDArray[Any], others: NDArray[Any], rate: float, *, together: bool) -> None:
        apart = xy.take(points, 1) - xy.take(others, 1)
        squared = np.square(apart).sum(0) + 1e-3
        power = a * squared**b
        force = 2 * b * (-2 * power if together else 1) / (squared * (1 + power))  # An edge pulls from both its ends.
        for axis, steps in enumerate((force * apart).clip(-LONGEST_STEP, LONGEST_STEP)):
            xy[axis] += rate * np.bincount(points, steps, count)

    for rate in np.linspace(0.5, 0, EPOCHS, endpoint=False):
        drawn = random.random(graph.nnz) < graph.data
        move(graph.row[drawn], graph.col[drawn], rate, together=True)
        pushed = graph.row[drawn].repeat(NEGATIVES)
        move(pushed, random.integers(count, size=len(pushed)), rate, together=False)
    return np.asarray(xy.T)
