"""Overlapping stages: a second thread of work for the cores that a light network leaves idle.

What may overlap follows from the catalog: which stages each one needs, and whether its network is light.
"""

from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from dataclasses import replace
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
    train: Callable[[str, Compute, Callable[[], dict[str, Any]]], Any],
    score: Callable[[str, Compute, Any], None],
    say: Callable[[str, str], None],
) -> None:
    """Train and score each stage in turn. Overlapping changes no result, and scores keep their order.

    Args:
        train: Takes a stage, its cores, and a function that waits for the outputs that it needs. Gives its output.
        score: Takes a stage, its cores and its output.
        say: Takes a line of progress, and the stage that it is about.
    """
    outputs: dict[str, Future[Any]] = {stage: Future() for stage in settings.steps}

    def wait_for(stage: str) -> Any:
        while not wait([outputs[stage]], timeout=0.1).done:  # The lane may fail before it gets that far.
            compute.check()
        return outputs[stage].result()

    def train_one(stage: str, cores: Compute) -> None:
        outputs[stage].set_result(
            train(stage, cores, lambda: {name: wait_for(name) for name in usage.needs(stage, settings)})
        )

    def score_one(stage: str, cores: Compute) -> None:
        if cores is compute:  # Progress names the main thread's work, not the lane's.
            say(f"Scoring: {catalog.stage(stage).title_in(settings)}", stage)
        score(stage, cores, outputs[stage].result())

    with second_lane(compute) as lane:
        for stage in settings.steps:
            say(f"Training: {catalog.stage(stage).title_in(settings)}", stage)
            if aside := trains_aside(stage, settings, shape, compute):
                lane.do(partial(train_one, stage), aside=True)
            else:
                train_one(stage, compute)
            lane.do(partial(score_one, stage), aside=aside or scores_aside(stage, settings, shape, compute))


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
    """Work is done in the order in which it is given, whether in the lane or not."""

    def __init__(self, compute: Compute, pool: ThreadPoolExecutor) -> None:
        self._compute, self._pool = compute, pool
        self._given: list[Future[None]] = []

    def do(self, work: Callable[[Compute], None], *, aside: bool) -> None:
        """Return at once if the work can be done `aside`, on the spare cores. Otherwise do it now, on all of them."""
        if aside and self._compute.cores > 1:
            self._given.append(self._pool.submit(self._guarded, work))
        else:
            self.wait()
            work(self._compute)

    def wait(self) -> None:
        for future in self._given:  # In order: the first failure is the cause of the others.
            results([future])

    def _guarded(self, work: Callable[[Compute], None]) -> None:
        with self._compute.failing_together():
            self._compute.check()
            work(replace(self._compute, cores=self._compute.cores - self._compute.light_threads))


@contextmanager
def second_lane(compute: Compute) -> Iterator[Lane]:
    """The block ends when the lane's work has. A failure on either side stops the other, and is the one raised."""
    with thread_pool(1, compute.light_threads) as pool:
        lane = Lane(compute, pool)
        try:
            with compute.failing_together():
                yield lane
                lane.wait()
        except Cancelled:
            lane.wait()  # Raises the lane's own failure, if that was the cause.
            raise
