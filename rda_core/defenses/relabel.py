"""Our relabel stage: the suspect models only label the target, and a fresh student learns from the target alone.

The student sees no source pixel and inherits no weight. If it ends below the undefended model, the run does without it.
"""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from rda_core import catalog
from rda_core.defenses.discriminant import Discriminant
from rda_core.defenses.labelling import label_free_score, most_confident, smooth, student_falls_short
from rda_core.defenses.neighbours import Graph, directions
from rda_core.defenses.stage import Context, Trained
from rda_core.defenses.teachers import LabelledTarget, class_probabilities, consult, explain, trusted_network
from rda_core.models.network import Network
from rda_core.store.files import Arrays
from rda_core.training.loop import Job, Optimization, Recipe, Samples, Step, fit

ROUNDS = ((0.7, 0.2), (0.85, 0.2), (1.0, 0.6))  # The share of each class that is kept, and of the steps taken.
DOUBT_PER_CUT = 3  # At most this many images are left out for each one that the graph disputes.
LABEL_SMOOTHING = 0.1


class StudentRecipe(Recipe):
    student_augment: str
    batch_size: int
    budget: float
    audit: bool  # It decides which target images are left out.
    trusted: str | None  # The network behind the neighbour graph.


class RelabelRecipe(StudentRecipe):
    stream = "RelabelRecipe"
    relabel_steps: int


def train(context: Context) -> Trained:
    """Label the target with the earlier models, and train a fresh student on those labels."""
    recipe = RelabelRecipe.of(context.settings, trusted=trusted_network(context))
    spec, target = context.spec(context.settings.student), consult(context)
    labelling = target.labelling

    def work(_: int, job: Job) -> Network:
        return teach(spec.fresh(job.seed), target, recipe, job)

    student = context.train(recipe, work, spec, after=list(context.earlier.values()))

    def check() -> Arrays:
        labels = class_probabilities(student.model(), target.images, Job(context.compute, 0)).argmax(1)
        graph = Graph.of(target.features)
        short = student_falls_short(labels, target.baseline, labelling.probabilities.argmax(1), graph)
        return {"score": np.array(label_free_score(labels, graph)), "short": np.array(short)}

    checked, notes = context.remember(check, student.key), [explain(labelling, context)]
    if not checked["short"]:
        return replace(student, notes=notes)
    best = labelling.teachers[0]
    notes.append(
        f"The student scores only {float(checked['score']):.2f}, below the undefended model, so the run keeps "
        f"{catalog.stage(best).title_in(context.settings)} in its place, with any backdoor that it has. "
        "Raise relabel_steps or budget, or choose another student."
    )
    return replace(context.earlier[best], source_only=None, notes=notes)


def student_optimization(student: Network) -> Optimization:
    """A network that starts from nothing needs a high rate, which would wipe out a pretrained one."""
    return Optimization(optimizer="adam", learning_rate=2e-3 if student.pretrained else 8e-3, weight_decay=0.02)


def teach(student: Network, target: LabelledTarget, recipe: RelabelRecipe, job: Job) -> Network:
    """Rounds of: train on the surest images, then mix in the student's probabilities and smooth them for the next."""
    pool, probabilities = job.encoded(student, target.images), target.labelling.probabilities
    # Where the graph leaves little doubt, the least sure images are a rare style, such as crossed 7s, and not mistakes.
    least_kept, done = 1 - DOUBT_PER_CUT * Graph.of(target.features).cut(probabilities.argmax(1)), 0.0
    # A head sees only what the graph is built from, so further rounds would add nothing but its own mistakes.
    for number, (kept, length) in enumerate([(1.0, 1.0)] if student.encoder else ROUNDS):
        if number and target.labelling.correction != "none":
            features, logits = job.scan(lambda images: student.outputs(images)[1:], pool)
            # Alone, the student would confirm its mistakes on the images that were left out.
            probabilities = (probabilities + logits.softmax(1)) / 2
            probabilities = smooth(probabilities, Graph.of(torch.cat([target.features, directions(features, 32)], 1)))
        chosen = surest(pool, probabilities, max(kept, least_kept))
        part = job.part(f"round {number}", done, done + length)
        _study(student, chosen, probabilities.shape[1], length, recipe, part)
        done += length
    return student


def surest(images: Samples, probabilities: Tensor, share: float) -> Samples:
    """The surest share of each class, with the labels that `probabilities` (N, C) gives them."""
    labelled = replace(images, labels=probabilities.argmax(1).cpu().numpy())
    return labelled.take(most_confident(probabilities, share).cpu().numpy())


def _study(student: Network, labelled: Samples, classes: int, length: float, recipe: RelabelRecipe, job: Job) -> None:
    augmentation = "none" if student.encoder else recipe.student_augment  # A head trains on cached features.
    batches, draws = job.batches("target", labelled, recipe.batch_size, augmentation), job.generator("draws")
    discriminant = None
    if student.encoder and student.encoder.costly:  # On a cheap encoder, fitting it would take longer than the run.
        features = job.compute.pixels(labelled.images[labelled.rows])
        discriminant = Discriminant.of(features, torch.as_tensor(labelled.labels), classes)

    def loss(step: Step) -> Tensor:
        images, labels, _ = next(batches)
        if discriminant is None:
            return F.cross_entropy(student(images), labels, label_smoothing=LABEL_SMOOTHING)
        wanted = F.one_hot(labels, classes) * (1 - LABEL_SMOOTHING) + LABEL_SMOOTHING / classes
        images, wanted = discriminant.mixed_in(images, wanted, draws)
        return F.cross_entropy(student(images), wanted)

    fit(
        student, loss, student_optimization(student), job, epochs=length * recipe.budget, per_epoch=recipe.relabel_steps
    )
