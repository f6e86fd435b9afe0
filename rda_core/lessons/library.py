"""Where lessons are, and whether the runs that they need are stored."""

import os
import shutil
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from rda_core.config import Experiment
from rda_core.errors import LabError
from rda_core.lessons.lesson import Lesson, read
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
    for name, path in sorted(paths.items()):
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
    """Runs are found by their settings alone, so those trained by an earlier version serve."""

    stored: dict[Experiment, StoredRun]
    missing: list[Experiment]

    @classmethod
    def of(cls, lessons: Iterable[Lesson]) -> Readiness:
        wanted = dict.fromkeys(each for lesson in lessons for each in lesson.experiments.values())
        ids = _find(tuple(wanted), _ended())
        stored = {each: StoredRun(run_id) for each, run_id in ids.items()}
        return cls(stored, [each for each in wanted if each not in stored])

    def runs(self, lesson: Lesson) -> dict[str, StoredRun]:
        return {name: self.stored[each] for name, each in lesson.experiments.items() if each in self.stored}

    def training(self) -> list[StoredRun]:
        """The missing runs that are running or queued."""
        wanted = [dict(anchored(each)) for each in self.missing]
        return [run for run in (*queue.running(), *queue.waiting()) if dict(run.config) in wanted] if wanted else []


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
    """After the first lesson that uses it."""
    return next(
        f"{lesson.title}: {lesson.label(name)}"
        for lesson in lessons
        for name, each in lesson.experiments.items()
        if each == experiment
    )
