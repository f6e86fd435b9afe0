"""Where lessons are, and whether the runs that they need are stored."""

import os
import shutil
import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path
from zipfile import is_zipfile

from rda_core import catalog
from rda_core.config import Experiment
from rda_core.data import inventory
from rda_core.data.classes import natural_order
from rda_core.errors import LabError
from rda_core.lessons import facts
from rda_core.lessons.lesson import Lesson, read
from rda_core.planning import cost
from rda_core.store import home, queue
from rda_core.store.run import StoredRun, all_runs, anchored
from rda_core.ui.shared import assets

QUEUED_AS = "lessons"  # They wait like a sweep's runs, so that a run asked for meanwhile goes first.
BUILT_IN = assets.ROOT / "assets" / "lessons"


def own_folder() -> Path:
    return home.home() / "lessons"


def lessons() -> tuple[dict[str, Lesson], list[str]]:
    """The lessons by file name, and what is wrong with any others. A teacher's file replaces ours of that name."""
    paths = {path.stem: path for folder in (BUILT_IN, own_folder()) for path in folder.glob("[!.]*.toml")}
    found, problems = {}, []
    for name, path in sorted(paths.items(), key=lambda item: natural_order(item[0])):
        try:
            found[name] = _read(path, path.stat().st_mtime_ns)
        except (LabError, OSError) as error:
            problems.append(str(error))
    return found, problems


@lru_cache(maxsize=256)
def _read(path: Path, _version: int) -> Lesson:
    return read(path)


def copy_built_in() -> list[Path]:
    """Put our lessons in the teacher's folder, leaving alone any that are there. Gives the new files."""
    folder = home.folder("lessons")
    missing = [path for path in sorted(BUILT_IN.glob("*.toml")) if not (folder / path.name).exists()]
    return [Path(shutil.copyfile(path, folder / path.name)) for path in missing]


@dataclass(frozen=True)
class Readiness:
    """Which of some lessons' runs are stored and whole. They are found by their settings alone."""

    stored: dict[Experiment, StoredRun]
    missing: list[Experiment]

    @classmethod
    def of(cls, lessons: Iterable[Lesson]) -> Readiness:
        wanted = dict.fromkeys(each for lesson in lessons for each in lesson.experiments.values())
        ids = _find(tuple(wanted), _ended())
        stored = {each: StoredRun(run_id) for each, run_id in ids.items() if _is_whole(run_id)}
        return cls(stored, [each for each in wanted if each not in stored])

    def runs(self, lesson: Lesson) -> dict[str, StoredRun]:
        return {name: self.stored[each] for name, each in lesson.experiments.items() if each in self.stored}

    def training(self) -> list[StoredRun]:
        """The missing runs that are running or queued."""
        wanted = [dict(anchored(each)) for each in self.missing]
        return [run for run in (*queue.running(), *queue.waiting()) if dict(run.config) in wanted] if wanted else []


@dataclass(frozen=True)
class Plan:
    """What is left to do for some lessons. A lesson with a problem holds up no other."""

    to_train: list[Experiment]
    seconds: float
    problems: list[str]

    @classmethod
    def of(cls, lessons: Mapping[str, Lesson]) -> Plan:
        """Read the data of the runs that are missing, and try the formulas on those that are stored."""
        readiness, to_train, problems = Readiness.of(lessons.values()), [], []
        for name, lesson in lessons.items():
            missing = [each for each in lesson.experiments.values() if each in readiness.missing]
            try:
                _seconds(tuple(missing))
                for step in () if missing else lesson.steps:
                    step.work_out(partial(facts.number, runs=readiness.runs(lesson)))
                to_train += missing
            except LabError as error:
                problems.append(f"{name}.toml: {error}")
        to_train = list(dict.fromkeys(to_train))
        return cls(to_train, _seconds(tuple(to_train)), problems)


def _seconds(experiments: tuple[Experiment, ...]) -> float:
    """The time to train these runs, less any whose data would first have to be downloaded. Raises LabError."""
    names = {name for each in experiments for name in (each.source, each.target)}
    states = {name: inventory.stock(name).state for name in names & catalog.entries("domain").keys()}
    here = tuple(each for each in experiments if "downloads" not in (states.get(each.source), states.get(each.target)))
    # The teacher's own files may change at any time.
    return _priced(here, int(time.monotonic() // 600)) if names == states.keys() else cost.of(here).seconds


@lru_cache(maxsize=64)
def _priced(experiments: tuple[Experiment, ...], _period: int) -> float:
    return cost.of(experiments).seconds


def _is_whole(run_id: str) -> bool:
    """Whether a finished run still has every file that a lesson may draw on."""
    try:
        run = StoredRun(run_id)
        stages = run.config.stages
        needed = {run.folder / f"{name}.npz" for name in ("test", "points", *(f"stage-{stage}" for stage in stages))}
        return (
            run.status == "done"
            and run.setup is not None
            and run.scores.keys() >= set(stages)
            and all(map(run.weights, stages))
            and all(map(is_zipfile, needed.union(run.folder.glob("features-*.npz"))))
        )
    except LabError:
        return False


def _ended() -> tuple[str, ...]:
    """A mark that changes whenever a run ends or goes."""
    marks = []
    for entry in os.scandir(home.folder("runs")):
        with suppress(OSError):
            marks.append(f"{entry.path} {Path(entry.path, 'outcome.json').stat().st_mtime_ns}")
    return tuple(marks)


@lru_cache(maxsize=64)
def _find(experiments: tuple[Experiment, ...], _version: tuple[str, ...]) -> dict[Experiment, str]:
    runs = all_runs()
    return {each: run.run_id for each in experiments if (run := queue.find(each, runs))}


def run_name(experiment: Experiment, lessons: Iterable[Lesson]) -> str:
    """A run's name, after the first lesson that uses it."""
    return next(
        f"{lesson.title}: {lesson.label(name)}"
        for lesson in lessons
        for name, each in lesson.experiments.items()
        if each == experiment
    )
