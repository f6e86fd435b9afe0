"""Train a sweep's cells from this process: here, one after another, or on a cluster."""

import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

from rda_core.errors import Cancelled, LabError
from rda_core.execution.runner import Watch, execute
from rda_core.store import queue
from rda_core.store.run import StoredRun, holding
from rda_core.store.sweeps import Cell, Sweep
from rda_core.training.waiting import results
lazy from rda_core.execution import cluster


def drive(sweep: Sweep, watch: Watch | None = None, ended: Callable[[Cell], None] = lambda cell: None) -> None:
    """Train the unfinished cells. One that fails does not stop the others. `ended` is called after each."""

    def step(cell: Cell, train: Callable[[StoredRun], None]) -> None:
        with ExitStack() as held:
            with queue.locked():
                if sweep.asked_to_stop or cell.status == "done" or not held.enter_context(holding(cell.run_id)):
                    return
                run = sweep.prepare(cell)
                run.requeue()
            with suppress(LabError, Cancelled):  # Both are recorded in the run.
                train(run)
        ended(cell)

    with holding(sweep.sweep_id) as alone:
        if not alone:
            raise LabError(f"sweep {sweep.sweep_id} is already running in another process")
        (sweep.folder / "starting").unlink(missing_ok=True)
        if not sweep.request.cluster:
            for cell in sweep.unfinished():
                step(cell, lambda run: execute(run, watch))
            return

        with cluster.connected(sweep.request.cluster) as train, ThreadPoolExecutor(cluster.IN_FLIGHT) as pool:
            try:
                results([pool.submit(step, cell, train) for cell in sweep.unfinished()])
            except KeyboardInterrupt:
                sweep.stop()
                raise


def main(sweep_id: str) -> None:
    """The detached process behind a cluster sweep that the dashboard asked for."""
    sweep = Sweep(sweep_id)
    try:
        drive(sweep)
    except LabError as error:
        (sweep.folder / "problem.txt").write_text(str(error), encoding="utf-8")


if __name__ == "__main__":
    main(sys.argv[1])
