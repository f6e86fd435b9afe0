"""The Inspector's answers as HTML: a column for each model, and a row for each version of the image."""

import html
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rda_core.analysis import text
from rda_core.plots import images, style
lazy from rda_core.inference.inspection import Answer

_MOST_CHIPS = 60
_HEAT = np.array([(0, 0, 4), (87, 16, 110), (188, 55, 84), (249, 142, 9), (252, 255, 164)])


def board(
    models: Sequence[str], rows: Mapping[str, Sequence[Answer | None]], classes: Sequence[str], truth: int | None
) -> str:
    """The models' answers as an HTML grid.

    Without a true class, each model's answers are judged against its own on the first row.
    """
    first = next(iter(rows.values()))
    head = "".join(f"<h4>{html.escape(title)}</h4>" for title in ("", *models))
    body = "".join(
        f"<h5>{html.escape(title)}</h5>"
        + "".join(
            _cell(answer, classes, truth, None if own is None or own is answer else own.winner)
            for answer, own in zip(answers, first, strict=True)
        )
        for title, answers in rows.items()
    )
    return f'<div class="rda-scroll"><div class="rda-answers" style="--models:{len(models)}">{head}{body}</div></div>'


def margin_words(answer: Answer, classes: Sequence[str]) -> str:
    """The winner's lead over the runner-up: in votes, or for a lone model in points of probability."""
    voting = len(answer.votes) > 1
    support = np.bincount(answer.votes, minlength=len(classes)) if voting else answer.chances
    rival = max((index for index in range(len(classes)) if index != answer.winner), key=lambda index: support[index])
    lead = support[answer.winner] - support[rival]
    if voting and not lead:
        return (
            f"tied with {classes[rival]} at {support[rival]:,} of {len(answer.votes):,} votes; the earlier class wins"
        )
    if voting:
        return f"{support[answer.winner]:,} of {len(answer.votes):,} votes, margin {lead:,}"
    return f"{support[answer.winner]:.0%} sure, margin {lead * 100:.0f} points"


def _cell(answer: Answer | None, classes: Sequence[str], truth: int | None, before: int | None) -> str:
    if answer is None:
        return "<section><p>This model has no gradients for an attack to follow.</p></section>"
    if truth is not None:
        tone, remark = ("good", "✓ right") if answer.winner == truth else ("bad", "✗ wrong")
    elif before is not None:
        tone, remark = ("good", "unchanged") if answer.winner == before else ("bad", "changed")
    else:
        tone, remark = "", ""
    pictures = {"image": answer.image}
    if answer.saliency is not None:
        pictures["saliency"] = _heat(answer.saliency, answer.image)
    if answer.change is not None:
        pictures["change"] = 0.5 + answer.change / (2 * max(float(np.abs(answer.change).max()), 1e-9))
    figures = "".join(
        f'<figure><img src="{images.data_uri(np.rint(picture * 255).astype(np.uint8))}" alt="{name}">'
        f"<figcaption>{name}</figcaption></figure>"
        for name, picture in pictures.items()
    )
    return (
        f'<section class="{tone}"><div class="rda-gallery">{figures}</div><div class="reading">'
        f"<p><b>{html.escape(classes[answer.winner])}</b> <em>{remark}</em></p>"
        f"<p>{html.escape(margin_words(answer, classes))}</p>{_votes(answer.votes, classes)}</div></section>"
    )


def _heat(saliency: NDArray[Any], image: NDArray[Any]) -> NDArray[Any]:
    """Bright where a pixel matters, over a faint copy of the image."""
    stops = np.linspace(0, 1, len(_HEAT))
    colours = np.stack([np.interp(saliency, stops, channel) for channel in _HEAT.T]) / 255
    return np.asarray(0.85 * colours + 0.15 * image.mean(0))


def _votes(votes: NDArray[Any], classes: Sequence[str]) -> str:
    """A chip for each block; past _MOST_CHIPS, one for each class with its count."""
    if len(votes) == 1:
        return ""
    if len(votes) <= _MOST_CHIPS:
        chips = [(vote, classes[vote][:3], f"Block {block + 1}: {classes[vote]}") for block, vote in enumerate(votes)]
    else:
        counts = np.bincount(votes)
        chips = [
            (vote, f"{classes[vote][:8]} × {counts[vote]:,}", f"{classes[vote]}: {text.count(counts[vote], 'block')}")
            for vote in np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
        ]
    spans = (
        f'<span style="--class:{style.class_colour(int(vote))}" title="{html.escape(about)}">'
        f"{html.escape(label)}</span>"
        for vote, label, about in chips
    )
    return f'<div class="votes">{"".join(spans)}</div>'
