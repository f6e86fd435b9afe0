"""A run's source as files to take away: cleaned of what the audit flagged, or as the run's attack poisoned it."""

from collections.abc import Collection
from pathlib import Path
from typing import IO, Any

import numpy as np

from rda_core.analysis import arrays
from rda_core.analysis import audit as audits
from rda_core.data import cache, cleaned
from rda_core.data.load import load_pair, open_domain, pair_up
from rda_core.errors import LabError
from rda_core.store.cache import DiskCache, fingerprint
from rda_core.store.run import StoredRun
lazy from rda_core.execution.preparation import prepare
lazy from rda_core.training.compute import Compute


def write_cleaned(run: StoredRun, destination: Path | IO[bytes], overruled: Collection[int] = ()) -> int:
    """Copy the source without the flagged images, and give their number. `overruled` are the ranks to reverse."""
    if (audit := run.audit) is None:
        raise LabError(f"run {run.run_id} has no audit; run it again with --audit, which reuses its trained stages")
    if not audit.source_digest:
        raise LabError(f"run {run.run_id} was audited by an earlier release; run it again for a cleaned copy")
    source = open_domain(run.config.source)
    plan = pair_up(run.config, source, open_domain(run.config.target))
    if fingerprint(cache.prepared(source, plan.source_rows, plan.shape), plan.source_labels) != audit.source_digest:
        raise LabError(f"{run.config.source} has changed since run {run.run_id}; audit it again")
    rows = plan.source_rows[arrays.get(run, "audit", "index")[audits.flags(run, audit, overruled)]]
    cleaned.write(run.config.source, source, rows, destination)
    return len(rows)


def write_poisoned(run: StoredRun, file: IO[bytes]) -> None:
    """Write the images as training saw them into an `.npz`, channels last. It reads back as a source."""
    settings, pair = run.settings.changed(), load_pair(run.config)
    prepared = prepare(settings, Compute.choose(settings.device, settings.precision, lambda: None), pair, DiskCache())
    poisoned, test, setup = prepared.poisoned, prepared.test, arrays.setup(run)
    if (len(poisoned.mask), int(poisoned.mask.sum())) != (setup.source_count, setup.poison_count):
        raise LabError(f"the data has changed since run {run.run_id}; run it again")
    pictures = {"x": poisoned.source_images, "unlabelled": poisoned.target_images, "held_out": test.images}
    named: dict[str, Any] = {
        name: np.moveaxis(each, 1, -1)
        for name, each in (pictures | {"triggered": test.triggered}).items()
        if each is not None
    }
    named |= {"y": poisoned.source_labels, "classes": np.array(pair.classes), "poisoned": poisoned.mask}
    named |= {"true_y": pair.source_labels, "held_out_y": test.labels, "goals": test.goals}
    np.savez_compressed(file, allow_pickle=False, **{name: each for name, each in named.items() if each is not None})
