"""The suspect images, each of which the user may overrule."""

import math

import streamlit as st

from rda_core.analysis import audit as audits
from rda_core.analysis import text
from rda_core.plots import audit as pictures
from rda_core.store.records import Audit
from rda_core.store.run import StoredRun
from rda_core.ui.shared import address, linked, show

_A_PAGE = 20


def overruled(run: StoredRun) -> set[int]:
    """The ranks on which this person has reversed the audit. They last for as long as the browser's tab."""
    ranks: set[int] = st.session_state.setdefault(f"overruled-{run.run_id}", set())
    return ranks


def section(run: StoredRun, audit: Audit) -> None:
    lists, reversed_ranks = pictures.lists(run, audit), overruled(run)
    flags = audits.flags(run, audit, reversed_ranks)
    titles = {name: audits.list_title(run, audit, name) for name, ranks in lists.items() if len(ranks)}
    heading, controls = st.container(), st.container(horizontal=True, vertical_alignment="center")
    name = linked.choice(
        controls.segmented_control, "Images", "list", titles, resets=["sheet"], label_visibility="collapsed"
    )
    with heading:
        show.heading("The suspects", f"{audits.list_reading(run, name)} A ticked image is left out of the cleaned set.")
    pages = math.ceil(len(lists[name]) / _A_PAGE)
    page = address.index("sheet", pages + 1) or 1
    if pages > 1:
        pager = f"sheet-{run.run_id}-{name}-{page}"  # This widget cannot be set, so each page gets a new one.
        controls.pagination(
            pages, default=page, key=pager, on_change=lambda: address.put(sheet=st.session_state[pager])
        )
    if reversed_ranks:
        controls.button(f"Undo my {text.count(len(reversed_ranks), 'change')}", on_click=reversed_ranks.clear)
    ranks = lists[name][(page - 1) * _A_PAGE : page * _A_PAGE].tolist()
    with st.container(horizontal=True, gap="small"):
        for rank, tile in zip(ranks, pictures.tiles_html(run, ranks), strict=True):
            with st.container(width=112, gap=None):
                st.session_state[key := f"leave-out-{run.run_id}-{rank}"] = bool(flags[rank])
                st.checkbox(
                    f"#{rank + 1}", key=key, on_change=reversed_ranks.symmetric_difference_update, args=([rank],)
                )
                st.html(tile)
