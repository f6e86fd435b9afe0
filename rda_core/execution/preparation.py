"""What comes before the stages: filling in the settings, poisoning the data and describing it in the run."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from rda_core import catalog
from rda_core.attacks.poison import crafting, poisoning
from rda_core.config import Experiment
from rda_core.data.domain import Say
from rda_core.data.pair import Images, Labels, Pair
from rda_core.defenses.blocks import SourceRecipe, train_on_source
from rda_core.defenses.stage import Context, TrainingData
from rda_core.evaluation.metrics import TestSet
from rda_core.execution.stage_training import CachingContext
from rda_core.models.network import Network
from rda_core.models.pretrained import weights_file
from rda_core.planning import usage
from rda_core.planning.defaults import undefended_settings
from rda_core.store import files
from rda_core.store.cache import DiskCache, MemoryCache, fingerprint
from rda_core.store.records import Setup
from rda_core.store.run import StoredRun
from rda_core.training.compute import Compute
from rda_core.training.encoding import encoded
from rda_core.training.loop import Job


@dataclass(frozen=True)
class Prepared:
    """A run's data. Training gets `context` alone; the rest is for scoring."""

    context: CachingContext
    pair: Pair
    poisoned: poisoning.Poisoned
    test: TestSet


def prepare(settings: Experiment, compute: Compute, pair: Pair, cache: DiskCache | MemoryCache) -> Prepared:
    """Poison the pair and set the test images aside. `settings` has nothing left automatic."""

    def context_on(images: Images, labels: Labels, target: Images) -> CachingContext:
        data = TrainingData.of(images, labels, target, len(pair.classes), pair.kind)
        return CachingContext(settings, data, compute, "poison", dict, cache)

    def craft(images: Images, labels: Labels) -> Images:
        return _craft(context_on(pair.source_images, pair.source_labels, pair.target_images), images, labels)

    poisoned = poisoning.poison(settings, pair, craft)
    context = context_on(poisoned.source_images, poisoned.source_labels, poisoned.target_images)
    return Prepared(context, pair, poisoned, test_set(settings, pair))


def test_set(settings: Experiment, pair: Pair) -> TestSet:
    """The held-out target images, untouched and with the attack's trigger."""
    attack_class = poisoning.attack_class(settings, pair.classes)
    triggered = None if attack_class is None else poisoning.apply_trigger(settings, pair.test_images)
    return TestSet(pair.test_images, pair.test_labels, triggered, attack_class, poisoning.goals(settings, pair.classes))


def encode(prepared: Prepared, say: Say, advance: Callable[[float, bool], None] = lambda share, cached: None) -> None:
    """Download the weights that the run needs, and pass its images through its frozen encoders, with progress.

    Args:
        advance: Is told each share of the encoding that is done, and whether the cache held it.
    """
    context, test = prepared.context, prepared.test
    settings, data = context.settings, context.data
    models = {catalog.stage(stage).network(settings): usage.network(stage, settings) for stage in settings.stages}
    for entry in models.values():
        if entry.download[0]:
            weights_file(*entry.download, say)
    sets = {
        "source": data.source.images,
        "target": data.target.images,
        "test": test.images,
        "triggered test": test.triggered,
    }
    present = {name: images for name, images in sets.items() if images is not None}
    encoders = [context.spec(name).fresh(0).encoder for name, entry in models.items() if entry.frozen]
    total = len(encoders) * sum(map(len, present.values()))
    for encoder, (name, images) in product(encoders, present.items()):
        reported = 0

        def progress(done: int, missing: int, name: str = name) -> None:
            nonlocal reported
            say(f"Encoding the {name} images: {done:,} of {missing:,}")
            advance((done - reported) / total, False)
            reported = done

        encoded(encoder, images, context.compute, progress)
        advance((len(images) - reported) / total, True)


def _craft(context: Context, images: Images, labels: Labels) -> Images:
    """Perturb images as the clean-label attacker does: against a model of their own, trained on the clean source."""
    settings = undefended_settings(context.settings)
    recipe, spec = SourceRecipe.read(settings), context.spec(settings.model)

    def work(_: int, job: Job) -> Network:
        return train_on_source(spec.fresh(job.seed), context.data.source, recipe, job)

    attacker = replace(context, settings=settings.model_copy(update={"seed": settings.seed + 1}))
    surrogate = attacker.train(recipe, work, spec)

    def crafted() -> files.Arrays:
        return {
            "images": crafting.craft(
                surrogate.model(), images, labels, context.data.kind, context.compute, settings.seed
            )
        }

    return context.remember(crafted, surrogate.key, fingerprint(images, labels))["images"]


def describe(run: StoredRun, prepared: Prepared, points: files.Arrays) -> None:
    """Store what the pages need of the data, so that the run stands alone."""
    context, pair, poisoned, test = prepared.context, prepared.pair, prepared.poisoned, prepared.test
    settings, data = context.settings, context.data
    blocks = [block.rows for block in data.source_blocks(settings)]
    sizes = {
        "size": np.array([len(rows) for rows in blocks]),
        "poisoned": np.array([poisoned.mask[rows].sum() for rows in blocks]),
        "class_counts": np.stack(
            [np.bincount(poisoned.source_labels[rows], minlength=len(pair.classes)) for rows in blocks]
        ),
    }
    files.write_arrays(run.folder / "blocks.npz", sizes)
    files.write_arrays(
        run.folder / "test.npz", {"images": test.images, "labels": test.labels, "triggered": test.triggered}
    )
    files.write_arrays(run.folder / "points.npz", points)
    setup = Setup(
        settings=settings.model_dump(),
        classes=list(pair.classes),
        shape=data.shape,
        source_count=len(data.source),
        target_count=len(data.target),
        test_count=len(test.images),
        labelled=test.labels is not None,
        poison_count=int(poisoned.mask.sum()),
        poison_edits=poisoned.edits,
        attack_class=test.attack_class,
        attack_goals=None if test.goals is None else test.goals.tolist(),
        cores=context.compute.cores,
        notes=list(pair.notes),
    )
    files.write_json(run.folder / "setup.json", setup.model_dump())
