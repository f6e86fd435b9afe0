"""The detached process that trains queued runs, one at a time. `rda_core.store.launch` starts it."""

import gc
import sys
import time
from contextlib import suppress
from importlib import import_module

from rda_core.errors import Cancelled, LabError
from rda_core.execution.allocator import keep_freed_memory
from rda_core.execution.runner import execute
from rda_core.store import home, launch, queue
from rda_core.store.priority import step_back
from rda_core.store.run import holding

WARM_SECONDS = 600  # How long an idle worker stays, so that the next run need not wait for PyTorch to load.
_LOOK_EVERY = 0.15


def _train_next() -> bool:
    with holding("training") as turn:  # A worker that is being replaced may still be finishing its run.
        if not turn:
            return False
        with queue.taking_next() as run:
            if run is None:
                return False
            with suppress(LabError, Cancelled):  # Both are recorded in the run.
                execute(run)
    gc.collect()
    return run.status != "queued"  # It gave way, or the disk took no mark of it: pause rather than spin.


def _serve(signature: str) -> None:
    with suppress(Exception):  # A broken installation is reported by the first run, where the user will see it.
        import_module("rda_core.pipeline")
    last_work = time.monotonic()
    while launch.is_wanted(signature) and time.monotonic() - last_work < WARM_SECONDS:
        if queue.waiting() and _train_next():
            last_work = time.monotonic()
        else:
            time.sleep(_LOOK_EVERY)


def main(signature: str) -> None:
    step_back()
    keep_freed_memory()
    while launch.is_wanted(signature):
        with holding(launch.presence(signature)) as alone:
            if not alone:
                return
            _serve(signature)
        # Whoever queued a run just before the lock was let go saw a live worker and started none, so look again.
        if not home.home().exists() or not queue.waiting():
            return


if __name__ == "__main__":
    main(sys.argv[1])
