"""What surrounds every page: the styles, the heading, projector mode, links and error messages."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import streamlit as st

from rda_core.analysis import text
from rda_core.errors import LabError
from rda_core.ui.shared import address, assets, confirm


def begin() -> None:
    """Called by the router before any page."""
    address.begin()
    logo = str(assets.ROOT / "assets" / "logo.svg")
    st.set_page_config(page_icon=logo, layout="wide")
    st.logo(str(assets.ROOT / "assets" / "wordmark.svg"), size="large")
    st.session_state.setdefault("projector-on", st.query_params.get("projector") == "1")
    remember(projector="1" if projector() else None)
    st.html(f"<style>{assets.read('style.css')}{assets.read('projector.css') if projector() else ''}</style>")
    confirm.show_pending()


def projector() -> bool:
    return bool(st.session_state.get("projector-on"))


def header(title: str, lead: str) -> Any:
    """The page's title and what it is for. Returns the row, for more controls at its right end."""
    with st.container(horizontal=True, vertical_alignment="center", key="header"):
        st.html(f'<div class="rda-title"><h1>{title}</h1><p>{lead}</p></div>')
        controls = st.container(horizontal=True, vertical_alignment="center", width="content")
        st.toggle("Projector", key="projector-on", persist_state="session", help="Large type and thick lines.")
    return controls


def remember(**values: object) -> None:
    """Put values in the page's address, or with None take them out. Simple widgets use `bind="query-params"`."""
    for name, value in values.items():
        if value is None:
            st.query_params.pop(name, None)
        elif st.query_params.get(name) != str(value):
            st.query_params[name] = str(value)


def recalled_index(name: str, limit: int) -> int | None:
    """A number below `limit` from the page's address; None if it is absent or anything else."""
    value = st.query_params.get(name, "")
    return int(value) if value.isdecimal() and len(value) < 10 and int(value) < limit else None


def link(page: str, label: str, icon: str | None = None, **query: str) -> None:
    """A link to another page, by its file's name. The run being looked at follows by itself."""
    st.page_link(assets.page(page), label=label, icon=icon or ":material/arrow_forward:", query_params=query)


@contextmanager
def guarded() -> Iterator[None]:
    """Show a problem as its one-line message. The router wraps each page in this; fragments need their own."""
    try:
        yield
    except LabError as error:
        st.error(text.markdown(error), icon=":material/error:")
    except OSError as error:
        st.error(f"A file could not be read or written: {text.markdown(error.strerror)}.", icon=":material/error:")
