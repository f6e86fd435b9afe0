"""A chart whose points show their images under the pointer, which Plotly's own labels cannot."""

from collections.abc import Callable, Sequence

import numpy as np
import plotly.graph_objects as go
import streamlit as st
from numpy.typing import NDArray

from rda_core.plots import images
from rda_core.ui.shared import assets, show

_sheet = st.cache_data(max_entries=24, show_spinner=False)(images.sheet)


def chart(
    figure: go.Figure,
    key: str,
    pictures: Sequence[NDArray[np.uint8]],
    on_pick: Callable[[list[int]], None],
    *,
    lasso: bool = False,
) -> None:
    """Draw a chart whose points show their images under the pointer.

    A point's customdata (i, j) stands for the image `pictures[i][j]`. `on_pick` gets the j of those chosen.
    """
    with st.container(key=f"{key}-frame", gap=None):
        show.chart(
            figure,
            key,
            on_pick=lambda points: on_pick([point["customdata"][1] for point in points if point.get("customdata")]),
            lasso=lasso,
        )
        sheets = [dict(zip(("uri", "across"), _sheet(each), strict=True)) for each in pictures]
        hover = st.components.v2.component("thumbnails", js=assets.read("thumbnails.js"), isolate_styles=False)
        hover(key=f"{key}-thumbnails", data={"container": f"{key}-frame", "sheets": sheets})
