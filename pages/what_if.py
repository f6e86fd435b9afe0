"""Vary settings over a grid, or compare any runs."""

import streamlit as st

from rda_core.ui.classroom import access
from rda_core.ui.shared import address, assets, frame, linked
from rda_core.ui.what_if import comparison, sweep_form, sweep_view

st.html(f"<style>{assets.read('classroom.css')}</style>")
controls = frame.header("What if", "Vary a setting and see what it changes, or compare any runs.")
stored, host = access.sweeps(), access.is_host()
views = {"sweeps": "Sweeps"} | ({"new": "New sweep"} if host else {}) | {"compare": "Compare runs"}
usual = "new" if host and not stored and "sweep" not in address.view() else "sweeps"
left_behind = [name for name in address.view() if name not in ("run", "projector")]
view = linked.choice(
    controls.segmented_control, "View", "view", views, usual, resets=left_behind, label_visibility="collapsed"
)
address.put(view=view)

if view == "new":
    sweep_form.page()
elif view == "compare":
    comparison.page()
elif stored:
    sweep_view.page(stored)
elif host:
    st.info("No sweep is stored yet.", icon=":material/grid_on:")
    st.button("Plan one", on_click=address.go, kwargs={"view": "new"}, type="primary")
else:
    st.info("The teacher has not made a sweep yet. You can compare single runs meanwhile.", icon=":material/grid_on:")
