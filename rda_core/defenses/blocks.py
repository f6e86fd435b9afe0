"""Training one block: on its source images, then adapting to its target images (Algorithm 1, lines 3 to 7)."""

import copy
from dataclasses import replace
from typing import Any, Self

import torch
from torch import Tensor
from torch.nn import functional as F

from rda_core import catalog
from rda_core.adaptation.base import Adaptation, StepOutputs, Task
from rda_core.config import Experiment
from rda_core.defenses.curda import CORTrain, TargetTerms
from rda_core.models.heads import stack
from rda_core.models.network import Network, Outputs, evaluating
from rda_core.training.augmentation import under_attack
from rda_core.training.compute import seeded
from rda_core.training.loop import Job, Optimization, Recipe, Samples, Step, fit, steps_per_epoch
from rda_core.training.randomness import derive


class BlockRecipe(Recipe):
    """The settings that all training of blocks reads."""

    model: str
    blocks: int
    partition: str
    epochs: float
    batch_size: int
    augment: str
    optimization: Optimization


class SourceRecipe(BlockRecipe):
    """The settings of training on the source alone."""

    stream = "SourceRecipe"
    robust: CORTrain | None

    @classmethod
    def read(cls, settings: Experiment) -> Self:
        assert settings.source_epochs is not None
        robust = None
        if settings.robust_in_blocks:
            contrast = settings.contrast_weight if settings.robust_training == "curda" else 0
            robust = CORTrain.of(settings, contrast_weight=contrast, margin=settings.margin if contrast else 0)
        optimization = Optimization.of(settings, decay_epochs=settings.decay_epochs * settings.budget)
        return cls.of(
            settings, epochs=settings.source_epochs * settings.budget, optimization=optimization, robust=robust
        )


class AdaptRecipe(BlockRecipe):
    """The settings of adaptation."""

    stream = "AdaptRecipe"
    adaptation: str
    reversal: str
    method_settings: dict[str, Any]  # A plugin's own.
    robust: TargetTerms | None

    @classmethod
    def read(cls, settings: Experiment) -> Self:
        assert settings.epochs is not None and settings.switch_epoch is not None
        robust = None
        if settings.robust_in_blocks:
            robust = TargetTerms.of(
                settings,
                anchor_weight=settings.anchor_weight if settings.robust_training == "curda" else 0,
                trades_weight=settings.trades_weight if settings.robust_training != "source-at" else 0,
                switch_epoch=settings.switch_epoch * settings.budget if settings.switch_generator else None,
            )
        optimization = Optimization.of(
            settings,
            learning_rate=settings.adaptation_rate,
            schedule="constant" if settings.schedule == "drop" else settings.schedule,
            decay_epochs=settings.decay_epochs * settings.budget,
            momentum=0.5 if (settings.adaptation, settings.optimizer) == ("adda", "adam") else 0.9,
        )
        own = catalog.own_settings(catalog.entries("adaptation")[str(settings.adaptation)], settings)
        return cls.of(
            settings,
            method_settings=own,
            epochs=settings.epochs * settings.budget,
            optimization=optimization,
            robust=robust,
        )

    @property
    def method(self) -> type[Adaptation]:
        method: type[Adaptation] = catalog.load("adaptation", self.adaptation)
        return method


def train_on_source(network: Network, source: Samples, recipe: SourceRecipe, job: Job) -> Network:
    """Train a network, in place, on labelled source images; with CORTrain if the recipe is robust."""
    if not len(source):
        return network  # An empty hashed block keeps its initial weights: a vote that no data can move.
    source = source if recipe.robust else job.encoded(network, source, recipe.augment)
    batches = job.batches("source", source, recipe.batch_size, recipe.augment)
    noise = job.generator("attack")

    def loss(step: Step) -> Tensor:
        batch = next(batches)
        if recipe.robust:
            return recipe.robust.loss(network, batch, step, noise)
        return network.per_block(F.cross_entropy, network(batch.images), batch.labels).sum()

    fit(
        network,
        loss,
        recipe.optimization,
        job,
        epochs=recipe.epochs,
        per_epoch=steps_per_epoch(source, recipe.batch_size),
    )
    return network


def adapt(network: Network, source: Samples, target: Samples, recipe: AdaptRecipe, job: Job) -> Network:
    """Train a network, in place, with the recipe's adaptation method and any of CURDA's target terms."""
    if not len(source):
        return network
    if not recipe.robust:
        source, target = (job.encoded(network, each, recipe.augment) for each in (source, target))
    method = _build(network, source, target, recipe, job)
    robust = recipe.robust
    terms = robust if robust and (robust.anchor_weight or robust.trades_weight) else None
    frozen = copy.deepcopy(network).eval().requires_grad_(False) if method.frozen_source or terms else network
    network.head.requires_grad_(not method.frozen_source)
    sources = job.batches("source", source, recipe.batch_size, recipe.augment)
    reads_target = method.reads_target or terms is not None
    changes = "none" if not reads_target else under_attack(recipe.augment) if terms else recipe.augment
    targets = job.batches("target", target, recipe.batch_size, changes)
    noise = job.generator("attack")

    def loss(step: Step) -> Tensor:
        method.prepare(step)
        labelled, unlabelled = next(sources), next(targets)
        images = {}
        if not method.frozen_source:
            images["source"] = robust.on_labelled(network, labelled, step, noise) if robust else labelled.images
        if reads_target:
            images["target"] = unlabelled.images
        if terms:
            images["adversarial"] = terms.on_unlabelled(network, unlabelled.images, step, noise)
        outputs = _forward_together(network, images)
        of_source = frozen.outputs(labelled.images) if method.frozen_source else outputs["source"]
        method.step = step
        value = network.per_block(
            method, StepOutputs(of_source, labelled.labels, outputs.get("target", of_source), unlabelled.positions)
        ).sum()
        if terms:
            generator_logits = terms.generator_logits(network, frozen, unlabelled.images, step)
            value = value + terms.loss(
                of_source.features,
                labelled.labels,
                outputs["target"],
                outputs["adversarial"],
                generator_logits,
                step,
            )
        return value

    per_epoch = steps_per_epoch(source, recipe.batch_size)
    fit(network, loss, recipe.optimization, job, epochs=recipe.epochs, per_epoch=per_epoch, helper=method)
    return network


def _build(network: Network, source: Samples, target: Samples, recipe: AdaptRecipe, job: Job) -> Adaptation:
    with evaluating(network):
        hidden, features, classes = (layer.shape[1] for layer in job.scan(network.outputs, source.take(slice(1))))
    task = Task(
        network,
        source,
        target,
        job,
        hidden,
        features,
        classes,
        recipe.batch_size,
        recipe.reversal,
        recipe.method_settings,
    )
    if network.encoder:
        task = replace(task, discriminator_width=features)
    with seeded(derive(job.seed, "method")):
        methods = [recipe.method(task) for _ in range(network.blocks)]
    return (stack(methods) if network.blocks > 1 else methods[0]).to(job.compute.device)


def _forward_together(network: Network, images: dict[str, Tensor]) -> dict[str, Outputs]:
    """One forward pass for several batches: faster, and BatchNorm learns the statistics that it will be tested with."""
    sizes = [len(batch) for batch in images.values()]
    layers = [layer.split(sizes) for layer in network.outputs(torch.cat(list(images.values())))]
    return {name: Outputs(*(layer[place] for layer in layers)) for place, name in enumerate(images)}
