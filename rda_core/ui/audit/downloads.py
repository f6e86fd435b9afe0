"""What can be taken away from an audit."""

import io
from collections.abc import Callable, Collection
from typing import IO

import streamlit as st

from rda_core.analysis import arrays, text
from rda_core.analysis import audit as audits
from rda_core.data import cleaned
from rda_core.inference import data_export
from rda_core.store.records import Audit
from rda_core.store.run import StoredRun
from rda_core.ui.classroom import access
from rda_core.ui.shared import address, frame, reporting, show


def section(run: StoredRun, audit: Audit, overruled: Collection[int]) -> None:
    ranks, name = frozenset(overruled), run.run_id
    left_out = text.count(int(audits.flags(run, audit, ranks).sum()), "image")
    show.heading(
        "Take it away",
        f"The cleaned set is a copy of the source's own files without the {left_out} ticked. "
        "The source itself is never changed.",
    )
    with st.container(horizontal=True):
        show.download("The ranking (CSV)", lambda: audits.ranking(run, audit, ranks).to_csv(), f"{name}-audit.csv")
        if run.status == "done":
            reporting.button(run)
        if access.is_host():
            ending = "npz" if cleaned.is_arrays(run.config.source) else "zip"
            _prepared(
                "the cleaned set",
                f"{name}-cleaned.{ending}",
                ranks,
                lambda file: data_export.write_cleaned(run, file, ranks),
            )
            poisoned_set(run)


def poisoned_set(run: StoredRun) -> None:
    if arrays.setup(run).poison_count and access.is_host():
        _prepared(
            "the poisoned set", f"{run.run_id}-poisoned.npz", (), lambda file: data_export.write_poisoned(run, file)
        )


def _prepared(what: str, file_name: str, version: object, write: Callable[[IO[bytes]], object]) -> None:
    """Two steps, as the source is read again for this, and may have moved or changed."""
    memory = address.page_memory()
    if memory.get("made") != (file_name, version):
        if not st.button(f"Make {what}", icon=":material/folder_zip:"):
            return
        with frame.guarded(), st.spinner("Reading the source"):
            write(file := io.BytesIO())
            memory |= {"made": (file_name, version), "contents": file.getvalue()}
            st.rerun()
        return
    contents = memory["contents"]
    show.download(f"Save {what}", lambda: contents, file_name)
