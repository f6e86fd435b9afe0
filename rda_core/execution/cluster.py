"""Training runs on a Dask cluster. The images go out and the run's archive comes back, so no disk is shared."""

import io
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import torch

from rda_core import catalog
from rda_core.config import Experiment
from rda_core.data.load import load_pair
from rda_core.data.pair import Pair
from rda_core.errors import Cancelled, LabError
from rda_core.execution import runner
from rda_core.store import archive, code_hash, queue
from rda_core.store.records import Progress
from rda_core.store.run import StoredRun, create, holding, new_id

try:
    import distributed
    from dask.system import CPU_COUNT
except ImportError:
    raise LabError('cluster: Dask is not installed; add it with `pip install "dask[distributed]"`') from None

IN_FLIGHT = 64  # Runs handed to the scheduler at a time, and so the most workers that one sweep keeps busy.
_CONNECT_SECONDS = 10
_LOOK_EVERY = 1.0
_ATTEMPTS = 3
_ONE_AT_A_TIME = threading.Lock()  # A run fills the cores itself, however many threads Dask gave its worker.


@contextmanager
def connected(address: str) -> Iterator[Callable[[StoredRun], None]]:
    """Give the cluster's counterpart of `runner.execute`."""
    try:
        client = distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError) as error:
        raise LabError(f"cluster: no Dask scheduler answers at {address!r} ({error})") from None
    with client:
        yield _Dispatcher(client).execute


class _Dispatcher:
    def __init__(self, client: Any) -> None:
        self._client = client
        self._sent: dict[str, Any] = {}
        self._sending = threading.Lock()

    def execute(self, run: StoredRun) -> None:
        with runner.recording(run):
            for attempt in range(1, _ATTEMPTS + 1):
                try:
                    packed = self._train(run)
                    break
                except distributed.KilledWorker:
                    raise LabError("it killed each worker that tried it; most likely memory ran out") from None
                except distributed.client.FutureCancelledError as error:  # The only copy of the images was lost.
                    if attempt == _ATTEMPTS or self._client.status != "running":
                        raise LabError(f"cluster: the scheduler dropped the run ({error.reason})") from None
            archive.extract(io.BytesIO(packed), run.folder, leaving=("run.json", "outcome.json"))

    def _train(self, run: StoredRun) -> bytes:
        run.append("progress.jsonl", Progress(stage="data", message="On the cluster", fraction=0, seconds=0))
        images = self._images(run)
        future = self._client.submit(
            train_here, run.request.config, images, _code(), torch.get_num_threads(), pure=False
        )
        while True:
            with suppress(TimeoutError):
                return bytes(future.result(timeout=_LOOK_EVERY))
            if run.asked_to_stop:
                future.cancel()
                raise Cancelled

    def _images(self, run: StoredRun) -> Any:
        """Send each pair of domains once. Workers then copy it from each other."""
        name = run.config.data_key
        with self._sending:
            while name not in self._sent or self._sent[name].status != "finished":
                if run.asked_to_stop:
                    raise Cancelled
                if self._client.status != "running":
                    raise LabError("cluster: the connection to the scheduler was lost")
                with suppress(TimeoutError):  # No worker has joined yet: a batch system may take its time.
                    self._client.wait_for_workers(1, timeout=_LOOK_EVERY)
                    self._sent[name] = self._client.scatter([load_pair(run.config)], hash=False)[0]
            return self._sent[name]


def _code() -> str:
    own = (entry for entry in catalog.every_entry() if entry.path and not entry.plugin)
    return code_hash.of("rda_core.pipeline", *sorted({entry.path.partition(":")[0] for entry in own}))


def train_here(config: dict[str, Any], pair: Pair, code: str, threads: int) -> bytes:
    """What a Dask worker does: an ordinary run in its own RDA_HOME, of which it keeps only the cached stages."""
    if code != _code():
        raise LabError("cluster: a worker has another version of RDA Lab; install the same one on every machine")
    worker = distributed.get_worker()
    key, run_id, packed = worker.get_current_task(), new_id(), io.BytesIO()

    def watch(_: Progress) -> None:
        task = worker.state.tasks.get(key)
        if task is None or task.state == "cancelled":
            raise Cancelled

    with _ONE_AT_A_TIME:
        torch.set_num_threads(min(threads, CPU_COUNT))  # Dask sets one, and the count changes float sums.
        run = None
        try:
            with holding(run_id):
                run = create(Experiment(**config), run_id)
                runner.execute(run, watch, pair)
            archive.pack(run, packed)
        finally:
            if run and not (run.folder / "error.txt").exists():
                queue.delete(run)
    return packed.getvalue()
