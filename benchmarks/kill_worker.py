"""Kill the worker at random moments, and check that the run resumes to the numbers of an unbroken one.

python -m benchmarks.kill_worker [--kills 20]
"""

import argparse
import os
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from unittest.mock import patch

from rda_core import Experiment
from rda_core.execution import runner
from rda_core.store import home, launch, queue
from rda_core.store.run import StoredRun, holding

EXPERIMENT = Experiment(poison_ratio=0.1, blocks=4, model="lenet5", epochs=1, refinement="im+pl", attack_images=16)
_PATIENCE = 300


def wait_for(condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + _PATIENCE
    while not condition():
        assert time.monotonic() < deadline, "waited too long"
        time.sleep(0.01)


@contextmanager
def killable_workers() -> Iterator[list[subprocess.Popen[bytes]]]:
    """The queue starts its worker as usual, but as a child whose handle is kept."""
    workers: list[subprocess.Popen[bytes]] = []

    def start(module: str, *arguments: str) -> None:
        workers.append(subprocess.Popen([sys.executable, "-m", module, *arguments]))

    try:
        with patch.object(launch, "detached", start):
            yield workers
    finally:
        for worker in workers:
            worker.kill()
            worker.wait()


def numbers(run: StoredRun) -> dict[str, Any]:
    """Everything that a run found: scores, curves, predictions and weights."""
    return {
        "scores": {stage: score.model_dump(exclude={"reused"}) for stage, score in run.scores.items()},
        "curves": sorted(point.model_dump_json() for point in run.curve()),
        "arrays": {stage: {k: v.tolist() for k, v in run.arrays(f"stage-{stage}").items()} for stage in run.scores},
        "weights": {stage: [path.read_bytes() for path in run.weights(stage)] for stage in run.scores},
    }


def finished_blocks() -> dict[Path, int]:
    return {path: path.stat().st_mtime_ns for path in home.folder("cache").glob("*/[0-9]*.safetensors")}


def break_and_resume(experiment: Experiment, moment: Callable[[StoredRun], None]) -> tuple[StoredRun, int] | None:
    """The resumed run and how many models it kept; None if it had ended before the moment came."""
    with killable_workers() as workers:
        run = queue.submit(experiment)
        wait_for((run.folder / "started").exists)
        moment(run)
        workers[0].kill()
        workers[0].wait()
    if run.status == "done":
        return None
    assert run.status == "interrupted", run.status
    kept = finished_blocks()
    with holding(run.run_id):
        run.requeue()
        runner.execute(run)
    assert kept.items() <= finished_blocks().items(), "a finished block was trained again"
    return run, len(kept)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=20)
    kills, chance = parser.parse_args().kills, random.Random(0)
    with tempfile.TemporaryDirectory() as folder:
        for name in ("warm-up", "unbroken"):
            os.environ["RDA_HOME"] = str(Path(folder, name))
            unbroken = runner.train(EXPERIMENT)
        assert unbroken.outcome is not None
        expected, length, done = numbers(unbroken), unbroken.outcome.seconds, 0
        while done < kills:
            os.environ["RDA_HOME"] = tempfile.mkdtemp(dir=folder)
            delay = chance.uniform(0, length)
            if resumed := break_and_resume(EXPERIMENT, lambda _: time.sleep(delay)):  # noqa: B023
                assert numbers(resumed[0]) == expected, "the numbers differ"
                done += 1
                print(f"{done:2}: killed at {delay:4.1f} s, kept {resumed[1]} models, same numbers", flush=True)


if __name__ == "__main__":
    main()
