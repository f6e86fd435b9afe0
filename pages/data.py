"""The Data page: what there is, and what is read from a source and a target, before anything is trained."""

import streamlit as st

from rda_core.config import Experiment
from rda_core.ui.data import data_choice, data_views
from rda_core.ui.shared import address, frame, show

ROLES = frozendict(
    {
        "source": "Labelled images, which may be poisoned.",
        "target": "The images that the model is for. Labels are optional, and only ever used for the test.",
    }
)

frame.header("Data", "Choose two image sets, and see what is read before anything is trained.")
address.resume([*ROLES, *data_choice.OF_THE_PAIR])
names, domains = {}, {}
for (role, meaning), column in zip(ROLES.items(), st.columns(2, gap="large"), strict=True):
    with column, frame.guarded():
        show.heading(role.capitalize(), meaning)
        name = data_choice.choose(role, Experiment.fields()[role].default)
        if name and (domain := data_views.domain(role, name)) is not None:
            names[role], domains[role] = name, domain
if len(domains) == 2:
    st.divider()
    data_views.pair(names, domains["source"], domains["target"])
st.divider()
data_views.built_in()
