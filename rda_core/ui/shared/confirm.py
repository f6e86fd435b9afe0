"""Asking before anything is deleted. A question names its victims, and its answer acts on exactly those, once."""

import uuid
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import streamlit as st

from rda_core.analysis import text
from rda_core.errors import LabError
from rda_core.ui.shared import address

_PENDING = "pending-deletion"
_IN_SIGHT = 8  # More lines than this scroll.


@dataclass(frozen=True)
class Deletion:
    """What a Delete button asks, in plain text, and what it then does.

    `act` holds what it deletes, so that nothing that changes meanwhile can add to it.
    """

    button: str
    victims: Sequence[str]
    note: str
    act: Callable[[], None]
    token: str = field(default_factory=lambda: uuid.uuid4().hex)


def button(deletion: Callable[[], Deletion], key: str, *, disabled: bool = False) -> None:
    """A Delete button for what the page shows now. Its question stays open, however often the page is redrawn."""
    st.button("Delete", key=key, icon=":material/delete:", disabled=disabled, on_click=lambda: _ask(deletion()))


def _ask(deletion: Deletion) -> None:
    address.page_memory()[_PENDING] = deletion


def _dismiss() -> None:
    address.page_memory().pop(_PENDING, None)


def show_pending() -> None:
    if deletion := address.page_memory().get(_PENDING):
        _dialog(deletion)


@st.dialog("Delete for good?", on_dismiss=_dismiss)
def _dialog(deletion: Deletion) -> None:
    with st.container(height=260 if len(deletion.victims) > _IN_SIGHT else "content"):
        st.text("\n".join(deletion.victims))
    st.caption(text.markdown(deletion.note))
    with st.container(horizontal=True):
        agreed = st.button(deletion.button, type="primary", key=f"delete-{deletion.token}")
        if not (st.button("Keep") or agreed):
            return
    if address.page_memory().pop(_PENDING, None) is deletion and agreed:
        try:
            deletion.act()
        except (LabError, OSError) as error:
            _ask(deletion)
            st.error(text.markdown(error), icon=":material/error:")
            return
    st.rerun()
