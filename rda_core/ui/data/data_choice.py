"""Choosing one domain on the Data page: one that is ready, a path, or an upload."""

from pathlib import Path

import streamlit as st

from rda_core import catalog
from rda_core.analysis import names
from rda_core.data import uploads
from rda_core.errors import LabError
from rda_core.store import queue
from rda_core.ui.classroom import access
from rda_core.ui.experiment import preview
from rda_core.ui.shared import address, confirm, linked

OF_THE_PAIR = ("class_sets", "rename_classes", "kind")  # These mean nothing for another pair.
_WAYS = frozendict(list="From the list", path="Path", file="Upload a file", folder="Upload a folder")


def choose(role: str, default: str) -> str | None:
    """What the `source` or `target` setting would be; None while nothing is given."""
    offered, given = access.domains(), address.get(role, default)
    listed = next((name for name in offered if given == name or _inside(given, name)), None)
    way = "list"
    if access.is_host():
        label, usual = f"Where the {role} is", "list" if listed else "path"
        way = linked.choice(
            st.segmented_control, label, f"{role}-way", _WAYS, usual, resets=OF_THE_PAIR, label_visibility="collapsed"
        )
    if way == "path":
        return _typed(role, "" if listed else given)
    if way != "list":
        _uploader(role, whole_folder=way == "folder")
        return None
    name = listed or default
    arguments = linked.bound(role, name, resets=OF_THE_PAIR)
    st.selectbox(role.capitalize(), offered, format_func=_title, label_visibility="collapsed", **arguments)
    return name if name in catalog.entries("domain") else _within_upload(role, Path(name), given)


def _inside(path: str, upload: str) -> bool:
    return (
        upload not in catalog.entries("domain") and Path(path).is_relative_to(upload) and ".." not in Path(path).parts
    )


def _typed(role: str, path: str) -> str | None:
    def trusted(typed: str) -> str | None:
        preview.trust(typed.strip())
        return typed.strip() or None

    hint = "A folder, a zip or tar, an .npz, or a .csv or .txt image list"
    st.text_input(f"Path of the {role}", placeholder=hint, **linked.bound(role, path, trusted, OF_THE_PAIR, "path"))
    return path or None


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
            address.page_memory()[key] = str(error)
        else:
            address.put(**dict.fromkeys((*OF_THE_PAIR, f"{role}-way")) | {role: path})

    if whole_folder:
        label = f"The {role}'s folder. For more than a few hundred files, a zip is much quicker."
        st.file_uploader(label, accept_multiple_files="directory", key=key, on_change=keep)
    else:
        st.file_uploader(
            f"The {role} as a zip, a tar or an .npz. An image list goes inside the zip.", key=key, on_change=keep
        )
    if problem := address.page_memory().pop(key, None):
        raise LabError(problem)


def _within_upload(role: str, path: Path, given: str) -> str:
    row = st.container(horizontal=True, vertical_alignment="bottom")
    menu = row.container()
    with row:
        note = "Finished runs keep their results, but cannot be trained again."
        deletion = confirm.Deletion("Delete this upload", [_title(str(path))], note, lambda: _delete(path))
        confirm.button(lambda: deletion, key=f"data-{role}-delete")
    with uploads.by_their_names():
        parts = {str(path): "Everything in it"} | {str(path / part): part for part in uploads.parts(path)}
    chosen = given if given in parts else str(path)
    if len(parts) > 1:
        arguments = linked.bound(role, chosen, resets=OF_THE_PAIR, part="part")
        menu.selectbox("What to read", list(parts), format_func=parts.__getitem__, **arguments)
    return chosen


def _delete(path: Path) -> None:
    access.require_host("delete uploads")
    waiting = (run.config for run in (*queue.running(), *queue.waiting()))
    if any(Path(name).is_relative_to(path) for config in waiting for name in (config.source, config.target)):
        raise LabError("A run that has not finished reads this upload. Wait for it, or cancel it.")
    uploads.remove(path)
    if gone := [role for role in ("source", "target") if _inside(address.get(role), str(path))]:
        address.put(**dict.fromkeys((*gone, *OF_THE_PAIR)))
