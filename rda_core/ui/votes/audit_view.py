"""The Votes page's tab on suspicious source images."""

import math

import streamlit as st

from rda_core.analysis import arrays
from rda_core.plots import audit
from rda_core.store.run import StoredRun
from rda_core.ui.experiment.draft import Draft
from rda_core.ui.shared import address, frame, linked, monitor, show

_A_PAGE = 32


def tab(run: StoredRun) -> None:
    found = audit.read(run)
    if found is None:
        _absent(run)
        return
    st.html(audit.finding(run, found).to_html())
    with st.container(key="bench"):
        left, right = st.columns([3, 2], gap="medium")
    with left:
        known = " A frame marks one that this run corrupted." if arrays.setup(run).poison_count else ""
        show.heading(
            "The most suspicious source images",
            f"Under each: its rank and label, and what it looks like to the model that judged it.{known} "
            "A ranking always has a first place, even on clean data.",
        )
        pictures = st.container()
        with st.container(horizontal=True, horizontal_alignment="distribute", vertical_alignment="center"):
            pages = math.ceil(len(arrays.get(run, "audit", "images")) / _A_PAGE)
            page = address.index("sheet", pages + 1) or 1
            st.pagination(pages, **linked.bound("sheet", page))
            show.download(
                "The whole ranking (CSV)", lambda: audit.ranking(run, found).to_csv(), f"{run.run_id}-audit.csv"
            )
        pictures.html(audit.gallery_html(run, (page - 1) * _A_PAGE, page * _A_PAGE))
    with right:
        show.chart(audit.down_the_ranking(run, found), "audit")


def _absent(run: StoredRun) -> None:
    if run.config.audit:
        ending = "Its result will appear here." if run.status in monitor.LIVE else "This run did not get that far."
        st.info(f"The audit is a run's last step. {ending}", icon=":material/hourglass_top:")
        return
    st.info("This run was not audited. Training it again with the audit on reuses its cached stages.")
    draft = Draft.of(run.config)
    draft.set("audit", True)
    frame.link("experiment", "Set that up", **draft.address())
