"""Choose an attack and a defense, train, and read the result."""

import streamlit as st

from rda_core.plots import curves, results, text
from rda_core.store.run import StoredRun
from rda_core.ui import access, form, frame, mapping, monitor, picker, preview, show, summary, takeaway


def live_curves(run: StoredRun) -> None:
    points, progress = run.curve(), run.progress()
    st.html(results.stages_html(run.settings, run.scores, progress.stage if progress else ""))
    if curves.measured(points):
        show.chart(curves.overview(run, points), "live-curves")


def show_run(run: StoredRun) -> None:
    monitor.watch(run, lambda: live_curves(run))
    if run.status == "done":
        mapping.request(run, "tsne")
        summary.headline(run)
        summary.details(run)
        folded = st.expander(
            "Reproduce or export this run", icon=":material/ios_share:", key="export", on_change="rerun"
        )
        if folded.open:
            with folded:
                takeaway.panel(run)
    elif run.status != "damaged" and run.scores:
        summary.stage_table(run)


def launcher(planned: preview.Plan | None, *, under_way: bool) -> bool:
    if under_way:
        return st.button("Training…", key="train", width="stretch", disabled=True)
    sure = planned is not None
    if planned and planned.seconds > preview.LONG_RUN:
        st.warning(
            f"This would take about {text.duration(planned.seconds)} here. A smaller budget (All settings, Training) "
            "shortens it in proportion.",
            icon=":material/schedule:",
        )
        sure = st.checkbox("I want the long run")
    label = f"Train (about {text.duration(planned.seconds)})" if planned else "Train"
    return st.button(
        label, key="train", type="primary", icon=":material/play_arrow:", width="stretch", disabled=not sure
    )


controls = frame.header("Experiment", "Poison the source, choose a defense, and train it for real.")
run = picker.current(only_live=True)
picker.menu(controls, run)
draft = form.current(run)
unchanged = run is not None and (run.status == "damaged" or draft.matches(run.config))
live = run is not None and run.status in monitor.LIVE
form.remember(None if unchanged or (run is None and draft == form.Draft()) else draft)

with st.container(key="bench"):
    left, right = st.columns([1, 2], gap="medium")
with left, st.container(border=True):
    top = st.container()
    form.main_controls(draft)
    planned = None
    with top:
        with frame.guarded():
            planned = preview.plan(draft.experiment())
        if launcher(planned, under_way=unchanged and live):
            with frame.guarded():
                picker.select(access.launch(draft.experiment(), st.session_state.get("run-name", "")).run_id)
                st.session_state["run-name"] = ""
                st.rerun()
    if planned:
        preview.block_advice(planned)
    form.other_controls(draft, planned.settings if planned else None)

with right:
    if run and (unchanged or live):
        with frame.guarded():
            show_run(run)
    if planned:
        with st.container(border=True):
            st.html(results.stages_html(planned.settings))
            preview.images(planned)
    if run and not unchanged and not live:
        show.heading("The run before", "These results belong to the settings as they were. Train to see the new ones.")
        show_run(run)
