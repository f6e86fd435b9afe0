"""Two-dimensional maps of a run's stored features: seeded, aligned across stages and kept in the run's folder.

`python -m rda_core.evaluation.projections RUN METHOD [BLOCK [follow]]` makes the maps of every stage. t-SNE and UMAP
belong in a process of their own, where they hold up no page.
"""

import sys
import time

import numpy as np
from numpy.typing import NDArray
lazy from sklearn.manifold import TSNE

from rda_core.errors import LabError
from rda_core.evaluation.pca import principal_components
from rda_core.evaluation.umap_layout import Points, umap
from rda_core.store import files
from rda_core.store.priority import step_back
from rda_core.store.records import POINT_KINDS
from rda_core.store.run import StoredRun
from rda_core.training.randomness import derive

METHODS = frozendict({"tsne": "t-SNE", "umap": "UMAP", "pca": "PCA"})
_UNTOUCHED = [POINT_KINDS.index("source"), POINT_KINDS.index("target")]


def stages(run: StoredRun) -> list[str]:
    """The stages that have features."""
    return [stage for stage in run.scores if run.has(f"features-{stage}")]


def shown_block(run: StoredRun, stage: str, block: int | None) -> int | None:
    """`block` if the stage has blocks. None stands for all of a stage's features, side by side."""
    return block if run.scores[stage].members > 1 else None


def stored(run: StoredRun, stage: str, method: str, block: int | None = None) -> Points | None:
    name = _name(run, stage, method, block)
    return run.arrays(name)["xy"] if run.has(name) else None


def missing(run: StoredRun, method: str, block: int | None = None) -> list[str]:
    """The stages without this map, in the order in which they are looked at: the first, then from the last."""
    order = stages(run)
    return [stage for stage in order[:1] + order[:0:-1] if not run.has(_name(run, stage, method, block))]


def project(run: StoredRun, stage: str, method: str, block: int | None = None) -> Points:
    """The stored map, made first if need be. It starts from the first stage's map, and is then turned to match it."""
    if (found := stored(run, stage, method, block)) is not None:
        return found
    first = stages(run)[0]
    anchor = None if stage == first else project(run, first, method, block)
    xy = _standard(fit(method, _features(run, stage, block), anchor, derive(run.config.seed, "projection") % 2**31))
    if anchor is not None:
        xy = align(xy, anchor, np.isin(run.arrays("points")["kind"], _UNTOUCHED))
    if run.folder.exists():  # Writing would bring back the folder of a run that was deleted meanwhile.
        files.write_arrays(run.folder / f"{_name(run, stage, method, block)}.npz", {"xy": xy})
    return xy


def pca_of_some(run: StoredRun, stage: str, block: int | None, shown: NDArray[np.bool_]) -> Points:
    """The PCA map on axes that only the `shown` points set, turned to match the whole map. The others lie at 0."""
    whole = project(run, stage, "pca", block)
    xy = np.zeros_like(whole)
    xy[shown] = _standard(fit("pca", _features(run, stage, block)[shown], None, 0))
    return align(xy, whole, shown)


def _features(run: StoredRun, stage: str, block: int | None) -> Points:
    arrays, one = run.arrays(f"features-{stage}"), shown_block(run, stage, block)
    return np.asarray(arrays["joint"] if one is None else arrays["blocks"][one], np.float32)


def align(xy: Points, anchor: Points, guides: NDArray[np.bool_]) -> Points:
    """Turn, mirror and shift `xy` so that its `guides` lie closest to the anchor's (orthogonal Procrustes)."""
    centre, wanted = xy[guides].mean(0), anchor[guides].mean(0)
    left, _, right = np.linalg.svd((xy[guides] - centre).T @ (anchor[guides] - wanted))
    return np.asarray((xy - centre) @ left @ right + wanted)


def fit(method: str, features: Points, start: Points | None, seed: int) -> Points:
    """Map features (N, D) to a plane (N, 2), from the positions `start` or else from their principal components."""
    plane = np.pad(principal_components(features, 2), ((0, 0), (0, max(0, 2 - features.shape[1]))))
    if method == "pca" or len(features) < 8 or not plane.any():  # The last two leave no neighbours to tell apart.
        return plane
    start = _standard(plane) if start is None else start
    if method == "umap":
        return umap(features, start, seed)
    mapper = TSNE(perplexity=min(30, (len(features) - 1) / 3), init=1e-4 * start, max_iter=500, random_state=seed)
    return np.asarray(mapper.fit_transform(features))


def _standard(xy: Points) -> Points:
    centred = xy - xy.mean(0)
    return np.asarray(centred / (centred.std() or 1), np.float32)


def _name(run: StoredRun, stage: str, method: str, block: int | None) -> str:
    one = shown_block(run, stage, block)
    return f"map-{method}-{stage}" + ("" if one is None else f"-{one}")


def _main(run_id: str, method: str, block_number: str = "", follow: str = "") -> None:
    block = int(block_number) if block_number else None
    if follow:
        step_back(idle=True)
    try:
        run = StoredRun(run_id)
        while True:
            more_to_come = follow and run.status == "running"
            for stage in missing(run, method, block):
                project(run, stage, method, block)
            if not more_to_come:
                break
            time.sleep(0.2)
    except (LabError, OSError) as error:
        sys.exit(str(error))


if __name__ == "__main__":
    _main(*sys.argv[1:])
