"""The Inspector: one image, clean, triggered and attacked, as each of a run's models reads it."""

from contextlib import suppress

import numpy as np
import streamlit as st

from rda_core import catalog
from rda_core.analysis import arrays, stages, text
from rda_core.plots import answers
from rda_core.store.run import StoredRun
from rda_core.ui.classroom import access
from rda_core.ui.inspector import image_editor
from rda_core.ui.shared import address, linked
lazy from rda_core.inference import inspection

_STUDENTS_BYTES = 100 * 2**20  # A larger model takes seconds for each answer, which a whole class would queue for.


def page(run: StoredRun) -> None:
    with st.container(key="editor-row"):
        left, right = st.columns([1, 3.1], gap="medium")
    with left:
        subject = image_editor.subject(run)
    with right:
        with st.container(horizontal=True, vertical_alignment="bottom"):
            attack, epsilon = _attack(run)
            shown = _models(run)
        if subject is None:
            st.info(
                "Draw a digit or upload an image on the left, to see what each model makes of it.",
                icon=":material/draw:",
            )
        elif not shown:
            st.info("Choose a model under Models.")
        else:
            _answers(run, shown, subject, attack, epsilon)


def _attack(run: StoredRun) -> tuple[str, float]:
    settings, place = run.settings, st.container()
    titles = {name: entry.title for name, entry in catalog.entries("evasion").items()}
    attack = linked.choice(st.selectbox, "Attack", "evasion", titles, settings.evasion, resets=["epsilon"], width=130)
    scored = (settings.epsilon_l2 if attack == "pgd-l2" else settings.epsilon) or 0.0
    most = 3 * (scored or 0.1) if attack == "pgd-l2" else min(1.0, 3 * (scored or 0.1))
    epsilon = scored
    with suppress(ValueError):
        epsilon = min(round(most, 6), max(0.0, float(address.get("epsilon"))))
    place.slider(
        "ε, the attacker's budget",
        0.0,
        round(most, 6),
        step=round(most / 60, 6),
        format="%.3f",
        **linked.bound("epsilon", epsilon, "{:.5g}".format),
        help="The length of the change."
        if attack == "pgd-l2"
        else "The most that a pixel may change; 1 is black to white.",
    )
    return attack, epsilon


def _models(run: StoredRun) -> list[str]:
    """Let the person choose the stages to show: at first the baseline, the last that votes, and the last of all."""
    scores, settings = run.scores, run.settings
    offered = [
        stage
        for stage in scores
        if access.is_host() or sum(path.stat().st_size for path in run.weights(stage)) <= _STUDENTS_BYTES
    ]
    voting = [stage for stage in offered if scores[stage].members > 1]
    with st.popover("Models", icon=":material/view_column:"):
        titles = {stage: stages.title(stage, settings) for stage in offered}
        usual = offered[:1] + voting[-1:] + offered[-1:]
        chosen = linked.several(st.pills, "Side by side", "models", titles, usual, selection_mode="multi")
        if len(offered) < len(scores):
            st.caption("Models too large for a whole class to try are left to the teacher.")
    return [stage for stage in offered if stage in chosen]


def _answers(run: StoredRun, shown: list[str], subject: image_editor.Subject, attack: str, epsilon: float) -> None:
    classes, settings = arrays.setup(run).classes, run.settings
    with st.spinner("Asking the models"):
        marked = "No trigger" if np.array_equal(subject.clean, subject.triggered) else "Triggered"
        rows: dict[str, list[inspection.Answer | None]] = {
            "Clean": [inspection.answer(run, stage, subject.clean) for stage in shown],
            marked: [inspection.answer(run, stage, subject.triggered) for stage in shown],
            "Adversarial": [
                inspection.attacked(run, stage, subject.clean, subject.label, attack, epsilon) for stage in shown
            ],
        }
    st.html(answers.board([stages.title(stage, settings) for stage in shown], rows, classes, subject.label))
    truth = "" if subject.label is None else f"The true class is {classes[subject.label]}. "
    st.caption(
        text.markdown(
            f"{truth}Saliency is bright where a pixel sways the answer. The change is what the attack added to the "
            f"clean image, magnified: grey is nothing. Each model meets its own attack, of at most "
            f"{inspection.ATTACK_STEPS} steps, which is weaker than those behind robust accuracy. "
            "A chip is one block's vote."
        )
    )
