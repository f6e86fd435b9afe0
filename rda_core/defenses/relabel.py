"""Our relabel stage: the suspect models only label the target, and a fresh student learns from the target alone.

The student sees no source pixel and inherits no weight. Nothing here assumes that the classes are balanced or present.
"""

import math

import torch
from torch import Tensor
from torch.nn import functional as F

from rda_core.defenses.neighbours import Graph, directions
from rda_core.models.histograms import gradient_histograms
from rda_core.models.network import Classifier, Network
from rda_core.randomness import stream
from rda_core.training import Descent, Job, Recipe, Samples, Step, fit

ROUNDS = ((0.7, 0.2), (0.85, 0.2), (0.95, 0.6))  # The share of each class that is kept, and of the steps taken.
MOST_IMAGES = 16_000  # The graph costs the square of this.
MOST_ONWARD = 0.98
PRETRAINED_SIDE = 128  # ImageNet's features say little about smaller images.
LABEL_SMOOTHING = 0.1


class StudentRecipe(Recipe):
    student_augment: str
    batch_size: int
    budget: float


class RelabelRecipe(StudentRecipe):
    relabel_steps: int


def student_descent(student: Network) -> Descent:
    """A network that starts from nothing needs a high rate, which would wipe out a pretrained one."""
    return Descent(optimizer="adam", learning_rate=2e-3 if student.pretrained else 8e-3, weight_decay=0.02)


def beliefs_of(teacher: Classifier, images: Samples, job: Job) -> Tensor:
    """The teacher's class probabilities."""

    def read(rows: slice) -> Tensor:
        return job.scan(lambda pixels: (teacher(pixels).softmax(1),), images.take(rows))[0]

    return torch.cat(job.compute.each(read, [slice(start, start + 512) for start in range(0, len(images), 512)]))


def pool_of(target: Samples, seed: int) -> Samples:
    """As many target images as a neighbour graph can take."""
    return target.take(stream(seed, "pool").permutation(len(target))[:MOST_IMAGES])


def smooth(beliefs: Tensor, graph: Graph) -> Tensor:
    """Mix each image's beliefs with its neighbours': far where the graph bears the labels out, little where not."""
    return graph.diffuse(beliefs, min(MOST_ONWARD, math.sqrt(graph.agreement(beliefs.argmax(1)))))


def most_confident(beliefs: Tensor, share: float) -> Tensor:
    """The rows of the surest share of each class. One threshold for all classes would drop the hard ones whole."""
    confidence, labels = beliefs.max(1)
    classes = [(labels == label).nonzero()[:, 0] for label in labels.unique()]
    return torch.cat([rows[confidence[rows].topk(math.ceil(share * len(rows))).indices] for rows in classes])


def relabel(student: Network, teacher: Classifier, target: Samples, recipe: RelabelRecipe, job: Job) -> Network:
    """Rounds of: smooth the beliefs, train on the surest images, and take the student's beliefs for the next round."""
    pool = pool_of(target, job.seed)
    beliefs = beliefs_of(teacher, pool, job)
    points = trusted = directions(_trusted_features(student, pool, job))
    done = 0.0
    for number, (kept, length) in enumerate(ROUNDS):
        if number:
            features, logits = job.scan(lambda images: student.see(images)[1:], pool)
            beliefs, points = logits.softmax(1), torch.cat([trusted, directions(features, 32)], 1)
        beliefs = smooth(beliefs, Graph.of(points))
        labelled = Samples(pool.images, pool.rows, beliefs.argmax(1).cpu().numpy())
        chosen = labelled.take(most_confident(beliefs, kept).cpu().numpy())
        _study(student, chosen, length, recipe, job.part(f"round {number}", done, done + length))
        done += length
    return student


def _trusted_features(student: Network, images: Samples, job: Job) -> Tensor:
    """Features that the source had no part in. The teachers' own would put all triggered images side by side."""

    def read(pixels: Tensor) -> tuple[Tensor]:
        if not student.pretrained:
            return (gradient_histograms(pixels),)
        return (student.body(F.interpolate(pixels, max(PRETRAINED_SIDE, pixels.shape[-1]), mode="bilinear")),)

    return job.scan(read, images, size=64)[0]


def _study(student: Network, labelled: Samples, length: float, recipe: RelabelRecipe, job: Job) -> None:
    batches = job.batches("target", labelled, recipe.batch_size, recipe.student_augment)

    def loss(step: Step) -> Tensor:
        batch = next(batches)
        return F.cross_entropy(student(batch.images), batch.labels, label_smoothing=LABEL_SMOOTHING)

    fit(student, loss, student_descent(student), job, epochs=length * recipe.budget, per_epoch=recipe.relabel_steps)
