"""One experiment, from top to bottom: data → poison → undefended, blocks → vote → refine → relabel → robust."""

from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from rda_core.analysis import stages
from rda_core.attacks.poison import crafting, poisoning
from rda_core.config import Experiment
from rda_core.data.load import load_pair
from rda_core.data.pair import Images, Labels, Pair
from rda_core.defenses import partition
from rda_core.defenses.audit import write_audit
from rda_core.defenses.blocks import AdaptRecipe, SourceRecipe, adapt, train_on_source
from rda_core.defenses.refinement import RefineRecipe, refine
from rda_core.defenses.relabel import RelabelRecipe, relabel
from rda_core.defenses.ridge_blocks import RidgeRecipe, fit_blocks
from rda_core.defenses.target_pgd import RobustRecipe, train_robustly
from rda_core.evaluation import features
from rda_core.evaluation.metrics import TestSet
from rda_core.evaluation.probe import Probe
from rda_core.execution.monitor import Monitor
from rda_core.execution.overlap import second_lane
from rda_core.execution.stage_scoring import StageScorer
from rda_core.execution.stage_training import Trained, Trainer
from rda_core.models.network import Network
from rda_core.models.ridge import RidgeVote
from rda_core.models.weights import ModelSpec
from rda_core.planning import estimate
from rda_core.planning.defaults import resolve_defaults
from rda_core.store import cache, files
from rda_core.store.records import Progress, Setup
from rda_core.store.run import StoredRun
from rda_core.training.compute import Compute
from rda_core.training.loop import Job, Samples


@dataclass(frozen=True)
class TrainingData:
    """All that training receives: no target label is in it."""

    source: Samples
    target: Samples
    key: str

    @classmethod
    def of(cls, source: Images, labels: Labels, target: Images, trainer: Trainer) -> TrainingData:
        probe = trainer.probe.test  # A stage's curves are cached with it.
        key = cache.key(cache.fingerprint(source, labels, target, probe.images, probe.triggered), trainer.spec.classes)
        return cls(Samples.whole(source, labels), Samples.whole(target), key)

    def source_blocks(self, settings: Experiment) -> list[Samples]:
        assert self.source.labels is not None
        rows = partition.of_source(
            self.source.images, self.source.labels, settings.partition, settings.blocks, settings.seed
        )
        return [self.source.take(block) for block in rows]

    def target_blocks(self, settings: Experiment) -> list[Samples]:
        return [
            self.target.take(block)
            for block in partition.even(len(self.target), settings.blocks, settings.seed, "target")
        ]


class Blocks(NamedTuple):
    adapted: Trained
    source_only: Trained | None  # Before adaptation, if the method has such a step.
    anchors: Trained | None  # The same, if source images went through it during adaptation.


def train(run: StoredRun, watch: Callable[[Progress], None] | None = None, pair: Pair | None = None) -> None:
    """Fill a run's folder, doing only what the cache lacks. `pair` is for a machine that has no data of its own."""
    monitor = Monitor(run, watch)
    monitor.say("Reading the data")
    experiment = run.config.changed()
    pair = pair or load_pair(experiment, monitor.say)
    settings = resolve_defaults(experiment, pair)
    compute = Compute.choose(settings.device, settings.precision, monitor.check)
    settings = settings.changed(device=compute.device, precision=compute.precision)
    monitor.plan(estimate.work(settings, pair), estimate.pace(settings))

    attack_class = poisoning.attack_class(settings, pair.classes)
    triggered = None if attack_class is None else poisoning.apply_trigger(settings, pair.test_images)
    test = TestSet(pair.test_images, pair.test_labels, triggered, attack_class)
    spec = ModelSpec(str(_lone(settings).model), pair.test_images.shape[1:], len(pair.classes), compute.device)
    trainer = Trainer(spec, compute, settings.seed, monitor, Probe(run, test, settings, len(pair.classes), compute))

    poisoned = poisoning.poison(settings, pair, lambda images, labels: _craft(trainer, settings, pair, images, labels))
    data = TrainingData.of(poisoned.source_images, poisoned.source_labels, poisoned.target_images, trainer)
    points = features.choose_points(
        poisoned.source_images, pair.source_labels, poisoned.mask, test, settings.attack_images
    )
    _describe(run, settings, pair, poisoned, data, test, points, trainer)
    scorer = StageScorer(run, settings, test, points, compute, monitor)
    baseline: Future[Trained] = Future()

    def announce(stage: str) -> str:
        monitor.say(f"Training: {stages.title(stage, settings)}", stage)
        return stage

    def examine(cores: Compute, stage: str, trained: Trained, *others: Trained | None) -> None:
        if cores is compute:  # Progress names the main line's work, not the lane's.
            monitor.say(f"Scoring: {stages.title(stage, settings)}", stage)
        replace(scorer, compute=cores).score(stage, trained, *others)

    def undefended(cores: Compute) -> None:
        trained = _train_blocks(replace(trainer, compute=cores), "undefended", _lone(settings), data)
        baseline.set_result(trained.adapted)
        examine(cores, "undefended", *trained)

    def student_follows(stage: str) -> bool:
        """A light student leaves cores on which the stage before it can be judged meanwhile."""
        later = settings.stages[settings.stages.index(stage) + 1 :]
        return bool(later) and later[0] != "refine" and trainer.is_light(settings.student)

    def score(stage: str, trained: Trained, *others: Trained | None) -> None:
        lane.do(lambda cores: examine(cores, stage, trained, *others), aside=student_follows(stage))

    with second_lane(compute) as lane:
        announce("undefended")
        lane.do(undefended, aside=settings.blocks > 1 and trainer.is_light(settings.model))

        train_blocks = _fit_cheap_blocks if settings.model == "ridge" else _train_blocks
        blocks = train_blocks(trainer, announce("vote"), settings, data)
        stage, latest = "vote", blocks.adapted
        score(stage, *blocks)

        if settings.refinement != "none":
            stage, latest = "refine", _refine(trainer, announce("refine"), settings, data, latest)
            score(stage, latest, None, blocks.anchors)

        if settings.relabel:
            stage, latest = "relabel", _relabel(trainer, announce("relabel"), settings, data, latest)
            score(stage, latest)

        if settings.audit:
            monitor.say("Auditing the source")
            lane.do(
                lambda cores: write_audit(run, pair, poisoned, baseline.result(), latest, stage, cores),
                aside=student_follows(stage),
            )

        if settings.robust_training == "target-pgd":
            score("robust", _harden(trainer, announce("robust"), settings, data, latest))

    monitor.say("Finished")
    estimate.remember(settings, *monitor.spent())


def _lone(settings: Experiment) -> Experiment:
    """One network with no defense. The cheap learner is a defense in itself, so a real network stands in for it."""
    model = settings.model
    if model == "ridge":
        model = "convnet" if settings.student == "convnet-wide" else settings.student
    return settings.changed(blocks=1, partition="even", robust_training="none", model=model)


def _train_blocks(trainer: Trainer, stage: str, settings: Experiment, data: TrainingData) -> Blocks:
    sources, targets = data.source_blocks(settings), data.target_blocks(settings)
    recipe = AdaptRecipe.read(settings)
    steps = recipe.epochs * len(data.source) / settings.blocks / settings.batch_size
    points = int(np.clip(steps // 25, 2, 20))
    first = None
    if recipe.method.source_first or recipe.robust:
        opening = SourceRecipe.read(settings)
        first = trainer.train(
            stage,
            opening,
            data.key,
            lambda block, job: train_on_source(trainer.spec.fresh(job.seed), sources[block], opening, job),
            members=settings.blocks,
            span=(0, 0.5),
            points=points,
        )

    def work(block: int, job: Job) -> Network:
        network = first.member(block) if first else trainer.spec.fresh(job.seed)
        return adapt(network, sources[block], targets[block], recipe, job)

    after, span = (first.key, (0.5, 1.0)) if first else (data.key, (0.0, 1.0))
    adapted = trainer.train(stage, recipe, after, work, members=settings.blocks, span=span, points=points)
    return Blocks(adapted, first, first if recipe.method.frozen_source or settings.robust_training == "curda" else None)


def _fit_cheap_blocks(trainer: Trainer, stage: str, settings: Experiment, data: TrainingData) -> Blocks:
    def work(_: int, job: Job) -> RidgeVote:
        model = RidgeVote(trainer.spec.shape, trainer.spec.classes).to(job.compute.device)
        return fit_blocks(model, data.source_blocks(settings), data.target, job)

    return Blocks(trainer.train(stage, RidgeRecipe.of(settings), data.key, work, model="ridge", points=0), None, None)


def _refine(trainer: Trainer, stage: str, settings: Experiment, data: TrainingData, blocks: Trained) -> Trained:
    recipe, targets = RefineRecipe.of(settings), data.target_blocks(settings)
    return trainer.train(
        stage,
        recipe,
        blocks.key,
        lambda block, job: refine(blocks.member(block), targets[block], recipe, job),
        members=settings.blocks,
        points=2,
    )


def _relabel(trainer: Trainer, stage: str, settings: Experiment, data: TrainingData, teacher: Trained) -> Trained:
    recipe, student = RelabelRecipe.of(settings), replace(trainer.spec, model=str(settings.student))
    return trainer.train(
        stage,
        recipe,
        teacher.key,
        lambda _, job: relabel(student.fresh(job.seed), teacher.model(), data.target, recipe, job),
        model=student.model,
    )


def _harden(trainer: Trainer, stage: str, settings: Experiment, data: TrainingData, teacher: Trained) -> Trained:
    recipe, student = RobustRecipe.of(settings), replace(trainer.spec, model=str(settings.student))

    def work(_: int, job: Job) -> Network:
        start = teacher.member(0) if settings.relabel else student.fresh(job.seed)
        return train_robustly(start, teacher.model(), data.target, recipe, job)

    return trainer.train(stage, recipe, teacher.key, work, model=student.model)


def _craft(trainer: Trainer, settings: Experiment, pair: Pair, images: Images, labels: Labels) -> Images:
    """The clean-label attacker trains a model of their own on the clean source, and crafts against that."""
    trainer.monitor.say("Crafting the clean-label poison", "poison")
    data = TrainingData.of(pair.source_images, pair.source_labels, pair.target_images, trainer)
    recipe = SourceRecipe.read(_lone(settings))
    surrogate = replace(trainer, seed=settings.seed + 1).train(
        "poison",
        recipe,
        data.key,
        lambda _, job: train_on_source(trainer.spec.fresh(job.seed), data.source, recipe, job),
        points=0,
    )
    path = cache.entry(surrogate.key) / f"crafted-{cache.fingerprint(images, labels)}.npz"
    if not path.exists():
        files.write_arrays(
            path, {"images": crafting.craft(surrogate.model(), images, labels, trainer.compute, settings.seed)}
        )
    return files.read_arrays(path)["images"]


def _describe(
    run: StoredRun,
    settings: Experiment,
    pair: Pair,
    poisoned: poisoning.Poisoned,
    data: TrainingData,
    test: TestSet,
    points: files.Arrays,
    trainer: Trainer,
) -> None:
    """Store what the pages need of the data, so that the run stands alone."""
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
        shape=trainer.spec.shape,
        source_count=len(data.source),
        target_count=len(data.target),
        test_count=len(test.images),
        labelled=test.labels is not None,
        poison_count=int(poisoned.mask.sum()),
        poison_edits=poisoned.edits,
        attack_class=test.attack_class,
        cores=trainer.compute.cores,
        notes=list(pair.notes),
    )
    files.write_json(run.folder / "setup.json", setup.model_dump())
