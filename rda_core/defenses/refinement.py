"""Refining a block on its target images (voting paper, section IV-C; Algorithm 1, lines 8 to 12)."""

import math
from dataclasses import replace

import torch
from torch import Tensor
from torch.nn import functional as F

from rda_core.defenses.stage import Context, Trained
from rda_core.defenses.vote import curve_points
from rda_core.models.network import Network, evaluating
from rda_core.training.loop import Job, Optimization, Recipe, Samples, Step, fit, steps_per_epoch


class RefineRecipe(Recipe):
    stream = "RefineRecipe"
    refinement: str
    refine_epochs: float
    refine_rate: float
    im_weight: float
    pl_weight: float
    batch_size: int
    budget: float


def train(context: Context) -> Trained:
    """Refine each block of the stage before on its own target images."""
    settings, blocks = context.settings, context.previous
    recipe, targets = RefineRecipe.of(settings), context.data.target_blocks(settings, blocks.stacked)

    def work(block: int, job: Job) -> Network:
        return refine(blocks.saved(block), targets[block], recipe, job)

    points = curve_points(settings.budget * settings.refine_epochs, len(targets))  # An epoch has a step at least.
    refined = context.train(recipe, work, blocks.saved_spec, after=[blocks], members=len(targets), points=points)
    return replace(refined, anchors=blocks.anchors)


def information_loss(logits: Tensor) -> Tensor:
    """Eq. 5: the mean entropy of the predictions, less the entropy of the mean prediction."""
    log_each = logits.log_softmax(1)
    log_mean = log_each.logsumexp(0) - math.log(len(logits))
    return -(log_each.exp() * log_each).sum(1).mean() + (log_mean.exp() * log_mean).sum()


def centroid_labels(features: Tensor, logits: Tensor) -> Tensor:
    """Eq. 6: the nearest class centre by cosine distance. Centres come from soft labels, then from hard ones."""
    directions, classes = F.normalize(features), torch.arange(logits.shape[1], device=logits.device)
    shares, labels = logits.softmax(1), logits.argmax(1)
    for _ in range(2):
        empty = ~(labels[:, None] == classes).any(0)
        similarity = directions @ F.normalize(shares.T @ directions).T
        labels = similarity.masked_fill(empty, -math.inf).argmax(1)
        shares = (labels[:, None] == classes).float()
    return labels


def refine(network: Network, target: Samples, recipe: RefineRecipe, job: Job) -> Network:
    """Minimize α·IM + β·PL over unlabelled target images, in place."""
    target = job.encoded(network, target)
    batches = job.batches("target", target, recipe.batch_size)
    pseudo_labels = torch.empty(0)

    def loss(step: Step) -> Tensor:
        nonlocal pseudo_labels
        if recipe.refinement == "im+pl" and step.number % step.per_epoch == 0:
            with evaluating(network):
                features, logits = job.scan(lambda images: network.outputs(images)[1:], target)
            with torch.autocast(job.compute.device, enabled=False):
                pseudo_labels = network.per_block(centroid_labels, features, logits)
        batch = next(batches)
        logits = network(batch.images)
        value = recipe.im_weight * network.per_block(information_loss, logits)
        if recipe.refinement == "im+pl":
            value = value + recipe.pl_weight * network.per_block(
                F.cross_entropy, logits, pseudo_labels[batch.positions]
            )  # Eq. 7
        return value.sum()

    optimization = Optimization(
        optimizer="sgd", learning_rate=recipe.refine_rate, weight_decay=5e-4, schedule="constant"
    )
    epochs = recipe.refine_epochs * recipe.budget
    fit(network, loss, optimization, job, epochs=epochs, per_epoch=steps_per_epoch(target, recipe.batch_size))
    return network
