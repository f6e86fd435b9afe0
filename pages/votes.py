"""The blocks' votes, the certificate that they give, and the search for the poison."""

import streamlit as st

from rda_core.plots import predictions
from rda_core.store.run import StoredRun
from rda_core.ui.shared import monitor, picker, show
from rda_core.ui.votes import audit_view, vote_views


def confidence(run: StoredRun) -> None:
    with st.grid(2, min_column_width=420):
        show.chart(predictions.confidence(run), "confidence")
        show.chart(predictions.balance(run), "class-balance")


VIEWS = frozendict(
    {
        "Vote map": vote_views.vote_map,
        "Blocks": vote_views.blocks,
        "Confidence": confidence,
        "Certificate": vote_views.certified,
        "Poison audit": audit_view.tab,
    }
)

run = picker.page("Votes", "Each block trains on its own share of the source. The majority decides.")
monitor.wait_for(run, run.status != "damaged" and "vote" in run.scores, "The votes")
for tab, view in zip(st.tabs(list(VIEWS), key="tab", bind="query-params"), VIEWS.values(), strict=True):
    if tab.open:
        with tab:
            view(run)
