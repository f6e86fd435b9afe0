"""One step of a lesson: read, predict, and then see what the runs did."""

from collections.abc import Mapping
from functools import partial

import streamlit as st

from rda_core.lessons import facts, formulas
from rda_core.lessons.lesson import Lesson, Step
from rda_core.store.run import StoredRun
from rda_core.ui.lessons import lesson_figures
from rda_core.ui.shared import address, frame, linked

STATE = ("guess", "revealed", *lesson_figures.CONTROLS)  # What the address holds of one step.


def step(lesson: Lesson, current: Step, runs: Mapping[str, StoredRun], key: str) -> None:
    lookup = partial(facts.number, runs=runs)
    revealed = address.get("revealed") == "1"
    guess = address.index("guess", len(current.answers))

    def words(template: str) -> str:
        return formulas.fill(template, lookup).replace("![", "!\\[")  # A picture would be fetched by every student.

    with st.container(key="lesson"):
        left, right = st.columns([2, 3], gap="large")
    with left, st.container(key="lesson-text"):
        if not revealed:
            st.markdown(words(current.text))
        choices = [words(answer.choice) for answer in current.answers]
        if revealed:
            happened = current.outcome(lookup)
            st.markdown(f"**{words(current.question)}**")
            _verdict(choices, guess, happened, words(current.answers[happened].conclusion))
            st.markdown(words(current.why))
            st.button(
                "Back to the question",
                icon=":material/undo:",
                type="tertiary",
                on_click=address.put,
                kwargs=dict.fromkeys(STATE),
            )
        else:
            _ask(words(current.question), choices, guess, key)
    with right:
        for place, figure in enumerate(current.after if revealed and current.after else current.before):
            with frame.guarded():
                lesson_figures.draw(figure, lesson, runs, f"{key}-{int(revealed)}-{place}", revealed)


def _ask(question: str, choices: list[str], guess: int | None, key: str) -> None:
    st.radio(
        f"**{question}**",
        range(len(choices)),
        index=None,
        format_func=choices.__getitem__,
        **linked.bound("guess", guess, part=key),
    )
    st.button(
        "Predict first" if guess is None else "Reveal the result",
        type="primary",
        icon=":material/visibility:",
        disabled=guess is None,
        on_click=address.put,
        kwargs={"revealed": 1},
    )


def _verdict(choices: list[str], guess: int | None, happened: int, conclusion: str) -> None:
    result = f"**{choices[happened]}.** {conclusion}"
    if guess == happened:
        st.success(f"As you predicted. {result}", icon=":material/check_circle:")
    else:
        st.info(result, icon=":material/lightbulb:")
        if guess is not None:
            st.caption(f"You predicted: {choices[guess]}.")
