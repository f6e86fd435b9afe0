"""Writing the audit into its run. Only here is it compared with the poison that the run really added."""

import json
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from rda_core.attacks.poison.poisoning import Poisoned
from rda_core.data.pair import Images, Pair
from rda_core.defenses.audit import Audited
from rda_core.store import cache, files
from rda_core.store.records import Audit
from rda_core.store.run import StoredRun

FURTHER_PICTURES = 200  # Of the images that follow the flagged ones, and as many of the wrong labels.
PICTURE_BYTES = 24 * 2**20
PICTURE_SIDE = 96
_PER_IMAGE = ("suspicion", "flagged", "finding", "doubt", "wrong", "judged")
_PER_FINDING = ("triggers", "before", "after", "answers")
_SHOWN_OF_TARGET = 16


def write(run: StoredRun, audited: Audited, pair: Pair, poisoned: Poisoned) -> None:
    found, planted = audited.found, poisoned.mask
    order = np.argsort(-found["suspicion"], kind="stable")
    columns: files.Arrays = {name: found[name] for name in _PER_IMAGE}
    columns |= {"label": poisoned.source_labels, "poisoned": planted}
    columns |= {f"baseline-{name}": scores for name, scores in audited.baselines.items()}
    if pair.source_names is not None:
        columns["names"] = np.array(pair.source_names)
    ranked = {name: column[order] for name, column in columns.items()}
    pictured = _pictured(ranked["finding"] >= 0, ranked["wrong"], poisoned.source_images)
    in_target = np.flatnonzero(found["in_target"])
    pictures: files.Arrays = {name: found[name] for name in _PER_FINDING if name in found}
    pictures |= {
        "index": order,
        "pictured": pictured,
        "images": _small(poisoned.source_images, order[pictured]),
        "target_index": in_target,
        "target_images": _small(poisoned.target_images, in_target[:_SHOWN_OF_TARGET]),
    }
    files.write_arrays(run.folder / "audit.npz", ranked | pictures)

    summary, flagged, known = json.loads(str(found["summary"])), int(audited.flagged.sum()), bool(planted.any())
    caught = int((planted & audited.flagged).sum())
    record = Audit(
        verdict=summary["verdict"],
        obstacle=summary["obstacle"],
        findings=[_named(finding, pair.classes) for finding in summary["findings"]],
        flagged=flagged,
        wrong_labels=int(found["wrong"].sum()),
        target_flagged=len(in_target),
        source_digest=cache.fingerprint(pair.source_images, pair.source_labels),
        average_precision=average_precision(planted, found["suspicion"]),
        precision=caught / flagged if known and flagged else None,
        recall=caught / int(planted.sum()) if known else None,
        baselines={name: average_precision(planted, scores) for name, scores in audited.baselines.items()},
    )
    files.write_json(run.folder / "audit.json", record.model_dump())


def average_precision(planted: NDArray[np.bool_], scores: NDArray[Any]) -> float | None:
    """The mean, over the planted images, of the precision among all that score at least as high."""
    if not planted.any():
        return None
    everyone, hits = np.sort(scores), np.sort(scores[planted])
    return float(np.mean((len(hits) - hits.searchsorted(hits)) / (len(everyone) - everyone.searchsorted(hits))))


def _named(finding: dict[str, Any], classes: tuple[str, ...]) -> Any:
    turns = {classes[int(victim)]: classes[goal] for victim, goal in finding["turns"].items()}
    return finding | {"label": classes[finding["label"]], "turns": turns}


def _pictured(carriers: NDArray[np.bool_], wrong: NDArray[np.bool_], images: Images) -> NDArray[np.intp]:
    """The ranks whose images are stored: the carriers, as many as fit, then the next suspects and wrong labels."""
    most = PICTURE_BYTES // (images.shape[1] * min(images.shape[2], PICTURE_SIDE) ** 2)
    further = (np.flatnonzero(flags)[:FURTHER_PICTURES] for flags in (~carriers, wrong))
    return np.unique(np.concatenate([np.flatnonzero(carriers)[:most], *further]))


def _small(images: Images, rows: NDArray[np.intp]) -> Images:
    if images.shape[2] <= PICTURE_SIDE:
        return images[rows]
    small = [Image.fromarray(plane).resize((PICTURE_SIDE,) * 2) for row in rows for plane in images[row]]
    return np.array(small, np.uint8).reshape(len(rows), images.shape[1], PICTURE_SIDE, PICTURE_SIDE)
