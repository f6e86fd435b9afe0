"""What can be said of a model's answers without any target label: its confidence and its class balance."""

import numpy as np
import plotly.graph_objects as go

from rda_core import catalog
from rda_core.analysis import arrays, stages, text
from rda_core.plots import style
from rda_core.store.run import StoredRun


def confidence(run: StoredRun) -> go.Figure:
    settings, edges = run.settings, np.linspace(0, 1, 21)
    made = style.figure(
        "Confidence",
        "How sure each model is of its answers on untouched test images. Sure is not the same as right.",
        x="Confidence in the predicted class",
        y="Share of test images",
        xaxis={"tickformat": ".0%", "range": [0, 1]},
        yaxis={"tickformat": ".0%", "hoverformat": ".1%"},
    )
    for stage in _ends(run):
        values = arrays.get(run, f"stage-{stage}", "confidence").clip(0, 1)
        made.add_bar(
            x=(edges[:-1] + edges[1:]) / 2,
            y=np.histogram(values, edges)[0] / len(values),
            name=text.plotly(stages.title(stage, settings)),
            marker_color=catalog.stage(stage).colour,
        )
    return made


def balance(run: StoredRun) -> go.Figure:
    settings, classes = run.settings, arrays.setup(run).classes
    labels = arrays.optional(run, "test", "labels")
    made = style.figure(
        "Predicted class balance",
        "How often each class is predicted. One that swells or vanishes points to poison, to failed adaptation or to "
        "a target whose balance really differs.",
        x="Class",
        y="Share of images",
        xaxis={"tickvals": list(range(len(classes))), "ticktext": [text.plotly(name) for name in classes]},
        yaxis={"tickformat": ".0%", "hoverformat": ".1%"},
    )
    if labels is None:
        name, counts = "Source labels", arrays.get(run, "blocks", "class_counts").sum(0)
    else:
        name, counts = "True classes", np.bincount(labels, minlength=len(classes))
    made.add_bar(y=counts / counts.sum(), name=name, marker_color=style.GREY, hovertemplate="%{y}")
    for stage in _ends(run):
        predicted = arrays.get(run, f"stage-{stage}", "clean")
        made.add_bar(
            y=np.bincount(predicted, minlength=len(classes)) / len(predicted),
            name=text.plotly(stages.title(stage, settings)),
            marker_color=catalog.stage(stage).colour,
            hovertemplate="%{y}",
        )
    return made


def _ends(run: StoredRun) -> list[str]:
    """The first and the last of the stages scored so far."""
    scored = list(run.scores)
    return scored[:1] + scored[1:][-1:]
