"""The one owner of what a page shows: names and values, as in a link.

Pages read the view with `get` and change it with `put`, directly or through the widgets of `linked`. The browser's
address is its copy, and is read only when the person goes somewhere. Widgets show the view and keep nothing themselves.
"""

import time
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

import streamlit as st
from streamlit.runtime.scriptrunner import get_script_run_ctx

from rda_core.ui.shared import assets

_FOLLOWING = ("run", "projector")  # These go with the person from page to page.
_REMEMBERED = 50  # Replaced views. A request that left before the browser heard of a change still carries one.
_MENU_SECONDS = 5.0  # An empty address is an echo only for this long; later it is a click on the page's own name.

type View = dict[str, str]


@dataclass
class _State:
    page: str = ""
    view: View = field(default_factory=dict)
    following: View = field(default_factory=dict)
    replaced: list[tuple[float, View]] = field(default_factory=list)
    last_visits: dict[str, View] = field(default_factory=dict)  # By page.
    memory: dict[str, Any] = field(default_factory=dict)


def _state() -> _State:
    state: _State = st.session_state.setdefault("address", _State())
    return state


def begin() -> None:
    """Take the view from the browser's address, unless that is only a late echo of an earlier view."""
    state, arriving, context = _state(), st.query_params.to_dict(), get_script_run_ctx()
    assert context is not None
    recent = time.monotonic() - _MENU_SECONDS
    state.replaced = [(when, old) for when, old in state.replaced[-_REMEMBERED:] if old or when > recent]
    if state.page != context.page_script_hash:
        state.last_visits[state.page] = state.view
        state.page, state.memory, state.replaced = context.page_script_hash, {}, []
    elif context.is_history_navigation:
        state.following, state.replaced = {}, []
    elif any(arriving == old for _, old in state.replaced):
        arriving = state.view
    state.view = arriving
    state.following |= {name: arriving[name] for name in _FOLLOWING if name in arriving}
    put(projector=state.following.get("projector"))


def view() -> Mapping[str, str]:
    return frozendict(_state().view)


def get(name: str, default: str = "") -> str:
    """A value of the view. The run last looked at is known even on a page whose address does not name it."""
    state = _state()
    return (state.following | state.view).get(name, default)


def index(name: str, limit: int) -> int | None:
    """A whole number below `limit`; None if the value is absent or anything else."""
    value = get(name)
    return int(value) if value.isdecimal() and len(value) < 10 and int(value) < limit else None


def put(**values: object) -> None:
    """Change some values, or with None take them out."""
    state = _state()
    written = {name: str(value) for name, value in (state.view | values).items() if value is not None}
    state.following = {name: value for name, value in state.following.items() if name not in values}
    state.following |= {name: written[name] for name in _FOLLOWING if name in written}
    if written != state.view:
        state.replaced.append((time.monotonic(), state.view))
        state.view = written
    if st.query_params.to_dict() != written:
        st.query_params.from_dict(written)


def go(**values: object) -> None:
    """Show another view of this page, which keeps nothing of the old one."""
    put(**{name: None for name in view() if name not in _FOLLOWING} | values)


def open_page(page: str, **values: str) -> None:
    """Leave for another page, named by its file."""
    st.switch_page(assets.page(page), query_params=values)


def resume(names: Collection[str]) -> None:
    """On coming back to this page by a link that has none of these values, put back those that it was left with.

    They belong to the run that was on show then, so they are dropped if another has been chosen since.
    """
    state = _state()
    left = state.last_visits.pop(state.page, {})
    if not state.view.keys() & names and left.get("run", get("run")) == get("run"):
        put(**{name: value for name, value in left.items() if name in names})


def page_memory() -> dict[str, Any]:
    """For what no link should carry, such as ticks and questions. It is emptied when the page is left."""
    return _state().memory
