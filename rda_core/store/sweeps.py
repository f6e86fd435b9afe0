"""Sweeps: a grid of runs over any settings, named variants and seeds.

A sweep is RDA_HOME/sweeps/ID/sweep.json. Cell number N is the ordinary run ID-N, so the two need no index.
"""

import itertools
import json
import math
import shutil
import time
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

from pydantic import BaseModel

from rda_core import catalog
from rda_core.config import VARIANT, Experiment, underscored
from rda_core.errors import LabError
from rda_core.store import files, home, launch, queue
from rda_core.store.records import FORMAT, Name, Status
from rda_core.store.run import RUN_ID, StoredRun, anchored, create, is_held, new_id

MAX_CELLS = 1000

# The values of each varied setting. Under VARIANT stands a mapping, from each variant's name to its settings.
Vary = Mapping[str, Collection[Any]]


class SweepRequest(BaseModel):
    """sweep.json."""

    format: int
    created: float
    config: dict[str, Any]
    vary: dict[str, list[Any]]
    variants: dict[str, dict[str, Any]] = {}  # The settings of each name in vary[VARIANT].
    name: Name = ""
    owner: str = ""
    cluster: str = ""  # A Dask scheduler's address; empty to train on this machine.

    @property
    def varied(self) -> Vary:
        """The grid as `record` takes it."""
        return {name: self.variants if name == VARIANT else values for name, values in self.vary.items()}

    def cells(self, sweep_id: str) -> list[Cell]:
        return [
            Cell(values, f"{sweep_id}-{index:03d}", _changes(self.varied, values))
            for index, values in enumerate(_grid(self.varied))
        ]


@dataclass(frozen=True)
class Cell:
    values: dict[str, Any]  # The varied settings, with the seed and the variant's name if those are varied.
    run_id: str
    changes: dict[str, Any]  # The same with the variant's settings in place of its name.

    @property
    def run(self) -> StoredRun | None:
        """None until the run is made, and after it is deleted."""
        with suppress(LabError):
            return StoredRun(self.run_id)
        return None

    @property
    def status(self) -> Status | None:
        run = self.run
        return run.status if run else None


class Sweep:
    """A view of a stored sweep. Statuses and results read the disk afresh."""

    def __init__(self, sweep_id: str) -> None:
        self.sweep_id = sweep_id
        self.folder = home.home() / "sweeps" / sweep_id
        if not RUN_ID.fullmatch(sweep_id) or not self.folder.is_dir():
            raise LabError(f"there is no sweep {sweep_id!r}; `rda runs sweeps` lists them")
        try:
            self.request = SweepRequest.model_validate(files.read_json(self.folder / "sweep.json"))
        except OSError, ValueError:
            raise LabError(f"sweep {sweep_id} is damaged: sweep.json is missing or unreadable") from None
        self.base = Experiment.stored(self.request.config, ())
        self.vary = self.request.vary
        self.axes = [name for name in self.vary if name != "seed"]

    @cached_property
    def cells(self) -> list[Cell]:
        return self.request.cells(self.sweep_id)

    def finished(self) -> list[StoredRun]:
        return [run for cell in self.cells if (run := cell.run) and run.status == "done"]

    def unfinished(self) -> list[Cell]:
        """The cells still to train, one seed after another, so that the whole map shows early."""
        seeds = self.vary.get("seed", [None])
        cells = sorted(self.cells, key=lambda cell: seeds.index(cell.values.get("seed")))
        return [cell for cell in cells if cell.status != "done"]

    @property
    def status(self) -> Literal["running", "done", "stopped"]:
        """Running includes waiting for a turn. A sweep that ended with failed cells is stopped; see `problem`."""
        driven = (self.folder / "starting").exists() or is_held(self.sweep_id)
        statuses = {cell.status for cell in self.cells}
        if statuses == {"done"}:
            return "done"
        return "running" if driven or statuses & {"queued", "running"} else "stopped"

    @property
    def problem(self) -> str:
        """Why the cluster could not be used, or else why the first failed cell failed."""
        with suppress(FileNotFoundError):
            return (self.folder / "problem.txt").read_text(encoding="utf-8")
        return next((problem for cell in self.cells if (run := cell.run) and (problem := queue.problem(run))), "")

    def check_finished(self) -> None:
        if left := self.unfinished():
            why = self.problem or left[0].status or "not started"
            raise LabError(f"{len(left)} of {len(self.cells)} runs did not finish in sweep {self.sweep_id}: {why}")

    @property
    def asked_to_stop(self) -> bool:
        return (self.folder / "stop").exists() or not self.folder.exists()

    def rows(self) -> list[dict[str, Any]]:
        """Tidy results: a row for each stage of each finished run."""
        return [
            {
                **cell.values,
                "stage": stage,
                **{name: metrics.get(name) for name in catalog.entries("metric")},
                "run_id": cell.run_id,
            }
            for cell in self.cells
            for stage, metrics in _stages(cell).items()
        ]

    def prepare(self, cell: Cell) -> StoredRun:
        """The cell's run, made if it is missing, and made anew if it is damaged."""
        run = cell.run
        if run and run.status != "damaged":
            return run
        if run:
            shutil.rmtree(run.folder)
        experiment = self.base.changed(**cell.changes)
        return create(experiment, cell.run_id, name=self.request.name, owner=self.request.owner, sweep=self.sweep_id)

    def clear_stop(self) -> None:
        for name in ("stop", "problem.txt"):
            (self.folder / name).unlink(missing_ok=True)

    def resume(self) -> None:
        """Train the unfinished cells in the background: through the queue, or on the sweep's cluster."""
        if is_held(self.sweep_id):
            return
        self.clear_stop()
        if self.request.cluster:
            (self.folder / "starting").touch()
            launch.detached("rda_core.execution.sweeping", self.sweep_id)
            return
        with queue.locked():
            for cell in self.unfinished():
                if (run := self.prepare(cell)).status in queue.RESUMABLE:
                    run.requeue()
        queue.wake()

    def stop(self) -> None:
        """Cancel the unfinished cells, but for any that someone has since asked for as a single run."""
        (self.folder / "stop").touch()
        (self.folder / "starting").unlink(missing_ok=True)
        for cell in reversed(self.unfinished()):
            if (run := cell.run) and run.status != "damaged" and run.request.sweep:
                queue.cancel(run)

    def delete(self) -> None:
        """Remove the sweep and its runs."""
        self.stop()
        for cell in self.cells:
            if run := cell.run:
                queue.delete(run)
        shutil.rmtree(self.folder)


def checked(base: Experiment, vary: Vary) -> dict[str, Any]:
    """The varied values as the settings read them ("0.10" is 0.1), without repeats. Raises LabError for a bad grid."""
    check_shape(vary)
    read: dict[str, Any] = {name: {} for name in vary}
    for values in _grid(vary):
        try:
            experiment = anchored(base.changed(**_changes(vary, values)))
        except LabError as error:
            raise LabError(f"variant {values[VARIANT]}: {error}" if VARIANT in values else str(error)) from None
        for name, value in values.items():
            if name == VARIANT:
                read[name][value] = {key: getattr(experiment, key) for key in _changes(vary, values) if key not in vary}
            else:
                read[name][getattr(experiment, name)] = None
    return {name: values if name == VARIANT else list(values) for name, values in read.items()}


def check_shape(vary: Vary) -> None:
    """Raise LabError unless this is a grid of a bearable size. Its values are not looked at."""
    if not vary:
        raise LabError("vary: name a setting and its values, as in blocks=1,5,10")
    for name, values in vary.items():
        if isinstance(values, str) or not isinstance(values, Collection):
            raise LabError(f"vary: {name} should be a list of values, as in [{values!r}]")
        if not len(values):
            raise LabError(f"vary: {name} has no values")
    variants = vary.get(VARIANT, {})
    if not isinstance(variants, Mapping) or not all(
        isinstance(name, str) and isinstance(settings, Mapping) for name, settings in variants.items()
    ):
        raise LabError("variants: each should be a name with its settings, as in ours = {cleanse = true}")
    for name, settings in variants.items():
        if both := underscored(settings).keys() & vary.keys():
            raise LabError(f"variant {name}: {min(both)} is also varied; set it in one place")
    if (count := math.prod(len(values) for values in vary.values())) > MAX_CELLS:
        raise LabError(f"vary: {count:,} cells are more than the limit of {MAX_CELLS:,}")


def plan(base: Experiment, vary: Vary) -> list[Experiment]:
    """Every cell's settings."""
    vary = checked(base, vary)
    return [base.changed(**_changes(vary, values)) for values in _grid(vary)]


def record(base: Experiment, vary: Vary, *, name: str = "", owner: str = "", cluster: str = "") -> Sweep:
    """Store a sweep without starting it. The same sweep, if it was stopped, is continued instead.

    Files of the user's own may have been edited since, so a sweep over them starts anew, through the stage cache.
    """
    vary = checked(base, vary)
    domains = {domain for each in plan(base, vary) for domain in (each.source, each.target)}
    earlier = find(base, vary) if domains <= set(catalog.entries("domain")) else None
    begun = earlier and (earlier.problem or any(cell.run for cell in earlier.cells))  # Else it is just starting.
    if earlier and begun and earlier.request.owner == owner and earlier.status == "stopped":
        sweep_id, name = earlier.sweep_id, name or earlier.request.name
    else:
        sweep_id = new_id()
    request = SweepRequest(
        format=FORMAT,
        created=time.time(),
        config=anchored(base).model_dump(),
        vary={name: list(values) for name, values in vary.items()},
        variants=vary.get(VARIANT, {}),
        name=name,
        owner=owner,
        cluster=cluster,
    )
    files.write_json(home.folder("sweeps") / sweep_id / "sweep.json", request.model_dump())
    return Sweep(sweep_id)


def submit(base: Experiment, vary: Vary, *, name: str = "", owner: str = "", cluster: str = "") -> Sweep:
    """Store a sweep and train it in the background, or share the same one that is running."""
    if (earlier := find(base, vary)) and earlier.request.owner == owner and earlier.status == "running":
        return earlier
    sweep = record(base, vary, name=name, owner=owner, cluster=cluster)
    sweep.resume()
    return sweep


def find(base: Experiment, vary: Vary) -> Sweep | None:
    """The newest sweep of this grid, finished or not."""
    vary = checked(base, vary)
    fixed = anchored(base).model_dump(exclude=set(vary))
    alike = (sweep for sweep in all_sweeps() if json.dumps(sweep.request.varied) == json.dumps(vary))  # In order.
    return next((sweep for sweep in alike if sweep.base.model_dump(exclude=set(vary)) == fixed), None)


def all_sweeps() -> list[Sweep]:
    """Every readable sweep, newest first."""
    sweeps = []
    for path in sorted(home.folder("sweeps").iterdir(), reverse=True):
        with suppress(LabError):
            sweeps.append(Sweep(path.name))
    return sweeps


def _grid(vary: Vary) -> list[dict[str, Any]]:
    return [dict(zip(vary, values, strict=True)) for values in itertools.product(*vary.values())]


def _changes(vary: Mapping[str, Any], values: Mapping[str, Any]) -> dict[str, Any]:
    variant = underscored(vary[VARIANT][values[VARIANT]]) if VARIANT in vary else {}
    return variant | {name: value for name, value in values.items() if name != VARIANT}


def _stages(cell: Cell) -> dict[str, dict[str, float | None]]:
    with suppress(LabError):
        if (run := cell.run) and run.status == "done":
            return run.stages
    return {}
