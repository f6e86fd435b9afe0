"""Asking the earlier stages' models about the target, and putting their answers to the label-free score."""

import json
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from rda_core import catalog
from rda_core.defenses.audit import Audited, lone_network
from rda_core.defenses.labelling import Labelling, label_target
from rda_core.defenses.neighbours import Graph, directions
from rda_core.defenses.stage import Context
from rda_core.detection.evidence import Evidence
from rda_core.detection.target import triggered_in_target
from rda_core.models.histograms import gradient_histograms
from rda_core.models.network import Classifier
from rda_core.store.files import Arrays
from rda_core.training.loop import Job, Samples
from rda_core.training.randomness import stream

MOST_IMAGES = 16_000  # The graph costs the square of this.
PRETRAINED_SIDE = 128  # ImageNet's features say little about smaller images.
CLEANSED = "cleanse"  # Even through labels alone, a backdoored teacher can pass on "odd means the attacker's class".
_CORRECTIONS = frozendict(
    none="The labels were left alone: smoothing them would not clearly raise the score.",
    smoothed="Smoothing over look-alike images changed {:.0%} of the labels.",
    lifted="Smoothing over look-alike images, with neglected classes lifted, changed {:.0%} of the labels.",
    equalized="The target falls into clear clusters of about equal size; following them changed {:.0%} of the labels.",
)


@dataclass(frozen=True)
class LabelledTarget:
    """Target images with the labels that the earlier models gave them.

    Attributes:
        features: Their trusted features (N, D), as unit vectors.
        baseline: The undefended model's own labels (N,).
    """

    images: Samples
    features: Tensor
    baseline: Tensor
    labelling: Labelling


def consult(context: Context) -> LabelledTarget:
    """Label the target with the best of `context.earlier`, through the cache."""
    job, pool = Job(context.compute, context.settings.seed), pool_of(context.data.target, context.settings.seed)
    distinct: dict[str, str] = {}  # One block is the undefended model, and so is the cleansed one of a clean source.
    for name, trained in context.earlier.items():
        distinct.setdefault(trained.key, name)
    audited: Audited | None = context.needed().get("audit")
    if audited and audited.flagged.any() and CLEANSED in context.earlier:
        distinct = {context.earlier[name].key: name for name in ("undefended", CLEANSED)}
    eligible = [CLEANSED] if CLEANSED in distinct.values() else list(distinct.values())

    def make() -> Arrays:
        answers = {name: class_probabilities(context.earlier[name].model(), pool, job) for name in distinct.values()}
        baseline = answers["undefended"].argmax(1)
        rows = _unmarked(pool, context, audited)
        features = directions(trusted_features(context, pool.take(rows.numpy())))
        labelling = label_target({name: answers[name][rows] for name in eligible}, Graph.of(features))
        tensors = {"rows": rows, "features": features, "baseline": baseline[rows], "labels": labelling.probabilities}
        choice = json.dumps(vars(labelling) | {"probabilities": None})
        return {name: tensor.cpu().numpy() for name, tensor in tensors.items()} | {"choice": np.array(choice)}

    found = context.remember(make, distinct, bool(audited), trusted_network(context))
    features, baseline, probabilities = (
        torch.tensor(found[name], device=job.compute.device) for name in ("features", "baseline", "labels")
    )
    labelling = Labelling(**json.loads(str(found["choice"])) | {"probabilities": probabilities})
    return LabelledTarget(pool.take(found["rows"]), features, baseline, labelling)


def explain(labelling: Labelling, context: Context) -> str:
    """Which teacher was taken and why, and what became of its labels."""
    titles = {name: catalog.stage(name).title_in(context.settings) for name in labelling.scores}
    scores = ", ".join(f"{titles[name]} {score:.2f}" for name, score in labelling.scores.items())
    if len(labelling.teachers) > 1:
        reason = f"whose mean scores {labelling.score:.2f}, above each alone"
    elif list(titles) == [CLEANSED]:
        reason = "as no other model may teach once the audit has confirmed a backdoor"
    else:
        reason = "which no other clearly beats on the label-free score" if len(titles) > 1 else "the only earlier model"
    teachers = " and ".join(titles[name] for name in labelling.teachers)
    correction = _CORRECTIONS[labelling.correction].format(labelling.changed)
    return f"Teacher: {teachers}, {reason} (on the target's training images: {scores}). {correction}"


def pool_of(target: Samples, seed: int) -> Samples:
    """As many target images as a neighbour graph can take, shuffled."""
    return target.take(stream(seed, "pool").permutation(len(target))[:MOST_IMAGES])


def class_probabilities(model: Classifier, images: Samples, job: Job) -> Tensor:
    """A model's probabilities (N, C), on all the job's cores."""
    images = job.encoded(model, images)

    def read(rows: slice) -> Tensor:
        return job.scan(lambda pixels: (model(pixels).softmax(1),), images.take(rows))[0]

    return torch.cat(job.compute.each(read, [slice(start, start + 512) for start in range(0, len(images), 512)]))


def trusted_network(context: Context) -> str | None:
    """The pretrained network behind `trusted_features`, if the run has a frozen one, or any on photographs."""
    names = (catalog.stage(stage).network(context.settings) for stage in reversed(context.settings.stages))
    photo = context.data.kind == "photo"
    return next((name for name in names if (entry := catalog.model(name)).large and (photo or entry.frozen)), None)


def trusted_features(context: Context, images: Samples) -> Tensor:
    """Features (N, D) that the source had no part in. The teachers' own would put all triggered images side by side."""
    name = trusted_network(context)
    network = context.spec(name).fresh(0) if name else None

    if network and network.encoder:
        features = Job(context.compute, 0).encoded(network, images)
        return context.compute.pixels(features.images[features.rows])

    def read(pixels: Tensor) -> tuple[Tensor]:
        if network is None:
            return (gradient_histograms(pixels),)
        return (network.body(F.interpolate(pixels, max(PRETRAINED_SIDE, pixels.shape[-1]), mode="bilinear")),)

    return Job(context.compute, 0).scan(read, images, size=64)[0]


def _unmarked(pool: Samples, context: Context, audited: Audited | None) -> Tensor:
    """The images without a trigger. One with it could get the attacker's label and pass the backdoor on."""
    if audited:
        return torch.from_numpy(~audited.found["in_target"][pool.rows])
    suspect = lone_network(context.earlier["undefended"])
    return ~triggered_in_target(Evidence.gather(pool.images, None, suspect, context.compute))[pool.rows]
