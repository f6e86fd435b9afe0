"""The numbers that a lesson may name: RUN.FACT for a run's last stage, RUN.STAGE.FACT, and readings.FACT."""

from collections.abc import Mapping
from typing import get_args

import numpy as np

from rda_core import catalog
from rda_core.analysis import arrays
from rda_core.config import Experiment
from rda_core.errors import LabError
from rda_core.lessons import lacks, median_of_means
from rda_core.plots import certificate
from rda_core.store.records import Audit
from rda_core.store.run import StoredRun

READINGS = "readings"
_COUNTS = ("source_count", "target_count", "test_count", "poison_count", "poison_edits")
_AUDIT = (
    "backdoors",
    "flagged",
    "wrong_labels",
    "recall",
    "average_precision",
    "best_baseline",
    "turned",
    "twin_turned",
)
_CERTIFICATE = ("certified_accuracy", "median_radius")


def model(name: str, runs: Mapping[str, Experiment]) -> tuple[str, str]:
    """The run and the stage that "RUN" or "RUN.STAGE" stands for."""
    run, _, stage = name.partition(".")
    if run not in runs:
        raise LabError(f"{name} names no run of this lesson; it has {', '.join(runs) or 'none'}")
    if stage and stage not in runs[run].stages:
        raise LabError(f"the run {run} has no stage {stage!r}; it has {', '.join(runs[run].stages)}")
    return run, stage or runs[run].stages[-1]


def run_behind(name: str, runs: Mapping[str, Experiment]) -> str | None:
    """The run that a number needs, found without training. Raises LabError for a name that cannot have a number."""
    owner, _, fact = name.rpartition(".")
    known = (
        median_of_means.FACTS
        if owner == READINGS
        else (*catalog.entries("metric"), *_COUNTS, *_CERTIFICATE, *_AUDIT, *Experiment.fields())
    )
    if not owner or fact not in known:
        raise LabError(
            f"{name} is not a known number; write RUN.METRIC or RUN.STAGE.METRIC, as in first.clean_accuracy"
        )
    if owner == READINGS:
        return None
    run, stage = model(owner, runs)
    if why := _lack(fact, runs[run], stage):
        raise LabError(f"{name} will have no number: {why}")
    return run


def _lack(fact: str, settings: Experiment, stage: str) -> str:
    if fact in catalog.entries("metric"):
        return lacks.metric(fact, settings, stage)
    if fact in _CERTIFICATE:
        return lacks.certificate(settings, stage)
    if fact in _AUDIT:
        return lacks.audit(settings)
    if fact in _COUNTS:
        return ""
    kind = Experiment.fields()[fact].annotation
    return (
        "" if {int, float, bool} & (kinds := {kind, *get_args(kind)}) and str not in kinds else "that setting is text"
    )


def is_amount(name: str) -> bool:
    """Whether a name stands for an amount such as epochs or ε, rather than for a share or a count of images."""
    owner, _, fact = name.rpartition(".")
    return owner == READINGS or (fact in Experiment.fields() and not fact.endswith("_ratio"))


def number(name: str, runs: Mapping[str, StoredRun]) -> float:
    """The number that a name stands for in these stored runs. Raises LabError if there is none."""
    owner, _, fact = name.rpartition(".")
    if owner == READINGS:
        value = getattr(median_of_means.Sample(), fact)
    else:
        key, stage = model(owner, {key: run.config for key, run in runs.items()})
        value = _of_run(runs[key], stage, fact)
    if not isinstance(value, int | float):
        raise LabError(f"this lesson needs {name}, but its run has no such number")
    return value


def _of_audit(audit: Audit, fact: str) -> object:
    """The shares that turned are those of the first finding, and 0 without one."""
    if fact in ("turned", "twin_turned"):
        return next((getattr(finding, fact) or 0.0 for finding in audit.findings), 0.0)
    if fact == "best_baseline":
        return max(filter(None, audit.baselines.values()), default=None)
    return len(audit.backdoors) if fact == "backdoors" else getattr(audit, fact)


def _of_run(run: StoredRun, stage: str, fact: str) -> object:
    if fact in catalog.entries("metric"):
        return run.stages.get(stage, {}).get(fact)
    if fact in _AUDIT:
        return run.audit and _of_audit(run.audit, fact)
    if fact not in _CERTIFICATE:
        return getattr(arrays.setup(run) if fact in _COUNTS else run.settings, fact)
    radius, labels = arrays.optional(run, f"stage-{stage}", "radius"), arrays.optional(run, "test", "labels")
    if radius is None or labels is None:
        return None
    if fact == "median_radius":
        return int(np.median(radius))
    right = arrays.get(run, f"stage-{stage}", "clean") == labels
    return float(certificate.certified_share(radius, right, arrays.setup(run).poison_edits)[-1])
