"""Charts, tables and galleries, shown the same way on every page."""

import html
from collections.abc import Callable, Sequence
from typing import Any, Literal

import numpy as np
import plotly.graph_objects as go
import streamlit as st
from numpy.typing import NDArray

from rda_core.analysis.tables import Table
from rda_core.plots import images, style
from rda_core.ui.shared import address, frame


def heading(title: str, reading: str = "") -> None:
    """A section's title over a line on how to read it, both plain text."""
    st.html(f'<div class="rda-heading"><h3>{html.escape(title)}</h3><p>{html.escape(reading)}</p></div>')


def chart(
    figure: go.Figure,
    key: str,
    *,
    on_pick: Callable[[list[dict[str, Any]]], None] | None = None,
    lasso: bool = False,
    titled: bool = True,
    keeps_pick: bool = True,
) -> None:
    """Draw a figure from `style.figure`. `on_pick` gets the points that were clicked, before the page is redrawn.

    Without `keeps_pick` the points act as buttons: none stays selected, so the same one can be clicked again.
    """
    title, reading = style.caption(figure)
    style.set_type(figure, projector=frame.projector())
    tools = ["lasso2d", "zoom2d", "resetScale2d"] if lasso else ["resetScale2d"]
    config = {
        "modeBarButtons": [[*tools, "toImage"]],
        "toImageButtonOptions": {"format": "svg", "filename": key},
        "showTips": False,
    }
    modes: list[Literal["points", "lasso"]] = ["points", "lasso"] if lasso else ["points"]
    picks = 0 if keeps_pick else address.page_memory().get(f"picks-{key}", 0)
    own_key = key if keeps_pick else f"{key}-pick-{picks}"

    def picked() -> None:
        address.page_memory()[f"picks-{key}"] = picks + 1
        if on_pick:
            on_pick(st.session_state[own_key]["selection"]["points"])

    with st.container(gap=None, key=None if keeps_pick else key):
        if titled:
            heading(title, reading)
        st.plotly_chart(
            figure,
            key=own_key,
            config=config,
            alt=title,
            selection_mode=modes,
            on_select=picked if on_pick else "ignore",
        )


def table(content: Table, name: str) -> None:
    """A small table with its downloads. `name` is the files' name, and unique on the page."""
    with st.container(gap=None):
        st.html(f'<div class="rda-scroll">{content.to_html()}</div>')
        downloads(lambda: content, name)


def downloads(content: Callable[[], Table], name: str) -> None:
    """CSV and LaTeX buttons for a table that is made only when one is pressed."""
    with st.container(horizontal=True, horizontal_alignment="right"):
        download("CSV", lambda: content().to_csv(), f"{name}.csv", quiet=True)
        download("LaTeX", lambda: content().to_latex(), f"{name}.tex", quiet=True)


def download(label: str, content: Callable[[], str | bytes], file_name: str, *, quiet: bool = False) -> None:
    st.download_button(
        label,
        content,
        file_name,
        key=f"download-{file_name}",
        on_click="ignore",
        type="tertiary" if quiet else "secondary",
        icon=":material/download:",
    )


def gallery(
    pictures: NDArray[np.uint8], captions: Sequence[str] = (), *, side: int = 64, marked: Sequence[bool] = ()
) -> None:
    """NCHW images with plain-text captions, in which a line break is kept."""
    st.html(images.gallery_html(pictures, captions, side=side, marked=marked))
