"""Planning a sweep: what varies, what stays, and what it will cost."""

import re
from dataclasses import dataclass
from typing import Any

import streamlit as st

from rda_core import catalog
from rda_core.analysis import names, text
from rda_core.config import Experiment
from rda_core.errors import LabError
from rda_core.planning import cost, reproduce
from rda_core.store import sweeps
from rda_core.ui.classroom import access
from rda_core.ui.experiment import devices, form
from rda_core.ui.experiment.draft import Draft, address_names
from rda_core.ui.shared import address, frame, linked, monitor, picker, show

_NOTHING = "nothing"
_LONG = 3600.0  # Seconds; a longer sweep has to be confirmed.
_MAIN = ("source", "target", "attack", "poison_ratio", "blocks", "refinement", "relabel", "robust_training")
_SUGGESTED = {
    "poison_ratio": "1%, 3%, 10%",
    "target_poison_ratio": "0%, 5%, 20%",
    "blocks": "1, 5, 10, 20",
    "budget": "0.5, 1, 2, 4",
    "margin": "1, 5, 10, 20, 50",
    "pseudo_threshold": "0.5, 0.7, 0.9, 0.99",
    "epsilon": "0.05, 0.1, 0.2, 0.3",
    "train_epsilon": "0.05, 0.1, 0.2",
    "trigger_size": "2, 3, 5, 7",
    "relabel": "off, on",
}
_FIXED = ("seed", "trigger_image")  # Seeds have their own slider, and a link may not name a file.
_OWN = (
    "view",
    "question",
    "x",
    "xs",
    "y",
    "ys",
    "z",
    "zs",
    "seeds",
    "name",
)  # The address's values that are no settings.
_OTHERS = (*_OWN, "run", "projector")
_NO_LATER_STAGE = {
    entry.switch: Experiment.fields()[entry.switch].default
    for entry in catalog.stages().values()
    if entry.switch and not entry.votes
}
_BLOCKS_ONLY = _NO_LATER_STAGE | {"attack_images": 0}
_CURDA = _NO_LATER_STAGE | {"robust_training": "curda", "adaptation": "adda", "blocks": 1, "attack": "none"}


@dataclass(frozen=True)
class Question:
    first: str
    second: str
    changes: dict[str, Any]
    about: str
    values: str | None = None  # Of the first setting, if not the usual ones.


QUESTIONS = {
    "How many blocks stop the backdoor?": Question(
        "blocks", "poison_ratio", _BLOCKS_ONLY, "The voting paper's Figure 3."
    ),
    "What if blocks train longer?": Question("blocks", "budget", _BLOCKS_ONLY, "Where voting fails."),
    "Which defense stops which attack?": Question(
        "attack",
        "attack_map",
        {"poison_ratio": 0.1, "cleanse": True, "relabel": True, "robust_training": "none", "attack_images": 0},
        "A matrix of attacks by stages.",
        "badnet,blended,sig,wanet",
    ),
    "Does CURDA's margin matter?": Question("margin", _NOTHING, _CURDA, "The CURDA paper's Figure 5a."),
    "And its threshold?": Question("pseudo_threshold", _NOTHING, _CURDA, "The CURDA paper's Figure 5b."),
}


def page() -> None:
    draft = _draft()
    with st.container(horizontal=True, vertical_alignment="center"):
        st.caption("Start from a question:", width="content")
        for words, question in QUESTIONS.items():
            st.button(words, help=question.about, on_click=_ask, args=(words, draft))
    left, right = st.columns([3, 2], gap="medium")
    with left, st.container(border=True):
        vary = _axes(draft)
        _fixed(draft, vary)
    with right, st.container(border=True), frame.guarded():
        if form.is_sound(draft):
            _launcher(draft.experiment(), vary)


def _draft() -> Draft:
    """The settings in the address, else of the run `base`, else as the form was left, else of the first question."""
    own, memory = [*address_names(), *_OWN[1:]], address.page_memory()
    if base := address.get("base"):
        form.store(Draft.of(access.open_run(base).config), _OTHERS)
    address.resume(own)
    if not address.view().keys() & own:
        address.put(**memory.get("sweep-form", {}))
    if Draft.from_address(address.view(), _OTHERS) is None:
        asked = {name: address.get(name) for name in _OWN if name in address.view()}
        _ask(next(iter(QUESTIONS)), form.current(picker.current(or_newest=False), _OTHERS))
        address.put(**asked)
    draft = form.current(None, _OTHERS)
    memory["sweep-form"] = {name: value for name, value in address.view().items() if name in own and name != "name"}
    return draft


def _ask(words: str, old: Draft) -> None:
    """Set a question up. It keeps the data and the training settings, and starts from the preset's defense."""
    asked = {name for question in QUESTIONS.values() for name in question.changes} | {"refinement"}
    asked -= {"poison_ratio"}
    question = QUESTIONS[words]
    address.put(question=_name(words), x=question.first, y=question.second, xs=question.values, ys=None, z=None)
    form.store(_with_question(old.preset, {name: old.changes[name] for name in old.changes if name not in asked}))


def _name(words: str) -> str:
    return "-".join(re.findall(r"\w+", words.lower()))


def _with_question(preset: str, changes: dict[str, Any] | None = None) -> Draft:
    """A preset under the settings of the question in the address, if there is one."""
    draft = Draft(preset, changes or {})
    for words, question in QUESTIONS.items():
        for name, value in question.changes.items() if _name(words) == address.get("question") else ():
            draft.set(name, value)
    return draft


def _axes(draft: Draft) -> dict[str, list[Any]]:
    settings = {name: names.setting(name) for name in (*_SUGGESTED, *Experiment.fields()) if name not in _FIXED}
    vary: dict[str, list[Any]] = {}
    for axis, label, usual in (("x", "Vary", "blocks"), ("y", "And", "poison_ratio"), ("z", "And then", _NOTHING)):
        options = {_NOTHING: "Nothing else"} if vary else {}
        options |= {name: title for name, title in settings.items() if name not in vary}
        menu, values = st.columns([2, 3])
        name = linked.choice(menu.selectbox, label, axis, options, usual, resets=[f"{axis}s"])
        if name == _NOTHING:
            break
        vary[name] = _values(values, name, f"{axis}s")
    seeds = linked.number(st.slider, "Seeds", "seeds", 1, 10, 1, help="Three or more show how much is luck.")
    first = 0 if "seed" in draft.problems() else draft.values["seed"]
    return vary | ({"seed": [first + step for step in range(seeds)]} if seeds > 1 else {})


def _values(place: Any, name: str, key: str) -> list[Any]:
    about = Experiment.fields()[name].description
    if choices := Experiment.choices(name):
        titles = {choice: names.value(name, choice) for choice in choices}
        return linked.several(place.multiselect, "Over these values", key, titles, choices[:3], help=about)
    with place, frame.guarded():
        usual, hint = _SUGGESTED.get(name, ""), "Values, with commas between"
        typed = linked.text("Over these values", key, usual, placeholder=hint, help=about, max_chars=2000)
        return parse(
            typed,
            numbers=name not in ("source", "target", "attack_label", "noise_matrix", "rename_classes", "detectors"),
        )
    return []


def parse(typed: str, *, numbers: bool) -> list[Any]:
    """Values between commas. Numbers may also stand between spaces or semicolons, and be percentages.

    Where something else parts the numbers, a comma inside one is a decimal comma; LabError if that is in doubt.
    """
    words = typed.split(",")
    if numbers:
        typed = re.sub(r"\s+%", "%", typed.strip(", \t;"))
        parts = re.split(r"\s*,\s+|\s*;\s*|\s+,?|(?<=%),", typed)
        if len(parts) == 1:
            parts = typed.split(",")
        for part in parts:
            if "," in part and not re.fullmatch(r"\d+,\d+%?" if ";" in typed else r"0,\d+%?|\d+,\d+%", part):
                raise LabError(f"{part} could be one number or several; write 1.5 with a point, and 1, 5 with a space")
        words = [part.replace(",", ".") for part in parts]
    return [
        float(f"{word[:-1]}e-2") if numbers and re.fullmatch(r"\d*\.?\d+%", word) else word
        for word in map(str.strip, words)
        if word
    ]


def _fixed(draft: Draft, vary: dict[str, list[Any]]) -> None:
    form.preset_menu(draft, "Everything else follows the preset", _with_question)
    if changes := [name for name in draft.changes if name not in vary]:
        words = (f"{name} = {names.value(name, draft.changes[name])[:30]}" for name in changes)
        st.caption(text.markdown(f"Changed from it: {', '.join(words)}"))
    folded = st.expander("Change the settings that stay fixed", key="fixed", icon=":material/tune:", on_change="rerun")
    if not folded.open:
        return
    left_out = {*vary, *draft.hidden()}
    with folded:
        for group, members in {"Main": _MAIN, **Experiment.groups()}.items():
            if shown := [name for name in members if name not in left_out]:
                with st.expander(group, group == "Main", type="compact"), st.grid(2, min_column_width=160):
                    for name in shown:
                        form.control(draft, name)
            left_out |= set(members)


def _launcher(base: Experiment, vary: dict[str, list[Any]]) -> None:
    access.require_host("start a sweep")
    vary = sweeps.checked(base, vary)
    experiments = sweeps.plan(base, vary)
    _check_present(experiments)
    with st.spinner("Reading the data"):
        price = cost.of(experiments)
    saved = f" Sharing stages brings that down from {text.duration(price.separately)}." * (
        price.separately > 1.2 * price.seconds
    )
    show.heading(
        f"{text.count(len(experiments), 'run')}, about {text.duration(price.seconds)}",
        f"On this computer.{saved} Stages that earlier runs have trained cost nothing again.",
    )
    for name in vary:
        if all(name in Draft(changes=dict(each)).hidden() for each in experiments):
            st.warning(
                f"{names.setting(name)} makes no difference with these fixed settings.", icon=":material/warning:"
            )
    if (earlier := sweeps.find(base, vary)) and earlier.status == "done":
        st.button(
            "This sweep is stored: open it", on_click=address.go, kwargs={"sweep": earlier.sweep_id}, width="stretch"
        )
    name = linked.text("Name", "name", placeholder="Optional", max_chars=80)
    cluster = ""
    if on_cluster := st.radio("Train on", ["This computer", "A Dask cluster"], horizontal=True) != "This computer":
        cluster = st.text_input("The scheduler's address", placeholder="tcp://head-node:8786").strip()
    else:
        for device in {each.device for each in experiments}:
            devices.check(device)
        if ahead := monitor.work_ahead():
            st.caption(f"It will wait {ahead}.")
    sure = on_cluster or price.seconds <= _LONG or st.checkbox("I want the long sweep")
    ready = sure and bool(cluster) == on_cluster
    if st.button("Start the sweep", type="primary", icon=":material/play_arrow:", width="stretch", disabled=not ready):
        address.go(sweep=sweeps.submit(base, vary, name=name, cluster=cluster).sweep_id)
        st.rerun()
    st.code(reproduce.command(base, vary), "bash", wrap_lines=True)


def _check_present(experiments: list[Experiment]) -> None:
    """Raise LabError for data that is not here, since pricing a sweep must not start a download."""
    for name in {domain for each in experiments for domain in (each.source, each.target)}:
        if name in catalog.entries("domain") and catalog.load("domain", name).state() == "downloads":
            raise LabError(f"{names.domain(name)} is not on this computer yet. Get it on the Data page first.")
