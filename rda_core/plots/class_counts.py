"""How many images each class has, in the source and in the target's test split."""

from collections.abc import Sequence

import plotly.graph_objects as go

from rda_core.analysis import text
from rda_core.plots import style

_NAMED_TICKS = 70


def class_counts(counts: Sequence[tuple[str, int, int | None]]) -> go.Figure:
    """Each class's share of the source and of the test split, as bars."""
    names, source, test = zip(*counts, strict=True)
    made = style.figure(
        "Images per class",
        "Each class's share of its set; hover for the counts. A small test split is uneven by chance.",
        x="Class",
        y="Share of images",
        height=320,
        showlegend=True,
    )
    labels = [text.plotly(name if len(name) <= 24 else f"{name[:23]}…") for name in names]
    for title, numbers, kind in (("Source", source, "source"), ("Target, test split", test, "target")):
        if None not in numbers:
            made.add_bar(
                name=title,
                x=list(range(len(names))),
                y=[number / sum(numbers) for number in numbers],
                hovertext=[
                    f"{label}: {text.count(number, 'image')}" for label, number in zip(labels, numbers, strict=True)
                ],
                hoverinfo="text",
                marker_color=style.KIND_COLOURS[kind],
            )
    step = len(names) // _NAMED_TICKS + 1
    made.update_xaxes(tickvals=list(range(0, len(names), step)), ticktext=labels[::step], ticklabeloverflow="allow")
    if sum(map(len, names)) > 80:
        made.update_xaxes(tickangle=-45)
    return made.update_yaxes(tickformat=".1~%")
