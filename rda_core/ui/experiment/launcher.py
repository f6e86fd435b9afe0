"""The top of the Experiment page's form: the button that trains, and what stands in its way."""

import streamlit as st

from rda_core.analysis import text
from rda_core.ui.classroom import access
from rda_core.ui.experiment import form, preview
from rda_core.ui.experiment.draft import Draft
from rda_core.ui.shared import address, frame, picker

_LONG_RUN = 3600.0


def offer(draft: Draft) -> preview.Plan | None:
    """Offer to train the draft. Gives its plan, or None if it cannot be trained as it is."""
    planned = None
    with frame.guarded():
        if form.is_sound(draft):
            planned = preview.plan(draft.experiment())
    sure = planned is not None
    if planned and planned.seconds > _LONG_RUN:
        st.warning(
            f"This would take about {text.duration(planned.seconds)} here. A smaller budget (All settings, Training) "
            "shortens it in proportion.",
            icon=":material/schedule:",
        )
        sure = st.checkbox("I want the long run")
    label = f"Train (about {text.duration(planned.seconds)})" if planned else "Train"
    if st.button(label, key="train", type="primary", icon=":material/play_arrow:", width="stretch", disabled=not sure):
        with frame.guarded():
            picker.select(access.launch(draft.experiment(), address.get("name")[:80]).run_id)
            st.rerun()
    return planned


def offer_another(draft: Draft, *, live: bool) -> None:
    """The button for settings that are those of the run on show. It reads no data."""
    label, icon = ("Training…", "hourglass_top") if live else ("New run from these settings", "add")
    st.button(
        label,
        icon=f":material/{icon}:",
        type="primary",
        width="stretch",
        disabled=live,
        on_click=picker.select,
        args=(None,),
        kwargs=draft.address(),
    )
