"""What a page remembers while it is open."""

from typing import Any

import streamlit as st
from streamlit.runtime.scriptrunner import get_script_run_ctx


def begin() -> None:
    context = get_script_run_ctx()
    assert context is not None
    if st.session_state.get("page") != context.page_script_hash:
        st.session_state.update({"page": context.page_script_hash, "page-memory": {}})


def page_memory() -> dict[str, Any]:
    """For what no link should carry, such as ticks and questions. It is emptied when the page is left."""
    memory: dict[str, Any] = st.session_state["page-memory"]
    return memory
