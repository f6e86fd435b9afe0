"""What the person at this browser may see and do. Pages reach runs, the queue and paths only through here."""

from rda_core import catalog
from rda_core.config import Experiment
from rda_core.store import queue
from rda_core.store.run import StoredRun, all_runs


def is_host() -> bool:
    """Whether this person may delete, import, clean up and name the server's files."""
    return True


def runs() -> list[StoredRun]:
    """The runs that this person may see, newest first."""
    return all_runs()


def open_run(run_id: str) -> StoredRun:
    return StoredRun(run_id)


def domains() -> list[str]:
    """The sources and targets on offer. The host may also type a path."""
    return list(catalog.entries("domain"))


def check(experiment: Experiment) -> None:
    """Raise LabError if this person may not read these data or train these settings."""


def launch(experiment: Experiment, name: str = "") -> StoredRun:
    check(experiment)
    return queue.submit(experiment, name=name)


def may_steer(run: StoredRun) -> bool:
    """Whether this person may cancel or resume the run."""
    return True


def cancel(run: StoredRun) -> None:
    queue.cancel(run)


def resume(run: StoredRun) -> None:
    queue.resume(run)


def delete(run: StoredRun) -> None:
    queue.delete(run)
