"""Our relabel stage: the suspect models only label the target, and a fresh student learns from the target alone.

The student sees no source pixel and inherits no weight. Nothing here assumes that the classes are balanced or present.
"""

import math

import torch
from torch import Tensor
from torch.nn import functional as F

from rda_core.defenses.neighbours import Graph, directions
from rda_core.defenses.stage import Context, Trained
from rda_core.detection.shared_trigger import find_marks, thumbnails
from rda_core.models.histograms import gradient_histograms
from rda_core.models.network import Classifier, Network
from rda_core.training.loop import Job, Optimization, Recipe, Samples, Step, fit
from rda_core.training.randomness import stream

ROUNDS = ((0.7, 0.2), (0.85, 0.2), (1.0, 0.6))  # The share of each class that is kept, and of the steps taken.
MOST_IMAGES = 16_000  # The graph costs the square of this.
MAX_ALPHA = 0.98
CLEAR_CUT, CUT_SLACK, DOUBT_PER_CUT = 0.1, 1.1, 3
PRETRAINED_SIDE = 128  # ImageNet's features say little about smaller images.
LABEL_SMOOTHING = 0.1
MISLED = 0.3  # The share of a mark's images that need one label: teachers may have only half learnt the backdoor.


class StudentRecipe(Recipe):
    student_augment: str
    batch_size: int
    budget: float


class RelabelRecipe(StudentRecipe):
    stream = "RelabelRecipe"
    relabel_steps: int


def train(context: Context) -> Trained:
    recipe, student, teacher = (
        RelabelRecipe.of(context.settings),
        context.spec(context.settings.student),
        context.previous,
    )

    def work(_: int, job: Job) -> Network:
        return relabel(student.fresh(job.seed), teacher.model(), context.data.target, recipe, job)

    return context.train(recipe, work, student, after=[teacher])


def student_optimization(student: Network) -> Optimization:
    """A network that starts from nothing needs a high rate, which would wipe out a pretrained one."""
    return Optimization(optimizer="adam", learning_rate=2e-3 if student.pretrained else 8e-3, weight_decay=0.02)


def class_probabilities(teacher: Classifier, images: Samples, job: Job) -> Tensor:
    """The teacher's class probabilities."""

    def read(rows: slice) -> Tensor:
        return job.scan(lambda pixels: (teacher(pixels).softmax(1),), images.take(rows))[0]

    return torch.cat(job.compute.each(read, [slice(start, start + 512) for start in range(0, len(images), 512)]))


def pool_of(target: Samples, seed: int) -> Samples:
    """As many target images as a neighbour graph can take."""
    return target.take(stream(seed, "pool").permutation(len(target))[:MOST_IMAGES])


def smooth(probabilities: Tensor, graph: Graph) -> Tensor:
    """Mix each image's beliefs with its neighbours': far where the graph bears the labels out, little where not."""
    return graph.diffuse(probabilities, min(MAX_ALPHA, math.sqrt(graph.agreement(probabilities.argmax(1)))))


def rebalance(probabilities: Tensor, graph: Graph) -> Tensor:
    """Smooth the teachers' beliefs and lift the classes that they neglect, as far as the graph bears it out.

    If a class really is rare or absent, lifting it splits the clusters of others, and more edges are cut. Equal
    classes can bring back one that the teachers miss altogether, but only a graph of clear clusters can vouch for that.
    """
    # Noisy source labels leave a runner-up nearly as likely as the answer, and a whole cluster could tip over to it.
    equal = smooth((probabilities + F.one_hot(probabilities.argmax(1), probabilities.shape[1])) / 2, graph)
    probabilities = smooth(probabilities, graph)
    for _ in range(8):
        equal = smooth(_equal_classes(equal**3), graph)
    clearer = graph.cut(equal.argmax(1)) < min(CLEAR_CUT, graph.cut(probabilities.argmax(1)))
    if clearer and _least_staying(probabilities, equal) > 1 / 10:
        for _ in range(2):  # Real classes are not quite equal: let a cluster take back what was forced out of it.
            equal = smooth(F.one_hot(equal.argmax(1), equal.shape[1]).float(), graph)
        return equal
    lifted = [F.normalize(probabilities / (probabilities.mean(0) + 1e-9) ** power, p=1) for power in (1, 0.5, 0)]
    lifted = [candidate for candidate in lifted if _least_staying(probabilities, candidate) > 1 / 3]
    cuts = [graph.cut(candidate.argmax(1)) for candidate in lifted]
    return next(candidate for candidate, cut in zip(lifted, cuts, strict=True) if cut <= CUT_SLACK * min(cuts))


def _least_staying(before: Tensor, after: Tensor) -> float:
    """The smallest share of a common class that keeps its label. No cut shows a whole cluster changing its name."""
    classes, labels = before.shape[1], before.argmax(1)
    sizes = torch.bincount(labels, minlength=classes)
    staying = torch.bincount(labels[labels == after.argmax(1)], minlength=classes)
    return float((staying / sizes)[sizes > len(labels) / classes / 2].min())


def _equal_classes(probabilities: Tensor) -> Tensor:
    """Sinkhorn's scaling: weigh the classes so that each gets the same total belief."""
    probabilities = probabilities + 1e-20
    for _ in range(20):
        probabilities = F.normalize(probabilities / probabilities.mean(0), p=1)
    return probabilities


def most_confident(probabilities: Tensor, share: float) -> Tensor:
    """The rows of the surest share of each class. One threshold for all classes would drop the hard ones whole."""
    confidence, labels = probabilities.max(1)
    classes = [(labels == label).nonzero()[:, 0] for label in labels.unique()]
    return torch.cat([rows[confidence[rows].topk(math.ceil(share * len(rows))).indices] for rows in classes])


def relabel(student: Network, teacher: Classifier, target: Samples, recipe: RelabelRecipe, job: Job) -> Network:
    """Rounds of: smooth the beliefs, train on the surest images, and mix in the student's beliefs for the next."""
    pool = pool_of(target, job.seed)
    probabilities = class_probabilities(teacher, pool, job)
    unmarked = _unmarked(pool, probabilities.argmax(1).cpu(), job)
    pool, probabilities = pool.take(unmarked.numpy()), probabilities[unmarked]
    trusted = directions(_trusted_features(student, pool, job))
    graph = Graph.of(trusted)
    probabilities = rebalance(probabilities, graph)
    # Where the graph leaves little doubt, the least sure images are a rare style, such as crossed 7s, and not mistakes.
    least_kept, done = 1 - DOUBT_PER_CUT * graph.cut(probabilities.argmax(1)), 0.0
    for number, (kept, length) in enumerate(ROUNDS):
        if number:
            features, logits = job.scan(lambda images: student.outputs(images)[1:], pool)
            # Alone, the student would confirm its mistakes on the images that were left out.
            probabilities = (probabilities + logits.softmax(1)) / 2
            probabilities = smooth(probabilities, Graph.of(torch.cat([trusted, directions(features, 32)], 1)))
        labelled = Samples(pool.images, pool.rows, probabilities.argmax(1).cpu().numpy())
        chosen = labelled.take(most_confident(probabilities, max(kept, least_kept)).cpu().numpy())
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


def _unmarked(images: Samples, labels: Tensor, job: Job) -> Tensor:
    """The images without a trigger. One with it would get the attacker's label and pass the backdoor on."""
    (pixels,) = job.scan(lambda batch: (thumbnails(batch),), images)
    unmarked = torch.ones(len(images), dtype=torch.bool)
    for mark in find_marks(pixels, labels, labels, one_class=MISLED):
        unmarked &= ~mark.carriers
    return unmarked


def _study(student: Network, labelled: Samples, length: float, recipe: RelabelRecipe, job: Job) -> None:
    batches = job.batches("target", labelled, recipe.batch_size, recipe.student_augment)

    def loss(step: Step) -> Tensor:
        batch = next(batches)
        return F.cross_entropy(student(batch.images), batch.labels, label_smoothing=LABEL_SMOOTHING)

    fit(
        student, loss, student_optimization(student), job, epochs=length * recipe.budget, per_epoch=recipe.relabel_steps
    )
