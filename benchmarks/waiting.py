"""How long whole runs take. Run it on an idle machine: python -m benchmarks.waiting [PART]...

The parts are the functions in PARTS. `releases` times the checkout that RDA_EARLIER names, and this one, in turns.
Each run starts with an empty stage cache, unless its row says otherwise. With no argument it only writes the tables.
"""

import itertools
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import chdir, contextmanager, suppress
from functools import partial
from pathlib import Path

import numpy as np
import psutil
import torch

from benchmarks import plain
from benchmarks.dashboard import RDA, drawn, finish, served, tab
from benchmarks.tables import ROOT, Results, Row, percent, timed, write_table
from rda_core import Experiment
from rda_core.data.load import load_pair
from rda_core.store import files
from rda_core.store.run import all_runs

QUICK = ("--preset=digits", "--budget=0.1", "--robust-training=none", "--no-audit", "--attack-images=0")
SMALL = ("--no-relabel", "--robust-training=none", "--no-audit", "--attack-images=0", "--budget=0.5")
GRID = {"blocks": (2, 4, 8, 16), "poison_ratio": (0.01, 0.02, 0.05, 0.1)}
AUTHORS_EPOCHS, TIMED_STEPS = 70, 300


@contextmanager
def empty_home() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        before, os.environ["RDA_HOME"] = dict(os.environ), folder
        try:
            yield Path(folder)
        finally:
            os.environ.clear()
            os.environ.update(before)


def alone(*command: str) -> Row:
    """A run's seconds and its metrics."""
    with empty_home():
        seconds = timed(finish, *command)
        [run] = all_runs()
        return {"seconds": seconds, "last": run.metrics}


def _in_dashboard() -> Row:
    """From the click on Train, with no Numba cache. Memory is the largest sum over all the processes."""
    with empty_home() as home, served(home, NUMBA_CACHE_DIR=str(home / "numba")) as (server, port), tab() as page:
        page.goto(f"http://127.0.0.1:{port}")
        drawn(page, "Experiment")
        page.wait_for_timeout(5000)  # A first look at the page.
        page.locator(".st-key-train button").click()
        start, row = time.perf_counter(), {"megabytes": 0.0}
        signs: dict[str, Callable[[], object]] = {
            "first": lambda: page.locator(".rda-so-far, .rda-verdict").count(),
            "verdict": lambda: page.locator(".rda-verdict").count(),
            "mapped": lambda: "verdict" in row and list(home.glob("runs/*/map-umap-robust.npz")),
        }
        while "mapped" not in row:
            row |= {name: time.perf_counter() - start for name, seen in signs.items() if name not in row and seen()}
            with suppress(psutil.Error):
                family = [psutil.Process(server.pid), *psutil.Process(server.pid).children(recursive=True)]
                row["megabytes"] = max(row["megabytes"], sum(process.memory_info().rss for process in family) / 1e6)
            page.wait_for_timeout(400)
        return row | {"umap": row["mapped"] - row["verdict"]}


def _demo_and_predict() -> Row:
    with empty_home() as home:
        row = {"demo": timed(finish, *RDA, "run")}
        for count in (200, 60_000):
            files.write_arrays(home / "new.npz", {"x": load_pair(Experiment.preset("digits")).source_images[:count]})
            row[f"predict {count}"] = min(timed(finish, *RDA, "predict", "last", home / "new.npz") for _ in range(2))
        return row


def _another_epsilon() -> Row:
    with empty_home() as home:
        (file := home / "blocks.toml").write_text(
            'refinement = "im"\nrelabel = false\nrobust_training = "none"\naudit = false'
        )
        finish(*RDA, "run", file, "--attack-images=0")
        return {"epsilon": timed(finish, *RDA, "run", file, "--epsilon=0.05")}


def _digits() -> Row:
    found = alone(*RDA, "run", "--preset=digits")
    return {"digits": found["seconds"], "last": found["last"]}


WAITS = frozendict(
    {
        "first": "`demo` in the dashboard, to a first verdict",
        "verdict": "The same, to the end",
        "umap": "Then the first UMAP on a new computer",
        "megabytes": "Peak memory until then, in MB over all processes",
        "demo": "`rda run`",
        "epsilon": "Only ε changed, on 8 refined blocks",
        "digits": "`rda run --preset digits`",
        "predict 200": "`rda predict`, 200 digits",
        "predict 60000": "The same, 60,000",
    }
)


def releases(results: Results) -> None:
    def in_checkout(side: str, measure: Callable[[], Row]) -> Row:
        checkout = Path(os.environ["RDA_EARLIER"]).resolve() if side == "earlier" else ROOT
        with empty_home(), chdir(checkout):
            os.environ["PYTHONPATH"] = str(checkout)
            return measure()

    found: dict[str, Row] = {"earlier": {}, "now": {}}
    for measure, side in itertools.product((_in_dashboard, _demo_and_predict, _another_epsilon, _digits), found):
        found[side] |= results.row(f"{measure.__name__[1:]}, {side}", partial(in_checkout, side, measure)) or {}
    table = [
        [title, *(f"{side[name]:.1f}" for side in found.values())]
        for name, title in WAITS.items()
        if all(name in side for side in found.values())
    ]
    write_table("waits", ["Seconds", "0.1.0", "Now"], table)


def _authors_recipe() -> Row:
    pair = load_pair(Experiment.preset("digits"))
    source, target = (torch.tensor(images) / 255 for images in (pair.source_images, pair.target_images))
    start = time.perf_counter()
    plain.train_dann(source, torch.tensor(pair.source_labels), target, TIMED_STEPS)
    return {"seconds": (time.perf_counter() - start) / TIMED_STEPS * AUTHORS_EPOCHS * len(source) / plain.BATCH}


def quality(results: Results) -> None:
    theirs = results.row("authors' recipe", _authors_recipe)
    found = [results.row(f"quick {seed}", partial(alone, *RDA, "run", *QUICK, f"--seed={seed}")) for seed in range(3)]
    if theirs and (rows := [row for row in found if row]):
        seconds = sum(row["seconds"] for row in rows) / len(rows)
        reached = percent(rows, "last", "clean_accuracy", "attack_success_all")
        cells = [reached, f"{seconds:.0f} s", f"{theirs['seconds']:,.0f} s", f"{theirs['seconds'] / seconds:.0f}×"]
        write_table("quality", ["Clean / success", "Ours", "The authors' recipe", "Ratio"], [cells])


def _sweep() -> Row:
    """One seed's separate runs are timed, and count three times."""
    varied = [f"--vary={name}={','.join(map(str, values))}" for name, values in (GRID | {"seed": (0, 1, 2)}).items()]
    with empty_home():
        together = timed(finish, *RDA, "sweep", *SMALL, *varied)
        cells = [run.summary() for run in all_runs()]
    swept = {(*(cell["config"][name] for name in GRID), cell["config"]["seed"]): cell["metrics"] for cell in cells}
    apart = 0.0
    for blocks, ratio in itertools.product(*GRID.values()):
        run = alone(*RDA, "run", *SMALL, f"--blocks={blocks}", f"--poison-ratio={ratio}")
        assert run["last"] == swept[blocks, ratio, 0]
        apart += 3 * run["seconds"]
    return {"together": together, "apart": apart}


def sweep(results: Results) -> None:
    if row := results.row("sweep", _sweep):
        cells = [f"{row['together']:.0f} s", f"{row['apart']:.0f} s", f"{row['apart'] / row['together']:.1f}×"]
        write_table("sweep", ["`rda sweep`", "48 separate `rda run`s", "Ratio"], [cells])


def _cost(*command: str | Path) -> Row:
    """A command's seconds, and its peak resident memory."""
    start, peak = time.perf_counter(), 0
    with psutil.Popen([*RDA, *command], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as child:
        while child.poll() is None:
            with suppress(psutil.Error):
                peak = max(peak, child.memory_info().rss)
            time.sleep(0.05)
    assert child.returncode == 0, command
    return {"seconds": time.perf_counter() - start, "megabytes": peak / 1e6}


def _scaled(images: int = 3000, classes: int = 10, blocks: int = 8, stored: int = 50) -> Row:
    """A short `demo` on pairs of MNIST digits side by side, and then a listing of that many copies of it."""
    pair, random = load_pair(Experiment.preset("digits")), np.random.default_rng(0)
    with empty_home() as home:
        for side in ("source", "target"):
            left, right = random.integers(len(pair.source_images), size=(2, images))
            joined = np.concatenate([pair.source_images[rows, 0, :, ::2] for rows in (left, right)], 2)
            labels = (pair.source_labels[left] + 10 * pair.source_labels[right]) % classes
            files.write_arrays(home / f"{side}.npz", {"x": joined, "y": labels})
        sides = [f"--{side}={home / side}.npz" for side in ("source", "target")]
        trained = _cost("run", *sides, f"--blocks={blocks}", "--budget=0.1", "--attack-images=0")
        [run] = all_runs()
        for number in range(stored - 1):
            shutil.copytree(run.folder, run.folder.with_name(f"200101-000000-{number:06}"), copy_function=os.link)
        return {"run": trained, "list": _cost("runs", "--all")}


def scale(results: Results) -> None:
    usual, table = results.row("scale", _scaled), []
    for name, count in {"images": 30_000, "classes": 100, "blocks": 80, "stored": 500}.items():
        if usual and (larger := results.row(f"scale {name}", partial(_scaled, **{name: count}))):
            both = [row["list" if name == "stored" else "run"] for row in (usual, larger)]
            title = "stored runs, listed" if name == "stored" else name
            cells = (
                " → ".join(f"{cost[unit]:,.{digits}f}" for cost in both)
                for unit, digits in (("seconds", 1), ("megabytes", 0))
            )
            table.append([f"{count // 10:,} → {count:,} {title}", *cells])
    write_table("scale", ["Ten times", "Seconds", "Peak memory, MB"], table)


PARTS = (releases, quality, sweep, scale)

if __name__ == "__main__":
    for part in PARTS:
        part(Results("waiting", measuring=part.__name__ in sys.argv))
