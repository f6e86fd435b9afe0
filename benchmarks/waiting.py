"""How long whole runs take, for docs/speed.md. Run it on an idle machine: python -m benchmarks.waiting [PART]...

The parts are the functions in PARTS. Each run starts with an empty stage cache, unless its row says otherwise.
With no argument it only writes the tables from the rows already measured.
"""

import itertools
import os
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import torch

from benchmarks import plain
from benchmarks.dashboard import RDA, drawn, finish, served, tab
from benchmarks.tables import Results, Row, percent, timed, write_table
from rda_core import Experiment
from rda_core.data.load import load_pair
from rda_core.evaluation import projections
from rda_core.store.run import all_runs

PAGE = "docs/speed.md"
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
    """From the click on Train. Memory is the largest sum over the server, the worker and the makers of maps."""
    with empty_home() as home, served(home) as (server, port), tab() as page:
        page.goto(f"http://127.0.0.1:{port}")
        drawn(page, "Experiment")
        page.wait_for_timeout(5000)  # A first look at the page.
        page.locator(".st-key-train button").click()
        start, row = time.perf_counter(), {"megabytes": 0.0}
        signs: dict[str, Callable[[], object]] = {
            "first_point": lambda: page.locator(".st-key-live-curves .scatterlayer .trace").count(),
            "seconds": lambda: page.locator(".rda-verdict").count(),
            "tsne": lambda: "seconds" in row and not projections.missing(all_runs()[0], "tsne"),
            "umap": lambda: "seconds" in row and not projections.missing(all_runs()[0], "umap"),
        }
        while "umap" not in row or "tsne" not in row:
            row |= {name: time.perf_counter() - start for name, seen in signs.items() if name not in row and seen()}
            with suppress(psutil.Error):
                family = [psutil.Process(server.pid), *psutil.Process(server.pid).children(recursive=True)]
                row["megabytes"] = max(row["megabytes"], sum(process.memory_info().rss for process in family) / 1e6)
            page.wait_for_timeout(400)
        return row


def presets(results: Results) -> None:
    python = (sys.executable, "-c", "import rda_core as lab; lab.run(lab.Experiment.preset('demo'))")
    shown = results.row("demo in the dashboard", _in_dashboard)
    rows = {
        "`demo`, in the dashboard": shown,
        "`demo`, in Python": results.row("demo in Python", lambda: alone(*python)),
    }
    for flags in ("demo", "demo --precision=float32", "digits --robust-training=none", "digits", "certified"):
        command = (*RDA, "run", "--preset", *flags.split())
        rows[f"`rda run --preset {flags}`"] = results.row(flags, lambda: alone(*command))  # noqa: B023 - called at once
    table = [[name, f"{row['seconds']:.0f}"] for name, row in rows.items() if row]
    write_table(PAGE, "presets", ["Run", "Seconds"], table)
    if shown:
        late = [f"{shown[method] - shown['seconds']:.0f} s" for method in ("tsne", "umap")]
        header = ["First curve point", "Every stage's t-SNE, after the verdict", "UMAP", "Peak memory, all processes"]
        write_table(PAGE, "demo", header, [[f"{shown['first_point']:.1f} s", *late, f"{shown['megabytes']:,.0f} MB"]])


def _authors_recipe() -> Row:
    pair = load_pair(Experiment.preset("digits"))
    source, target = (torch.tensor(images) / 255 for images in (pair.source_images, pair.target_images))
    start = time.perf_counter()
    plain.train_dann(source, torch.tensor(pair.source_labels), target, TIMED_STEPS)
    return {"seconds": (time.perf_counter() - start) / TIMED_STEPS * AUTHORS_EPOCHS * len(source) / plain.BATCH}


def quality(results: Results) -> None:
    theirs, table = results.row("authors' recipe", _authors_recipe), []
    for precision in ("float32", "bf16"):
        commands = {seed: (*RDA, "run", *QUICK, f"--precision={precision}", f"--seed={seed}") for seed in range(3)}
        found = [results.row(f"quick {precision} {seed}", lambda: alone(*commands[seed])) for seed in commands]  # noqa: B023
        if theirs and (rows := [row for row in found if row]):
            seconds = sum(row["seconds"] for row in rows) / len(rows)
            reached = percent(rows, "last", "clean_accuracy", "attack_success_all")
            ratio = f"{theirs['seconds'] / seconds:.0f}×"
            table.append([precision, reached, f"{seconds:.0f} s", f"{theirs['seconds']:,.0f} s", ratio])
    if table:
        write_table(PAGE, "quality", ["Precision", "Clean / success", "Ours", "The authors' recipe", "Ratio"], table)


def _second_runs() -> Row:
    def trained(home: Path) -> int:
        return len(list(home.glob("cache/**/*.safetensors")))

    row = {}
    with empty_home() as home:
        for flag in ("--refinement=im", "--refinement=im --epsilon=0.05", "--refinement=im+pl"):
            before = trained(home)
            seconds = timed(finish, *RDA, "run", "--no-relabel", "--robust-training=none", "--no-audit", *flag.split())
            row[flag] = {"seconds": seconds, "trained": trained(home) - before}
    return row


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


def reuse(results: Results) -> None:
    if runs := results.row("second runs", _second_runs):
        table = [[f"`{flag}`", row["trained"], f"{row['seconds']:.1f}"] for flag, row in runs.items()]
        write_table(PAGE, "second", ["One run after another", "Networks trained", "Seconds"], table)
    if row := results.row("sweep", _sweep):
        cells = [f"{row['together']:.0f} s", f"{row['apart']:.0f} s", f"{row['apart'] / row['together']:.1f}×"]
        write_table(PAGE, "sweep", ["`rda sweep`", "48 separate `rda run`s", "Ratio"], [cells])


PARTS = (presets, quality, reuse)

if __name__ == "__main__":
    for part in PARTS:
        part(Results("waiting", measuring=part.__name__ in sys.argv))
