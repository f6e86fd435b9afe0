"""How long a set of runs will take, when the stage cache lets them share work."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from rda_core.config import Experiment
from rda_core.data.domain import Say, quiet
from rda_core.data.load import load_pair
from rda_core.planning import estimate, usage
from rda_core.planning.defaults import resolve_defaults

_EACH_RUN = 0.5  # Seconds to poison, hash and store, which even a run with every stage cached takes.


class Cost(NamedTuple):
    seconds: float
    separately: float  # If every run trained all its stages itself.


def of(experiments: Iterable[Experiment], say: Say = quiet) -> Cost:
    """Reads the data, and so raises LabError for any run that could not start."""
    pieces: dict[tuple[Any, ...], float] = {}
    overhead = separately = 0.0
    loaded, pair = None, None
    for experiment in sorted(experiments, key=lambda each: each.data_key):
        if pair is None or experiment.data_key != loaded:
            loaded, pair = experiment.data_key, load_pair(experiment, say)
        settings = resolve_defaults(experiment, pair)
        pace = estimate.pace(settings)
        for task, seconds in estimate.work(settings, pair).items():
            stage, _, scoring = task.partition(" ")
            unread = usage.unread(
                stage if stage in settings.steps else settings.steps[0], settings, scored=bool(scoring)
            )
            pieces[task, settings.model_dump_json(exclude=unread)] = seconds * pace
        overhead += _EACH_RUN
        separately += estimate.seconds(settings, pair)
    return Cost(min(separately, sum(pieces.values()) + overhead), separately)
