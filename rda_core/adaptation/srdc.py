"""SRDC: structurally regularized deep clustering (Tang et al. 2020)."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from rda_core.adaptation.base import Adaptation, StepOutputs, Task, ramp
from rda_core.models.network import evaluating
from rda_core.training.loop import Step, steps_per_epoch
from rda_core.training.randomness import stream

KMEANS_STEPS = 5
SAMPLE = 4096  # Images of each domain behind the centroids.
A_CLASS = 32  # Source images that give a class's mean well enough, where the target is smaller than the source.
FEWEST_EPOCHS = 20  # The authors train for 60 or more. A shorter run keeps their schedule, on shorter epochs.
SHORTEST_EPOCH = 10  # In steps: a clustering costs about as much.


def closeness(features: Tensor, centroids: Tensor) -> Tensor:
    """1/(1 + ‖z − μ‖²): the logits of p̃."""
    return 1 / (1 + torch.cdist(features, centroids).square())


def auxiliary(probabilities: Tensor) -> Tensor:
    """q ∝ P/√(ΣP): the prediction, pushed towards balanced clusters."""
    return F.normalize(probabilities / probabilities.sum(0).clamp(min=1e-12).sqrt(), p=1, dim=1)


def class_means(features: Tensor, labels: Tensor, fallback: Tensor) -> Tensor:
    """Each class's mean feature; a class with no image keeps its row of `fallback`."""
    members = F.one_hot(labels, len(fallback)).float()
    counts = members.sum(0)[:, None]
    return torch.where(counts > 0, (members.T @ features).float() / counts.clamp(min=1), fallback)


def kmeans(features: Tensor, centroids: Tensor) -> Tensor:
    for _ in range(KMEANS_STEPS):
        centroids = class_means(features, torch.cdist(features, centroids).argmin(1), centroids)
    return centroids


class SRDC(Adaptation):
    """Loss = S(p) + λ[T(p) + Σ over two layers (T(p̃) + S(p̃))], with every source image weighing the same.

    λ and the centroids are set once an epoch, which is a pass over the larger domain. λ is 0 throughout the first, so
    the k-means labels that the authors' code aims at in that epoch never count, and are left out.
    """

    reads_target = source_first = True

    def __init__(self, task: Task) -> None:
        super().__init__(task)
        self.centroids = nn.ParameterList(
            torch.zeros(task.classes, width) for width in (task.hidden_width, task.feature_width)
        )
        order = stream(task.job.seed, "srdc")
        most = min(SAMPLE, max(len(task.target), A_CLASS * task.classes))
        self.samples = [side.take(order.permutation(len(side))[:most]) for side in (task.source, task.target)]

    def epoch_start(self, step: Step) -> int:
        """The number of the first step of this step's epoch."""
        one_pass = steps_per_epoch(max(self.task.source, self.task.target, key=len), self.task.batch_size)
        length = min(one_pass, max(SHORTEST_EPOCH, step.total // FEWEST_EPOCHS))
        return step.number - step.number % length

    @torch.no_grad()
    def prepare(self, step: Step) -> None:
        """k-means starts from the source's class means at first, and later from those of the target's predictions."""
        if step.number != self.epoch_start(step):
            return
        network, job = self.task.network, self.task.job
        with evaluating(network):
            source, target = (job.scan(network.outputs, samples) for samples in self.samples)
        labels = torch.as_tensor(self.samples[0].labels, device=job.compute.device)
        for layer, learnt in enumerate(self.centroids):
            means = class_means(source[layer], labels, learnt)
            start = class_means(target[layer], target[-1].argmax(1), means) if step.number else means
            learnt.copy_((means + kmeans(target[layer], start)) / 2)

    def loss(self, seen: StepOutputs, step: Step) -> Tensor:
        def on_target(logits: Tensor) -> Tensor:
            # The gradient also passes through q, as in the authors' code, which makes predictions sharper.
            return F.cross_entropy(logits, auxiliary(logits.softmax(1)))

        structure = on_target(seen.target.logits)
        for layer, centroids in enumerate(self.centroids):
            structure = structure + on_target(closeness(seen.target[layer], centroids))
            structure = structure + F.cross_entropy(closeness(seen.source[layer], centroids), seen.labels)
        return F.cross_entropy(seen.source.logits, seen.labels) + ramp(self.epoch_start(step) / step.total) * structure
