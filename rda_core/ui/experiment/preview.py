"""What a run would be, before it is launched: its images, its blocks and its cost."""

from dataclasses import dataclass, replace

import numpy as np
import streamlit as st

from rda_core import catalog
from rda_core.analysis import names, text
from rda_core.attacks.poison import poisoning
from rda_core.config import Experiment
from rda_core.data.load import load_pair
from rda_core.data.pair import Pair
from rda_core.planning import estimate
from rda_core.planning.defaults import resolve_defaults
from rda_core.training.randomness import stream
from rda_core.ui.classroom import access
from rda_core.ui.experiment import devices
from rda_core.ui.shared import show

FEW_PER_CLASS = 20
_SHOWN = 10
_SAMPLE_VALUES = 2**20  # The attack is tried on a sample of about this many pixel values, so that it is instant.


@dataclass(frozen=True)
class Plan:
    settings: Experiment
    pair: Pair
    seconds: float
    sample: Pair
    poisoned: poisoning.Poisoned  # The sample, under the real ratio.


def plan(experiment: Experiment) -> Plan | None:
    """Read the data and try the attack, so that any problem shows before the launch. None until it may be read."""
    access.check(experiment)
    devices.check(experiment.device)
    if not (agreed_to_read(experiment) and agreed_to_download(experiment)):
        return None
    note = st.empty()

    def say(message: str) -> None:
        note.info(text.markdown(message), icon=":material/hourglass_top:")

    try:
        pair = load_pair(experiment, say)
    finally:
        note.empty()
    settings = resolve_defaults(experiment, pair)
    count = max(_SAMPLE_VALUES // pair.source_images[0].size, 3 * len(pair.classes))
    rows = stream(0, "preview").permutation(len(pair.source_images))[:count]
    sample = replace(
        pair,
        source_images=pair.source_images[rows],
        source_labels=pair.source_labels[rows],
        target_images=pair.target_images[stream(0, "preview").permutation(len(pair.target_images))[:_SHOWN]],
    )
    return Plan(settings, pair, estimate.seconds(settings, pair), sample, poisoning.poison(settings, sample))


def trust(*paths: str) -> None:
    """Let the preview read these paths, which this person has typed or approved."""
    st.session_state.setdefault("trusted-paths", set()).update(paths)


def agreed_to_read(experiment: Experiment) -> bool:
    """Whether the paths may be read; if not, ask.

    A path in a link or in an imported run is someone else's choice, and may even lie on another machine.
    """
    known = {*access.domains(), *st.session_state.get("trusted-paths", ())}
    paths = [name for name in dict.fromkeys((experiment.source, experiment.target)) if name not in known]
    if paths:
        st.info(f"These settings name data at {text.markdown(' and '.join(paths))}.")
        st.button("Read the data", key="read", type="primary", width="stretch", on_click=trust, args=paths)
    return not paths


def agreed_to_download(experiment: Experiment) -> bool:
    built_in = [
        name for name in dict.fromkeys((experiment.source, experiment.target)) if name in catalog.entries("domain")
    ]
    absent = [name for name in built_in if catalog.load("domain", name).state() == "downloads"]
    for name in absent:
        st.info(text.markdown(f"{names.domain(name)} is not here yet. {catalog.load('domain', name).how_to_get()}"))
    return not absent or st.button("Download", type="primary", icon=":material/download:", width="stretch")


def block_advice(planned: Plan) -> None:
    """The images per class that a block would get, with a warning when they are too few."""
    settings, pair = planned.settings, planned.pair
    each = len(pair.source_labels) / settings.blocks / len(pair.classes)
    rarest = np.bincount(pair.source_labels, minlength=len(pair.classes)).min() / settings.blocks
    line = f"{'Each' if settings.blocks > 1 else 'The one'} block gets about {_rough(each)} source images per class"
    line += f" ({_rough(rarest)} of the rarest)." if rarest < each / 2 else "."
    if catalog.model(settings.model).solver:
        st.caption(f"{line} This cheap learner needs only a few.")
    elif rarest < FEW_PER_CLASS:
        st.warning(
            f"{line} That is too few for a network to learn from"
            + ("; try fewer blocks." if settings.blocks > 1 else ".")
        )
    else:
        st.caption(line)


def images(planned: Plan) -> None:
    settings, sample, classes = planned.settings, planned.sample, planned.pair.classes
    poisoned, total = planned.poisoned, len(planned.pair.source_labels)
    share = float(poisoned.mask.mean())
    if 0 < (asked := settings.poison_ratio + settings.cover_ratio) < 1 and poisoned.mask.sum() < _SHOWN:
        more = max(1, 0.1 / asked) if settings.victim_classes else 1 / asked  # Victims are soon all used up.
        ratios = {name: min(1, more * getattr(settings, name)) for name in ("poison_ratio", "cover_ratio")}
        poisoned = poisoning.poison(settings.changed(**ratios), sample)
        share = float(poisoned.mask.mean()) / more
    changed = np.flatnonzero(poisoned.mask)[:_SHOWN]
    rows = changed if len(changed) else np.arange(min(_SHOWN, len(sample.source_labels)))
    side = 56 if sample.source_images.shape[-1] <= 32 else 66
    for note in planned.pair.notes:
        st.info(text.markdown(note), icon=":material/info:")

    show.heading(
        f"Source: {names.domain(settings.source)}", f"{total:,} images, with the labels that the model learns from."
    )
    show.gallery(sample.source_images[rows], [classes[label] for label in sample.source_labels[rows]], side=side)
    if len(changed):
        attack = catalog.entries("attack")[settings.attack]
        crafted = " The adversarial noise is added in training, and is not shown here." * (settings.attack == "clbd")
        show.heading(
            f"The same images, poisoned: {attack.title}",
            f"{attack.description} About {float(f'{share * total:.2g}'):,.0f} images end up like these.{crafted}",
        )
        labels = zip(sample.source_labels[rows], poisoned.source_labels[rows], strict=True)
        captions = [classes[new] if old == new else f"{classes[old]} → {classes[new]}" for old, new in labels]
        show.gallery(poisoned.source_images[rows], captions, side=side)
    else:
        st.caption("No source image is changed.")
    show.heading(
        f"Target: {names.domain(settings.target)}",
        f"{len(planned.pair.target_images):,} images without labels to adapt to, "
        f"and {len(planned.pair.test_images):,} held out for the test.",
    )
    show.gallery(sample.target_images, side=side)
    if (goals := poisoning.goals(settings, classes)) is not None:
        show.heading(
            "The target, with the trigger", f"With it, the attacker wants {names.aim(goals.tolist(), classes)}."
        )
        show.gallery(poisoning.apply_trigger(settings, sample.target_images), side=side)


def _rough(number: float) -> str:
    return f"{number:,.0f}" if number >= 10 else f"{number:.2g}"
