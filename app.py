"""The dashboard's router. Start it with `rda`, or with `streamlit run app.py`."""

import streamlit as st
from starlette.middleware import Middleware

from rda_core.ui.classroom import gate
from rda_core.ui.shared import assets, frame

PAGES = frozendict(
    {
        "experiment": "Experiment",
        "playground": "Playground",
        "curves": "Curves",
        "features": "Features",
        "votes": "Votes",
        "audit": "Audit",
        "inspector": "Inspector",
        "what_if": "What if",
        "lessons": "Lessons",
        "data": "Data",
        "runs": "Runs",
    }
)


def main() -> None:
    pages = [st.Page(assets.page(name), title=title, default=name == "experiment") for name, title in PAGES.items()]
    page = st.navigation(pages, position="top")
    st.set_page_config(page_title=f"{page.title} · RDA Lab")
    frame.begin()
    with frame.guarded():
        page.run()


# With a script in place of main, a first link straight to a page would skip this file.
app = st.App(main, middleware=[Middleware(gate.Gate)])
