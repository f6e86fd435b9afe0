"""The Inspector's left side: which image, and what is done to it. All of it but an upload is kept in the address."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import streamlit as st

from rda_core.analysis import arrays, names, text
from rda_core.attacks.poison import poisoning
from rda_core.errors import LabError
from rda_core.inference import image_edits, uploaded
from rda_core.plots import images
from rda_core.store.run import StoredRun
from rda_core.ui.classroom import gate
from rda_core.ui.shared import address, assets, linked, show

_EDITS = ("at", "paint", "ink")
_OFFERED = 10


@dataclass(frozen=True)
class Subject:
    clean: image_edits.Picture
    triggered: image_edits.Picture
    label: int | None


def subject(run: StoredRun) -> Subject | None:
    """Draw the image controls, and give the image to inspect; None until there is one."""
    shape, query = arrays.setup(run).shape, address.view()
    sources = {"test": "Test image", "upload": "Upload", "draw": "Draw"}
    source = linked.choice(
        st.segmented_control, "Image", "from", sources, label_visibility="collapsed", width="stretch"
    )
    extras: dict[str, Any] = {}
    clean, label = None, None
    if source == "test":
        clean, label, extras = _test_image(run)
    elif source == "upload":
        clean = _upload(run)
    else:
        clean = image_edits.drawn(ink := image_edits.strokes(query.get("ink", "")), shape)
        clean = 255 - clean if image_edits.looks_inverted(clean, arrays.get(run, "test", "images")) else clean
    if clean is None:
        return None

    place = st.container()
    stamped, patch = _with_trigger(run, clean)
    triggered = image_edits.painted(stamped, image_edits.strokes(query.get("paint", "")))
    tools = ["draw"] * (source == "draw") + ["move"] * bool(patch) + ["paint"]
    with place:
        _canvas(triggered, {"tools": tools, "patch": patch} | extras)
    return None if source == "draw" and not ink else Subject(clean, triggered, label)


def _test_image(run: StoredRun) -> tuple[image_edits.Picture, int | None, dict[str, Any]]:
    pictures, labels = arrays.get(run, "test", "images"), arrays.optional(run, "test", "labels")
    order = np.arange(len(pictures))
    # The images on offer are ones that the models read rightly, since an attack on any other shows nothing.
    scored = [[arrays.get(run, f"stage-{stage}", name) for name in ("clean", "confidence")] for stage in run.scores]
    easiest = np.argsort(-np.sum([(read == labels) * sure for read, sure in scored], axis=0), kind="stable")
    groups = order % _OFFERED if labels is None else labels
    offered = easiest[np.unique(groups[easiest], return_index=True)[1][:_OFFERED]]
    usual = int(next((at for at in easiest if labels is None or arrays.setup(run).goals[labels[at]] >= 0), easiest[0]))
    with st.container(horizontal=True, vertical_alignment="center"):
        index = linked.number(
            st.number_input, "Test image", "image", 0, len(pictures) - 1, usual, label_visibility="collapsed"
        )
        st.button(
            "Random",
            icon=":material/casino:",
            on_click=lambda: address.put(image=np.random.default_rng().choice(order)),
        )
    thumbnails = [{"index": int(at), "uri": images.data_uri(pictures[at])} for at in offered]
    return pictures[index], None if labels is None else int(labels[index]), {"thumbnails": thumbnails}


def _upload(run: StoredRun) -> image_edits.Picture | None:
    file = st.file_uploader("An image", max_upload_size=gate.STUDENT_UPLOAD_MEGABYTES, label_visibility="collapsed")
    if file is None:
        return None
    shape, examples = arrays.setup(run).shape, arrays.get(run, "test", "images")
    try:
        upload = _read(file.getvalue(), file.name, shape)
    except LabError as error:
        st.error(text.markdown(error), icon=":material/error:")
        return None
    symbols = (run.settings.kind or ("grey" if shape[0] == 1 else "photo")) != "photo"
    picture = upload.resized
    if symbols and upload.redrawn is not None:
        about = "Finds the ink, and gives it the size, place and pen of a drawing. Off, the file is only resized."
        if st.toggle("Prepare as a drawing", not upload.resembles(examples), key=f"redraw-{file.file_id}", help=about):
            picture = upload.redrawn
    inverted = symbols and image_edits.looks_inverted(picture, examples)
    about = "Switched on by itself when the image's background is the opposite of the test images'."
    if st.toggle("Swap light and dark", inverted, key=f"swap-{file.file_id}", help=about):
        picture = 255 - picture
    show.gallery(np.stack([upload.resized, picture]), ["your file", "the model sees"], side=88)
    return picture


_read = st.cache_data(max_entries=64, show_spinner=False)(uploaded.read)


def _with_trigger(run: StoredRun, image: image_edits.Picture) -> tuple[image_edits.Picture, list[int] | None]:
    """The image with the run's trigger if that is on, and the x, y, width and height of a patch that can move."""
    setup, settings = arrays.setup(run), run.settings
    if setup.attack_class is None:
        st.caption("This run has no trigger. You can still paint on the image.")
        return image, None
    wanted = text.markdown(names.aim(setup.goals, setup.classes).removeprefix("every image read as "))
    if not linked.switch(f"Trigger (the attacker wants {wanted})", "trigger", True):
        return image, None
    if (patch := image_edits.Patch.of(settings, setup.shape)) is None:
        return poisoning.apply_trigger(settings, image[None])[0], None
    corner = patch.place(address.get("at"), setup.shape)
    return patch.stamp(image, corner), [*corner, *patch.opaque.shape[::-1]]


def _canvas(picture: image_edits.Picture, data: dict[str, Any]) -> None:
    def edited() -> None:
        edits = st.session_state["image_editor"].get("edits") or {}
        address.put(**{name: str(edits.get(name) or "")[: image_edits.MOST_CHARACTERS] or None for name in _EDITS})

    def picked() -> None:
        address.put(image=st.session_state["image_editor"].get("pick"))

    side = picture.shape[-1]
    data |= {
        "picture": images.data_uri(picture),
        "side": side,
        "pen": image_edits.PEN,
        "brush": image_edits.brush(side) / side,
    }
    data |= {"edits": {name: address.get(name) for name in _EDITS}, "most": image_edits.MOST_CHARACTERS}
    image_editor = st.components.v2.component(
        "image_editor", js=assets.read("image_editor.js") + assets.read("inspector.js"), isolate_styles=False
    )
    image_editor(key="image_editor", data=data, on_edits_change=edited, on_pick_change=picked)
