"""SRDC: structurally regularized deep clustering (Tang et al. 2020)."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from rda_core.adaptation.base import Adaptation, StepOutputs, Task, ramp
from rda_core.models.network import evaluating
from rda_core.training.loop import Step, steps_per_epoch
from rda_core.training.randomness import stream

KMEANS_STEPS = 5
SOURCE_SAMPLE = 4096  # Source images behind the class means.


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


def kmeans(features: Tensor, centroids: Tensor) -> tuple[Tensor, Tensor]:
    for _ in range(KMEANS_STEPS):
        clusters = torch.cdist(features, centroids).argmin(1)
        centroids = class_means(features, clusters, centroids)
    return centroids, clusters


def source_weights(features: Tensor, target_centroids: Tensor) -> Tensor:
    """(1 + cos)/2: source images that resemble their class in the target count for more."""
    return (1 + F.cosine_similarity(features, target_centroids)) / 2


class SRDC(Adaptation):
    """Loss = S(p) + λ[T(p) + Σ over two layers (T(p̃) + S(p̃))]. Its epoch is a pass over the target."""

    reads_target = source_first = True

    def __init__(self, task: Task) -> None:
        super().__init__(task)
        self.centroids = nn.ParameterList(
            torch.zeros(task.classes, width) for width in (task.hidden_width, task.feature_width)
        )
        self.period = steps_per_epoch(task.target, task.batch_size)
        self.sample = task.source.take(stream(task.job.seed, "srdc").permutation(len(task.source))[:SOURCE_SAMPLE])

    @torch.no_grad()
    def prepare(self, step: Step) -> None:
        if step.number % self.period:
            return
        network, job = self.task.network, self.task.job
        with evaluating(network):
            source, target = (job.scan(network.outputs, samples)[:2] for samples in (self.sample, self.task.target))
        labels = torch.as_tensor(self.sample.labels, device=job.compute.device)
        for learnt, of_source, of_target in zip(self.centroids, source, target, strict=True):
            means = class_means(of_source, labels, learnt)
            self.target_centroids, self.clusters = kmeans(of_target, means)  # The last layer's are the ones kept.
            learnt.copy_((means + self.target_centroids) / 2)

    def loss(self, seen: StepOutputs, step: Step) -> Tensor:
        weights = source_weights(seen.source.features.detach(), self.target_centroids[seen.labels])

        def on_source(logits: Tensor) -> Tensor:
            return (weights * F.cross_entropy(logits, seen.labels, reduction="none")).mean()

        def on_target(logits: Tensor) -> Tensor:
            first_epoch = step.number < self.period
            aim = self.clusters[seen.target_index] if first_epoch else auxiliary(logits.softmax(1))
            return F.cross_entropy(logits, aim)  # The gradient also passes through q, which makes predictions sharper.

        structure = on_target(seen.target.logits)
        for layer, centroids in enumerate(self.centroids):
            structure = structure + on_target(closeness(seen.target[layer], centroids))
            structure = structure + on_source(closeness(seen.source[layer], centroids))
        return on_source(seen.source.logits) + ramp(step.progress) * structure
