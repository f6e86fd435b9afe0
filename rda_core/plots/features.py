"""Maps of feature space, one panel for each model, all showing the same images."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import plotly.graph_objects as go
from numpy.typing import NDArray

from rda_core.analysis import arrays, stages, text
from rda_core.evaluation import projections
from rda_core.plots import feature_labels, style
from rda_core.store.records import POINT_KINDS
from rda_core.store.run import StoredRun

COLOURINGS = frozendict(
    {
        "Poison": "Look at the diamonds: a backdoor herds them together, and a defense sends each home.",
        "Class": "Colour is the true class. A good model keeps each colour in one cluster, whatever the marker.",
        "Domain": "Colour is the domain. Adaptation has worked where the target's points lie on the source's.",
        "Correctness": "Colour shows whether the model gives the image its true class.",
        "Prediction": "Colour is the class that the model predicts.",
    }
)
_SOURCE, _, _TARGET, _TRIGGERED, _ADVERSARIAL = range(len(POINT_KINDS))
_MOST_IN_LEGEND = 12
_MOST_LINKED = 3  # Classes; with more, the lines from clean to adversarial points would hide the points.


@dataclass(frozen=True)
class Panel:
    """One model's map. `block` is None for all of a stage's blocks, side by side."""

    run: StoredRun
    stage: str
    title: str
    xy: NDArray[Any]
    block: int | None = None

    @classmethod
    def of(cls, run: StoredRun, stage: str, method: str, block: int | None = None) -> Panel:
        """A stage's panel, from the stored map, which is made first if it is missing."""
        one = projections.shown_block(run, stage, block)
        title = stages.title(stage, run.settings) + ("" if one is None else f": block {one + 1}")
        return cls(run, stage, title, projections.project(run, stage, method, block), one)

    @property
    def prediction(self) -> NDArray[Any]:
        if self.block is None:
            return arrays.get(self.run, f"features-{self.stage}", "prediction")
        return np.asarray(arrays.get(self.run, f"features-{self.stage}", "block_predictions")[self.block])

    @property
    def images(self) -> NDArray[np.uint8]:
        """Each point's image; the adversarial ones were made against this model."""
        images = arrays.get(self.run, "points", "images").copy()
        attacked = arrays.get(self.run, "points", "kind") == _ADVERSARIAL
        images[attacked] = arrays.get(self.run, f"features-{self.stage}", "adversarial")
        return images


def kinds(run: StoredRun) -> list[str]:
    """The kinds of point that the run has."""
    return [POINT_KINDS[kind] for kind in np.unique(arrays.get(run, "points", "kind"))]


def same_points(run: StoredRun, other: StoredRun) -> bool:
    return all(
        np.array_equal(arrays.get(run, "points", name), arrays.get(other, "points", name)) for name in ("kind", "index")
    )


def visible(panel: Panel, shown_kinds: Collection[str], classes: Collection[int]) -> NDArray[np.bool_]:
    """Whether each point is of one of these kinds and classes. No `classes` means all."""
    wanted = np.isin(arrays.get(panel.run, "points", "kind"), [POINT_KINDS.index(name) for name in shown_kinds])
    return wanted & np.isin(_classes(panel), list(classes)) if classes else wanted


def maps(
    panels: Sequence[Panel],
    method: str,
    colouring: str = "Class",
    *,
    shown_kinds: Collection[str] = POINT_KINDS,
    classes: Collection[int] = (),
    selected: Collection[int] = (),
) -> go.Figure:
    """The maps, two to a row. No `classes` means all. Each point's customdata is its (panel, index)."""
    rows, name = math.ceil(len(panels) / 2), projections.METHODS[method]
    linked = 0 < len(classes) <= _MOST_LINKED and {"target", "adversarial target"} <= set(shown_kinds)
    reading = COLOURINGS[colouring]
    if not arrays.setup(panels[0].run).labelled:
        guessed = "the label of a source image, and the predicted class of a target image"
        reading = reading.replace("the true class", guessed) + " Names on the target are predictions."
    made = style.figure(
        f"{name} of the features",
        f"Each point is an image: point to see it, or draw a loop round several. {reading}"
        + " A line shows how far the attack moved an image." * linked,
        x=f"{name} 1",
        y=f"{name} 2",
        height=80 + 350 * rows,
        dragmode="lasso",
        margin={"l": 24, "t": 30, "b": 68, "pad": 0},
        legend={"y": -0.08 / rows, "yanchor": "top", "itemclick": False, "itemdoubleclick": False},
    )
    kind = arrays.get(panels[0].run, "points", "kind")
    traces, notes = [], []
    used: dict[int, tuple[str, str]] = {}
    for place, panel in enumerate(panels):
        suffix = str(place + 1) if place else ""
        axes = {"xaxis": f"x{suffix}", "yaxis": f"y{suffix}"}
        shown = visible(panel, shown_kinds, classes)
        if method == "pca" and shown.any():
            panel = replace(panel, xy=projections.pca_of_some(panel.run, panel.stage, panel.block, shown))
        group, key = _colours(panel, colouring)
        if linked:
            traces.append(_attack_lines(panel, shown) | axes)
        traces += [
            _dots(panel, place, np.flatnonzero(shown & (kind == index)), group, key, selected) | axes
            for index in np.unique(kind[shown])
        ]
        notes += [
            _title(panel, suffix),
            *feature_labels.class_names(panel, _classes(panel), shown, suffix),
            *feature_labels.backdoor(panel, shown, suffix),
        ]
        made.update_layout(_axes(place, len(panels), name, panel.xy[shown] if shown.any() else panel.xy))
        used |= {index: key[index] for index in np.unique(group[shown])}
    present = [each for each in kinds(panels[0].run) if each in shown_kinds]
    made.add_traces(traces + _legend(present, [used[index] for index in sorted(used)], colouring))
    return made.update_layout(annotations=notes)


def describe(panel: Panel, points: Sequence[int] | NDArray[Any]) -> list[tuple[str, str, str]]:
    """The kind, the true class ("?" if unknown) and the predicted class of some points, as plain text."""
    names = [*arrays.setup(panel.run).classes, "?"]
    kind, label = (arrays.get(panel.run, "points", name) for name in ("kind", "label"))
    prediction = panel.prediction
    return [(POINT_KINDS[kind[at]], names[label[at]], names[prediction[at]]) for at in points]


def _classes(panel: Panel) -> NDArray[Any]:
    """The true class, or the predicted one where there is no label."""
    label = arrays.get(panel.run, "points", "label")
    return np.where(label < 0, panel.prediction, label)


def _colours(panel: Panel, colouring: str) -> tuple[NDArray[Any], dict[int, tuple[str, str]]]:
    """Each point's group, and each group's name and colour."""
    kind, label = (arrays.get(panel.run, "points", name) for name in ("kind", "label"))
    if colouring == "Poison":
        return kind, {index: (name, style.KIND_COLOURS[name]) for index, name in enumerate(POINT_KINDS)}
    if colouring == "Domain":
        return (kind >= _TARGET).astype(int), {0: ("source domain", style.GREY), 1: ("target domain", style.BLUE)}
    if colouring == "Correctness":
        key = {0: ("wrong", style.RED), 1: ("right", style.BLUE), 2: ("no label", style.GREY)}
        return np.where(label < 0, 2, label == panel.prediction), key
    key = {index: (name, style.class_colour(index)) for index, name in enumerate(arrays.setup(panel.run).classes)}
    return (panel.prediction if colouring == "Prediction" else _classes(panel)), key


def _dots(
    panel: Panel,
    place: int,
    points: NDArray[Any],
    group: NDArray[Any],
    key: dict[int, tuple[str, str]],
    selected: Collection[int],
) -> dict[str, Any]:
    about = describe(panel, points)
    groups, last = group[points], len(key) - 1
    scale = [[index / last, colour] for index, (_, colour) in key.items()]
    by_group = {"color": groups, "colorscale": scale, "cmin": 0, "cmax": last}
    return {
        "type": "scatter",
        "mode": "markers",
        "x": panel.xy[points, 0],
        "y": panel.xy[points, 1],
        "customdata": [[place, point] for point in points.tolist()],
        "text": np.array(
            [text.plotly(f"class {true}, " * (true != "?") + f"read as {read}") for _, true, read in about]
        ),
        "hovertemplate": f"{about[0][0]}<br>%{{text}}<extra></extra>",
        "showlegend": False,
        "selectedpoints": np.flatnonzero(np.isin(points, list(selected))).tolist() if selected else None,
        "unselected": {"marker": {"opacity": 0.13}},
        "marker": {
            "symbol": style.KIND_MARKERS[about[0][0]],
            "size": 6 if len(points) > 140 else 8,
            "opacity": 0.8,
        }
        | (by_group if np.ptp(groups) else {"color": key[groups[0]][1]}),  # One colour is drawn much sooner.
    }


def _attack_lines(panel: Panel, visible: NDArray[np.bool_]) -> dict[str, Any]:
    """A line from each clean target point to where the attack moved it."""
    kind, index = (arrays.get(panel.run, "points", name) for name in ("kind", "index"))
    clean, moved = (np.flatnonzero(visible & (kind == wanted)) for wanted in (_TARGET, _ADVERSARIAL))
    _, starts, ends = np.intersect1d(index[clean], index[moved], return_indices=True)
    gaps = np.full((len(starts), 2), np.nan)
    x, y = np.stack([panel.xy[clean[starts]], panel.xy[moved[ends]], gaps], 1).reshape(-1, 2).T
    line = {"color": "rgba(139,146,158,0.35)", "width": 0.8}
    return {"type": "scatter", "mode": "lines", "x": x, "y": y, "line": line, "hoverinfo": "skip", "showlegend": False}


def _title(panel: Panel, suffix: str) -> dict[str, Any]:
    place = {
        "x": 0,
        "y": 1,
        "xref": f"x{suffix} domain",
        "yref": f"y{suffix} domain",
        "yanchor": "bottom",
        "xanchor": "left",
    }
    return place | {"text": f"<b>{text.plotly(panel.title)}</b>", "showarrow": False}


def _axes(place: int, panels: int, name: str, xy: NDArray[Any]) -> dict[str, Any]:
    row, column = divmod(place, 2)
    rows, suffix = math.ceil(panels / 2), str(place + 1) if place else ""
    across = [0, 1] if panels == 1 else [0.52 * column, 0.48 + 0.52 * column]
    height = (1 + 0.16 / rows) / rows
    down = [max(0, 1 - (row + 1) * height + 0.16 / rows), 1 - row * height]
    look = {"showticklabels": False, "showgrid": False, "zeroline": False, "showline": True, "mirror": True}
    low, high = feature_labels.ranges(xy)
    return {
        f"{axis}axis{suffix}": look
        | {
            "domain": domain,
            "anchor": f"{other}{suffix}",
            "range": [low[at], high[at]],
            "linecolor": "rgba(139,146,158,0.4)",
        }
        | {"title": {"text": f"{name} {at + 1}", "standoff": 4}}
        for at, (axis, other, domain) in enumerate((("x", "y", across), ("y", "x", down)))
    }


def _legend(kinds: Sequence[str], colours: Sequence[tuple[str, str]], colouring: str) -> list[dict[str, Any]]:
    by_kind = colouring == "Poison"
    entries = [(name, style.KIND_MARKERS[name], style.KIND_COLOURS[name] if by_kind else style.GREY) for name in kinds]
    if not by_kind and len(colours) <= _MOST_IN_LEGEND:
        entries += [(name, "square", colour) for name, colour in colours]
    return [
        {"type": "scatter", "mode": "markers", "x": [None], "y": [None], "name": text.plotly(name)}
        | {"marker": {"symbol": symbol, "color": colour, "size": 10}}
        for name, symbol, colour in entries
    ]


def usual(run: StoredRun, shown: Sequence[str], method: str) -> go.Figure:
    """Some stages' maps as a report or a notebook shows them: without the adversarial points, and poison stands out."""
    colouring = "Poison" if arrays.setup(run).poison_count else "Class"
    return maps([Panel.of(run, stage, method) for stage in shown], method, colouring, shown_kinds=POINT_KINDS[:-1])
