"""One colour for each class and one marker for each kind of point, readable on light and on dark."""

from collections.abc import Sequence
from typing import Any

import plotly.graph_objects as go
from plotly.colors import find_intermediate_color, hex_to_rgb

from rda_core import catalog
from rda_core.analysis import names, text

# Petroff's ten colours (arXiv:2107.02270), chosen to stay apart under colour blindness.
_CLASSES = (
    "#3f90da",
    "#ffa90e",
    "#bd1f01",
    "#94a4a2",
    "#9b4dca",
    "#a96b59",
    "#e76300",
    "#b9ac70",
    "#717581",
    "#6cc5c9",
)
BLUE, GREEN, ORANGE, RED, PURPLE, GREY = "#3f90da", "#009e73", "#e69f00", "#d55e00", "#b069c9", "#8b929e"
INK = "#1b2430"
FAINT = "rgba(139,146,158,0.12)"

KIND_COLOURS = frozendict(
    {
        "source": GREY,
        "poisoned source": ORANGE,
        "target": BLUE,
        "triggered target": RED,
        "adversarial target": PURPLE,
    }
)
KIND_MARKERS = frozendict(
    {
        "source": "circle",
        "poisoned source": "x",
        "target": "square-open",
        "triggered target": "diamond",
        "adversarial target": "triangle-up",
    }
)


def metric_colour(name: str) -> str:
    return PURPLE if name == names.SHORT_ATTACK else catalog.metric(name).colour


def class_colour(index: int) -> str:
    """A class's colour; grey for −1. Past ten classes the colours return, lighter or darker each round."""
    if index < 0:
        return GREY
    lap, place = divmod(index, len(_CLASSES))
    towards = (255, 255, 255) if lap % 2 else (0, 0, 0)
    mixed = find_intermediate_color(hex_to_rgb(_CLASSES[place]), towards, (0, 0.45, 0.35, 0.7)[lap % 4])
    return "#" + "".join(f"{round(channel):02x}" for channel in mixed)


def figure(title: str, reading: str, *, x: str, y: str, height: int = 360, **layout: Any) -> go.Figure:
    """An empty figure with axis titles. It carries its `title` and a line on `reading` it, both plain text."""
    made = go.Figure(
        layout={
            "meta": {"title": title, "reading": reading},
            "height": height,
            # Room for the usual labels: a chart that has to widen its margins is drawn twice.
            "margin": {"l": 80, "r": 30, "t": 46, "b": 62, "pad": 4},
            "modebar": {"orientation": "v"},
            "xaxis": {"title": {"text": text.plotly(x)}, "automargin": True, "zeroline": False},
            "yaxis": {"title": {"text": text.plotly(y)}, "automargin": True, "zeroline": False},
            "legend": {"orientation": "h", "x": 0, "y": 1.02, "yanchor": "bottom"},
            "hovermode": "closest",
        }
    )
    return made.update_layout(**layout) if layout else made


def panels(
    made: go.Figure, titles: Sequence[str], axes: Sequence[dict[str, Any]], *, apart: bool = False, lift: float = 1.0
) -> list[str]:
    """Divide a figure into titled panels that share its y axis, and give the names of their x axes.

    Args:
        made: A figure from `figure`.
        titles: One for each panel, already escaped.
        axes: The layout of each panel's x axis.
        apart: Whether the first panel stands further from the others.
        lift: The height of the titles, where 1 is the panels' top edge.
    """
    gap, more = 0.035, 0.05 * (apart and len(titles) > 1)
    width, names = (1 - more + gap) / len(titles) - gap, []
    for place, (title, axis) in enumerate(zip(titles, axes, strict=True)):
        left, number = place * (width + gap) + more * (place > 0), str(place + 1) if place else ""
        usual = {"domain": [left, min(1, left + width)], "anchor": "y", "automargin": True, "zeroline": False}
        made.layout[f"xaxis{number}"] = usual | axis
        names.append(f"x{number}")
        where = {"xref": f"x{number} domain", "x": 0.5, "yref": "paper", "y": lift, "yanchor": "bottom"}
        made.add_annotation(text=f"<b>{title}</b>", showarrow=False, **where)
    return names


def clickable(made: go.Figure, about: Sequence[str], customdata: Sequence[Sequence[int]], **bars: Any) -> None:
    """Lay invisible bars over a heatmap, whose own clicks report nothing. `about` is their escaped hover text."""
    made.add_bar(
        marker={"color": "rgba(0,0,0,0)", "line": {"width": 0}},
        customdata=customdata,
        hovertext=about,
        hoverinfo="text",
        hoverlabel={"bgcolor": INK, "font": {"color": "white"}},
        showlegend=False,
        **bars,
    )


def share_axis() -> dict[str, Any]:
    """An axis from 0% to 100%."""
    return {"tickformat": ".0%", "hoverformat": ".1%", "range": [-0.03, 1.05]}


def hatching(wanted: bool) -> dict[str, Any]:
    """Stripes for the bar that stands for the attacker, so that colour is not its only mark."""
    return {"shape": "/" * wanted, "fillmode": "overlay", "fgcolor": "white", "fgopacity": 0.45, "solidity": 0.2}


def caption(made: go.Figure) -> tuple[str, str]:
    """A figure's title, and the line on how to read it."""
    return made.layout.meta["title"], made.layout.meta["reading"]


def set_type(made: go.Figure, *, projector: bool) -> None:
    """Size the text for a desk or, with thicker lines and larger markers, for the back of a lecture hall."""
    axes = [axis.plotly_name for axis in (*made.select_xaxes(), *made.select_yaxes())]
    fonts = ["font", "legend.font", "hoverlabel.font"]
    fonts += [f"{axis}.{part}" for axis in axes for part in ("tickfont", "title.font")]
    made.plotly_relayout({f"{font}.size": 19 if projector else 13 for font in fonts})  # Far quicker than `update`.
    if not projector:
        return
    made.update_layout(height=round((made.layout.height or 360) * 1.15))
    made.layout.margin.t = round(made.layout.margin.t * 19 / 13)  # It holds the legend and the panels' titles.
    for trace in made.select_traces({"type": "scatter"}):
        trace.line.width = 2 * (2 if trace.line.width is None else trace.line.width)
        if isinstance(trace.marker.size, int | float | None):
            trace.marker.size = 1.4 * (trace.marker.size or 6)
