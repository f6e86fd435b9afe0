"""Guided lessons on real runs: predict, then see."""

import html

import streamlit as st

from rda_core.analysis import text
from rda_core.lessons import library
from rda_core.lessons.lesson import Lesson
from rda_core.ui.classroom import access, limits
from rda_core.ui.lessons import lesson_view, preparation
from rda_core.ui.playground import board
from rda_core.ui.shared import address, assets, frame, show


def overview(lessons: dict[str, Lesson], problems: list[str]) -> None:
    controls = frame.header("Lessons", "Predict what will happen, then see what real runs did.")
    if (link := access.students_link()) and controls.button("Students' link", icon=":material/group:"):
        preparation.students_link(link)
    with frame.guarded():
        preparation.panel(lessons, "The class", problems)
    readiness = library.Readiness.of(lessons.values())
    with st.grid(3, min_column_width=260):
        for number, (name, lesson) in enumerate(lessons.items(), 1):
            with st.container(border=True, height="stretch", vertical_alignment="distribute"):
                show.heading(f"{number}. {lesson.title}", lesson.summary)
                with st.container(horizontal=True, vertical_alignment="center"):
                    st.button("Start", key=f"start-{number}", on_click=address.go, kwargs={"lesson": name})
                    missing = len(lesson.runs) - len(readiness.runs(lesson))
                    state = f"{text.count(missing, 'run')} to train" if missing else ":material/check: ready"
                    st.caption(f"{text.count(len(lesson.steps), 'question')} · {state}")
    if access.is_host():
        preparation.for_the_teacher()


def teach(lessons: dict[str, Lesson], name: str) -> None:
    lesson = lessons[name]
    at = max(1, address.index("step", len(lesson.steps) + 1) or 1)
    step, order = lesson.steps[at - 1], [(key, n + 1) for key, each in lessons.items() for n in range(len(each.steps))]
    lead = f"Lesson {list(lessons).index(name) + 1}: {lesson.title} · question {at} of {len(lesson.steps)}"
    controls = frame.header(html.escape(step.title), html.escape(lead), essential=True)
    controls.button("All lessons", icon=":material/apps:", on_click=address.go, type="tertiary")
    for label, icon, move in (("Back", "arrow_back", -1), ("Next", "arrow_forward", 1)):
        place = order.index((name, at)) + move
        query = dict(zip(("lesson", "step"), order[place], strict=True)) if 0 <= place < len(order) else {}
        controls.button(label, icon=f":material/{icon}:", on_click=address.go, kwargs=query)
    runs = library.Readiness.of([lesson]).runs(lesson)
    if set(lesson.needs(step)) <= set(runs):
        lesson_view.step(lesson, step, runs, f"lesson-{list(lessons).index(name)}-{at}")
    else:
        st.markdown(f"{text.markdown(lesson.summary)} Its results come from real runs, which have to be trained once.")
        preparation.panel({name: lesson}, "This lesson")


st.html(f"<style>{assets.read('classroom.css')}</style>")
found, unreadable = library.lessons()
if not access.is_host():
    found = {name: each for name, each in found.items() if all(map(limits.is_public, each.experiments.values()))}
if (wanted := address.get("lesson")) in found:
    teach(found, wanted)
    board.follow()
else:
    overview(found, unreadable)
