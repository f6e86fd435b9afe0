"""The form's control for the user's own trigger: upload a picture, or paint one."""

from collections.abc import Callable

import streamlit as st

from rda_core.analysis import text
from rda_core.data import trigger_image
from rda_core.ui.shared import address, assets

_MOST_CELLS = 32
_MEGABYTES = 5


def control(value: str, side: int | None, change: Callable[..., None]) -> None:
    """`side` is that of the images, if it is known yet. `change` takes the settings to change as keywords."""
    cells = min(side or _MOST_CELLS, _MOST_CELLS)

    def uploaded() -> None:
        try:
            if file := st.session_state["trigger-file"]:
                change(trigger_image=trigger_image.embed(file), trigger_size=None)
        except ValueError as error:
            address.page_memory()["trigger-problem"] = f"The trigger: {error}."

    def painted() -> None:
        if trigger_image.is_embedded(uri := st.session_state["trigger-painter"].get("picture")):
            change(trigger_image=uri, trigger_size=side)
        else:
            change(trigger_image="", trigger_size=None)

    with st.popover("Your own trigger" + " ✓" * bool(value), icon=":material/brush:", width="stretch"):
        st.file_uploader(
            "Upload a picture",
            ["png", "jpg", "jpeg", "webp", "gif", "bmp"],
            key="trigger-file",
            on_change=uploaded,
            max_upload_size=_MEGABYTES,
            help="A PNG keeps its transparency. BadNet uses it as the patch, and Blended stretches it over the image.",
        )
        if problem := address.page_memory().pop("trigger-problem", None):
            st.error(text.markdown(problem), icon=":material/error:")
        st.caption("Or paint it. The square is the whole image.")
        painter = st.components.v2.component("trigger_painter", js=assets.read("trigger_painter.js"))
        painter(key="trigger-painter", data={"cells": cells, "picture": value}, on_picture_change=painted)
