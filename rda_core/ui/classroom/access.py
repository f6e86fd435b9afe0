"""What the person at this browser may see and do. Pages reach runs, the queue and paths only through here."""

import threading
from functools import lru_cache
from pathlib import Path

import streamlit as st

from rda_core import catalog
from rda_core.analysis import text
from rda_core.config import Experiment
from rda_core.data import uploads
from rda_core.errors import LabError
from rda_core.store import queue
from rda_core.store.run import StoredRun, all_runs
from rda_core.store.sweeps import Sweep, all_sweeps
from rda_core.ui.classroom import gate, limits

_SHARED = "shared"  # A file that marks a run which more than one person has asked for.
_counting = threading.Lock()


def _viewer() -> str:
    """The name under which this person owns runs."""
    if gate.classroom is None:
        return gate.HOST
    if (viewer := gate.classroom.viewer(st.context.cookies)) is None:
        raise LabError("Open the link that your teacher gave you.")
    return viewer


def is_host() -> bool:
    """Whether this person may delete, import, clean up, start sweeps and name the server's files."""
    return _viewer() == gate.HOST


def require_host(action: str) -> None:
    if not is_host():
        raise LabError(f"Only the teacher can {action}.")


def problem(run: StoredRun) -> str:
    """What stopped a run. The cause may name the server's files, so students only learn whom to ask."""
    cause = queue.problem(run)
    return "your teacher can see why" if cause and not is_host() and not cause.startswith(queue.OVERRAN) else cause


def students_link() -> str | None:
    """The students' secret link; None unless the dashboard is shared."""
    return gate.classroom.link(gate.classroom.keys.students) if gate.classroom else None


def may_see(run: StoredRun) -> bool:
    try:
        return is_host() or _is_public(run.folder)
    except LabError:
        return False


@lru_cache(maxsize=20_000)
def _is_public(folder: Path) -> bool:
    return limits.is_public(StoredRun(folder.name).config)


def runs() -> list[StoredRun]:
    """The runs that this person may see, newest first."""
    return all_runs() if is_host() else [run for run in all_runs() if may_see(run)]


def open_run(run_id: str) -> StoredRun:
    run = StoredRun(run_id)
    if not may_see(run):
        raise LabError(f"there is no run {run_id!r}; `rda runs` lists them")
    return run


def sweeps() -> list[Sweep]:
    """The sweeps that this person may see, newest first."""
    return [sweep for sweep in all_sweeps() if is_host() or _all_public(sweep)]


def _all_public(sweep: Sweep) -> bool:
    varied = [{side: name} for side in ("source", "target") for name in sweep.vary.get(side, ())]
    changes = ({}, *varied, *sweep.request.variants.values())
    return all(limits.is_public(sweep.base.model_copy(update=change)) for change in changes)


def domains() -> list[str]:
    """The sources and targets on offer. The host may also type a path."""
    return [*catalog.entries("domain"), *map(str, uploads.stored())] if is_host() else limits.domains()


def check(experiment: Experiment) -> None:
    """Raise LabError if this person may not read these data or train these settings."""
    if not is_host():
        limits.check(experiment)


def launch(experiment: Experiment, name: str = "") -> StoredRun:
    """Queue a run for this person.

    Students' runs have no names, since a name would show on the projector. A finished run serves them as it is.
    """
    check(experiment)
    viewer = _viewer()
    if viewer == gate.HOST:
        return queue.submit(experiment, name=name)
    with _counting:
        if finished := queue.find(experiment):
            return finished
        live = [*queue.running(), *queue.waiting()]
        same = next((run for run in live if dict(run.config) == dict(experiment) and not run.cancelling), None)
        if same is None:
            _check_room(viewer, live)
        elif same.request.owner != viewer:
            (same.folder / _SHARED).touch()
        return queue.submit(experiment, owner=viewer)


def _check_room(viewer: str, live: list[StoredRun]) -> None:
    owners = [run.request.owner for run in live if run.request.owner != gate.HOST]
    if owners.count(viewer) >= limits.RUNS_EACH:
        raise LabError(f"You have {text.count(limits.RUNS_EACH, 'run')} in the queue. Wait for one, or cancel one.")
    if len(owners) >= limits.RUNS_IN_ALL:
        raise LabError("The queue is full. Look at a finished run, and try again in a few minutes.")


def may_steer(run: StoredRun) -> bool:
    """Whether this person may cancel or resume the run. A student may not stop one that others wait for too."""
    if is_host():
        return True
    return may_see(run) and StoredRun(run.run_id).request.owner == _viewer() and not (run.folder / _SHARED).exists()


def cancel(run: StoredRun) -> None:
    if not may_steer(run):
        require_host("cancel someone else's run")
    queue.cancel(run)


def resume(run: StoredRun) -> None:
    if not may_steer(run):
        require_host("resume someone else's run")
    with _counting:
        if not is_host():
            _check_room(_viewer(), [*queue.running(), *queue.waiting()])
        queue.resume(run)


def delete(run: StoredRun) -> None:
    require_host("delete runs")
    queue.delete(run)
