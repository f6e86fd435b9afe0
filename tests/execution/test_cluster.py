"""A real Dask scheduler and two workers, as processes on loopback with a home and a working folder each."""

import json
import os
import socket
import subprocess
import sys
from contextlib import ExitStack

import pytest

from benchmarks.kill_worker import numbers, wait_for
from rda_core import Experiment
from rda_core.execution import runner
from rda_core.store import sweeps

pytest.importorskip("distributed", reason="the cluster extra is not installed")


@pytest.fixture
def dask(tmp_path):
    """dask(name, *arguments) starts the `dask` command in a folder of that name."""
    with ExitStack() as processes:

        def start(name, *arguments):
            (tmp_path / name).mkdir()
            command = [sys.executable, "-m", "dask", *arguments, "--host", "127.0.0.1", "--no-dashboard"]
            command += ["--dashboard-address", "127.0.0.1:0"]
            environment = os.environ | {"RDA_HOME": str(tmp_path / name / "home"), "OMP_NUM_THREADS": "1"}
            process = processes.enter_context(subprocess.Popen(command, cwd=tmp_path / name, env=environment))
            processes.callback(process.kill)
            return process

        yield start


@pytest.mark.slow
def test_a_sweep_on_a_cluster_equals_the_local_one_although_a_worker_is_killed(dask, tiny, home, tmp_path):
    found = tmp_path / "scheduler.json"
    dask("scheduler", "scheduler", "--port", "0", "--scheduler-file", str(found))
    wait_for(lambda: found.exists() and found.read_text().endswith("}"))
    address = json.loads(found.read_text())["address"]
    base = tiny(budget=0.1, attack_images=0)

    doomed = dask("first", "worker", address, "--nthreads", "1", "--no-nanny")
    sweep = sweeps.submit(base, {"blocks": [2, 3]}, cluster=address)
    wait_for(lambda: list((tmp_path / "first").glob("home/runs/*/started")) or sweep.status != "running")
    dask("second", "worker", address, "--nthreads", "1", "--no-nanny")
    doomed.kill()  # In the middle of a run, and with the only copy of the images.
    wait_for(lambda: sweep.status != "running")

    assert (sweep.status, sweep.problem) == ("done", "")
    assert not (home / "cache").exists()
    assert not (tmp_path / "second/home/data").exists()
    for cell in sweep.cells:
        assert numbers(cell.run) == numbers(runner.train(base.changed(**cell.values)))


def test_an_address_without_a_scheduler_is_named(home, monkeypatch):
    from rda_core.execution import cluster, sweeping

    monkeypatch.setattr(cluster, "_CONNECT_SECONDS", 0.2)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        sweep = sweeps.record(Experiment(), {"seed": [0]}, cluster=f"tcp://127.0.0.1:{silent.getsockname()[1]}")
        sweeping.main(sweep.sweep_id)
    assert sweep.status == "stopped"
    assert "no Dask scheduler answers at 'tcp://127.0.0.1" in sweep.problem
