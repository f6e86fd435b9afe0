"""The processes that make t-SNE and UMAP maps while pages stay quick: at most one for each method."""

import os
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path

from rda_core.errors import LabError
from rda_core.evaluation import projections
from rda_core.store import home
from rda_core.store.run import StoredRun

_Job = tuple[Path, str, int | None]
_lock = threading.Lock()
_busy: set[str] = set()
_failures: dict[_Job, str] = {}
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMBA_NUM_THREADS"), "1")


def request(run: StoredRun, method: str, block: int | None = None, then: str | None = None) -> str:
    """Start on the run's missing maps, unless the method is busy, so ask again. Gives any failure's cause.

    The maps of the method `then` follow.
    """
    job = (run.folder, method, block)

    def see_through() -> None:
        _make(job)
        if then:
            with suppress(LabError):  # The run was damaged meanwhile, which its page will say.
                request(run, then)

    with _lock:
        if job in _failures:
            return _failures[job]
        if method not in _busy and projections.missing(run, method, block):
            _busy.add(method)
            threading.Thread(target=see_through, name="mapping", daemon=True).start()
    return ""


def prepare(run: StoredRun) -> None:
    """Start on a finished run's maps, so that they are there when the Features page is opened."""
    if run.status == "done":
        if projections.missing(run, "tsne"):
            request(run, "tsne", None, "umap")
        else:
            request(run, "umap")


def forget_failures() -> None:
    _failures.clear()


def _make(job: _Job) -> None:
    folder, method, block = job
    try:
        ended = subprocess.run(
            [
                sys.executable,
                "-P",
                "-m",
                projections.__name__,
                folder.name,
                method,
                "" if block is None else str(block),
            ],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            env=os.environ | _ONE_THREAD | {"RDA_HOME": str(home.home()), "PYTHONUTF8": "1"},
        )
        if ended.returncode == 1 and ended.stderr.strip():
            _failures[job] = ended.stderr.strip().splitlines()[-1]
        elif ended.returncode:
            _failures[job] = "its process ended early: it was killed, or memory ran out"
    except OSError as error:
        _failures[job] = f"its process could not start ({error.strerror})"
    finally:
        _busy.discard(method)
