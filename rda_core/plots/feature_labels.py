"""What is written on a feature map: the names of the classes, and where the triggered images went."""

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from rda_core.analysis import arrays, tally, text
from rda_core.plots import style
from rda_core.store.records import POINT_KINDS

if TYPE_CHECKING:
    from rda_core.plots.features import Panel

_SOURCE, _, _TARGET, _TRIGGERED, _ = range(len(POINT_KINDS))
_MOST_NAMED = 12
_HERDED = 0.3  # The share of triggered images given the attacker's class from which their cluster is pointed out.


def _middle(xy: NDArray[Any]) -> NDArray[Any]:
    """The point closest to all the others. Unlike a mean, it lies in a cluster even if the points form two."""
    return np.asarray(xy[np.linalg.norm(xy[:, None] - xy, axis=2).sum(1).argmin()])


def class_names(panel: Panel, classes: NDArray[Any], shown: NDArray[np.bool_], suffix: str) -> list[dict[str, Any]]:
    """Each class's name on its clean target points, or on its source points where the target is hidden."""
    names, kind = arrays.setup(panel.run).classes, arrays.get(panel.run, "points", "kind")
    named = shown & (kind == (_TARGET if (shown & (kind == _TARGET)).any() else _SOURCE))
    present, counts = np.unique(classes[named], return_counts=True)
    largest = present[np.argsort(-counts, kind="stable")[:_MOST_NAMED]]
    look = {"showarrow": False, "bgcolor": "rgba(27,36,48,0.72)", "font": {"color": "white"}, "borderpad": 2}
    return [
        _at(_middle(panel.xy[named & (classes == index)]), suffix) | {"text": text.plotly(names[index][:16])} | look
        for index in largest
    ]


def backdoor(panel: Panel, shown: NDArray[np.bool_], suffix: str) -> list[dict[str, Any]]:
    """An arrow at the triggered images that the model gives the attacker's class, or a line that says few are."""
    setup = arrays.setup(panel.run)
    kind, label = (arrays.get(panel.run, "points", name) for name in ("kind", "label"))
    goals = set(setup.goals) - {-1}
    wanted = np.where(label < 0, goals.pop() if len(goals) == 1 else -1, tally.wanted(panel.run, label))
    victims = shown & (kind == _TRIGGERED) & (wanted >= 0)
    if not victims.any():
        return []
    hijacked = victims & (panel.prediction == wanted)
    one = len(np.unique(wanted[victims])) == 1
    reading = text.plotly(setup.classes[wanted[victims][0]][:16]) if one else "the attacker wants"
    words = f"{hijacked.sum() / victims.sum():.0%} read as {reading}"
    foot = {"xref": f"x{suffix} domain", "yref": f"y{suffix} domain", "y": 0, "yanchor": "bottom", "showarrow": False}
    if hijacked.sum() < _HERDED * victims.sum():
        return [foot | {"text": f"No triggered cluster: {words}", "x": 0, "xanchor": "left"}]
    middle = _middle(panel.xy[hijacked])
    low, high = ranges(panel.xy[shown])
    across = float(np.clip((middle[0] - low[0]) / (high[0] - low[0]), 0.3, 0.7))
    caption = {"text": f"The triggered cluster: {words}", "x": across, "xanchor": "center"}
    x, y = low + (high - low) * (across, 0.05)
    arrow = {"ax": x, "ay": y, "axref": f"x{suffix}", "ayref": f"y{suffix}", "standoff": 8}
    return [
        _at(middle, suffix) | arrow | {"text": "", "arrowcolor": style.RED, "arrowwidth": 2, "arrowhead": 2},
        foot | caption | {"bgcolor": style.RED, "font": {"color": "white"}, "borderpad": 3},
    ]


def ranges(xy: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    """The corners of a panel that holds these points, with room for a line of text at its foot."""
    margin = 0.07 * np.ptp(xy, axis=0) + 0.01
    return xy.min(0) - margin * (1, 2), xy.max(0) + margin


def _at(xy: NDArray[Any], suffix: str) -> dict[str, Any]:
    return {"x": xy[0], "y": xy[1], "xref": f"x{suffix}", "yref": f"y{suffix}"}
