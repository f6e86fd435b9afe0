"""The vote stage: blocks of the data train apart (the voting paper, Algorithm 1, lines 2 to 7)."""

import pkgutil
from dataclasses import replace

from rda_core import catalog
from rda_core.adaptation.base import Adaptation
from rda_core.config import Experiment
from rda_core.defenses.blocks import AdaptRecipe, SourceRecipe, adapt, train_on_source
from rda_core.defenses.stage import Context, Trained
from rda_core.models.network import Network
from rda_core.training.loop import Job


def train(context: Context) -> Trained:
    """Train the blocks, by gradient steps or with the model's own solver."""
    if solver := catalog.model(context.settings.model).solver:
        solved: Trained = pkgutil.resolve_name(solver)(context)
        return solved
    context.needed()  # A single block may be the undefended model, which the cache then holds.
    return train_blocks(context, context.settings)


def curve_points(steps: float, networks: int) -> int:
    """How often each network is probed: enough for a curve, unless that would cost much beside its training."""
    return int(min(max(steps // 25, min(8, steps // 4, 160 // networks), 2), 20))


def train_blocks(context: Context, settings: Experiment) -> Trained:
    """Train `settings.blocks` networks: on the source first if the method asks for that, and then with adaptation."""
    recipe = AdaptRecipe.read(settings)
    spec = context.spec(settings.model, settings.blocks if _stacks(recipe) else 1)
    sources, targets = (
        context.data.source_blocks(settings, spec.stacked),
        context.data.target_blocks(settings, spec.stacked),
    )
    steps = recipe.epochs * len(context.data.source) / settings.blocks / settings.batch_size
    points = curve_points(steps, len(sources))
    first = None
    if recipe.method.source_first or recipe.robust:
        opening = SourceRecipe.read(settings)

        def on_source(block: int, job: Job) -> Network:
            return train_on_source(spec.fresh(job.seed), sources[block], opening, job)

        first = context.train(opening, on_source, spec, members=len(sources), span=(0, 0.5), points=points)

    def with_adaptation(block: int, job: Job) -> Network:
        network = first.saved(block) if first else spec.fresh(job.seed)
        return adapt(network, sources[block], targets[block], recipe, job)

    after, span = ([first], (0.5, 1.0)) if first else ([], (0.0, 1.0))
    adapted = context.train(recipe, with_adaptation, spec, after=after, members=len(sources), span=span, points=points)
    return replace(adapted, source_only=first, anchors=first if recipe.method.frozen_source else None)


def _stacks(recipe: AdaptRecipe) -> bool:
    """Whether all blocks can train as one stack of heads.

    That takes cached features, and blocks of one size, which hashed ones are not. A method's work between steps cannot
    be batched, and a plugin's loss may not allow it.
    """
    on_features = catalog.model(recipe.model).frozen and recipe.augment == "none" and not recipe.robust
    batched = (
        recipe.method.prepare is Adaptation.prepare and not catalog.entries("adaptation")[recipe.adaptation].plugin
    )
    return on_features and batched and recipe.partition == "even"
