"""The Experiment page's controls, made from the fields of `Experiment`."""

from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, cast, get_args

import streamlit as st

from rda_core import catalog
from rda_core.analysis import names, text
from rda_core.config import CATALOG_SETTINGS, IN_BLOCK_ROBUST_TRAINING, MAX_BLOCKS, Experiment, presets, undone_by
from rda_core.errors import LabError
from rda_core.store.run import StoredRun
from rda_core.ui.classroom import access
from rda_core.ui.experiment import preview, trigger_control
from rda_core.ui.experiment.draft import Draft, address_names, foreign, preset_values
from rda_core.ui.shared import address, linked

_STAGE_SWITCHES = tuple(
    entry.switch
    for entry in catalog.stages().values()
    if entry.switch and not entry.report and Experiment.fields()[entry.switch].annotation is bool
)
_MAIN = ("source", "target", "attack", "refinement", *_STAGE_SWITCHES, "robust_training")
_RATIOS = (0.0, 0.001, 0.005, 0.01, 0.02, 0.03, 0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.6, 0.8, 1.0)
_BLOCKS = (1, 2, 3, 5, 8, 10, 15, 20, 30, 40, 60, 100, 250, 500, 1000, 2500, 5000, MAX_BLOCKS)
_AUTOMATIC = "auto"


def current(run: StoredRun | None, others: Collection[str]) -> Draft:
    """The settings in the address, apart from the page's `others`; else those of the run on show; else the preset's."""
    if ignored := foreign([name for name in address.view() if name not in others]):
        st.warning(text.markdown(f"Left out of the link, as no setting has such a name: {', '.join(ignored)[:200]}."))
        address.put(**dict.fromkeys(ignored))
    if draft := Draft.from_address(address.view(), others):
        store(draft, others)
        return draft
    with suppress(LabError):  # A damaged run has no settings; the page says so.
        return Draft.of(run.config) if run else Draft()
    return Draft()


def store(draft: Draft, others: Collection[str] | None = None) -> None:
    """Write the settings into the address. With `others`, every name but those goes first."""
    old = address_names() if others is None else [name for name in address.view() if name not in others]
    address.put(**dict.fromkeys(old) | draft.address())


def is_sound(draft: Draft) -> bool:
    """Show what is wrong with single values, each with a way to drop it. True if nothing is."""
    problems = draft.problems()
    for name, problem in problems.items():
        st.error(text.markdown(problem), icon=":material/error:")
        kept = {other: value for other, value in draft.address().items() if other != name}
        label = f"Leave out {text.markdown(name[:40])}"
        st.button(
            label, key=f"drop-{name}", on_click=address.put, kwargs={"preset": draft.preset} | kept | {name: None}
        )
    return not problems


def preset_menu(draft: Draft, label: str, start: Callable[[str], Draft] = Draft) -> None:
    """A menu of the presets. `start` gives the draft with which a newly chosen one begins."""
    known = presets()
    st.selectbox(
        label,
        list(known),
        **linked.showing("preset-menu", draft.preset, lambda name: store(start(name))),
        help="\n\n".join(f"**{name}**: {about}" for name, about in known.items()),
    )


def main_controls(draft: Draft) -> None:
    values = draft.values
    preset_menu(draft, "Preset")
    with st.grid(2, min_column_width=130):
        for side in ("source", "target"):
            options = list(dict.fromkeys([*access.domains(), values[side]]))
            arguments = _bound(draft, side, "main", values[side])
            st.selectbox(options=options, format_func=_domain, accept_new_options=access.is_host(), **arguments)
        control(draft, "attack")
        _slider(draft, "poison_ratio", _RATIOS, disabled="poison_ratio" in draft.hidden())
        _slider(draft, "blocks", _BLOCKS)
        in_block = values["robust_training"] in IN_BLOCK_ROBUST_TRAINING
        control(draft, "refinement", disabled=in_block)
        with st.container(height="stretch", vertical_alignment="center", gap=None):
            for switch in _STAGE_SWITCHES:
                control(draft, switch, disabled=switch in undone_by(values["robust_training"]))
        control(draft, "robust_training")
    if in_block:
        st.caption("Refinement and relabelling are off: they would throw this robustness away.")


def other_controls(draft: Draft, settled: Experiment | None) -> None:
    """Every other setting that applies, under its group. `settled` shows what the automatic ones come to."""
    folded = st.expander("All settings", key="all-settings", icon=":material/tune:", on_change="rerun")
    if not folded.open:
        if changes := _folded_changes(draft):
            st.caption(f"Also changed: {changes}")
        return
    hidden = {*draft.hidden(), *_MAIN}
    groups = {group: [name for name in members if name not in hidden] for group, members in Experiment.groups().items()}
    with folded:
        if access.is_host():
            linked.text("Name of the run", "name", max_chars=80, placeholder="Optional")
        for group, members in groups.items():
            if members:
                with st.expander(group, key=f"group-{group}", type="compact"), st.grid(2, min_column_width=130):
                    for name in members:
                        control(draft, name, getattr(settled, "image_size" if name == "trigger_image" else name, None))


def control(draft: Draft, name: str, automatic: object = None, *, disabled: bool = False) -> None:
    """The widget that suits a setting's type. Its limits are left to `Experiment`, whose message names it."""
    if name == "trigger_image":
        trigger_control.control(draft.values[name], cast("int | None", automatic), partial(_change, draft))
        return
    spec = Experiment.fields()[name]
    kinds = set(get_args(spec.annotation) or [spec.annotation]) - {type(None)}
    value, optional = draft.values[name], spec.default is None
    hint = _AUTOMATIC if automatic is None or value is not None else f"{_AUTOMATIC}: {automatic}"

    def showing(shown: object) -> dict[str, Any]:
        return _bound(draft, name, "setting", shown) | {"disabled": disabled}

    if choices := Experiment.choices(name):
        value = _AUTOMATIC if value is None else value
        options = list(dict.fromkeys([*[_AUTOMATIC] * optional, *choices, value]))
        titles = {choice: catalog.title(name, choice) if name in CATALOG_SETTINGS else choice for choice in options}
        st.selectbox(options=options, format_func=titles.__getitem__, **showing(value))
    elif kinds == {bool}:
        st.toggle(**showing(value is True))
    elif kinds in ({int}, {float}):  # A box for whole numbers would cut 2.5 to 2 without a word.
        number = float(value) if isinstance(value, int | float) else None
        step = 1.0 if kinds == {int} else _step(value or automatic)
        st.number_input(value=None, step=step, format="%.12g", placeholder=hint, **showing(number))
    else:
        st.text_input(placeholder=hint if optional else None, **showing("" if value is None else str(value)))


def _change(draft: Draft, **settings: Any) -> None:
    for name, value in settings.items():
        draft.set(name, value)
    store(draft)


def _slider(draft: Draft, name: str, stops: Sequence[float], *, disabled: bool = False) -> None:
    form = (lambda stop: f"{stop:,}") if name == "blocks" else (lambda stop: f"{stop * 100:.6g}%")
    value = preset_values(draft.preset)[name] if isinstance(draft.values[name], str) else draft.values[name]
    arguments = _bound(draft, name, "main", value)
    st.select_slider(options=sorted({*stops, value}), format_func=form, disabled=disabled, **arguments)


def _bound(draft: Draft, name: str, prefix: str, shown: object) -> dict[str, Any]:
    """The arguments that make a widget show a setting, and change it."""
    spec = Experiment.fields()[name]

    def change(value: Any) -> None:
        blank = None if spec.default is None else preset_values(draft.preset)[name]
        _change(draft, **{name: blank if value in (None, "", _AUTOMATIC) else value})
        if name in ("source", "target"):
            preview.trust(value)

    about = [str(spec.description)]
    if name in CATALOG_SETTINGS:
        about += [f"**{entry.title}**: {entry.description}" for entry in catalog.entries(name).values()]
    elif name in ("source", "target") and access.is_host():
        about.append("Type a path to use your own images, or upload them on the Data page.")
    return linked.showing(f"{prefix}-{name}", shown, change) | {
        "label": names.setting(name),
        "help": "\n\n".join(about),
    }


def _domain(name: str) -> str:
    return names.domain(name) if name in catalog.entries("domain") else f"{names.domain(name)} ({name})"


def _step(value: object) -> float:
    """A step of the order of the value."""
    return float(f"1e{f'{value:e}'.partition('e')[2]}") if isinstance(value, int | float) and value else 0.1


def _folded_changes(draft: Draft) -> str:
    """What differs from the preset among the settings that are folded away, as Markdown."""
    folded = {name: value for name, value in draft.changes.items() if name not in (*_MAIN, "poison_ratio", "blocks")}
    return text.markdown(", ".join(f"{name} = {names.value(name, value):.30}" for name, value in folded.items()))
