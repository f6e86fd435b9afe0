"""Whether the class is ready, and the button that makes it so."""

import html
from collections.abc import Sequence

import streamlit as st

from rda_core.analysis import names, text
from rda_core.config import Experiment
from rda_core.lessons import library
from rda_core.lessons.lesson import Lesson
from rda_core.planning import cost
from rda_core.store import queue
from rda_core.store.run import StoredRun
from rda_core.ui.classroom import access
from rda_core.ui.shared import frame


def panel(lessons: Sequence[Lesson], whole: str) -> None:
    """`whole` is what is ready or not, such as "The class"."""
    readiness = library.Readiness.of(lessons)
    done, total = len(readiness.stored), len(readiness.stored) + len(readiness.missing)
    if not readiness.missing:
        st.success(f"{whole} is ready: all {total} runs are stored.", icon=":material/check_circle:")
    elif readiness.training():
        _follow(lessons, done, total)
    else:
        with st.container(horizontal=True, vertical_alignment="center", border=True):
            st.markdown(f"**{whole} is not ready:** {done} of {total} runs are stored.", width="stretch")
            if access.is_host():
                _button(lessons, readiness.missing)
            else:
                st.caption("The teacher can train the others from this page.", width="content")


def _button(lessons: Sequence[Lesson], missing: list[Experiment]) -> None:
    label = f"Train {text.count(len(missing), 'run')} (about {text.duration(_seconds(tuple(missing)))})"
    if st.button(label, type="primary", icon=":material/play_arrow:", help="`rda lessons prepare` does the same."):
        st.session_state["preparing"] = [
            queue.submit(each, name=library.run_name(each, lessons), sweep=library.QUEUED_AS).run_id for each in missing
        ]
        st.rerun()
    asked = st.session_state.get("preparing", ())
    for run in access.runs() if asked else ():
        if run.run_id in asked and (problem := access.problem(run)):
            st.error(text.markdown(f"{names.run(run)} did not finish: {problem}"), icon=":material/error:")
            break


@st.cache_data(ttl=600, max_entries=32, show_spinner=False, hash_funcs={Experiment: Experiment.model_dump_json})
def _seconds(missing: tuple[Experiment, ...]) -> float:
    return cost.of(missing).seconds


@st.fragment(run_every=2)
def _follow(lessons: Sequence[Lesson], done: int, total: int) -> None:
    with frame.guarded():
        readiness = library.Readiness.of(lessons)
        live = readiness.training()
        if not live or len(readiness.stored) != done:
            st.rerun()
        queue.wake()
        progress = live[0].progress()
        words = f"Training, {done} of {total} runs stored" + (f" · {names.run(live[0])}" if progress else "")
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
