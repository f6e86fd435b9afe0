"""Move a slider, and see really trained models answer at once."""

import streamlit as st

from rda_core.ui.experiment import preview
from rda_core.ui.playground import board, controls, pair
from rda_core.ui.shared import address, assets, frame

top = frame.header("Playground", "Move a slider, and small models are really trained on the spot.")
address.resume(["source", "target", "pin", "slider", *controls.NAMES])
with top:
    pair.menus()
base = pair.from_address()
if preview.agreed_to_read(base) and preview.agreed_to_download(base):
    with st.spinner("Reading the images"):
        offered = controls.offer(base)
    experiment = board.show(offered)
    with top:
        st.page_link(
            assets.page("experiment"),
            label="Train it in full",
            icon=":material/arrow_forward:",
            help="This page's model is a small one. Take these settings to a full network on the Experiment page.",
            query_params=controls.in_full(experiment),
        )
    board.follow()
