"""The processes that make t-SNE and UMAP maps while pages stay quick: for each method, one on request and
one that follows a run."""

import os
import subprocess
import sys
import threading
from pathlib import Path

from rda_core.evaluation import projections
from rda_core.store import home
from rda_core.store.run import StoredRun

_Job = tuple[Path, str, int | None]
_Slot = tuple[str, bool]
_lock = threading.Lock()
_busy: dict[_Slot, _Job] = {}
_failures: dict[_Job, str] = {}
_SETTINGS = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMBA_DISABLE_JIT", "PYTHONUTF8"), "1")
_NEAR_END = 30.0  # Seconds. A process that follows a run holds its memory until the run ends.


def request(run: StoredRun, method: str, block: int | None = None, follow: bool = False) -> str:
    """Start making the run's missing maps, and give the cause of any failure. Ask again while the method is busy.

    With `follow`, the stages still to come are mapped too, in the time that training leaves idle.
    """
    job, slot = (run.folder, method, block), (method, follow)
    with _lock:
        if job in _failures:
            return _failures[job]
        if slot not in _busy and (follow or projections.missing(run, method, block)):
            _busy[slot] = job
            threading.Thread(target=_make, args=(job, slot), name="mapping", daemon=True).start()
    return ""


def prepare(run: StoredRun) -> None:
    """Start on the maps of a run that is done or nearly so, so that they are there when Features is opened."""
    status = run.status
    progress = run.progress() if status == "running" else None
    ending = progress is not None and progress.seconds_left is not None and progress.seconds_left < _NEAR_END
    if ending or status == "done":
        for method in ("tsne", "umap"):
            # A follower will finish these. It may get no time at all, so a page that waits for a map does not defer.
            if _busy.get((method, True)) != (run.folder, method, None):
                request(run, method, None, ending)


def forget_failures() -> None:
    _failures.clear()


def _make(job: _Job, slot: _Slot) -> None:
    (folder, method, block), (_, follow) = job, slot
    arguments = [folder.name, method, "" if block is None else str(block), "follow" * follow]
    try:
        ended = subprocess.run(
            [sys.executable, "-P", "-m", projections.__name__, *arguments],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            env=os.environ | _SETTINGS | {"RDA_HOME": str(home.home())},
        )
        if ended.returncode == 1 and ended.stderr.strip():
            _failures[job] = ended.stderr.strip().splitlines()[-1]
        elif ended.returncode:
            _failures[job] = "its process ended early: it was killed, or memory ran out"
    except OSError as error:
        _failures[job] = f"its process could not start ({error.strerror})"
    finally:
        with _lock:
            del _busy[slot]
