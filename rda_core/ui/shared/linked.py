"""Widgets that show a value of the page's address, and change it. Links hold stable names, never titles."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import streamlit as st
from streamlit.runtime.scriptrunner_utils.script_run_context import ThreadState, get_script_run_ctx

from rda_core.ui.shared import address

type Widget = Callable[..., Any]


def showing(key: str, shown: Any, change: Callable[[Any], None]) -> dict[str, Any]:
    """The arguments that make any widget show `shown`, and call `change` with the value that a person gives it."""
    st.session_state[key] = shown

    def reported() -> None:
        context, value = get_script_run_ctx(), st.session_state[key]
        if context and context.fragment_ids_this_run and ThreadState.get().fragment_id is None:
            # A fragment's refresh carries the whole page's values, which are old if the page has just changed.
            st.session_state[key] = shown  # If the change is real, its own request will report it again.
        elif value != shown:
            change(value)

    return {"key": key, "on_change": reported}


def bound(
    name: str,
    shown: Any,
    written: Callable[[Any], object] = lambda value: value,
    resets: Sequence[str] = (),
    part: str = "",
) -> dict[str, Any]:
    """The arguments that make any widget show `shown`, and put its `written` value in the address as `name`.

    A change also takes out the values that `resets` names. `part` tells apart several widgets for one name.
    """
    return showing(
        f"linked-{name}{part}", shown, lambda value: address.put(**dict.fromkeys(resets) | {name: written(value)})
    )


def _named(value: str, options: Mapping[str, str]) -> str | None:
    """The option that a link means. Someone who types a link may well type the title that they see."""
    titled = (name for name, title in options.items() if value.casefold() in (name.casefold(), title.casefold()))
    return value if value in options else next(titled, None)


def _chosen(name: str, options: Mapping[str, str], usual: str | None) -> str:
    found = (_named(value, options) for value in (address.view().get(name), usual) if value is not None)
    return next((value for value in found if value is not None), next(iter(options)))


def choice(
    widget: Widget,
    label: str,
    name: str,
    options: Mapping[str, str],
    usual: str | None = None,
    *,
    resets: Sequence[str] = (),
    **arguments: Any,
) -> str:
    """One of `options`, which maps what the address holds to what is shown. The option "" leaves the address empty."""
    value = _chosen(name, options, usual)
    if widget.__name__ not in ("selectbox", "radio"):  # Buttons could otherwise all be switched off.
        arguments["required"] = True
    arguments |= bound(name, value, lambda chosen: chosen or None, resets)
    widget(label, list(options), format_func=lambda option: options.get(option, option), **arguments)
    return value


def several(
    widget: Widget, label: str, name: str, options: Mapping[str, str], usual: Sequence[str] = (), **arguments: Any
) -> list[str]:
    """Any number of `options`, joined by commas in the address."""
    wanted = address.get(name).split(",") if name in address.view() else usual
    known = dict.fromkeys(filter(None, (_named(value, options) for value in wanted)))
    values = list(known)[: arguments.get("max_selections")]
    widget(label, list(options), format_func=options.__getitem__, **bound(name, values, ",".join), **arguments)
    return values


def block(label: str, count: int, none: str, **arguments: Any) -> int | None:
    """The index of one of `count` blocks, which links and menus count from 1; None for the option `none`."""
    options = {"": none} | {str(number): str(number) for number in range(1, count + 1)}
    chosen = choice(st.selectbox, label, "block", options, **arguments)
    return int(chosen) - 1 if chosen else None


def number(widget: Widget, label: str, name: str, low: int, high: int, usual: int, **arguments: Any) -> int:
    given = address.index(name, high + 1)
    value = usual if given is None or given < low else given
    widget(label, low, high, **bound(name, value), **arguments)
    return value


def switch(label: str, name: str, usual: bool = False, **arguments: Any) -> bool:
    value = {"1": True, "true": True, "0": False, "false": False}.get(address.get(name).lower(), usual)
    st.toggle(label, **bound(name, value, lambda on: None if on == usual else int(on)), **arguments)
    return value


def text(label: str, name: str, usual: str = "", **arguments: Any) -> str:
    value = address.get(name, usual)
    st.text_input(label, **bound(name, value, lambda typed: None if typed == usual else typed), **arguments)
    return value


def tabs(titles: Mapping[str, str]) -> tuple[str, Any]:
    """The name of the open tab, and its container. Only that one needs filling."""
    names, value = {title: name for name, title in titles.items()}, _chosen("tab", titles, None)
    containers = st.tabs(list(names), **bound("tab", titles[value], names.get))
    return value, containers[list(titles).index(value)]
