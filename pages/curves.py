"""Scores over training, for each stage and each block, and against the attacker's budget."""

import streamlit as st

from rda_core.plots import curves
from rda_core.ui.shared import frame, linked, monitor, picker, show

run = picker.page("Curves", "How accuracy and the attack's success change as each stage trains.")


def over_training() -> None:
    points = run.curve()
    metrics, blocks = curves.measured(points), curves.blocks(points)
    if not metrics:
        if points:
            st.info("The target has no labels, so there is no accuracy to draw.")
            frame.link("votes", "See confidence and class balance instead", tab="confidence")
        else:
            st.info("The first points come a few seconds into training." if live else "This run recorded no curves.")
        return
    show.chart(curves.overview(run, points), "curves")
    show.downloads(lambda: curves.table(run), f"{run.run_id}-curves")
    if not blocks:
        return
    with st.container(horizontal=True, vertical_alignment="bottom"):
        show.heading(
            "Block by block", "Each thin line is one block on the probe set, and the thick line is their vote."
        )
        block = linked.block("Pick out a block", run.config.blocks, "None", width=180)
    with st.grid(2, min_column_width=420):
        for metric in metrics:
            show.chart(curves.by_block(run, points, metric, block), f"{metric}-by-block")


status = run.status
live = status in monitor.LIVE
monitor.watch(run, over_training)
if status != "damaged":
    if not live:
        over_training()
    if figure := curves.against_epsilon(run):
        show.chart(figure, "against-epsilon")
        show.table(curves.epsilon_table(run), f"{run.run_id}-epsilon")
    elif status == "done":
        st.caption(
            "There is no curve against ε: it needs target labels, a model with gradients and some images attacked."
        )
