"""The blocks' votes, and the certificate that they give."""

import streamlit as st

from rda_core.analysis import results
from rda_core.plots import predictions
from rda_core.store.run import StoredRun
from rda_core.ui.shared import linked, monitor, picker, show
from rda_core.ui.votes import vote_views


def confidence(run: StoredRun) -> None:
    with st.grid(2, min_column_width=420):
        show.chart(predictions.confidence(run), "confidence")
        show.chart(predictions.balance(run), "class-balance")


TABS = {
    "map": ("Vote map", vote_views.vote_map),
    "blocks": ("Blocks", vote_views.blocks),
    "confidence": ("Confidence", confidence),
    "certificate": ("Certificate", vote_views.certified),
}

run = picker.page("Votes", "Each block trains on its own share of the source. The majority decides.")
monitor.wait_for(run, run.status != "damaged" and bool(results.voting(run)), "The votes")
name, tab = linked.tabs({name: title for name, (title, _) in TABS.items()})
with tab:
    TABS[name][1](run)
