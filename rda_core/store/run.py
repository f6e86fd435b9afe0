"""One run's folder: reading it, and the lock that tells a live run from a dead one.

run.json, setup.json, scores.json, outcome.json, progress.jsonl, curves.jsonl    see `records`
test.npz              images, labels (if known), triggered (if the attack has a trigger); uint8 NCHW
blocks.npz            size (K), poisoned (K), class_counts (K, C): each block's source images
stage-NAME.npz        clean, confidence (N), votes (K, N); with a trigger, triggered and triggered_votes;
                      with attacks, attacked (test indices) and robust; with a certificate, radius (N)
points.npz            the P points of the feature plots: images, kind (index into POINT_KINDS), label (the true
                      class, -1 if unknown), index (into the source or the test split)
features-NAME.npz     joint (P, D): all blocks concatenated; blocks (B, P, D): the first B blocks singly (both
                      reduced by PCA); prediction (P); block_predictions (B, P); adversarial: this stage's own
                      images for the adversarial points, in order
audit.npz             the whole source, most suspicious first: index, label, poisoned (the true mask), names (for
                      users' files), baseline-NAME and the columns of `detection.exhibits`, with its pictures;
                      images, for the ranks in pictured; target_index, target_images. audit.json: see `records`
weights/NAME/K.safetensors
"""

import os
import re
import secrets
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import Any, Self
from zipfile import BadZipFile

from filelock import FileLock, Timeout
from pydantic import BaseModel, TypeAdapter

from rda_core import catalog
from rda_core.config import MAX_BLOCKS, Experiment
from rda_core.errors import LabError
from rda_core.store import files, home
from rda_core.store.records import (
    FORMAT,
    Audit,
    CurvePoint,
    Metrics,
    Outcome,
    Progress,
    Request,
    Setup,
    StageScore,
    Status,
)

RUN_ID = re.compile(r"[\w-]{1,64}")
_REQUEST, _SETUP, _OUTCOME = TypeAdapter(Request), TypeAdapter(Setup), TypeAdapter(Outcome)
_SCORES, _PROGRESS, _POINT = TypeAdapter(dict[str, StageScore]), TypeAdapter(Progress), TypeAdapter(CurvePoint)
_RESULT = re.compile(
    r"(setup|scores|audit|test|blocks|points|(stage|features)-.*)\.(json|npz)|weights/.*/\d+\.safetensors"
)
_AUDIT = TypeAdapter(Audit)


class StoredRun:
    """A view of a run folder. Properties read the disk afresh, so they follow a run that is training."""

    def __init__(self, run_id: str) -> None:
        self.run_id = run_id
        self.folder = home.home() / "runs" / run_id
        if not RUN_ID.fullmatch(run_id) or not self.folder.is_dir():
            raise LabError(f"there is no run {run_id!r}; `rda runs` lists them")

    @classmethod
    def at(cls, folder: Path, run_id: str) -> Self:
        """The run in a folder, wherever that is and without looking at it."""
        run = cls.__new__(cls)
        run.run_id, run.folder = run_id, folder
        return run

    @cached_property
    def request(self) -> Request:
        request = self._read("run.json", _REQUEST)
        if request is None:
            raise self._damaged("run.json")
        if request.format > FORMAT:
            raise LabError(
                f"run {self.run_id} was stored by a newer RDA Lab (format {request.format}); upgrade to open it"
            )
        return request

    @cached_property
    def config(self) -> Experiment:
        """The settings as asked for. Not validated again, so that a run opens without its plugins or its data."""
        return Experiment.stored(self.request.config, self.request.stages)

    @property
    def setup(self) -> Setup | None:
        return self._read("setup.json", _SETUP)

    @property
    def settings(self) -> Experiment:
        """The settings as used, with the automatic ones filled in once the data has been read."""
        setup = self.setup
        return Experiment.stored(setup.settings, self.request.stages) if setup else self.config

    @property
    def outcome(self) -> Outcome | None:
        return self._read("outcome.json", _OUTCOME)

    @property
    def scores(self) -> dict[str, StageScore]:
        """The stages scored so far, in order."""
        return self._read("scores.json", _SCORES) or {}

    @property
    def audit(self) -> Audit | None:
        """None unless the run has been audited."""
        return self._read("audit.json", _AUDIT) if self.has("audit") else None

    @property
    def stages(self) -> dict[str, Metrics]:
        return {stage: score.metrics for stage, score in self.scores.items()}

    @property
    def metrics(self) -> Metrics:
        """The last stage's metrics; empty until that stage is scored."""
        return self.stages.get(self.config.stages[-1], {})

    @property
    def status(self) -> Status:
        try:
            _ = self.request
            if outcome := self.outcome:
                self.check_whole(outcome)
                return outcome.status
            started = (self.folder / "started").exists()
            if is_held(self.run_id):
                return "running"
            if outcome := self.outcome:  # It ended between the two looks.
                return outcome.status
        except LabError:
            return "damaged"
        return "interrupted" if started else "queued"

    def check_whole(self, outcome: Outcome | None) -> None:
        """Raise LabError if the run finished, and has since lost one of its results."""
        if outcome and outcome.status == "done":
            for name in sorted(
                set(self._needed() if outcome.files is None else outcome.files).difference(self._results())
            ):
                raise self._damaged(name)

    def _needed(self) -> list[str]:
        """The files that every finished run has. They stand in where its outcome has no list."""
        names = ["setup.json", "scores.json", "test.npz"]
        for stage, score in self.scores.items():
            stacked = self.request.stages and len(self.weights(stage)) == 1  # A frozen encoder's heads share a file.
            count = 1 if stacked else min(score.members, MAX_BLOCKS)
            names += [f"stage-{stage}.npz", *(f"weights/{stage}/{at:04d}.safetensors" for at in range(count))]
        return names

    def _results(self) -> list[str]:
        names = (
            Path(folder, name).as_posix()[len(self.folder.as_posix()) + 1 :]
            for folder, _, inside in os.walk(self.folder)
            for name in inside
        )
        return [name for name in names if _RESULT.fullmatch(name)]

    def progress(self) -> Progress | None:
        lines = self._lines("progress.jsonl")
        return self._parse("progress.jsonl", lines[-1], _PROGRESS) if lines else None

    def curve(self) -> list[CurvePoint]:
        """Every probe point so far. A later line replaces an earlier one for the same place."""
        points = (self._parse("curves.jsonl", line, _POINT) for line in self._lines("curves.jsonl"))
        return list({(point.stage, point.block, point.position): point for point in points}.values())

    def has(self, name: str) -> bool:
        return (self.folder / f"{name}.npz").exists()

    def arrays(self, name: str) -> files.Arrays:
        try:
            return files.read_arrays(self.folder / f"{name}.npz")
        except OSError, ValueError, EOFError, BadZipFile:
            raise self._damaged(f"{name}.npz") from None

    def weights(self, stage: str) -> list[Path]:
        return sorted((self.folder / "weights" / stage).glob("[0-9]*.safetensors"))

    def summary(self) -> dict[str, Any]:
        """What `rda run --json` prints."""
        return {
            "run_id": self.run_id,
            "config": self.settings.model_dump(),
            "metrics": self.metrics,
            "stages": self.stages,
            "label_free_scores": {stage: score.label_free_score for stage, score in self.scores.items()},
            "notes": [note for score in self.scores.values() for note in score.notes],
            "reused": {stage: score.reused for stage, score in self.scores.items()},
            "audit": self.audit_summary(),
        }

    def audit_summary(self) -> dict[str, Any] | None:
        """What `rda audit --json` prints; None without an audit."""
        if (audit := self.audit) is None:
            return None
        return {"run_id": self.run_id} | audit.model_dump(exclude={"source_digest", "untested"})

    def ask_to_stop(self) -> None:
        (self.folder / "cancel").touch()

    def ask_to_give_way(self) -> None:
        (self.folder / "give-way").touch()

    @property
    def cancelling(self) -> bool:
        return (self.folder / "cancel").exists()

    @property
    def gives_way(self) -> bool:
        """Whether the run is to stop only so that a more urgent one can go first."""
        return (self.folder / "give-way").exists() and not self.cancelling

    @property
    def asked_to_stop(self) -> bool:
        return self.cancelling or self.gives_way

    def append(self, name: str, record: BaseModel) -> None:
        with (self.folder / name).open("a", encoding="utf-8") as log:
            log.write(record.model_dump_json() + "\n")

    def begin(self) -> None:
        """Mark the run as started, clearing what an earlier attempt logged. The caller holds the run."""
        (self.folder / "started").touch()
        for name in ("outcome.json", "progress.jsonl", "curves.jsonl"):
            files.remove(self.folder / name)

    def end(self, outcome: Outcome) -> None:
        kept = sorted(self._results()) if outcome.status == "done" else []
        files.write_json(self.folder / "outcome.json", outcome.model_dump() | {"files": kept})

    def requeue(self) -> None:
        """Make a run that has stopped count as queued again."""
        for name in ("cancel", "give-way", "error.txt", "progress.jsonl", "started", "outcome.json"):
            files.remove(self.folder / name)

    def _read[T](self, name: str, shape: TypeAdapter[T]) -> T | None:
        try:
            return self._parse(name, (self.folder / name).read_bytes(), shape)
        except FileNotFoundError:
            return None

    def _lines(self, name: str) -> list[bytes]:
        try:
            return (self.folder / name).read_bytes().split(b"\n")[:-1]  # The last line may be half written.
        except FileNotFoundError, PermissionError:  # Windows gives the second while the file is being deleted.
            return []

    def _parse[T](self, name: str, text: bytes, shape: TypeAdapter[T]) -> T:
        try:
            return shape.validate_json(text)
        except ValueError:
            raise self._damaged(name) from None

    def _damaged(self, name: str) -> LabError:
        return LabError(f"run {self.run_id} is damaged: {name} is missing or unreadable")


def new_id() -> str:
    return f"{time.strftime('%y%m%d-%H%M%S')}-{secrets.token_hex(3)}"


def anchored(experiment: Experiment) -> Experiment:
    """The same settings with absolute paths, because the worker may have been started in another folder."""
    paths = {}
    for side in ("source", "target"):
        name = getattr(experiment, side)
        with suppress(OSError, RuntimeError):  # No path at all: reading the data will say so.
            path = Path(name.strip().strip('"')).expanduser().absolute()
            if name not in catalog.entries("domain") and (path.exists() or any(map(Path.is_file, path.parents))):
                paths[side] = str(path)
    return experiment.model_copy(update=paths)


def create(
    experiment: Experiment, run_id: str | None = None, *, name: str = "", owner: str = "", sweep: str = ""
) -> StoredRun:
    """Make a run folder. It counts as queued until someone holds it, so hold the id first to train it yourself."""
    run_id = run_id or new_id()
    versions = {package: version(package) for package in ("rda-lab", "torch", "numpy")} | {
        "python": sys.version.split()[0]
    }
    request = Request(
        format=FORMAT,
        created=time.time(),
        config=anchored(experiment).model_dump(),
        versions=versions,
        name=name,
        owner=owner,
        sweep=sweep,
        stages=experiment.stages,
        plugins=catalog.plugin_modules(),
    )
    scratch = home.folder("runs") / f".{run_id}"
    files.write_json(scratch / "run.json", request.model_dump())
    scratch.rename(scratch.with_name(run_id))
    return StoredRun(run_id)


def all_runs() -> list[StoredRun]:
    """Every run, newest first."""
    folder = home.folder("runs")
    names = sorted((entry.name for entry in os.scandir(folder) if entry.is_dir()), reverse=True)
    return [StoredRun.at(folder / name, name) for name in names if RUN_ID.fullmatch(name)]


def _try_lock(name: str) -> FileLock | None:
    lock = FileLock(home.folder("locks") / f"{name}.lock", thread_local=False)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        return None
    return lock


def _turn() -> FileLock:
    """Looking at a lock means taking it for a moment, so lookers take turns, or they would see each other."""
    return FileLock(home.folder("locks") / "turn.lock")


@contextmanager
def holding(name: str) -> Iterator[bool]:
    """Hold a name, such as a run's id, while this process lives. Gives False if someone else holds it."""
    with _turn():
        lock = _try_lock(name)
    try:
        yield lock is not None
    finally:
        if lock:
            lock.release()


def is_held(name: str) -> bool:
    with _turn():
        lock = _try_lock(name)
        if lock:
            lock.release()
    return lock is None
