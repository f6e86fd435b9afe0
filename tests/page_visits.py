"""Visiting pages without a browser."""

import pytest
from streamlit.testing.v1 import AppTest

from rda_core.store import launch
from rda_core.ui.features import mapping

VOTE_TABS = ("map", "blocks", "confidence", "certificate")
VIEWS = [("experiment", {}), ("curves", {}), ("features", {"map": "PCA"}), ("runs", {}), ("audit", {})]
VIEWS += [("votes", {"tab": tab}) for tab in VOTE_TABS]
ENTRY = """
import streamlit as st
from rda_core.ui.shared import assets, frame

names = [path.stem for path in assets.page("").parent.glob("*.py")]
page = st.navigation([st.Page(assets.page(name), default=name == {page!r}) for name in names])
frame.begin()
with frame.guarded():
    page.run()
"""


@pytest.fixture(autouse=True)
def _no_other_processes(monkeypatch):
    monkeypatch.setattr(launch, "ensure_worker", lambda: None)
    monkeypatch.setattr(mapping, "request", lambda *_: "")


def visit(page, **query):
    app = AppTest.from_string(ENTRY.format(page=page), default_timeout=120)
    app.query_params.update(query)
    app.run()
    assert not app.exception
    return app


def press(app, label):
    return next(button for button in app.button if button.label == label).click().run()


def words(app):
    html = [element.proto.body for element in app.get("html")]
    return " ".join(
        [*html, *(element.value for kind in (app.error, app.warning, app.info, app.caption) for element in kind)]
    ).replace("\\", "")
