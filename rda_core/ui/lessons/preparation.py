"""Whether the class is ready, and the button that makes it so."""

import html
from collections.abc import Mapping, Sequence

import streamlit as st

from rda_core.analysis import names, text
from rda_core.lessons import library
from rda_core.lessons.lesson import Lesson
from rda_core.store import queue
from rda_core.store.run import StoredRun
from rda_core.ui.classroom import access
from rda_core.ui.shared import address, frame, monitor


def panel(lessons: Mapping[str, Lesson], whole: str, unreadable: Sequence[str] = ()) -> None:
    """Say whether `whole`, such as "The class", is ready, and show the teacher what is wrong with any lesson."""
    readiness = library.Readiness.of(lessons.values())
    done, total = len(readiness.stored), len(readiness.stored) + len(readiness.missing)
    plan = library.Plan.of(lessons) if access.is_host() else library.Plan([], 0, [])
    problems = [*unreadable, *plan.problems] if access.is_host() else []
    for problem in problems:
        st.error(f"A lesson has a problem. {text.markdown(problem)}", icon=":material/error:")
    if not readiness.missing and not problems:
        st.success(f"{whole} is ready: all {total} runs are stored.", icon=":material/check_circle:")
    elif readiness.training():
        _follow(list(lessons.values()), done, total)
    elif readiness.missing:
        with st.container(horizontal=True, vertical_alignment="center", border=True):
            st.markdown(f"**{whole} is not ready:** {done} of {total} runs are stored.", width="stretch")
            if plan.to_train:
                _button(list(lessons.values()), plan)
            elif not access.is_host():
                st.caption("The teacher can train the others from this page.", width="content")


def _button(lessons: Sequence[Lesson], plan: library.Plan) -> None:
    missing = plan.to_train
    label = f"Train {text.count(len(missing), 'run')} (about {text.duration(plan.seconds)})"
    if st.button(label, type="primary", icon=":material/play_arrow:", help="`rda lessons prepare` does the same."):
        address.page_memory()["preparing"] = [
            queue.submit(each, name=library.run_name(each, lessons), sweep=library.QUEUED_AS).run_id for each in missing
        ]
        st.rerun()
    asked = address.page_memory().get("preparing", ())
    for run in access.runs() if asked else ():
        if run.run_id in asked and (problem := access.problem(run)):
            st.error(text.markdown(f"{names.run(run)} did not finish: {problem}"), icon=":material/error:")
            break


@st.fragment(run_every=2)
def _follow(lessons: Sequence[Lesson], done: int, total: int) -> None:
    with frame.guarded():
        readiness = library.Readiness.of(lessons)
        live = readiness.training()
        if not live or len(readiness.stored) != done:
            st.rerun()
        queue.wake()
        progress = live[0].progress()
        ahead = monitor.work_ahead({run.run_id for run in live})
        words = f"{f'Waiting {ahead}' if ahead else 'Training'}, {done} of {total} runs stored" + (
            f" · {names.run(live[0])}" if progress else ""
        )
        with st.container(horizontal=True, vertical_alignment="center", border=True):
            st.progress(min(1.0, (done + (progress.fraction if progress else 0)) / total), text.markdown(words))
            if access.is_host():
                st.button("Stop", icon=":material/stop_circle:", on_click=_stop, args=(live,))


def _stop(live: list[StoredRun]) -> None:
    for run in reversed(live):
        if run.request.sweep:  # Otherwise someone asked for it on its own.
            access.cancel(run)


def for_the_teacher() -> None:
    with st.expander("Edit these lessons, or write your own", icon=":material/edit_note:"):
        st.markdown(
            "Each lesson is one text file: its runs, its questions, and a conclusion for every way that the numbers "
            "can fall. A file in this folder replaces the built-in lesson of the same name, and any other is added. "
            "Reload the page to see your changes."
        )
        st.code(str(library.own_folder()), None, wrap_lines=True)
        if st.button("Copy the built-in lessons there", icon=":material/content_copy:"):
            st.success(f"Copied {text.count(len(library.copy_built_in()), 'lesson')}. No file was overwritten.")


@st.dialog("Join the class", width="large")
def students_link(link: str) -> None:
    st.html(f'<p class="rda-class-link">{html.escape(link).replace("?", "<wbr>?")}</p>')
    st.code(link, None, wrap_lines=True)
    st.caption("This is the students' link. They must be on the same network as this computer.")
