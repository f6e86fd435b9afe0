"""The Votes page's tabs on the blocks' votes."""

import numpy as np
import streamlit as st
from numpy.typing import NDArray

from rda_core.analysis import arrays, outcomes, results, stages, tally, text
from rda_core.planning import premises
from rda_core.plots import certificate, votes
from rda_core.store.run import StoredRun
from rda_core.ui.shared import address, frame, linked, show, thumbnails


def vote_map(run: StoredRun) -> None:
    setup, hidden = arrays.setup(run), {"label_visibility": "collapsed"}
    with st.container(horizontal=True, vertical_alignment="center"):
        stage = _stage(run)
        views = {"outcome": "Right or wrong" if setup.labelled else "Agreement", "class": "Class voted for"}
        colour = linked.choice(st.segmented_control, "Colour", "colour", views, **hidden)
        samples = {name: title for name, title in votes.SAMPLES.items() if setup.labelled or name != "mistakes"}
        which = linked.choice(st.segmented_control, "Images", "images", samples, **hidden)
    picked = address.index("image", setup.test_count)
    image = outcomes.featured(run, stage) if picked is None else picked
    columns = votes.sample(run, stage, which, including=image)
    pictures = [arrays.get(run, "test", "triggered" if on else "images") for on in outcomes.versions(run).values()]
    with st.container(key="bench"):
        left, right = st.columns([5, 2], gap="medium")
    with left:
        if len(columns):
            thumbnails.chart(
                votes.vote_map(run, stage, columns, by_class=colour == "class", marked=image),
                "vote-map",
                [version[columns] for version in pictures],
                lambda places: address.put(image=columns[places[0]] if places else None),
            )
        else:
            st.success("The vote gets every test image right.")
        show.chart(votes.margins(run, stage), "margins")
    with right:
        _one_image(run, stage, image, np.stack([version[image] for version in pictures]))


def blocks(run: StoredRun) -> None:
    stage = _stage(run)
    with st.grid(2, min_column_width=420):
        show.chart(votes.block_classes(run, stage), "block-classes")
        if arrays.setup(run).attack_class is not None:
            show.chart(votes.block_classes(run, stage, triggered=True), "block-classes-triggered")
            show.chart(votes.poison_against_success(run, stage), "poison-against-success")


def certified(run: StoredRun) -> None:
    proven = certificate.certified_stages(run)
    if not proven:
        st.info(f"This run has no certificate: {premises.why_not(run)}.", icon=":material/info:")
        frame.link("experiment", "Set up the certified preset", preset="certified")
        return
    show.chart(certificate.curve(run, proven[-1]), "certified-accuracy")
    radius = arrays.get(run, f"stage-{proven[-1]}", "radius")
    st.caption(
        f"Median radius {np.median(radius):,.0f}, over {text.count(len(radius), 'test image')}; it can never pass half "
        f"the number of blocks. The proof covers the stage “{text.markdown(stages.title(proven[-1], run.settings))}”, "
        "not a model trained from it, and it trusts the target images. For an image with a trigger, it promises only "
        "the answer that training without poison would give on that same image."
    )


def _stage(run: StoredRun) -> str:
    settings = run.settings
    voting = {stage: stages.title(stage, settings) for stage in results.voting(run)}
    if settings.blocks == 1:
        st.info(
            "This run has one block, so its vote is one model's answer. Train with more blocks to see them disagree."
        )
    if len(voting) == 1:
        return next(iter(voting))
    return linked.choice(st.segmented_control, "Stage", "stage", voting, label_visibility="collapsed")


def _one_image(run: StoredRun, stage: str, image: int, pictures: NDArray[np.uint8]) -> None:
    classes, labels = arrays.setup(run).classes, arrays.optional(run, "test", "labels")
    winners = [tally.of(run, stage, triggered=on).winner[image] for on in outcomes.versions(run).values()]
    facts = [] if labels is None else [f"True class: {classes[labels[image]]}."]
    facts.append(outcomes.story(run, stage, image))
    if run.scores[stage].certified:
        radius = int(arrays.get(run, f"stage-{stage}", "radius")[image])
        facts.append(f"Its untouched vote survives any {text.count(radius, 'change')} to the source.")
    show.heading(f"Test image {image}", " ".join(facts))
    show.gallery(
        pictures,
        [f"vote: {classes[winner]}" for winner in winners],
        side=88,
        marked=[labels is not None and winner != labels[image] for winner in winners],
    )
    show.chart(votes.image_votes(run, stage, image), "image-votes", titled=False)
    frame.link("inspector", "Open it in the Inspector", image=str(image))
