"""Train one run and record how it ended. The command line, the worker and the cluster all come through here."""

import errno
import sys
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from rda_core.config import Experiment
from rda_core.data.pair import Pair
from rda_core.errors import Cancelled, LabError
from rda_core.store import home
from rda_core.store.records import Outcome, Progress
from rda_core.store.run import StoredRun, create, holding, new_id
lazy from rda_core import pipeline
lazy from rda_core.execution.notebook_progress import progress_bar
lazy from rda_core.result import Result

type Watch = Callable[[Progress], None]

# PyTorch and safetensors report these two failures only in the text of their own exception types.
_FULL_DISK = ("no space left", "not enough space", "quota exceeded")
_NO_MEMORY = ("out of memory", "can't allocate memory", "cannot allocate memory", "not enough memory", "bad_alloc")


def run(experiment: Experiment, *, name: str = "", watch: Watch | None = None) -> Result:
    """Train in this process and store the run. `watch` is called with each report of progress.

    In a notebook, progress is shown as a bar unless `watch` is given.
    """
    return Result(train(experiment, name=name, watch=watch or usual_watch()).run_id)


def usual_watch() -> Watch | None:
    """A progress bar in a notebook, and nothing elsewhere."""
    in_notebook = "IPython" in sys.modules and hasattr(sys.modules["IPython"].get_ipython(), "kernel")
    return progress_bar() if in_notebook else None


def train(experiment: Experiment, *, name: str = "", watch: Watch | None = None) -> StoredRun:
    """Store a new run and train it in this process."""
    run_id = new_id()
    with holding(run_id):
        stored = create(experiment, run_id, name=name)
        execute(stored, watch)
    return stored


def execute(stored: StoredRun, watch: Watch | None = None, pair: Pair | None = None) -> None:
    """Train a run that the caller holds. Raises LabError or Cancelled, after recording it, unless the run is done."""
    with recording(stored):
        pipeline.train(stored, watch, pair)


@contextmanager
def recording(stored: StoredRun) -> Iterator[None]:
    """Mark a held run as started, and write its outcome however the block ends."""
    start = time.monotonic()
    reserve = stored.folder / ".reserve"  # Freed at the end, so that even a full disk has room for the outcome.

    def end(**outcome: str) -> None:
        reserve.unlink(missing_ok=True)
        stored.end(Outcome.model_validate(outcome | {"seconds": time.monotonic() - start}))

    try:
        stored.begin()
        reserve.write_bytes(bytes(16_384))
        yield
        end(status="done")
    except Cancelled, KeyboardInterrupt:
        if stored.gives_way:
            stored.requeue()
        else:
            end(status="cancelled")
        raise
    except Exception as error:
        message = explain(error)
        with suppress(OSError):
            if message is None:
                details = stored.folder / "error.txt"
                message = f"unexpected {error!r:.300}; the details are in {details}"
                details.write_text(traceback.format_exc(), encoding="utf-8")
        with suppress(OSError):  # Without an outcome the run shows as interrupted, and can still be resumed.
            end(status="failed", message=str(message))
        raise LabError(message) from error


def explain(error: BaseException) -> str | None:
    """One line for a failure that the user can cure; None for a fault in the code."""
    if isinstance(error, LabError):
        return str(error)
    text = str(error).lower()
    file = getattr(error, "filename", None)
    elsewhere = file and not Path(str(file)).is_relative_to(home.home())
    if not elsewhere and (getattr(error, "errno", None) == errno.ENOSPC or any(sign in text for sign in _FULL_DISK)):
        return (
            f"the disk that holds {home.home()} is full; free some space (`rda runs clean` empties the unused cache) "
            "and resume the run"
        )
    if isinstance(error, MemoryError) or any(sign in text for sign in _NO_MEMORY):
        return "memory ran out; close other programs and resume the run, or lower batch_size or image_size"
    if isinstance(error, PermissionError):
        return f"no permission to use {error.filename}"
    if isinstance(error, OSError) and error.strerror:
        return f"{file}: {error.strerror}" if file else f"{error.strerror}, while working in {home.home()}"
    return None
