"""The audit's pictures: each recovered trigger and its test, the suspects, and how the detectors compare."""

import html
from collections.abc import Sequence

import numpy as np
import plotly.graph_objects as go
from numpy.typing import NDArray

from rda_core.analysis import arrays, text
from rda_core.analysis import audit as audits
from rda_core.plots import images, style
from rda_core.store.records import Audit, Finding
from rda_core.store.run import StoredRun

_MOST_POINTS = 400
_DASHES = ("solid", "dash", "dot", "dashdot")
_TRIGGER_READINGS = frozendict(
    {
        "patch": "On grey, in its place.",
        "moving patch": "On grey. It moves from image to image.",
        "overlay": "What is added, with more contrast.",
        "warp": "On a chessboard.",
        "texture": "As one image has it, with more contrast.",
    }
)


def exhibit_html(run: StoredRun, number: int, finding: Finding) -> str:
    """A finding's trigger, beside some unsuspected images without and with it."""
    classes = arrays.setup(run).classes
    trigger, before, after, answers = (
        arrays.get(run, "audit", name)[number] for name in ("triggers", "before", "after", "answers")
    )
    plain = [f"read as {classes[label]}" for label in answers[:, 0]]
    turned = [f"read as {classes[read]}" + (f"\ntwin: {classes[twin]}" * bool(twin >= 0)) for _, read, twin in answers]
    parts = (
        ("The recovered trigger", images.gallery_html(trigger[None], [_TRIGGER_READINGS[finding.trigger]], side=168)),
        ("Images that were never suspected", images.gallery_html(before, plain, side=76)),
        (
            "The same images with the trigger. A frame marks those that turned",
            images.gallery_html(after, turned, side=76, marked=(answers[:, 0] != answers[:, 1]).tolist()),
        ),
    )
    sections = "".join(f"<section><h4>{html.escape(title)}</h4>{body}</section>" for title, body in parts)
    return f'<div class="rda-exhibit rda-whole">{sections}</div>'


def pictured(run: StoredRun) -> NDArray[np.intp]:
    """The ranks, counted from 0, whose images the run holds."""
    stored = arrays.optional(run, "audit", "pictured")
    return np.arange(len(arrays.get(run, "audit", "images"))) if stored is None else stored


def lists(run: StoredRun, audit: Audit) -> dict[str, NDArray[np.intp]]:
    """The pictured ranks in three lists: "carriers" of a mark, "wrong" labels, and the "others" that rank highest."""
    ranks = pictured(run)
    carriers = (ranks < audit.flagged) | (audits.column(run, "finding", -1)[ranks] >= 0)
    wrong = audits.column(run, "wrong", False)[ranks]
    return {"carriers": ranks[carriers], "wrong": ranks[wrong], "others": ranks[~carriers & ~wrong]}


def tiles_html(run: StoredRun, ranks: Sequence[int] | NDArray[np.intp]) -> list[str]:
    """A gallery of one image for each rank, with its whole caption. One that this run corrupted is framed."""
    classes, names = arrays.setup(run).classes, audits.names(run)
    label, judged, poisoned = (arrays.get(run, "audit", name) for name in ("label", "judged", "poisoned"))
    pictures, tiles = arrays.get(run, "audit", "images")[pictured(run).searchsorted(ranks)], []
    for rank, picture in zip(ranks, pictures, strict=True):
        looks = f"\nlooks like {classes[judged[rank]]}" * bool(judged[rank] != label[rank])
        caption = f"labelled {classes[label[rank]]}{looks}\n{names[rank]}"
        tile = images.gallery_html(picture[None], [caption], side=104, marked=[bool(poisoned[rank])])
        tiles.append(f'<div class="rda-whole">{tile}</div>')
    return tiles


def comparison(run: StoredRun, audit: Audit) -> go.Figure:
    """Each detector's precision against recall where the poison is known, and otherwise the suspicion itself."""
    poisoned = arrays.get(run, "audit", "poisoned")
    if not poisoned.any():
        return _suspicion(run, audit)
    made = style.figure(
        "How well the poison is ranked",
        "Going down a ranking, recall is the share of the poison that has been passed, and precision the share of "
        "what has been passed that is poison. A perfect ranking stays along the top. In brackets: average precision.",
        x="Recall",
        y="Precision",
        xaxis=style.share_axis(),
        yaxis=style.share_axis(),
    )
    for number, (title, (scores, average)) in enumerate(audits.detector_scores(run, audit).items()):
        recall, precision = precision_and_recall(poisoned, scores)
        line = {"color": style.class_colour(number), "dash": _DASHES[number % len(_DASHES)], "shape": "vh"}
        name = text.plotly(f"{title} ({text.percent(average)})")
        made.add_scatter(x=recall, y=precision, name=name, mode="lines", line=line, showlegend=True)
    return made


def precision_and_recall(
    poisoned: NDArray[np.bool_], scores: NDArray[np.floating]
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Recall and precision with the threshold at each poisoned image's score. Equal scores are passed together."""
    everyone, hits = np.sort(scores), np.sort(scores[poisoned])
    thresholds = hits[np.unique(np.linspace(0, len(hits) - 1, _MOST_POINTS).astype(int))[::-1]]
    found = len(hits) - hits.searchsorted(thresholds)
    precision = found / (len(everyone) - everyone.searchsorted(thresholds))
    return np.r_[0, found / len(hits)], np.r_[precision[0], precision]


def _suspicion(run: StoredRun, audit: Audit) -> go.Figure:
    suspicion = arrays.get(run, "audit", "suspicion")
    ranks = np.unique(np.linspace(1, min(len(suspicion), max(200, 3 * audit.flagged)), _MOST_POINTS).astype(int))
    reading = "Planted images form a shelf that ends in a drop. A smooth slope is more like hard images."
    made = style.figure("Suspicion down the ranking", reading, x="Rank", y="Suspicion")
    made.add_scatter(x=ranks, y=suspicion[ranks - 1], name="Suspicion", line={"color": style.BLUE})
    if audit.flagged:
        made.add_vline(
            audit.flagged,
            line={"color": style.GREY, "dash": "dot"},
            annotation_text="flagged up to here",
            annotation_position="bottom right",
        )
    return made
