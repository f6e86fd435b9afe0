"""Training and test splits. They follow the pixels, never the labels, the file names or the run's seed."""

import numpy as np
from numpy.typing import NDArray
lazy from scipy.sparse import coo_array
lazy from scipy.sparse.csgraph import connected_components

from rda_core.data.domain import Domain, Rows

TEST_SHARE = 0.3
VALIDATION_SHARE = 0.2


def target_rows(domain: Domain, target_split: str) -> tuple[Rows, Rows]:
    """The rows to adapt on, and the rows to score on."""
    everything = np.arange(len(domain))
    if target_split == "half":
        return _hold_out(domain, everything, 0.5)
    if domain.is_test.any():
        train, test = _ordered(domain, everything[~domain.is_test]), _ordered(domain, everything[domain.is_test])
    else:
        train, test = _hold_out(domain, everything, TEST_SHARE)
    return _hold_out(domain, train, VALIDATION_SHARE) if target_split == "validation" else (train, test)


def source_rows(domain: Domain) -> Rows:
    return _ordered(domain, np.flatnonzero(~domain.is_test))


def _ordered(domain: Domain, rows: Rows) -> Rows:
    """The rows in the order of their digests, which no file name, format or sorting by class can sway."""
    return rows[np.lexsort((domain.labels[rows], domain.digests[rows]))]


def _hold_out(domain: Domain, rows: Rows, share: float) -> tuple[Rows, Rows]:
    """Hold out whole clumps, in the order of their digests, until as near `share` of the rows as they allow."""
    _, clump, sizes = np.unique(_clumps(domain, rows), return_inverse=True, return_counts=True)
    held, wanted, count = np.zeros(len(sizes), bool), share * len(rows), 0
    for position, size in enumerate(sizes.tolist()):
        if count + size / 2 <= wanted and count + size < len(rows):
            held[position], count = True, count + size
    if count == 0 and len(sizes) > 1:
        held[sizes.argmin()] = True
    return _ordered(domain, rows[~held[clump]]), _ordered(domain, rows[held[clump]])


def _clumps(domain: Domain, rows: Rows) -> NDArray[np.uint64]:
    """For each row, the smallest digest among the rows tied to it by equal pixels or a shared group."""
    digests = domain.digests[rows]
    if domain.groups is None:
        return digests

    image, group = np.unique(digests, return_inverse=True)[1], len(rows) + domain.groups[rows]
    nodes = int(group.max()) + 1
    count, component = connected_components(coo_array((np.ones(len(rows)), (image, group)), (nodes, nodes)), False)
    smallest = np.full(count, np.iinfo(np.uint64).max, np.uint64)
    np.minimum.at(smallest, component[image], digests)
    clumps: NDArray[np.uint64] = smallest[component[image]]
    return clumps
