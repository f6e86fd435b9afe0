"""What data there is, and what was read from it, for `rda data` and the Data page."""

from dataclasses import dataclass

import numpy as np

from rda_core import catalog
from rda_core.data import cache
from rda_core.data.builtin.offline import State
from rda_core.data.domain import UNLABELLED, Domain
from rda_core.data.kinds import KINDS
from rda_core.data.load import Plan
from rda_core.data.pair import Images, Labels

NO_LABEL = "no label"
_SAMPLE_SIDE = 96


@dataclass(frozen=True)
class Stock:
    name: str
    title: str
    description: str
    state: State
    credit: str
    how_to_get: str  # Empty once it is here.

    @property
    def ready(self) -> bool:
        return self.state in ("built in", "present")


def stock(name: str) -> Stock:
    """A built-in domain's state. Nothing is opened or downloaded."""
    entry, built_in = catalog.entries("domain")[name], catalog.load("domain", name)
    state = built_in.state()
    advice = built_in.how_to_get() if state in ("downloads", "missing") else ""
    return Stock(name, entry.title, entry.description, state, built_in.credit, advice)


def everything() -> list[Stock]:
    return [stock(name) for name in catalog.entries("domain")]


def summary(domain: Domain) -> str:
    labelled = (
        f"in {len(domain.classes):,} class{'es' * (len(domain.classes) > 1)}" if domain.classes else "without labels"
    )
    held = f", of which {domain.is_test.sum():,} are its own test split" if domain.is_test.any() else ""
    copies = len(domain) - len(np.unique(domain.digests))
    repeated = f" Exact copies of another image: {copies:,}." if copies else ""
    look = f"They look like {KINDS[domain.kind]}."
    return f"{len(domain):,} image{'s' * (len(domain) > 1)} {labelled}{held}. {look}{repeated}"


def _count(labels: Labels, classes: int) -> list[int]:
    counts: list[int] = np.bincount(labels[labels != UNLABELLED], minlength=classes).tolist()
    return counts


def class_counts(domain: Domain) -> list[tuple[str, int]]:
    counts = list(zip(domain.classes, _count(domain.labels, len(domain.classes)), strict=True))
    unlabelled = int((domain.labels == UNLABELLED).sum())
    return [*counts, (NO_LABEL, unlabelled)] if unlabelled else counts


def pair_summary(plan: Plan) -> str:
    side = plan.shape[-1]
    return (
        f"{len(plan.classes):,} classes, at {side}×{side} pixels, treated as {KINDS[plan.kind]} (kind {plan.kind}). "
        f"Source images: {len(plan.source_rows):,}. Target images: {len(plan.target_rows):,} to adapt to, "
        f"and {len(plan.test_rows):,} held out for the test."
    )


def pair_counts(plan: Plan) -> list[tuple[str, int, int | None]]:
    """Each class with its source images and its test images. The labels of the target's training split stay unread."""
    count = len(plan.classes)
    tests = [None] * count if plan.test_labels is None else _count(plan.test_labels, count)
    return list(zip(plan.classes, _count(plan.source_labels, count), tests, strict=True))


def samples(domain: Domain, count: int = 20) -> tuple[Images, list[str]]:
    """A few images with their classes, or their file names where there are none. The classes take turns."""
    order = np.lexsort((domain.digests, domain.labels))
    labels = domain.labels[order]
    turn = np.arange(len(order)) - np.searchsorted(labels, labels)
    rows = order[np.argsort(turn, kind="stable")[:count]]
    captions = [
        domain.classes[label] if (label := domain.labels[row]) != UNLABELLED else _file_name(domain, row)
        for row in rows
    ]
    return cache.prepared(domain, rows, domain.shape(min(domain.side, _SAMPLE_SIDE))), captions


def _file_name(domain: Domain, row: int) -> str:
    return domain.names[row].rpartition("/")[2] if domain.names else NO_LABEL
