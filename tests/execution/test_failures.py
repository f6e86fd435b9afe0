"""Whatever goes wrong, the run says why, can be resumed, and leaves the others whole."""

import errno
import os
import random
import subprocess
import sys
import time
from pathlib import Path

import pytest
import torch

from benchmarks.kill_worker import break_and_resume, finished_blocks, numbers, wait_for
from rda_core import LabError, open_run, pipeline
from rda_core.cli import main
from rda_core.execution import runner
from rda_core.store import disk, queue
from rda_core.store.run import all_runs


@pytest.fixture(scope="module")
def quick(tiny):
    return tiny(budget=0.2, attack_images=0, refinement="im")


@pytest.fixture(scope="module")
def unbroken(quick):
    return numbers(runner.train(quick))


def test_a_killed_worker_leaves_an_interrupted_run_that_resumes_to_the_same_numbers(unbroken, quick, home):
    def moment(run):
        wait_for(finished_blocks)
        time.sleep(random.Random(0).uniform(0, 0.1))

    run, kept = break_and_resume(quick, moment)
    assert kept >= 1
    assert numbers(run) == unbroken


def test_two_processes_launch_the_same_run_at_once(unbroken, quick, home):
    code = "import sys, rda_core; rda_core.run(rda_core.Experiment.model_validate_json(sys.argv[1]))"
    with subprocess.Popen([sys.executable, "-c", code, quick.model_dump_json()]) as other:
        wait_for(lambda: any(run.setup for run in all_runs()))
        runner.train(quick)
    assert other.returncode == 0
    assert [numbers(run) for run in all_runs()] == [unbroken, unbroken]


def test_a_full_disk_is_named_and_the_run_resumes_once_there_is_room(unbroken, quick, home, monkeypatch, capsys):
    write = Path.write_bytes

    def write_until_full(path, content):
        if len(finished_blocks()) >= 2:
            write(path, content[:100])
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        return write(path, content)

    with monkeypatch.context() as patch, pytest.raises(LabError, match=r"disk that holds .* is full"):
        patch.setattr(Path, "write_bytes", write_until_full)
        runner.train(quick)
    [run] = all_runs()
    assert (run.status, "is full" in queue.problem(run)) == ("failed", True)
    assert main(["runs", "resume", run.run_id]) == 0
    assert numbers(run) == unbroken


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (lambda: torch.empty(2**60, dtype=torch.uint8), "memory ran out"),
        (lambda: bytearray(2**60), "memory ran out"),
        (lambda: {}["key"], "unexpected KeyError.*error.txt"),
    ],
)
def test_other_failures_get_one_line(fault, message, quick, home, monkeypatch):
    monkeypatch.setattr(pipeline, "train", lambda *_: fault())
    with pytest.raises(LabError, match=message) as raised:
        runner.train(quick)
    [run] = all_runs()
    assert (run.status, queue.problem(run)) == ("failed", str(raised.value))


def test_a_nan_loss_is_named(quick, home):
    with pytest.raises(LabError, match=r"NaN.*learning rate"):
        runner.train(quick.changed(optimizer="sgd", learning_rate=10, weight_decay=1, budget=1))


def test_ctrl_c_cancels(quick, home):
    def press(_):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        runner.train(quick, watch=press)
    assert [run.status for run in all_runs()] == ["cancelled"]


def test_damage_to_a_runs_files_does_not_reach_the_next_run_through_the_cache(unbroken, quick, home):
    first = runner.train(quick)
    for path in (first.weights("vote")[1], first.folder / "stage-undefended.npz"):
        path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(LabError, match="damaged"):
        open_run(first.run_id).model("vote")
    assert numbers(runner.train(quick)) == unbroken


def test_deleting_and_cleaning_never_harm_a_run_that_shares_the_stages(unbroken, quick, home):
    first, second = runner.train(quick), runner.train(quick)
    assert disk.usage().runs < 0.75 * sum(path.stat().st_size for path in (home / "runs").rglob("*"))
    queue.delete(first)
    blocks = finished_blocks()
    disk.clean()
    assert finished_blocks() == blocks
    assert numbers(open_run(second.run_id)) == unbroken

    queue.delete(second)
    for entry in (home / "cache").iterdir():
        os.utime(entry, (0, 0))
    cleaned = []
    third = runner.train(quick, watch=lambda progress: progress.stage == "vote" and cleaned.append(disk.clean()))
    assert sum(cleaned) > 0  # The stages that the run had not reached went, from under it.
    assert numbers(third) == unbroken

    queue.delete(third)
    assert disk.usage().unused == disk.clean() > 0
    assert disk.usage().cache == 0
