"""Time each command and each page on stored runs. Run it on an idle machine:

    python -m benchmarks.interfaces RUN...

The arguments are the ids of finished runs in RDA_HOME. They are copied among 500 others, in a temporary folder.
"""

import os
import shutil
import statistics
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

from playwright.sync_api import Locator, Page

from benchmarks.dashboard import RDA, drawn, finish, link_to, served, tab
from benchmarks.tables import timed, write_table
from rda_core import Experiment
from rda_core.evaluation import projections
from rda_core.store import home, queue
from rda_core.store.run import StoredRun

PAGES = ("Curves", "Features", "Votes", "Audit", "Inspector", "What if", "Lessons", "Data", "Runs", "Experiment")
STORED, ROUNDS = 500, 3


def command(*arguments: str | Path, rounds: int = 1) -> str:
    return f"{statistics.median(timed(finish, *RDA, *arguments) for _ in range(rounds)):.2f}"


def titles(runs: list[StoredRun]) -> list[str]:
    return [f"`{run.config.source}` → `{run.config.target}`" for run in runs]


def commands(runs: list[StoredRun], scratch: Path) -> None:
    alone = [
        [f"`rda {name}`", command(name, rounds=ROUNDS), *[""] * len(runs[1:])] for name in ("--help", "runs", "data")
    ]
    cells = defaultdict(list)
    for run in runs:
        output = scratch / run.run_id
        cells["`rda report`"].append(command("report", run.run_id, "-o", output.with_suffix(".html")))
        cells["`rda export`"].append(command("export", run.run_id, "-o", output.with_suffix(".pt2")))
    write_table("commands", ["Command", *titles(runs)], alone + [[name, *row] for name, row in cells.items()])


def tour(page: Page, address: str, run: StoredRun) -> dict[str, list[float]]:
    """The seconds from a click to the drawn page, in each round. The first loads the libraries and the models."""
    seconds = defaultdict(list)

    def click(control: Locator, title: str) -> float:
        milliseconds: float = control.evaluate("it => { window.ran = false; it.click(); return Date.now() }")
        page.wait_for_function("window.ran")
        drawn(page, title)
        return time.time() - milliseconds / 1000

    page.goto(f"{address}/?run={run.run_id}")
    drawn(page, "Experiment")
    page.evaluate(
        """new MutationObserver(() => { window.ran = true }).observe(
            document.querySelector('[data-test-script-state]'), {attributeFilter: ['data-test-script-state']})"""
    )
    for _ in range(1 + ROUNDS):
        for title in PAGES:
            seconds[title].append(click(link_to(page, title), title))
            page.wait_for_timeout(300)
            if title == "Features":
                seconds["Features: another map"].append(click(page.get_by_role("radio", name="PCA").first, title))
                click(page.get_by_role("radio", name="t-SNE").first, title)
                page.wait_for_timeout(1500)  # The points glide to their places.
            elif title == "Votes":
                seconds["Votes: another tab"].append(click(page.get_by_role("tab", name="Blocks").first, title))
                click(page.get_by_role("tab", name="Vote map").first, title)
    return seconds


def pages(runs: list[StoredRun]) -> None:
    with tab() as page:
        start = time.perf_counter()
        with served(home.home()) as (_, port):
            address = f"http://127.0.0.1:{port}"
            page.goto(address)
            page.wait_for_selector(".rda-title h1")
            painted = time.perf_counter() - start
            drawn(page, "Experiment")
            opening = [[f"{painted:.1f}", f"{time.perf_counter() - start:.1f}"]]
            columns = [tour(page, address, run) for run in runs]
            live = queue.submit(Experiment.preset("demo", budget=100))
            try:
                while live.setup is None:
                    time.sleep(0.5)
                columns.append(tour(page, address, runs[0]))
            finally:
                queue.delete(live)
    write_table("opening", ["From `rda` to the first paint", "To the whole Experiment page"], opening)
    rows = [
        [name, *(f"{statistics.median(column[name][1:]):.2f}" for column in columns), f"{first:.2f}"]
        for name, (first, *_) in columns[0].items()
    ]
    write_table("pages", ["Page", *titles(runs), "While another run trains", "First visit"], rows)


def main(run_ids: list[str]) -> None:
    originals = [StoredRun(run_id) for run_id in run_ids]
    for run in originals:
        for method in ("tsne", "umap"):
            finish(sys.executable, "-m", projections.__name__, run.run_id, method)
    with tempfile.TemporaryDirectory(dir=home.home(), ignore_cleanup_errors=True) as scratch:
        os.environ["RDA_HOME"] = scratch
        copies = {f"200101-000000-{number:06}": originals[0] for number in range(STORED)}
        for run_id, run in (copies | dict(zip(run_ids, originals, strict=True))).items():
            shutil.copytree(run.folder, home.folder("runs") / run_id, copy_function=os.link)
        runs = [StoredRun(run_id) for run_id in run_ids]
        commands(runs, Path(scratch))
        pages(runs)


if __name__ == "__main__":
    main(sys.argv[1:])
