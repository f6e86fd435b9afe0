"""Widgets whose value lives in the page's address, for choices whose options change with what is being shown."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import streamlit as st

from rda_core.ui.shared import assets, frame


def choice(
    widget: Callable[..., Any],
    label: str,
    name: str,
    options: Mapping[str, str],
    usual: str | None = None,
    *,
    resets: Sequence[str] = (),
    **arguments: Any,
) -> str:
    """One of `options`, which maps what the address holds to what is shown. A change clears the names in `resets`."""
    value = st.query_params.get(name, "")
    if value not in options:
        value = usual if usual is not None and usual in options else next(iter(options))
    st.session_state[key := f"choice-{name}"] = value
    if widget.__name__ != "selectbox":  # Buttons could otherwise all be switched off.
        arguments["required"] = True
    widget(
        label,
        list(options),
        format_func=options.__getitem__,
        key=key,
        on_change=lambda: frame.remember(**dict.fromkeys(resets) | {name: st.session_state[key]}),
        **arguments,
    )
    return value


def several(
    widget: Callable[..., Any],
    label: str,
    name: str,
    options: Mapping[str, str],
    usual: Sequence[str],
    **arguments: Any,
) -> list[str]:
    """Any number of `options`, joined by commas in the address."""
    wanted = st.query_params[name].split(",") if name in st.query_params else usual
    values = [value for value in dict.fromkeys(wanted) if value in options][: arguments.get("max_selections")]
    st.session_state[key := f"choice-{name}"] = values
    widget(
        label,
        list(options),
        format_func=options.__getitem__,
        key=key,
        on_change=lambda: frame.remember(**{name: ",".join(st.session_state[key])}),
        **arguments,
    )
    return values


def number(widget: Callable[..., Any], label: str, name: str, low: int, high: int, usual: int, **arguments: Any) -> int:
    recalled = frame.recalled_index(name, high + 1)
    st.session_state[key := f"number-{name}"] = value = usual if recalled is None or recalled < low else recalled
    widget(label, low, high, key=key, on_change=lambda: frame.remember(**{name: st.session_state[key]}), **arguments)
    return value


def switch(label: str, name: str) -> bool:
    """Off unless the address says otherwise."""
    st.session_state[key := f"switch-{name}"] = value = st.query_params.get(name) == "1"
    st.toggle(label, key=key, on_change=lambda: frame.remember(**{name: 1 if st.session_state[key] else None}))
    return value


def go(**query: object) -> None:
    """Show another view of this page: the address keeps nothing of the old one but projector mode."""
    frame.remember(**{name: None for name in st.query_params if name != "projector"} | query)


def open_run(run_id: str, page: str = "experiment") -> None:
    st.switch_page(assets.page(page), query_params={"run": run_id})
