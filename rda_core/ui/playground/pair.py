"""Choosing the Playground's pair of domains."""

import streamlit as st

from rda_core import catalog
from rda_core.analysis import names
from rda_core.config import Experiment
from rda_core.errors import LabError
from rda_core.ui.classroom import access
from rda_core.ui.experiment import preview
from rda_core.ui.playground import controls
from rda_core.ui.shared import address, linked


def from_address() -> Experiment:
    """The preset on the pair that the address names. A student may name only the small built-in domains."""
    data = Experiment.groups()["Data"] if access.is_host() else ["source", "target"]
    experiment = Experiment.preset(controls.PRESET, **{name: address.get(name) for name in data if address.get(name)})
    if not access.is_host() and not {experiment.source, experiment.target} <= set(_offered()):
        raise LabError(f"students can choose from {', '.join(map(names.domain, _offered()))}")
    return experiment


def menus() -> None:
    """A menu for each side. The host may also type a path."""
    _menu("source", "From")
    _menu("target", "To")


def _menu(side: str, word: str) -> None:
    def typed(name: str) -> str:
        preview.trust(name)
        return name

    value = address.get(side, getattr(Experiment.preset(controls.PRESET), side))
    st.selectbox(
        names.setting(side),
        list(dict.fromkeys([*_offered(), value])),
        format_func=lambda name: f"{word} {names.domain(name)}",
        accept_new_options=access.is_host(),
        label_visibility="collapsed",
        width=240,
        **linked.bound(side, value, typed, resets=(*controls.EDITS, "epochs", "pin")),
    )


def _offered() -> list[str]:
    """The domains that are here, but for the toy's points, which are not pictures."""
    built_in = catalog.entries("domain")
    here = (
        name for name in access.domains() if name not in built_in or catalog.load("domain", name).state() != "missing"
    )
    return [name for name in here if not name.startswith("toy-")]
