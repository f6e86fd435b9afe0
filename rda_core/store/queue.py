"""Asking for work. The queue is the set of run folders that nobody has started, so it has no state to lose.

The host's single runs go first, then students' runs in turns, then sweeps. Another's long run gives way to the
host's: it goes back to the queue and later resumes from its finished stages and blocks.
"""

import os
import shutil
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

from filelock import FileLock

from rda_core.config import Experiment
from rda_core.errors import LabError
from rda_core.store import files, home, launch
from rda_core.store.records import Outcome
from rda_core.store.run import RUN_ID, StoredRun, all_runs, anchored, create, holding

RESUMABLE = ("interrupted", "cancelled", "failed")
INTERRUPTED = "the training process ended early: it was killed, memory ran out or the computer was turned off"
OVERRAN = "it overran a student's turn"
_HOST, _STUDENT, _SWEEP = range(3)
_NEARLY_DONE = 5.0  # Seconds. A run this close to its end is not asked to give way.
_STOP_WITHIN = 30.0


def locked() -> FileLock:
    """Held while a run enters or leaves the queue."""
    return FileLock(home.folder("locks") / "queue.lock")


def submit(experiment: Experiment, *, name: str = "", owner: str = "", sweep: str = "") -> StoredRun:
    """Queue a run, or share the queued or running one that has the same settings."""
    wanted = anchored(experiment).model_dump()
    with locked():
        live = (run for run in _unfinished() if run.status in ("queued", "running") and not run.cancelling)
        run = next((run for run in live if _asks_for(run, wanted)), None)
        if run is None:
            run = create(experiment, name=name, owner=owner, sweep=sweep)
        elif _rank(owner, sweep) < _rank_of(run):  # The shared run takes the better place of the two.
            files.write_json(run.folder / "run.json", run.request.model_dump() | {"owner": owner, "sweep": sweep})
            run = StoredRun(run.run_id)
        _make_way(run)
    wake()
    return run


def cancel(run: StoredRun) -> None:
    """Stop a run. A running one stops at its next step; one that has ended is left as it is."""
    with locked():
        status = run.status
        if status == "running":
            run.ask_to_stop()
        elif status == "queued":
            run.end(Outcome(status="cancelled", seconds=0))


def resume(run: StoredRun) -> None:
    """Queue a run that did not finish. Its finished stages and blocks are not trained again."""
    with locked():
        check_resumable(run)
        if run.status in RESUMABLE:
            run.requeue()
            _make_way(run)
    wake()


def check_resumable(run: StoredRun) -> None:
    if (status := run.status) in ("done", "damaged"):
        raise LabError(f"run {run.run_id} is {status}, so there is nothing to resume")


def delete(run: StoredRun) -> None:
    """Remove a run, stopping it first. Runs that share its stages keep their own links to the weights."""
    deadline = time.monotonic() + _STOP_WITHIN
    doomed = run.folder.with_name(f".deleted-{run.run_id}")
    while run.folder.exists():
        with locked(), holding(run.run_id) as free:
            try:
                if free:
                    run.folder.rename(doomed)
                    break
                run.ask_to_stop()
            except PermissionError:
                raise LabError(f"a file of run {run.run_id} is open in another program; close it first") from None
        if time.monotonic() > deadline:
            raise LabError(f"run {run.run_id} is still stopping; delete it again in a moment")
        time.sleep(0.1)
    shutil.rmtree(doomed, ignore_errors=True)


def waiting() -> list[StoredRun]:
    """The queued runs, in the order in which they will be trained."""
    runs = sorted(
        (run for run in _unfinished(started=False) if run.status == "queued"), key=lambda r: r.request.created
    )
    served = _served() if runs else {}
    ahead: Counter[str] = Counter()
    place = {}
    for run in runs:
        rank, owner = _rank_of(run), run.request.owner
        place[run.run_id] = (rank, ahead[owner], served.get(owner, 0.0)) if rank == _STUDENT else (rank, 0, 0.0)
        ahead[owner] += rank == _STUDENT
    return sorted(runs, key=lambda run: place[run.run_id])


def running() -> list[StoredRun]:
    """The runs that are training now, in the worker or in a terminal."""
    return [run for run in _unfinished() if run.status == "running"]


def wake() -> None:
    """Start the worker if work waits."""
    if waiting():
        launch.ensure_worker()


def find(experiment: Experiment, among: Sequence[StoredRun] = ()) -> StoredRun | None:
    """The newest finished run of these settings. Many searches `among` one `all_runs()` read each run once."""
    wanted = anchored(experiment).model_dump()
    return next((run for run in among or all_runs() if _asks_for(run, wanted) and run.status == "done"), None)


def problem(run: StoredRun) -> str:
    """Why a failed, interrupted or damaged run has no result; empty for any other."""
    try:
        _, outcome = run.request, run.outcome
        run.check_whole(outcome)
    except LabError as error:
        return str(error)
    if outcome:
        return outcome.message
    return INTERRUPTED if run.status == "interrupted" else ""


@contextmanager
def taking_next() -> Iterator[StoredRun | None]:
    """Hold the run whose turn it is. For the worker."""
    with ExitStack() as held:
        with locked():
            run = next((run for run in waiting() if held.enter_context(holding(run.run_id))), None)
            if run:
                with suppress(OSError):  # On a full disk, it is the run that should fail, with its message.
                    files.write_json(
                        home.home() / "turns.json",
                        {"run": run.run_id, "served": _served() | {run.request.owner: time.time()}},
                    )
        yield run


def _turns() -> dict[str, Any]:
    """The run that the worker took last, and when each owner last had a turn."""
    try:
        return dict(files.read_json(home.home() / "turns.json"))
    except OSError, ValueError:
        return {}


def _served() -> dict[str, float]:
    return dict(_turns().get("served", {}))


def _make_way(run: StoredRun) -> None:
    if _rank_of(run) != _HOST or run.status != "queued":
        return
    with suppress(LabError):
        other = StoredRun(_turns().get("run", ""))
        if other.status == "running" and _rank_of(other) != _HOST:
            progress = other.progress()
            if progress is None or progress.seconds_left is None or progress.seconds_left > _NEARLY_DONE:
                other.ask_to_give_way()


def _rank(owner: str, sweep: str) -> int:
    return _SWEEP if sweep else _STUDENT if owner else _HOST


def _rank_of(run: StoredRun) -> int:
    return _rank(run.request.owner, run.request.sweep)


def _asks_for(run: StoredRun, wanted: dict[str, Any]) -> bool:
    """A setting that is newer than the run counts as having been at its default."""
    try:
        config = run.request.config
    except LabError:
        return False
    return Experiment.model_construct(**config).model_dump() == wanted


def _unfinished(*, started: bool = True) -> list[StoredRun]:
    """The runs without an outcome, found without opening the others, since the idle worker asks often."""
    signs = ("outcome.json",) if started else ("outcome.json", "started")
    runs = []
    for entry in os.scandir(home.folder("runs")):
        if RUN_ID.fullmatch(entry.name) and not any(os.access(f"{entry.path}/{sign}", os.F_OK) for sign in signs):
            with suppress(LabError):  # Deleted meanwhile, or not a folder.
                runs.append(StoredRun(entry.name))
    return runs
