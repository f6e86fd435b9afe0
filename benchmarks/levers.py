"""Levers that the engine does not use. Run it on an idle machine: python -m benchmarks.levers

`torch.compile` needs a C++ compiler.
"""

import os
import statistics
import tempfile
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context

import numpy as np
import torch
from torch.nn import functional as F

from benchmarks.tables import timed, write_table
from rda_core.models.network import Network
from rda_core.models.weights import ModelSpec
from rda_core.training.compute import Compute, on_threads
from rda_core.training.loop import Job, Optimization, Samples, Step, fit

IMAGES, ROUNDS = 6_400, 5
CONVNET = ModelSpec("convnet", (1, 28, 28), 10)


def compute() -> Compute:
    return Compute.choose("cpu", None, lambda: None)


def epoch(network: Network | None = None, batch_size: int = 64, threads: int = 1) -> None:
    """One pass of the default network over noise, with augmentation."""
    rng, job, model = np.random.default_rng(0), Job(compute(), 0), network or CONVNET.fresh(0)
    noise = Samples.whole(
        rng.integers(256, size=(IMAGES, *CONVNET.shape), dtype=np.uint8), rng.integers(10, size=IMAGES)
    )
    batches = job.batches("noise", noise, batch_size, "affine")

    def loss(step: Step) -> torch.Tensor:
        images, labels, _ = next(batches)
        return F.cross_entropy(model(images), labels)

    with on_threads(threads):
        fit(
            model,
            loss,
            Optimization(optimizer="adam", learning_rate=1e-3),
            job,
            epochs=1,
            per_epoch=IMAGES // batch_size,
        )


def gain(usual: Callable[[], object], lever: Callable[[], object]) -> str:
    return f"{statistics.median(timed(usual) / timed(lever) for _ in range(ROUNDS)):.2f}×"


def main() -> None:
    epoch()
    compiled = CONVNET.fresh(0)
    compiled.compile()
    compiling = timed(epoch, compiled) - timed(epoch, compiled)
    in_threads = partial(compute().each, epoch, [None] * 2)
    with ProcessPoolExecutor(2, get_context("spawn")) as pool:

        def in_processes() -> None:
            list(pool.map(epoch, [None] * 2))

        starting = timed(in_processes) - timed(in_processes)
        rows = [
            ["A second thread for one network", gain(epoch, partial(epoch, threads=2)), "A whole core"],
            ["Two processes for two threads", gain(in_threads, in_processes), f"{starting:.1f} s and a PyTorch each"],
            ["Batches of 256 for 64", gain(epoch, partial(epoch, batch_size=256)), "A quarter of the updates"],
            ["`torch.compile`", gain(epoch, partial(epoch, compiled)), f"{compiling:.0f} s, and a C++ compiler"],
        ]
    write_table("levers", ["Lever", "Images a second", "Cost"], rows)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.environ["TORCHINDUCTOR_CACHE_DIR"] = folder
        main()
