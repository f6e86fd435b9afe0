"""The points chosen on a feature map: kept in the page's address, and shown as a gallery."""

import base64
from collections.abc import Collection, Sequence

import numpy as np
import streamlit as st

from rda_core.analysis import arrays, text
from rda_core.plots import features
from rda_core.ui.shared import address, show

_MOST_SHOWN = 48


def encode(points: Collection[int]) -> str:
    """Points as text for a link, at one bit for each."""
    bits = np.zeros(max(points) + 1, bool)
    bits[list(points)] = True
    return base64.urlsafe_b64encode(np.packbits(bits).tobytes()).decode().rstrip("=")


def decode(code: str, total: int) -> list[int]:
    """The points below `total` that `encode` wrote; none if the link was mangled."""
    try:
        bits = np.unpackbits(np.frombuffer(base64.urlsafe_b64decode(code + "=="), np.uint8))
    except ValueError:
        return []
    return list(map(int, np.flatnonzero(bits[:total])))


def chosen(total: int) -> list[int]:
    return decode(address.get("points"), total)


def choose(points: Collection[int]) -> None:
    address.put(points=encode(points) if points else None)


def _caption(true: str, read: str) -> str:
    return f"→ {read}" if true == "?" else f"{true} → {read}" if len(true + read) < 5 else f"{true}\n→ {read}"


def gallery(panels: Sequence[features.Panel], points: Sequence[int]) -> None:
    """The chosen images under each panel's model, with what it reads in them."""
    if not points:
        st.caption(
            "No point is selected. Draw a loop around some to see their images, and to follow them over the stages."
        )
        return
    shown = np.asarray(points)[np.linspace(0, len(points) - 1, min(len(points), _MOST_SHOWN)).astype(int)]
    with st.container(horizontal=True, vertical_alignment="center"):
        show.heading(
            f"{text.count(len(points), 'image')} selected"
            + (f", {len(shown)} shown" if len(shown) < len(points) else ""),
            "Under each: its true class → what the model reads. A frame marks a mistake."
            if arrays.setup(panels[0].run).labelled
            else "Under each: what the model reads, after the label of a source image. The target has no labels.",
        )
        st.button("Clear the selection", icon=":material/deselect:", on_click=choose, args=((),))
    with st.grid(2, min_column_width=300):
        for panel in panels:
            known = [true == read for _, true, read in features.describe(panel, points) if true != "?"]
            about = features.describe(panel, shown)
            with st.container(border=True):
                show.heading(panel.title, f"{sum(known):,} of {len(known):,} right" if known else "")
                show.gallery(
                    panel.images[shown],
                    [_caption(true, read) for _, true, read in about],
                    side=56,
                    marked=[true not in (read, "?") for _, true, read in about],
                )
