"""How long a set of runs will take, when the stage cache lets them share work."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from rda_core import catalog
from rda_core.config import Experiment
from rda_core.data.domain import Say, quiet
from rda_core.data.load import load_pair
from rda_core.planning import estimate, usage
from rda_core.planning.defaults import resolve_defaults

_GROUPS = Experiment.groups()
_EACH_RUN = 0.5  # Seconds to poison, hash and store, which even a run with every stage cached takes.


class Cost(NamedTuple):
    seconds: float
    separately: float  # If every run trained all its stages itself.


def of(experiments: Iterable[Experiment], say: Say = quiet) -> Cost:
    """Reads the data, and so raises LabError for any run that could not start."""
    pieces: dict[tuple[Any, ...], float] = {}
    overhead = separately = 0.0
    loaded, pair = None, None
    for experiment in sorted(experiments, key=_data):
        if pair is None or _data(experiment) != loaded:
            loaded, pair = _data(experiment), load_pair(experiment, say)
        settings = resolve_defaults(experiment, pair)
        pace = estimate.pace(settings)
        for task, seconds in estimate.work(settings, pair).items():
            pieces[task, settings.model_dump_json(exclude=_unread(task, settings))] = seconds * pace
        overhead += _EACH_RUN
        separately += estimate.seconds(settings, pair)
    return Cost(min(separately, sum(pieces.values()) + overhead), separately)


def _data(experiment: Experiment) -> str:
    return experiment.model_dump_json(include=set(_GROUPS["Data"]))


def _unread(task: str, settings: Experiment) -> set[str]:
    """The settings that make no difference to a task of `estimate.work`."""
    stage, _, scoring = task.partition(" ")
    optional = usage.claimed() | {entry.switch for entry in catalog.stages().values()}
    read = usage.read_by(usage.ancestry(stage, settings), settings)
    if stage != settings.stages[-1] and not settings.robust_in_blocks:
        read.discard("robust_training")
    return (optional - read) | (set() if scoring else set(_GROUPS["Evaluation"]))
