"""The Votes page's tabs on the blocks' votes."""

import numpy as np
import streamlit as st

from rda_core.analysis import arrays, stages, tally, text
from rda_core.planning import premises
from rda_core.plots import certificate, votes
from rda_core.store.run import StoredRun
from rda_core.ui.shared import frame, show, thumbnails


def vote_map(run: StoredRun) -> None:
    setup = arrays.setup(run)
    with st.container(horizontal=True, vertical_alignment="center"):
        stage = _stage(run)
        samples = votes.SAMPLES if setup.labelled else votes.SAMPLES[:-1]
        which = st.segmented_control(
            "Images",
            samples,
            default=samples[0],
            required=True,
            label_visibility="collapsed",
            key="images",
            bind="query-params",
        )
        triggered = setup.attack_class is not None and st.toggle("With the trigger", key="trigger", bind="query-params")
    counted = tally.of(run, stage, triggered=triggered)
    columns = votes.sample(run, counted, which or samples[0])
    image = frame.recalled_index("image", setup.test_count)
    with st.container(key="bench"):
        left, right = st.columns([5, 2], gap="medium")
    with left:
        if len(columns):
            thumbnails.chart(
                votes.vote_map(run, stage, columns, triggered=triggered, marked=image),
                "vote-map",
                [arrays.get(run, "test", "triggered" if triggered else "images")[columns]],
                lambda places: frame.remember(image=columns[places[0]] if places else None),
            )
        else:
            st.success("The vote gets every test image right.")
        show.chart(votes.margins(run, stage, triggered=triggered), "margins")
    with right:
        _one_image(run, stage, int(counted.margin.argmin()) if image is None else image, picked=image is not None)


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
    voting = [stage for stage, score in run.scores.items() if stage == "vote" or score.members > 1]
    if settings.blocks == 1:
        st.info(
            "This run has one block, so its vote is one model's answer. Train with more blocks to see them disagree."
        )
    if len(voting) == 1:
        return voting[0]
    chosen = st.segmented_control(
        "Stage",
        voting,
        default=voting[0],
        required=True,
        format_func=lambda stage: stages.title(stage, settings),
        label_visibility="collapsed",
        key="stage",
        bind="query-params",
    )
    return chosen or voting[0]


def _one_image(run: StoredRun, stage: str, image: int, *, picked: bool) -> None:
    setup, labels = arrays.setup(run), arrays.optional(run, "test", "labels")
    versions = {"images": False} | ({} if setup.attack_class is None else {"triggered": True})
    winners = [tally.of(run, stage, triggered=triggered).winner[image] for triggered in versions.values()]
    facts = [] if picked else ["The closest vote of all."]
    if labels is not None:
        facts.append(f"True class: {setup.classes[labels[image]]}.")
    if run.scores[stage].certified:
        radius = int(arrays.get(run, f"stage-{stage}", "radius")[image])
        facts.append(f"Its untouched vote survives any {text.count(radius, 'change')} to the source.")
    show.heading(f"Test image {image}", " ".join([*facts, "The tallest bar wins."]))
    show.gallery(
        np.stack([arrays.get(run, "test", name)[image] for name in versions]),
        [f"vote: {setup.classes[winner]}" for winner in winners],
        side=88,
        marked=[labels is not None and winner != labels[image] for winner in winners],
    )
    show.chart(votes.image_votes(run, stage, image), "image-votes", titled=False)
    frame.link("inspector", "Open it in the Inspector", image=str(image))
