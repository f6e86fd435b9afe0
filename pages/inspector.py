"""Try one image on a run's models: clean, with a trigger, and under attack."""

import streamlit as st

from rda_core.ui.inspector import answers_view
from rda_core.ui.shared import assets, monitor, picker

st.html(f"<style>{assets.read('classroom.css')}</style>")
run = picker.page("Inspector", "Attack one image, and see what each model makes of it.")
monitor.wait_for(run, run.status != "damaged" and bool(run.scores), "The models")
answers_view.page(run)
