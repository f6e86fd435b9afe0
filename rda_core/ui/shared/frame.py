"""What surrounds every page: the styles, the heading, projector mode, links and error messages."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import streamlit as st

from rda_core.analysis import text
from rda_core.errors import LabError
from rda_core.ui.shared import address, assets, confirm, linked


def begin() -> None:
    """Take in the address, and draw what every page has. The router calls this first."""
    address.begin()
    logo = str(assets.ROOT / "assets" / "logo.svg")
    st.set_page_config(page_icon=logo, layout="wide")
    st.logo(str(assets.ROOT / "assets" / "wordmark.svg"), size="large")
    st.html(f"<style>{assets.read('style.css')}{assets.read('projector.css') if projector() else ''}</style>")
    with st.container(key="unseen"):
        st.components.v2.component("page", js=assets.read("saving.js") + assets.read("page.js"))(key="page-script")
    confirm.show_pending()


def projector() -> bool:
    return address.get("projector") == "1"


def header(title: str, lead: str, *, essential: bool = False) -> Any:
    """The page's title over a line of HTML, which the projector shows only if it is `essential`.

    Returns the row, for more controls at its right end.
    """
    with st.container(horizontal=True, vertical_alignment="center", key="header"):
        st.html(f'<div class="rda-title"><h1>{title}</h1><p class="{"essential" * essential}">{lead}</p></div>')
        controls = st.container(horizontal=True, vertical_alignment="center", width="content")
        linked.switch("Projector", "projector", help="Large type and thick lines.")
    return controls


def link(page: str, label: str, icon: str | None = None, **values: str) -> None:
    """A link to another page, by its file's name. It names the run on show, so that it also works in a new tab."""
    run = {"run": address.get("run")} if "run" in address.view() else {}
    st.page_link(assets.page(page), label=label, icon=icon or ":material/arrow_forward:", query_params=run | values)


@contextmanager
def guarded() -> Iterator[None]:
    """Show a problem as its one-line message. The router wraps each page in this; fragments need their own."""
    try:
        yield
    except LabError as error:
        st.error(text.markdown(error), icon=":material/error:")
    except OSError as error:
        st.error(f"A file could not be read or written: {text.markdown(error.strerror)}.", icon=":material/error:")
