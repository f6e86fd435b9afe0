"""Labels that tell the runs of a list apart, as plain text."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

from rda_core.analysis import names
from rda_core.config import Experiment
from rda_core.errors import LabError
from rda_core.store.run import StoredRun

_MOST_SETTINGS = 3


def apart(settings: Sequence[dict[str, Any]]) -> list[str]:
    """For each of these runs' settings, the few in which it stands out from the others; "" if there is none."""
    every = dict.fromkeys(name for each in settings for name in each)
    settings = [every | each for each in settings]  # A plugin's settings are stored only where they were changed.
    counts = {name: Counter(each[name] for each in settings) for name in settings[0]}
    varying = [name for name in counts if len(counts[name]) > 1]
    telling: list[str] = []
    for name in varying:  # A setting that only follows another adds nothing.
        if _kinds(settings, [*telling, name]) > _kinds(settings, telling):
            telling.append(name)

    def words(own: dict[str, Any]) -> str:
        rarest = sorted(telling, key=lambda name: counts[name][own[name]])[:_MOST_SETTINGS]
        return ", ".join(names.assignment(name, own[name]) for name in telling if name in rarest)

    return [words(own) for own in settings]


def _kinds(settings: Sequence[dict[str, Any]], by: Sequence[str]) -> int:
    return len({tuple(each[name] for name in by) for each in settings})


def of(runs: Iterable[StoredRun]) -> dict[str, str]:
    """Each run's name or main settings, by its id. Where several share those, what sets it apart comes first."""
    labels = {}
    alike: dict[str, dict[str, dict[str, Any]]] = defaultdict(dict)
    for run in runs:
        try:
            labels[run.run_id], settings = _asked(run.folder)
            alike[labels[run.run_id]][run.run_id] = settings
        except LabError:
            labels[run.run_id] = names.run(run)
    for label, group in alike.items():
        for run_id, words in zip(group, apart(list(group.values())), strict=True):
            labels[run_id] = f"{words} · {label}" if words else label
    return labels


def with_ids(runs: Iterable[StoredRun]) -> dict[str, str]:
    """The labels for a menu, in which even runs of equal settings differ."""
    return {run_id: f"{label} · {run_id[-6:]}" for run_id, label in of(runs).items()}


@lru_cache(maxsize=20_000)
def _asked(folder: Path) -> tuple[str, dict[str, Any]]:
    run = StoredRun.at(folder, folder.name)
    return names.run(run), {name: getattr(run.config, name) for name in Experiment.fields()}
