"""The Playground's one component: it takes the moves, and is redrawn in place as the answers come."""

import secrets
import time
from collections.abc import Hashable, Mapping, Sequence
from typing import Any
from urllib.parse import parse_qsl, urlencode

import streamlit as st

from rda_core import catalog
from rda_core.attacks.poison import poisoning
from rda_core.config import Experiment
from rda_core.execution.scheduler import Task, Urgency
from rda_core.inference import image_edits
from rda_core.plots import images
from rda_core.ui.classroom import access
from rda_core.ui.playground import controls, panels, questions
from rda_core.ui.playground.controls import Offer
from rda_core.ui.shared import address, assets, frame

_KEY = "playground"
_FIRST_WAIT = 0.25  # Seconds. An answer that comes this soon spares the page a drawing without it.
_PROGRESS_EVERY, _CURVE_EVERY = 1.0, 0.6


def show(offered: Offer, *, sliders: Sequence[str] = ()) -> Experiment:
    """Draw the board for the address, and give its experiment. A lesson names its `sliders`, and gets two panels."""
    experiment = offered.experiment(address.view())
    shown = [name for name in controls.SLIDERS if not sliders or name in sliders]
    slider = address.get("slider") if address.get("slider") in shown else sliders[0] if sliders else "blocks"
    described = controls.description(offered, experiment)
    stops = next(each["stops"] for each in described["sliders"] if each["name"] == slider)
    asked = questions.about(experiment, slider, tuple(stops))
    pinned = offered.experiment(dict(parse_qsl(address.get("pin")))) if address.get("pin") else None
    tasks = asked.in_order if not sliders else [task for task in asked.in_order if task.urgency != Urgency.SLOW]
    if pinned:
        before = questions.about(pinned)
        tasks = sorted([*tasks, *before.scores.values(), *before.attacks.values()], key=lambda task: task.urgency)

    _wish(tasks)
    questions.scheduler().wait(next(iter(asked.scores.values())).key, _FIRST_WAIT)
    found = _wish(tasks)
    results = {key: result for key, result in found.items() if not isinstance(result, Exception)}
    pending = next((task for task in tasks if task.key not in found), None)
    if failed := next(
        (
            found[task.key]
            for task in tasks
            if task.key in found.keys() - results.keys() and task.urgency < Urgency.BACKGROUND
        ),
        None,
    ):
        raise failed

    described["sliders"] = [each for each in described["sliders"] if each["name"] in shown]
    data = {
        "move": (st.session_state.get(_KEY) or {}).get("view", {}).get("move", 0),
        "lesson": bool(sliders),
        "projector": frame.projector(),
        "controls": described,
        "slider": slider,
        "voting": next(iter(asked.scores)),
        "status": questions.scheduler().status if pending and pending.urgency < Urgency.BACKGROUND else "",
        "scores": panels.scores(experiment, asked, results),
        "verdict": panels.verdict(experiment, asked, results),
        "editor": _editor(offered, experiment),
        "pinned": pinned
        and {"words": _words(offered, pinned), "scores": panels.scores(pinned, questions.about(pinned), results)},
    }
    if scene := results.get(asked.scene.key):
        scored = {stage: results[task.key] for stage, task in asked.scores.items() if task.key in results}
        vote, mapped = results.get(next(iter(asked.scores.values())).key), results.get(asked.feature_map.key)
        data |= {
            "columns": panels.columns(scene),
            "poison": {"count": scene.poison_count, "images": scene.poison},
            "triggered": scene.attack_class is not None,
            "labelled": scene.labels is not None,
            "votes": vote and panels.votes(scene, vote),
            "map": mapped and panels.feature_map(scene, mapped, scored),
            "curve": panels.curve(experiment, scene, asked, results),
        }
    st.html(f"<style>{assets.read('classroom.css')}{assets.read('playground.css')}</style>")
    script = assets.read("image_editor.js") + assets.read("playground_charts.js") + assets.read("playground.js")
    st.components.v2.component(_KEY, js=script, isolate_styles=False)(
        key=_KEY, data=data, on_view_change=_moved, on_pin_change=_pin
    )
    st.session_state["playground-pending"] = pending and (pending, tasks, data["verdict"] is None and access.is_host())
    return experiment


def follow() -> None:
    """Call last on the page: wait for the next answer, and draw again. A move cuts the wait short."""
    if (waiting := st.session_state.pop("playground-pending", None)) is None:
        return
    pending, tasks, shows_progress = waiting
    start, least = time.monotonic(), _CURVE_EVERY * (pending.urgency == Urgency.BACKGROUND)
    # Drawing takes the worker's share of Python's lock, so a class's pages draw only when they have news.
    while pending.key not in _wish(tasks) and not (shows_progress and time.monotonic() - start > _PROGRESS_EVERY):
        questions.scheduler().wait(pending.key, _PROGRESS_EVERY)
    time.sleep(max(0.0, start + least - time.monotonic()))
    st.rerun()


def _wish(tasks: Sequence[Task]) -> dict[Hashable, Any]:
    viewer = st.session_state.setdefault("playground-viewer", secrets.token_hex(8))
    return questions.scheduler().wish(viewer, tasks, teacher=access.is_host())


def _moved() -> None:
    view: Mapping[str, Any] = st.session_state[_KEY].get("view") or {}
    named = (name for name in (*controls.NAMES, "slider") if name in view)
    address.put(**{name: str(view[name])[: image_edits.MOST_CHARACTERS] or None for name in named})


def _pin() -> None:
    present = {name: address.get(name) for name in controls.NAMES if address.get(name)}
    address.put(pin=urlencode(present or {"blocks": ""}) if st.session_state[_KEY].get("pin") == "pin" else None)


def _words(offered: Offer, experiment: Experiment) -> str:
    ratio, blocks, epochs = (controls.stop_label(name, offered.value(experiment, name)) for name in controls.SLIDERS)
    return f"{ratio} {catalog.title('attack', experiment.attack)}, K = {blocks}, {epochs}"


def _editor(offered: Offer, experiment: Experiment) -> dict[str, Any]:
    """A target image with the trigger, for the image editor."""
    settings = offered.resolved.changed(attack=experiment.attack)
    image, patch = offered.sample[0], offered.patch(experiment.attack)
    side, box = image.shape[-1], None
    if patch:
        corner = patch.place(address.get("at"), image.shape)
        image = image_edits.painted(patch.stamp(image, corner), image_edits.strokes(address.get("paint")))
        box = [*corner, *patch.opaque.shape[::-1]]
    elif poisoning.has_trigger(settings):
        image = poisoning.apply_trigger(settings, offered.sample)[0]
    return {
        "picture": images.data_uri(image),
        "tools": ["move", "paint"] if patch else [],
        "patch": box,
        "side": side,
        "brush": image_edits.brush(side) / side,
        "edits": {name: address.get(name) for name in controls.EDITS},
        "most": image_edits.MOST_CHARACTERS,
    }
