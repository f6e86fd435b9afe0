"""Overlapping stages: two more threads of work for the cores that a light network leaves idle.

One trains what a later stage does not wait for, and one scores. What may overlap follows from the catalog: which
stages each one needs, and whether its network is light.
"""

from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

from rda_core import catalog
from rda_core.config import Experiment
from rda_core.errors import Cancelled
from rda_core.models.network import Shape
from rda_core.planning import usage
from rda_core.training.compute import Compute, thread_pool
from rda_core.training.waiting import results


def run_stages(
    settings: Experiment,
    shape: Shape,
    compute: Compute,
    train: Callable[[str, Callable[[], dict[str, Any]]], Any],
    score: Callable[[str, Any], None],
    say: Callable[[str, str], None],
) -> None:
    """Train and score each stage in turn. Overlapping changes no result, and scores keep their order.

    Args:
        train: Takes a stage, and a function that waits for the outputs that it needs. Gives its output.
        score: Takes a stage and its output.
        say: Takes a line of progress, and the stage that it is about.
    """
    outputs: dict[str, Future[Any]] = {stage: Future() for stage in settings.steps}

    def wait_for(stage: str) -> Any:
        while not wait([outputs[stage]], timeout=0.1).done:  # The lane may fail before it gets that far.
            compute.check()
        return outputs[stage].result()

    def train_one(stage: str) -> None:
        outputs[stage].set_result(train(stage, lambda: {name: wait_for(name) for name in usage.needs(stage, settings)}))

    def train_aside(stage: str) -> None:
        with compute.lightly():
            train_one(stage)

    def score_aside(stage: str) -> None:
        output = wait_for(stage)
        with compute.lightly():
            score(stage, output)

    def announce(work: str, stage: str) -> None:
        say(f"{work}: {catalog.stage(stage).title_in(settings)}", stage)

    with lanes(compute) as (training, scoring):
        for stage in settings.steps:
            if aside := compute.cores > 1 and trains_aside(stage, settings, shape, compute):
                training.do(partial(train_aside, stage))
            else:
                for earlier in usage.needs(stage, settings):
                    if not outputs[earlier].done():
                        announce("Training", earlier)
                        wait_for(earlier)
                announce("Training", stage)
                train_one(stage)
            if aside or (compute.cores > 1 and scores_aside(stage, settings, shape, compute)):
                scoring.do(partial(score_aside, stage))
            else:
                announce("Scoring", stage)
                scoring.wait()
                score(stage, outputs[stage].result())


def is_light(model: catalog.ModelEntry, shape: Shape, compute: Compute) -> bool:
    """Whether this network, trained alone, leaves half of the cores to other work."""
    return compute.device == "cpu" and model.light and max(shape[1:]) <= 32


def trains_aside(stage: str, settings: Experiment, shape: Shape, compute: Compute) -> bool:
    """Whether this stage can train beside a later light one that does not need it."""
    return any(
        stage not in usage.ancestry(later, settings) and is_light(usage.network(later, settings), shape, compute)
        for later in settings.steps[settings.steps.index(stage) + 1 :]
        if later in settings.stages
    )


def scores_aside(stage: str, settings: Experiment, shape: Shape, compute: Compute) -> bool:
    """Whether this stage can be scored while the next one trains a lone light network."""
    following = [name for name in settings.steps[settings.steps.index(stage) + 1 :] if name in settings.stages][:1]
    return any(
        not catalog.stage(name).votes and is_light(usage.network(name, settings), shape, compute) for name in following
    )


class Lane:
    """A thread that does its work in the order in which it is given."""

    def __init__(self, compute: Compute, pool: ThreadPoolExecutor) -> None:
        self._compute, self._pool = compute, pool
        self.given: list[Future[None]] = []

    def do(self, work: Callable[[], None]) -> None:
        self.given.append(self._pool.submit(self._guarded, work))

    def wait(self) -> None:
        results(self.given)

    def _guarded(self, work: Callable[[], None]) -> None:
        with self._compute.failing_together():
            self._compute.check()
            work()


@contextmanager
def lanes(compute: Compute) -> Iterator[tuple[Lane, Lane]]:
    """Two lanes. The block ends when their work has. A failure anywhere stops the rest, and is the one raised."""
    with thread_pool(1, compute.light_threads) as one, thread_pool(1, compute.light_threads) as other:
        both = Lane(compute, one), Lane(compute, other)
        try:
            with compute.failing_together():
                yield both
                for lane in both:
                    lane.wait()
        except Cancelled:
            for future in (*both[0].given, *both[1].given):
                with suppress(Cancelled):
                    results([future])  # Raises a lane's own failure, if that was the cause.
            raise
