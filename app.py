"""The dashboard's router. Start it with `rda`, or with `streamlit run app.py`."""

import streamlit as st
from starlette.middleware import Middleware

from rda_core.ui.classroom import gate
from rda_core.ui.shared import assets, frame

MENUS = frozendict(
    {
        "": {"experiment": "Experiment", "playground": "Playground", "lessons": "Lessons"},
        "Look inside": {"curves": "Curves", "features": "Features", "votes": "Votes", "inspector": "Inspector"},
        "Check data": {"data": "Data", "audit": "Audit"},
        "Compare": {"what_if": "What if", "runs": "Runs"},
    }
)


def main() -> None:
    menus = {
        menu: [st.Page(assets.page(name), title=title, default=name == "experiment") for name, title in pages.items()]
        for menu, pages in MENUS.items()
    }
    page = st.navigation(menus, position="top")
    st.set_page_config(page_title=f"{page.title} · RDA Lab")
    frame.begin()
    with frame.guarded():
        page.run()


# With a script in place of main, a first link straight to a page would skip this file.
app = st.App(main, middleware=[Middleware(gate.Gate)])
