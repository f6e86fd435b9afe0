"""Sliders over a grid of stored runs. They move in the browser alone."""

import streamlit as st

from rda_core.analysis.grid import Grid
from rda_core.plots import sweeps
from rda_core.ui.shared import address, assets


def show(grid: Grid, key: str, usual: int = 0) -> int | None:
    """Draw the sliders. A grid that knows its runs also gets a button, whose press gives the index of the place."""
    at = address.index("at", len(grid.places))
    moved = st.components.v2.component("sliders", js=assets.read("sliders.js"), isolate_styles=False)(
        key=key,
        data=sweeps.for_sliders(grid) | {"at": usual if at is None else at, "opens": bool(grid.run_ids)},
        on_at_change=lambda: address.put(at=st.session_state[key].get("at")),
        on_open_change=lambda: None,
    )
    return int(place) if (place := moved.get("open", -1)) in range(len(grid.places)) else None
