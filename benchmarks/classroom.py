"""Time a class: preparing the lessons, then thirty students on every page while a run trains.

    python -m benchmarks.classroom                 from nothing, in a temporary folder
    python -m benchmarks.classroom --home FOLDER   keep the runs there; preparing is timed only if it is new

It listens and connects on 127.0.0.1 only.
"""

import argparse
import os
import random
import statistics
import subprocess
import tempfile
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks.dashboard import RDA
from benchmarks.tables import timed, write_table
from benchmarks.viewer import Viewer, shared
from rda_core.execution import sweeping
from rda_core.lessons import library
from rda_core.store import queue, sweeps
from rda_core.store.run import StoredRun

VIEWERS = 30
READING = (5.0, 15.0)  # Seconds that a student stays on a page.
Visit = tuple[str, dict[str, object]]


def prepare(home: Path) -> tuple[StoredRun, sweeps.Sweep]:
    """The lessons' runs, and a small sweep whose stages they have mostly trained."""
    new, start = not (home / "runs").exists(), time.monotonic()
    subprocess.run([*RDA, "lessons", "prepare"], check=True)
    seconds = time.monotonic() - start
    lessons, _ = library.lessons()
    readiness = library.Readiness.of(lessons.values())
    if new:
        write_table("preparing", ["Runs", "From an empty folder"], [[len(readiness.stored), f"{seconds:.0f} s"]])
    voting = lessons["3-median-of-means"].experiments
    grid = {"blocks": [voting[name].blocks for name in ("one", "few", "many")]}
    sweep = sweeps.find(voting["many"], grid) or sweeps.record(voting["many"], grid)
    sweeping.drive(sweep)
    return readiness.stored[voting["many"]], sweep


def visits(run: StoredRun, live: StoredRun, sweep: sweeps.Sweep, number: int) -> dict[str, Visit]:
    """Each viewer has an image of their own in the Inspector, so that no answer is in its cache."""
    finished: dict[str, object] = {"run": run.run_id}
    return {
        "Experiment, following the run": ("", {"run": live.run_id}),
        "Curves": ("curves", finished),
        "Features": ("features", finished | {"map": "PCA"}),
        "Votes": ("votes", finished),
        "Inspector": ("inspector", finished | {"image": number}),
        "What if": ("what_if", {"sweep": sweep.sweep_id}),
        "Lessons": ("lessons", {"lesson": "3-median-of-means", "step": 3, "revealed": 1}),
        "Data": ("data", {}),
        "Runs": ("runs", {}),
    }


def measure(home: Path) -> None:
    os.environ["RDA_HOME"] = str(home)
    run, sweep = prepare(home)
    alone, together, errors = defaultdict(list), defaultdict(list), []
    with shared(home) as (_, link):
        first = Viewer(link)
        for number in range(4):  # The first round loads the libraries and the models.
            for name, (page, query) in visits(run, run, sweep, VIEWERS + number).items():
                alone[name].append(timed(first.open, page, **query))
        first.leave()
        live = queue.submit(run.config.changed(model="convnet", budget=100, seed=random.randrange(2**32)))
        try:
            while live.status == "queued" or (live.status == "running" and live.setup is None):
                time.sleep(1)

            def attend(number: int) -> None:
                """All arrive at the same moment, and go through the pages each in an order of their own."""
                viewer, chance = Viewer(link), random.Random(number)
                pages = list(visits(run, live, sweep, number).items())
                for name, (page, query) in chance.sample(pages, len(pages)):
                    together[name].append(timed(viewer.open, page, **query))
                    viewer.stay(chance.uniform(*READING))
                viewer.leave()
                errors.extend(viewer.errors)

            with ThreadPoolExecutor(VIEWERS) as pool:
                list(pool.map(attend, range(VIEWERS)))
            if live.status != "running":
                errors.append(f"the run did not train throughout: it is {live.status}")
        finally:
            queue.delete(live)
    if errors := first.errors + errors:
        raise SystemExit("\n".join(errors))
    rows = [
        [name, *(f"{value:.2f} s" for value in (statistics.median(own[1:]), *_typical_and_worst(together[name])))]
        for name, own in alone.items()
    ]
    write_table("viewers", ["Page", "Alone, median", f"{VIEWERS} viewers, median", "Slowest"], rows)
    print(*(" | ".join(row) for row in rows), f"{sum(map(len, together.values()))} pages, no error", sep="\n")


def _typical_and_worst(seconds: list[float]) -> tuple[float, float]:
    return statistics.median(seconds), max(seconds)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--home", type=Path)
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        measure((parser.parse_args().home or Path(scratch)).absolute())
