"""One experiment, from top to bottom: prepare the data, then go through the stages that the settings ask for.

data -> poison -> encode -+-> undefended -> audit -> cleanse -+
                          |                                   +-> relabel -> robust
                          +-> vote ---------> refine ---------+
"""

import pkgutil
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from rda_core import catalog
from rda_core.config import Experiment
from rda_core.data.load import load_pair
from rda_core.data.pair import Pair
from rda_core.evaluation import features
from rda_core.evaluation.probe import Probe
from rda_core.evaluation.trust import Rater
from rda_core.execution import model_choice, overlap
from rda_core.execution.monitor import Monitor
from rda_core.execution.preparation import describe, encode, prepare
from rda_core.execution.stage_scoring import StageScorer
from rda_core.planning import estimate, usage
from rda_core.planning.defaults import resolve_defaults
from rda_core.store.cache import DiskCache
from rda_core.store.records import Progress
from rda_core.store.run import StoredRun
from rda_core.training.compute import Compute


def resolve(experiment: Experiment, pair: Pair, checkpoint: Callable[[], None]) -> tuple[Experiment, Compute]:
    """Fill in every automatic setting from the data and the machine. `checkpoint` may raise to stop the work."""
    settings = resolve_defaults(experiment, pair)
    compute = Compute.choose(settings.device, settings.precision, checkpoint)
    return settings.changed(device=compute.device, precision=compute.precision), compute


def train(run: StoredRun, watch: Callable[[Progress], None] | None = None, pair: Pair | None = None) -> None:
    """Fill a run's folder, doing only what the cache lacks.

    Args:
        run: A run that the caller holds.
        watch: Is called with each report of progress.
        pair: The images, for a machine that has no data of its own.
    """
    monitor = Monitor(run, watch)
    monitor.say("Reading the data")
    experiment = run.config.changed()
    pair = pair or load_pair(experiment, monitor.say)
    monitor.say("Preparing the attack")
    prepared = prepare(*resolve(experiment, pair, monitor.check), pair, DiskCache())
    if model_choice.is_open(experiment, pair.kind):
        rival, _ = resolve(experiment.changed(model=model_choice.RIVAL), pair, monitor.check)
        prepared = model_choice.choose(prepared, rival, monitor.say)
    settings, compute = prepared.context.settings, prepared.context.compute
    monitor.plan(estimate.work(settings, pair), estimate.pace(settings))
    poisoned, test = prepared.poisoned, prepared.test
    attacked = min(usage.attack_images(stage, settings) for stage in settings.stages)
    points = features.choose_points(poisoned.source_images, pair.source_labels, poisoned.mask, test, attacked)
    describe(run, prepared, points)
    encode(prepared, monitor.say, partial(monitor.advance, "encode"))
    context = replace(
        prepared.context, probe=Probe(run, test, settings, len(pair.classes), compute), advance=monitor.advance
    )
    shared_scale = pair.scale_edits is not None and pair.scale_edits <= settings.blocks // 2  # The largest radius.
    scorer = StageScorer(run, settings, test, points, shared_scale, Rater(context, test.images), monitor.advance)

    def train_stage(stage: str, needed: Callable[[], dict[str, Any]]) -> Any:
        return catalog.load("stage", stage)(replace(context, stage=stage, needed=needed))

    def score_stage(stage: str, output: Any) -> None:
        if report := catalog.stage(stage).report:
            pkgutil.resolve_name(report)(run, output, pair, poisoned)
        else:
            scorer.score(stage, output, compute)

    overlap.run_stages(settings, context.data.shape, compute, train_stage, score_stage, monitor.say)
    monitor.say("Finished")
    estimate.remember(settings, *monitor.spent())
