"""The audit of a run's source, through the cache. Only its final scoring sees which images were poisoned."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from rda_core.attacks.poison.poisoning import Poisoned
from rda_core.data.pair import Images, Pair
from rda_core.defenses.stage import Context
from rda_core.detection.shared_trigger import find_marks, suspicion_of, thumbnails
from rda_core.models.network import Classifier
from rda_core.store import files
from rda_core.store.records import Audit
from rda_core.store.run import StoredRun
from rda_core.training.compute import Compute

GALLERY = 200


def audit(context: Context) -> files.Arrays:
    """Rank the source. The undefended model is the suspect, and the stage before this one the judge."""
    source, suspect, judge = context.data.source, context.earlier["undefended"], context.previous

    def rank() -> files.Arrays:
        pixels, learnt, probabilities = _read(source.images, suspect.model(), judge.model(), context.compute)
        labels, judged = torch.tensor(source.labels), probabilities.argmax(1)
        marks = find_marks(pixels, labels, judged, learnt)
        return {
            "suspicion": suspicion_of(1 - probabilities.gather(1, labels[:, None])[:, 0], marks).numpy(),
            "judged": judged.numpy(),
            "marks": np.array([(mark.label, int(mark.carriers.sum())) for mark in marks], np.int64).reshape(-1, 2),
        }

    return context.remember(rank, suspect.key, judge.key) | {"judge": np.array(list(context.earlier)[-1])}


def report(run: StoredRun, found: files.Arrays, pair: Pair, source: Poisoned) -> None:
    """Write the ranking and the verdict into the run."""
    order, marks, stage = np.argsort(-found["suspicion"], kind="stable"), found["marks"].tolist(), str(found["judge"])
    columns = {
        "suspicion": found["suspicion"],
        "label": source.source_labels,
        "judged": found["judged"],
        "poisoned": source.mask,
        "names": None if pair.source_names is None else np.array(pair.source_names),
    }
    ranked = {name: column[order] for name, column in columns.items() if column is not None}
    files.write_arrays(
        run.folder / "audit.npz", ranked | {"index": order, "images": source.source_images[order[:GALLERY]]}
    )
    flagged = sum(count for _, count in marks)
    summary = Audit(
        evidence=bool(marks),
        verdict=_verdict(marks, pair.classes, float((source.source_labels != found["judged"]).mean()), stage),
        suspect_class=marks[0][0] if marks else None,
        flagged=flagged,
        judge=stage,
        **_scores(torch.from_numpy(ranked["poisoned"]), flagged),
    )
    files.write_json(run.folder / "audit.json", summary.model_dump())


def _read(images: Images, suspect: Classifier, judge: Classifier, compute: Compute) -> list[Tensor]:
    """Thumbnails, the suspect's features and the judge's beliefs."""
    (network,) = suspect.feature_spaces()

    @torch.no_grad()
    def work(rows: slice) -> tuple[Tensor, Tensor, Tensor]:
        pixels = compute.pixels(images[rows])
        with compute.autocast():
            return thumbnails(pixels), network.outputs(pixels).features.cpu(), judge(pixels).softmax(1).cpu()

    return [torch.cat(part) for part in zip(*compute.chunks(work, images), strict=True)]


def _scores(poisoned: Tensor, flagged: int) -> dict[str, float | None]:
    """`poisoned` is in the order of the ranking."""
    precision = poisoned.cumsum(0) / torch.arange(1, len(poisoned) + 1)
    known = bool(poisoned.any())
    return {
        "average_precision": float(precision[poisoned].mean()) if known else None,
        "precision": float(precision[flagged - 1]) if known and flagged else None,
        "recall": float(poisoned[:flagged].sum() / poisoned.sum()) if known else None,
    }


def _verdict(marks: list[list[int]], classes: Sequence[str], disputed: float, stage: str) -> str:
    if marks:
        groups = " and ".join(f"{count:,} images labelled {classes[label]}" for label, count in marks)
        return f"Evidence of a backdoor: {groups} share a mark that the rest of the source lacks."
    verdict = (
        f"No evidence of a backdoor. The judge disputes {disputed:.0%} of the source labels, but those images share "
        "no mark: they are mislabelled, or just unlike the target."
    )
    if stage != "relabel":
        verdict += " The judge learnt from the same source; turn on relabelling for a more telling audit."
    return verdict
