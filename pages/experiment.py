"""Choose an attack and a defense, train, and read the result."""

import streamlit as st

from rda_core.analysis import verdict
from rda_core.plots import curves, headline
from rda_core.store.run import StoredRun
from rda_core.ui.experiment import form, launcher, preview, summary
from rda_core.ui.experiment.draft import address_names
from rda_core.ui.shared import address, frame, monitor, picker, show, takeaway

PROBLEM = (
    "Someone has tampered with the labelled images that a model learns from (the source). "
    "Can it still be trusted on the unlabelled images that it is meant for (the target)?"
)


def live_curves(run: StoredRun) -> None:
    points, progress = run.curve(), run.progress()
    stages = headline.stages_html(run.settings, run.scores, progress.stage if progress else "")
    st.html(stages + (found.to_html("rda-so-far") if (found := verdict.so_far(run, points)) else ""))
    if curves.measured(points):
        show.chart(curves.overview(run, points), "live-curves")


def show_run(run: StoredRun) -> None:
    monitor.watch(run, lambda: live_curves(run))
    if run.status == "done":
        summary.outcome(run)
        summary.details(run)
        folded = st.expander(
            "Reproduce or export this run", icon=":material/ios_share:", key="export", on_change="rerun"
        )
        if folded.open:
            with folded:
                takeaway.panel(run)
    elif run.status != "damaged" and run.scores:
        summary.stage_table(run)


controls = frame.header("Experiment", PROBLEM)
address.resume([*address_names(), "name"])
run = picker.current(only_live=True)
picker.menu(controls, run)
draft = form.current(run, others=("run", "projector", "name", "intervals"))
status = run.status if run else None
live = status in monitor.LIVE
unchanged = run is not None and status != "damaged" and draft.matches(run.config)

with st.container(key="bench"):
    left, right = st.columns([1, 2], gap="medium")
with left, st.container(border=True):
    top = st.container()
    form.main_controls(draft)
    planned = settled = None
    with top, frame.guarded():
        if run and unchanged and (live or status == "done"):
            launcher.offer_another(draft, live=live)
            settled = run.settings
        else:
            planned = launcher.offer(draft)
    if planned:
        preview.block_advice(planned)
    form.other_controls(draft, planned.settings if planned else settled)

with right:
    outdated = status == "done" and not unchanged
    if run and not outdated:
        with frame.guarded():
            show_run(run)
    if not run:
        frame.link("playground", "For answers within a second, try the Playground")
    if planned:
        with st.container(border=True):
            st.html(headline.stages_html(planned.settings))
            preview.images(planned)
    if run and outdated:
        show.heading("The run before", "These results belong to the settings as they were. Train to see the new ones.")
        show_run(run)
