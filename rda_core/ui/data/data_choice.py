"""Choosing one domain on the Data page: one that is ready, a path, or an upload."""

from pathlib import Path

import streamlit as st

from rda_core import catalog
from rda_core.analysis import names
from rda_core.data import uploads
from rda_core.errors import LabError
from rda_core.store import queue
from rda_core.ui.classroom import access
from rda_core.ui.shared import confirm

_LISTED, _PATH, _FILE, _FOLDER = "From the list", "Path", "Upload a file", "Upload a folder"
_WHOLE = "Everything in it"


def choose(role: str, default: str) -> str | None:
    """What the `source` or `target` setting would be; None while nothing is given."""
    offered = access.domains()
    # Each upload gets new widgets: an old one may send its old value back, if a quick click overtakes the change.
    count, uploaded = st.session_state.get(f"data-{role}-uploaded", (0, None))
    key = f"data-{role}-{count}" if count else f"data-{role}"
    if not count:
        _recall(key, st.query_params.get(role) or default, default, offered)
    way: str | None = _LISTED
    if access.is_host():
        ways = (_LISTED, _PATH, _FILE, _FOLDER)
        way = st.segmented_control(
            f"Where the {role} is",
            ways,
            key=f"{key}-way",
            default=_LISTED if count else None,
            required=True,
            label_visibility="collapsed",
            persist_state="session",
        )
    if way == _PATH:
        path = st.text_input(
            f"Path of the {role}",
            key=f"{key}-path",
            placeholder="A folder, a zip or tar, an .npz, or a .csv or .txt image list",
            persist_state="session",
        )
        return path.strip() or None
    if way != _LISTED:
        _uploader(role, whole_folder=way == _FOLDER)
        return None
    name = st.selectbox(
        role.capitalize(),
        offered,
        index=offered.index(uploaded) if uploaded in offered else 0,
        key=key,
        format_func=_title,
        label_visibility="collapsed",
        persist_state="session",
    )
    return name if name in catalog.entries("domain") else _within_upload(role, Path(name))


def _recall(key: str, wanted: str, default: str, offered: list[str]) -> None:
    """On the first visit, start from the page's address."""
    if st.session_state.get(key) not in offered:
        st.session_state[key] = wanted if wanted in offered else default
    if f"{key}-way" not in st.session_state and access.is_host():
        st.session_state[f"{key}-way"] = _LISTED if wanted in offered else _PATH
        st.session_state[f"{key}-path"] = "" if wanted in offered else wanted


def _title(name: str) -> str:
    if name in catalog.entries("domain"):
        return names.domain(name)
    return f"{names.domain(name)} (upload {Path(name).parent.name[:6]})"


def _uploader(role: str, whole_folder: bool) -> None:
    key = f"data-{role}-upload-{whole_folder}"

    def keep() -> None:
        """Store the upload, and choose it from the list."""
        if not (given := st.session_state[key]):
            return
        try:
            access.require_host("upload data")
            if whole_folder:
                path = uploads.save_folder([(file.name, file.getbuffer()) for file in given])
            else:
                path = uploads.save_file(given.name, given.getbuffer())
        except (LabError, OSError) as error:
            st.session_state[f"{key}-problem"] = str(error)
        else:
            count, _ = st.session_state.get(f"data-{role}-uploaded", (0, None))
            st.session_state[f"data-{role}-uploaded"] = (count + 1, str(path))

    if whole_folder:
        label = f"The {role}'s folder. For more than a few hundred files, a zip is much quicker."
        st.file_uploader(label, accept_multiple_files="directory", key=key, on_change=keep)
    else:
        st.file_uploader(
            f"The {role} as a zip, a tar or an .npz. An image list goes inside the zip.", key=key, on_change=keep
        )
    if problem := st.session_state.pop(f"{key}-problem", None):
        raise LabError(problem)


def _within_upload(role: str, path: Path) -> str:
    row = st.container(horizontal=True, vertical_alignment="bottom")
    menu = row.container()
    with row:
        note = "Finished runs keep their results, but cannot be trained again."
        deletion = confirm.Deletion("Delete this upload", [_title(str(path))], note, lambda: _delete(path))
        confirm.button(lambda: deletion, key=f"data-{role}-delete")
    if not (parts := uploads.parts(path)):
        return str(path)
    part = menu.selectbox("What to read", [_WHOLE, *parts], key=f"data-{role}-part-{path}", persist_state="session")
    return str(path if part == _WHOLE else path / part)


def _delete(path: Path) -> None:
    access.require_host("delete uploads")
    waiting = (run.config for run in (*queue.running(), *queue.waiting()))
    if any(Path(name).is_relative_to(path) for config in waiting for name in (config.source, config.target)):
        raise LabError("A run that has not finished reads this upload. Wait for it, or cancel it.")
    uploads.remove(path)
