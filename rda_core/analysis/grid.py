"""A sweep's results so far, read once and arranged by place on its grid."""

import itertools
import statistics
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

from rda_core import catalog
from rda_core.analysis import names, text
from rda_core.config import VARIANT
from rda_core.store.records import Metrics
from rda_core.store.sweeps import Sweep

FINAL = "final"

type Place = tuple[Any, ...]  # One value for each axis.


def stage_title(stage: str) -> str:
    return "Each run's last" if stage == FINAL else catalog.stage(stage).title


def in_order(stages: Iterable[str]) -> list[str]:
    """Each of these stages once, in the order in which they run."""
    found = dict.fromkeys(stages)
    return [stage for stage in catalog.stages() | found if stage in found]


def is_numeric(values: Sequence[Any]) -> bool:
    return all(isinstance(value, int | float) and not isinstance(value, bool) for value in values)


@dataclass(frozen=True)
class Figure:
    """One metric at one place, over the seeds that have finished."""

    samples: tuple[float, ...]
    seeds: int = 1  # That were asked for.

    @property
    def mean(self) -> float | None:
        return statistics.fmean(self.samples) if self.samples else None

    @property
    def spread(self) -> float | None:
        return statistics.stdev(self.samples) if len(self.samples) > 1 else None

    def __str__(self) -> str:
        spread = "" if self.spread is None else f" ± {self.spread * 100:.1f}"
        lacking = f" ({len(self.samples)} of {self.seeds} seeds)" if 0 < len(self.samples) < self.seeds else ""
        return text.percent(self.mean) + spread + lacking


@dataclass(frozen=True)
class Enough:
    """The smallest block number that meets a limit, for one value of the other axis."""

    others: Place
    place: Place | None  # None if no block number meets it.
    settled: bool  # False while a run that could change the answer is unfinished.


@dataclass(frozen=True)
class Grid:
    axes: Mapping[str, Sequence[Any]]  # The last one runs across.
    seeds: int
    finished: Mapping[Place, Mapping[str, Mapping[str, Metrics]]]  # Place, run id, stage.
    run_ids: Mapping[Place, Sequence[str]]  # Finished or not.

    @property
    def places(self) -> list[Place]:
        return list(itertools.product(*self.axes.values()))

    @property
    def done(self) -> int:
        return sum(map(len, self.finished.values()))

    @property
    def stages(self) -> list[str]:
        """The stages that have results, with FINAL if the runs end in different ones."""
        runs = [stages for runs in self.finished.values() for stages in runs.values()]
        return in_order(stage for stages in runs for stage in stages) + [FINAL] * (
            len({list(run)[-1] for run in runs}) > 1
        )

    @property
    def usual_stage(self) -> str:
        """The stage to open at: the last, or for a sweep over blocks the vote, since later ones hide their effect."""
        vote = next(name for name, entry in catalog.stages().items() if entry.votes)
        return vote if ("blocks" in self.axes and VARIANT not in self.axes) or not self.done else self.stages[-1]

    @property
    def usual_axes(self) -> list[str]:
        """The two axes to draw, down and across. Variants go down, so that their curves share a chart."""
        return sorted(list(self.axes)[:-1], key=lambda axis: axis == VARIANT)[-1:] + list(self.axes)[-1:]

    def parts(self, shown: Sequence[str], picked: Mapping[str, Any] = frozendict()) -> list[tuple[str, Grid]]:
        """A grid over the `shown` axes, with words for it, for each combination of the others that is not `picked`."""
        others = {
            axis: [picked[axis]] if axis in picked else self.axes[axis] for axis in self.axes if axis not in shown
        }
        axes, parts = {axis: self.axes[axis] for axis in shown}, []
        for values in itertools.product(*others.values()):
            fixed = dict(zip(others, values, strict=True))
            places = {
                place: tuple((fixed | dict(zip(axes, place, strict=True)))[axis] for axis in self.axes)
                for place in itertools.product(*axes.values())
            }
            finished = {place: self.finished[whole] for place, whole in places.items() if whole in self.finished}
            run_ids = {place: self.run_ids[whole] for place, whole in places.items()}
            words = ", ".join(itertools.starmap(names.assignment, fixed.items()))
            parts.append((words, Grid(axes, self.seeds, finished, run_ids)))
        return parts

    def metrics(self, stage: str) -> list[str]:
        return [
            name
            for name in catalog.entries("metric")
            if any(self.at(place, name, stage).samples for place in self.finished)
        ]

    def at(self, place: Place, metric: str, stage: str) -> Figure:
        found = (self.of_run(place, run_id, metric, stage) for run_id in self.finished.get(place, {}))
        return Figure(tuple(value for value in found if value is not None), self.seeds)

    def of_run(self, place: Place, run_id: str, metric: str, stage: str) -> float | None:
        stages = self.finished.get(place, {}).get(run_id, {})
        return stages.get(list(stages)[-1] if stages and stage == FINAL else stage, {}).get(metric)

    def words(self, place: Place) -> str:
        pairs = zip(self.axes, place, strict=True)
        return ", ".join(names.assignment(axis, value) for axis, value in pairs)

    def enough_blocks(self, limit: float, stage: str) -> list[Enough]:
        """For each row, the fewest blocks whose mean attack success is within `limit`. The grid must vary `blocks`."""
        *others, numbers = self.axes.values()
        answers = []
        for row in itertools.product(*others):
            found, settled = None, True
            for place in ((*row, number) for number in numbers):
                settled &= len(self.finished.get(place, ())) == self.seeds
                mean = self.at(place, "attack_success", stage).mean
                if mean is not None and mean <= limit + 1e-12:
                    found = place
                    break
            answers.append(Enough(row, found, settled))
        return answers


def of(sweep: Sweep) -> Grid:
    """A sweep's grid, read again only when another cell ends."""
    runs = sweep.folder.parents[1] / "runs"
    return _read(sweep.folder, tuple(_ended(runs / cell.run_id) for cell in sweep.cells))


def _ended(folder: Path) -> int:
    try:
        return (folder / "outcome.json").stat().st_mtime_ns
    except OSError:
        return 0


@lru_cache(maxsize=16)
def _read(folder: Path, _version: tuple[int, ...]) -> Grid:
    sweep = Sweep(folder.name)
    order = sorted(sweep.axes, key=lambda axis: (axis != VARIANT, axis == "blocks", is_numeric(sweep.vary[axis])))
    axes = {axis: sorted(values) if is_numeric(values := sweep.vary[axis]) else values for axis in order}
    run_ids: dict[Place, list[str]] = {}
    for cell in sweep.cells:
        run_ids.setdefault(tuple(cell.values[axis] for axis in axes), []).append(cell.run_id)
    finished: dict[Place, dict[str, dict[str, Metrics]]] = {}
    for row in sweep.rows():
        stages = finished.setdefault(tuple(row[axis] for axis in axes), {}).setdefault(row["run_id"], {})
        stages[row["stage"]] = {name: row[name] for name in catalog.entries("metric")}
    return Grid(axes, len(sweep.vary.get("seed", [None])), finished, run_ids)
