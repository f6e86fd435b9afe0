"""What leaves the dashboard with a run: its settings, its archive and its model."""

import io
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import streamlit as st

from rda_core.errors import LabError
from rda_core.planning import reproduce
from rda_core.store import archive
from rda_core.store.run import StoredRun
from rda_core.ui.classroom import access
from rda_core.ui.shared import frame, reporting, show

_RDA = "from rda_core.cli import main; raise SystemExit(main())"


def panel(run: StoredRun) -> None:
    _settings(run)
    if run.status != "done":
        return
    with st.container(horizontal=True):
        reporting.button(run)
        if access.is_host():
            show.download("Run archive", lambda: _archive(run), f"{run.run_id}.zip")
            _model_button(run)
    if access.is_host():
        st.caption(
            "The archive opens on any machine without the data; it holds the test images and some source images. "
            "The model loads with `torch.export.load` and needs nothing of RDA Lab."
        )


def _settings(run: StoredRun) -> None:
    command, toml, python = st.tabs(["Command line", "TOML", "Python"])
    forms = reproduce.of_run(run)
    command.code(forms["command"], "bash", wrap_lines=True)
    python.code(forms["python"], "python", wrap_lines=True)
    with toml:
        st.code(forms["toml"], "toml", wrap_lines=True, height=300)
        show.download("Save the file", lambda: forms["toml"], f"{run.run_id}.toml")


def _archive(run: StoredRun) -> bytes:
    file = io.BytesIO()
    archive.pack(run, file)
    return file.getvalue()


def _model_button(run: StoredRun) -> None:
    if st.button("Export the model", icon=":material/deployed_code:"):
        with frame.guarded(), st.spinner("Exporting, and checking its predictions"):
            st.session_state["exported"] = (run.run_id, _model(run))
    run_id, model = st.session_state.get("exported", (None, b""))
    if run_id == run.run_id:
        show.download("Save the model", lambda: model, f"{run.run_id}.pt2")


def _model(run: StoredRun) -> bytes:
    """Export the model through `rda export`, so that the server does not have to hold PyTorch."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.pt2")
        ended = subprocess.run(
            [sys.executable, "-P", "-c", _RDA, "export", "--output", str(path), "--", run.run_id],
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            env=os.environ | {"PYTHONUTF8": "1"},
        )
        if ended.returncode:
            raise LabError(ended.stderr.strip().rpartition("\n")[2] or "the export was killed, or memory ran out")
        return path.read_bytes()
