"""Time the Playground. Run it on an idle machine:

    python -m benchmarks.playground [moves] [classroom] [sweep] [animation]

It listens and connects on 127.0.0.1 only.
"""

import io
import os
import random
import statistics
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from PIL import Image
from playwright.sync_api import Page

from benchmarks.dashboard import RDA, finish, served, tab
from benchmarks.tables import ROOT, Results, Row, timed, write_table
from benchmarks.viewer import Viewer, shared

STUDENTS, EVERY, MOVES_EACH = 30, 10.0, 4
BLOCKS, RATIOS = (1, 2, 3, 5, 8, 12, 20, 30, 50, 70, 100), (0.005, 0.01, 0.02, 0.03, 0.05, 0.1, 0.2)
_FIGURE = ".rda-playground:not([data-state=asked]) tr[data-stage={}] td[data-metric={}]:not(.stale)"
WAITS = frozendict(
    {
        "The vote's figures": _FIGURE.format("vote", "attack_success"),
        "The relabelled figures": _FIGURE.format("relabel", "attack_success"),
        "Robust accuracy": _FIGURE.format("relabel", "robust_accuracy"),
    }
)


def move(page: Page, slider: str, stop: int) -> None:
    """Release a slider at one of its stops."""
    page.locator(f".rda-playground input[name={slider}]").fill(str(stop))


def until(page: Page, selector: str) -> None:
    page.wait_for_function("selector => document.querySelector(selector)", arg=selector)


def moves(home: Path) -> Row:
    """Sliders take turns, so no move lands on a point that the curve has already computed."""
    seconds: dict[str, list[float]] = {name: [] for name in WAITS}
    with served(home) as (_, port), tab(768) as page:
        start = time.perf_counter()
        page.goto(f"http://127.0.0.1:{port}/playground")
        until(page, WAITS["The vote's figures"])
        first = time.perf_counter() - start
        page.locator(".rda-playground .points path").first.wait_for()
        for turn, stop in enumerate(random.Random(0).sample(range(len(BLOCKS)), len(BLOCKS))):
            for slider, place in (("poison_ratio", 1 + (turn + 4) % 7), ("blocks", stop), ("epochs", 2 + turn % 2)):
                start = time.perf_counter()
                move(page, slider, place)
                for name, selector in WAITS.items():
                    until(page, selector)
                    seconds[name].append(time.perf_counter() - start)
    return {name: [statistics.median(each), max(each)] for name, each in seconds.items()} | {
        "First result on a new server": [first, first]
    }


def classroom(home: Path) -> Row:
    def student(number: int) -> tuple[list[float], list[str]]:
        chance, viewer, waits = random.Random(number), Viewer(link), []
        view = {"blocks": 20, "poison_ratio": 0.03, "epochs": 6.0}
        time.sleep(chance.uniform(0, EVERY))
        for _ in range(MOVES_EACH):
            slider, stops = chance.choice(
                [("blocks", BLOCKS), ("poison_ratio", RATIOS), ("epochs", (1, 2, 3, 6, 12, 24))]
            )
            view[slider] = chance.choice([stop for stop in stops if stop != view[slider]])
            start, wait = time.perf_counter(), EVERY
            viewer.ask("playground", **view, slider=slider)
            for data in viewer.component_data(EVERY):
                shown = data and {each["name"]: each["stops"][each["at"]] for each in data["controls"]["sliders"]}
                if shown == view and data["scores"][1]["metrics"]:
                    wait = min(wait, time.perf_counter() - start)
            waits.append(wait)
        viewer.leave()
        return waits, viewer.errors

    with shared(home) as (teacher, link):
        (first := Viewer(teacher)).open("playground")
        first.leave()
        with ThreadPoolExecutor(STUDENTS) as pool:
            waits, errors = zip(*pool.map(student, range(STUDENTS)), strict=True)
    assert not any(errors), errors
    every = [wait for each in waits for wait in each]
    return {
        f"The vote's figures, {STUDENTS} students each moving a slider every {EVERY:g} s": [
            statistics.median(every),
            max(every),
        ]
    }


def sweep(home: Path) -> Row:
    varied = ("blocks=1,3,8,20,50,100", "poison_ratio=0,0.01,0.02,0.03,0.05,0.1", "seed=0,1,2")
    os.environ["RDA_HOME"] = str(home)
    seconds = timed(finish, *RDA, "sweep", "--preset=playground", *(f"--vary={each}" for each in varied))
    return {"`rda sweep --preset playground`, 6 block numbers × 6 ratios × 3 seeds": [seconds, seconds]}


def animation(home: Path) -> None:
    """The README's: the block number rises, and then the poison."""
    frames = []
    with served(home) as (_, port), tab(768) as page:
        page.goto(f"http://127.0.0.1:{port}/playground?blocks=1")
        for slider, stop in [("blocks", stop) for stop in (0, 3, 5, 6, 8)] + [
            ("poison_ratio", stop) for stop in (5, 6, 7)
        ]:
            move(page, slider, stop)
            until(page, ".rda-playground[data-state=done]")
            page.wait_for_function(
                "count => document.querySelectorAll('.rda-playground .dots circle').length == count",
                arg=3 * (len(BLOCKS) if slider == "blocks" else len(RATIOS) + 1),
            )
            page.wait_for_timeout(400)
            frames.append(
                Image.open(io.BytesIO(page.screenshot())).convert("RGB").quantize(96, dither=Image.Dither.NONE)
            )
    frames[0].save(ROOT / "docs" / "playground.gif", save_all=True, append_images=frames[1:], duration=1400, loop=0)


if __name__ == "__main__":
    rows: Row = {}
    with tempfile.TemporaryDirectory() as folder:
        for part in (moves, classroom, sweep):
            results = Results("playground", measuring=part.__name__ in sys.argv)
            rows |= results.row(part.__name__, partial(part, Path(folder, part.__name__))) or {}
        if "animation" in sys.argv:
            animation(Path(folder))
    lines = [
        [name, *(f"{seconds:.2f} s" if seconds < 10 else f"{seconds:.0f} s" for seconds in both)]
        for name, both in rows.items()
    ]
    write_table("playground-speed", ["Wait", "Median", "Slowest"], lines)
