"""What a lesson can show. Each figure brings the few controls that belong to it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import streamlit as st

from rda_core.analysis import arrays, stages, text
from rda_core.analysis import audit as audits
from rda_core.analysis.grid import Grid, is_numeric
from rda_core.data.builtin import toy
from rda_core.errors import LabError
from rda_core.lessons import facts
from rda_core.lessons.lesson import Figure, Lesson
from rda_core.lessons.median_of_means import Sample
from rda_core.plots import audit, certificate, features, style, teaching, votes
from rda_core.plots.teaching import Model
from rda_core.store.records import POINT_KINDS
from rda_core.store.run import StoredRun
from rda_core.ui.playground import board, controls
from rda_core.ui.shared import address, frame, linked, show, sliders

CONTROLS = (
    "outliers",
    "outlier",
    "groups",
    "draw",
    "each",
    "at",
    "slider",
    *controls.SLIDERS,
)  # Their names in the address.
_IMAGES = 8


def draw(figure: Figure, lesson: Lesson, runs: Mapping[str, StoredRun], key: str, revealed: bool) -> None:
    models = [_model(name, figure, lesson, runs) for name in figure.models]
    match figure.show:
        case "images":
            _images(models[0], figure.kinds, key)
        case "answers":
            _answers(models, figure.kinds)
        case "bars":
            show.chart(teaching.bars(models, figure.metrics), key)
        case "epsilon":
            show.chart(teaching.against_epsilon(models), key)
        case "sliders":
            _sliders(models, figure, key)
        case "boundaries":
            _boundaries(models, figure.kinds, key)
        case "features":
            _features(models, figure.kinds, key)
        case "votes":
            _votes(models[0], key)
        case "certificate":
            if models[0].stage not in certificate.certified_stages(models[0].run):
                raise LabError(f"{models[0].label} has no certificate: that needs partition = hash")
            show.chart(certificate.curve(models[0].run, models[0].stage), key)
        case "median-of-means":
            _median_of_means(key, revealed)
        case "audit" | "suspects" | "detectors":
            _audit(models[0].run, figure.show, key)
        case "playground":
            board.show(controls.offer(models[0].run.config), sliders=[figure.setting])
        case "inspector":
            for model in models:
                frame.link("inspector", f"Try it in the Inspector: {text.markdown(model.label)}", run=model.run.run_id)


def _model(name: str, figure: Figure, lesson: Lesson, runs: Mapping[str, StoredRun]) -> Model:
    """A figure's model, labelled by its run, its stage or both, as the other models require."""
    key, stage = facts.model(name, lesson.experiments)
    keys = [other.partition(".")[0] for other in figure.models]
    title = stages.title(stage, runs[key].settings)
    if keys.count(key) == 1 and "." not in name:
        label = lesson.label(key)
    else:
        label = title if len(set(keys)) == 1 else f"{lesson.label(key)}: {title.lower()}"
    return Model(runs[key], stage, label)


def _rows(run: StoredRun, kind: str) -> list[int]:
    """Some points of one kind, with the classes in turn, and the attacker's class last."""
    rows = np.flatnonzero(arrays.get(run, "points", "kind") == POINT_KINDS.index(kind))
    labels = arrays.get(run, "points", "label")[rows]
    turns = [np.count_nonzero(labels[:at] == label) for at, label in enumerate(labels)]
    return [int(row) for row in rows[np.lexsort((labels, turns))[:_IMAGES]]]


def _images(model: Model, kinds: Sequence[str], key: str) -> None:
    setup = arrays.setup(model.run)
    if setup.shape[-1] == toy.SIDE:
        show.chart(teaching.boundaries(model, kinds, regions=False), key)
        return
    pictures, labels = (arrays.get(model.run, "points", name) for name in ("images", "label"))
    for kind in kinds:
        rows, captions = _rows(model.run, kind), []
        if kind == "source":
            captions = [setup.classes[labels[row]] for row in rows]
        elif kind == "poisoned source" and setup.attack_class is not None:
            captions = [setup.classes[setup.taught(labels[row])] for row in rows]
        show.heading(
            f"{kind.capitalize()} images", "Under each is the label that the model is taught." * bool(captions)
        )
        show.gallery(pictures[rows], captions, side=56)


def _answers(models: Sequence[Model], kinds: Sequence[str]) -> None:
    for model in models:
        panel = features.Panel(model.run, model.stage, model.label, np.empty(0))
        for kind in kinds:
            about = features.describe(panel, rows := _rows(model.run, kind))
            show.heading(
                f"{model.label}: {kind} images", "Under each is what the model reads. A frame marks a mistake."
            )
            show.gallery(
                panel.images[rows],
                [read for *_, read in about],
                side=48,
                marked=[true not in (read, "?") for _, true, read in about],
            )


def _sliders(models: Sequence[Model], figure: Figure, key: str) -> None:
    """A slider over the runs, which starts at the last. The baseline stands beside each run's stage if they differ."""
    finished = {}
    for model in models:
        defended = model.run.settings.stages[2:] or any(each.run.settings.blocks > 1 for each in models)
        kept = [model.run.settings.stages[0], *[model.stage] * bool(defended)]
        figures = {stage: {name: model.run.stages[stage].get(name) for name in figure.metrics} for stage in kept}
        finished[(getattr(model.run.settings, figure.setting),)] = {model.run.run_id: figures}
    values = [value for (value,) in finished]
    stops = sorted(values) if is_numeric(values) else values
    grid = Grid({figure.setting: stops}, 1, finished, {})
    show.heading("Move the slider", "Every stop is a real run, trained beforehand.")
    sliders.show(grid, key, usual=stops.index(values[-1]))


def _boundaries(models: Sequence[Model], kinds: Sequence[str], key: str) -> None:
    with st.grid(min(2, len(models)), min_column_width=280):
        each = address.get("each") == "1"
        for place, model in enumerate(models):
            show.chart(teaching.boundaries(model, kinds, blocks=each), f"{key}-{place}")
    if any(model.run.scores[model.stage].members > 1 for model in models):
        linked.switch("Show each block's own boundary", "each")


def _features(models: Sequence[Model], kinds: Sequence[str], key: str) -> None:
    """Draw a feature map for each model, since different runs need not have the same points."""
    colouring = "Domain" if set(kinds) <= {"source", "target"} else "Poison"
    show.heading("The features", f"Near points look alike to the model. {features.COLOURINGS[colouring]}")
    with st.grid(min(2, len(models)), min_column_width=280):
        for place, model in enumerate(models):
            panel = replace(features.Panel.of(model.run, model.stage, "pca"), title=model.label)
            figure = features.maps([panel], "pca", colouring, shown_kinds=kinds).update_layout(dragmode=False)
            show.chart(figure, f"{key}-{place}", titled=False)


def _votes(model: Model, key: str) -> None:
    figure = votes.vote_map(model.run, model.stage, votes.sample(model.run, model.stage))
    title, reading = style.caption(figure)
    show.heading(title, reading.partition(" Click")[0])
    show.chart(figure, key, titled=False)


def _audit(run: StoredRun, part: str, key: str) -> None:
    if (found := run.audit) is None:
        raise LabError("this run has no audit")
    if part == "detectors":
        show.chart(audit.comparison(run, found), key)
    elif part == "suspects":
        show.heading("The head of the ranking", "Under each image is its label, and what it looks like.")
        st.html(f'<div class="rda-gallery">{"".join(audit.tiles_html(run, audit.pictured(run)[:_IMAGES]))}</div>')
    else:
        st.html(replace(audits.verdict(run, found), notes=()).to_html())
        for number, finding in enumerate(found.findings[:1]):
            st.html(audit.exhibit_html(run, number, finding))
        frame.link("audit", "Open the whole audit", run=run.run_id)


def _median_of_means(key: str, revealed: bool) -> None:
    sample = usual = Sample()
    if revealed:
        with st.container(horizontal=True, vertical_alignment="center"):
            outliers = linked.number(st.slider, "Outliers", "outliers", 0, 40, usual.outliers)
            outlier = linked.number(st.slider, "Their value", "outlier", 20, 1000, usual.outlier, step=10)
            blocks = linked.number(st.slider, "Blocks", "groups", 1, 41, usual.blocks)
            seed = address.index("draw", 10**6) or 0
            st.button("New readings", icon=":material/casino:", on_click=address.put, kwargs={"draw": seed + 1})
        sample = Sample(outliers, outlier, blocks, seed)
    show.chart(teaching.median_of_means(sample, estimates=revealed), key)
    if revealed:
        majority = (
            "fewer than half, so the median stays with the clean blocks"
            if 2 * sample.spoilt < sample.blocks
            else "half or more, so the median is spoilt too"
        )
        st.caption(f"Outliers sit in {sample.spoilt} of {text.count(sample.blocks, 'block')}: {majority}.")
