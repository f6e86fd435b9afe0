"""Planning a sweep: what varies, what stays, and what it will cost."""

import re
from dataclasses import dataclass
from typing import Any

import streamlit as st

from rda_core import catalog
from rda_core.analysis import grid, names, text
from rda_core.config import Experiment, presets
from rda_core.errors import LabError
from rda_core.planning import cost, reproduce
from rda_core.store import sweeps
from rda_core.ui.classroom import access
from rda_core.ui.experiment import form
from rda_core.ui.experiment.draft import Draft
from rda_core.ui.shared import frame, linked, picker, show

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
_BLOCKS_ONLY = {"relabel": False, "robust_training": "none", "attack_images": 0, "audit": False}
_CURDA = {"robust_training": "curda", "adaptation": "adda", "blocks": 1, "attack": "none", "audit": False}


@dataclass(frozen=True)
class Question:
    first: str
    second: str
    changes: dict[str, Any]
    about: str


QUESTIONS = {
    "How many blocks stop the backdoor?": Question(
        "blocks", "poison_ratio", _BLOCKS_ONLY, "The voting paper's Figure 3."
    ),
    "What if blocks train longer?": Question("blocks", "budget", _BLOCKS_ONLY, "Where voting fails."),
    "Does CURDA's margin matter?": Question("margin", _NOTHING, _CURDA, "The CURDA paper's Figure 5a."),
    "And its threshold?": Question("pseudo_threshold", _NOTHING, _CURDA, "The CURDA paper's Figure 5b."),
}


def page() -> None:
    draft = _draft()
    with st.container(horizontal=True, vertical_alignment="center"):
        st.caption("Start from a question:", width="content")
        for words, question in QUESTIONS.items():
            st.button(words, help=question.about, on_click=_ask, args=(question,))
    left, right = st.columns([3, 2], gap="medium")
    with left, st.container(border=True):
        vary = _axes()
        _fixed(draft, vary)
    form.remember(draft)
    with right, st.container(border=True), frame.guarded():
        _launcher(draft.experiment(), vary)


def _draft() -> Draft:
    """The settings in a link just followed, else those being edited, else those of the run last looked at."""
    state = st.session_state
    if "sweep-preset" not in state:  # The view has just been opened.
        if linked_draft := Draft.from_address(st.query_params):
            state["sweep-draft"] = linked_draft
        elif "base" in st.query_params:
            state["sweep-draft"] = Draft.of(access.open_run(st.query_params.pop("base")).config)
    if "sweep-draft" not in state:
        run = picker.current(or_newest=False)
        state["sweep-draft"] = Draft.of(run.config) if run else Draft()
        _ask(next(iter(QUESTIONS.values())))
    draft: Draft = state["sweep-draft"]
    return draft


def _ask(question: Question) -> None:
    """A question keeps the data and the training settings, and starts afresh from the preset's defense and attack."""
    old: Draft = st.session_state["sweep-draft"]
    kept = {name: value for name, value in old.changes.items() if name not in (*_BLOCKS_ONLY, *_CURDA, "refinement")}
    st.session_state["sweep-draft"] = draft = Draft(old.preset, kept)
    for name, value in question.changes.items():
        draft.set(name, value)
    frame.remember(x=question.first, y=question.second, xs=None, ys=None)


def _axes() -> dict[str, list[Any]]:
    settings = {name: names.setting(name) for name in (*_SUGGESTED, *Experiment.fields()) if name != "seed"}
    vary: dict[str, list[Any]] = {}
    for axis, label, usual in (("x", "Vary", "blocks"), ("y", "And", "poison_ratio")):
        options = {_NOTHING: "Nothing else"} if vary else {}
        options |= {name: title for name, title in settings.items() if name not in vary}
        menu, values = st.columns([2, 3])
        name = linked.choice(menu.selectbox, label, axis, options, usual, resets=[f"{axis}s"])
        if name != _NOTHING:
            vary[name] = _values(values, name, f"{axis}s")
    seeds = linked.number(st.slider, "Seeds", "seeds", 1, 10, 1, help="Three or more show how much is luck.")
    first = st.session_state["sweep-draft"].values["seed"] or 0
    return vary | ({"seed": [first + step for step in range(seeds)]} if seeds > 1 else {})


def _values(place: Any, name: str, key: str) -> list[Any]:
    about = Experiment.fields()[name].description
    if choices := Experiment.choices(name):
        titles = {choice: grid.value_name(name, choice) for choice in choices}
        return linked.several(place.multiselect, "Over these values", key, titles, choices[:3], help=about)
    st.session_state[f"typed-{key}"] = typed = st.query_params.get(key, _SUGGESTED.get(name, ""))
    place.text_input(
        "Over these values",
        key=f"typed-{key}",
        on_change=lambda: frame.remember(**{key: st.session_state[f"typed-{key}"]}),
        placeholder="Values, with commas between",
        help=about,
        max_chars=2000,
    )
    return parse(typed, numbers=name not in ("source", "target", "attack_label", "noise_matrix", "rename_classes"))


def parse(typed: str, *, numbers: bool) -> list[Any]:
    """Values between commas. Numbers may also stand between spaces or semicolons, and be percentages."""
    words = re.split(r"[,;\s]+", re.sub(r"\s+%", "%", typed)) if numbers else typed.split(",")
    return [
        float(f"{word[:-1]}e-2") if numbers and re.fullmatch(r"\d*\.?\d+%", word) else word
        for word in map(str.strip, words)
        if word
    ]


def _fixed(draft: Draft, vary: dict[str, list[Any]]) -> None:
    st.session_state["sweep-preset"] = draft.preset
    st.selectbox(
        "Everything else follows the preset",
        list(presets()),
        key="sweep-preset",
        on_change=lambda: st.session_state.update({"sweep-draft": Draft(st.session_state["sweep-preset"])}),
    )
    if changes := [name for name in draft.changes if name not in vary]:
        words = (f"{name} = {grid.value_name(name, draft.changes[name])[:30]}" for name in changes)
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
            "This sweep is stored: open it", on_click=linked.go, kwargs={"sweep": earlier.sweep_id}, width="stretch"
        )
    name = st.text_input("Name", placeholder="Optional", max_chars=80)
    cluster = ""
    if on_cluster := st.radio("Train on", ["This computer", "A Dask cluster"], horizontal=True) != "This computer":
        cluster = st.text_input("The scheduler's address", placeholder="tcp://head-node:8786").strip()
    sure = on_cluster or price.seconds <= _LONG or st.checkbox("I want the long sweep")
    ready = sure and bool(cluster) == on_cluster
    if st.button("Start the sweep", type="primary", icon=":material/play_arrow:", width="stretch", disabled=not ready):
        linked.go(sweep=sweeps.submit(base, vary, name=name, cluster=cluster).sweep_id)
        st.rerun()
    st.code(reproduce.command(base, vary), "bash", wrap_lines=True)


def _check_present(experiments: list[Experiment]) -> None:
    """Pricing a sweep reads its data, which must not start a download unasked."""
    for name in {domain for each in experiments for domain in (each.source, each.target)}:
        if name in catalog.entries("domain") and catalog.load("domain", name).state() == "downloads":
            raise LabError(f"{names.domain(name)} is not on this computer yet. Get it on the Data page first.")
