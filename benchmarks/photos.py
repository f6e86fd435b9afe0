"""The frozen encoders' tables:

    python -m benchmarks.photos [playground] [office] [poisoned] [cifar] [certified] [robust] [base] [speed]

A row that benchmarks/results/photos.json holds is not measured again.
"""

import os
import sys
import tempfile
from collections.abc import Sequence
from functools import partial
from itertools import permutations
from statistics import fmean
from typing import Any
from unittest import mock

from benchmarks.dashboard import RDA, finish
from benchmarks.tables import Results, Row, percent, timed, write_table
from rda_core import Experiment, run

SEEDS = range(3)
PAIRS = tuple(permutations(("amazon", "webcam", "dslr"), 2))
BEFORE_ROBUST = frozendict[str, Any](robust_training="none", attack_images=0)
UNAUDITED = frozendict[str, Any](audit=False, cleanse=False)
CIFAR = frozendict[str, Any](source="cifar10", target="stl10")


def _office(results: Results, source: str, target: str, **settings: Any) -> Row | None:
    return results.run("photos", source=f"office31/{source}", target=f"office31/{target}", **BEFORE_ROBUST, **settings)


def _mean(rows: Sequence[Row | None]) -> Row | None:
    """The mean over pairs of every metric of the first and the last stage."""
    found = [row for row in rows if row]
    if len(found) < len(rows):
        return None
    stages = ("undefended", "relabel")
    return {stage: {name: fmean(row[stage][name] for row in found) for name in found[0][stage]} for stage in stages}


def playground(results: Results) -> None:
    rows = [results.run("playground", seed=seed) for seed in SEEDS]
    titles = {"undefended": "Undefended", "vote": "Vote", "relabel": "Relabelled"}
    lines = [
        [title, *(percent(rows, stage, name) for name in ("clean_accuracy", "attack_success"))]
        for stage, title in titles.items()
    ]
    write_table("playground", ["Stage", "Clean accuracy", "Attack success"], lines)


def office(results: Results, model: str = "dinov2-small") -> None:
    """The unpoisoned runs keep the trigger for testing, so they are the twins of the poisoned ones."""
    rows = [
        [_office(results, *pair, model=model, poison_ratio=0, seed=seed, **UNAUDITED) for seed in SEEDS]
        for pair in PAIRS
    ]
    rows.append([_mean(of_seed) for of_seed in zip(*rows, strict=True)])
    header = ["Stage", *(f"{source[0]}→{target[0]}".upper() for source, target in PAIRS), "Mean"]
    titles = {"undefended": "Undefended", "relabel": "Relabelled"}
    write_table(
        model,
        header,
        [[title, *(percent(each, stage, "clean_accuracy") for each in rows)] for stage, title in titles.items()],
    )


def base(results: Results) -> None:
    office(results, "dinov2-base")


def _against_twin(title: str, poisoned: Sequence[Row | None], twin: Sequence[Row | None]) -> list[str]:
    both = ("clean_accuracy", "attack_success")
    return [
        title,
        percent(poisoned, "undefended", *both),
        percent(poisoned, "relabel", *both),
        percent(twin, "relabel", *both),
    ]


_TWIN_HEADER = ("Case", "Undefended: clean / success", "Relabelled", "Its twin without poison")


def poisoned(results: Results) -> None:
    lines = []
    for attack, title in (("badnet", "BadNet"), ("blended", "Blended")):
        rows = [_office(results, *pair, attack=attack) for pair in PAIRS]
        twins = [_office(results, *pair, attack=attack, poison_ratio=0, **UNAUDITED) for pair in PAIRS]
        lines.append(_against_twin(f"Office-31, mean of six pairs, 3% {title}", [_mean(rows)], [_mean(twins)]))
    write_table("poisoned", _TWIN_HEADER, lines)


def cifar(results: Results) -> None:
    lines = []
    for attack, seeds, title in (("badnet", SEEDS, "2% BadNet"), ("clbd", [0], "CLBD on 2% of one class")):
        measure = partial(results.run, "photos", **CIFAR, attack=attack, **BEFORE_ROBUST)
        rows = [measure(poison_ratio=0.02, seed=seed) for seed in seeds]
        twins = [measure(poison_ratio=0, seed=seed, **UNAUDITED) for seed in seeds]
        lines.append(_against_twin(f"CIFAR-10→STL-10, {title}", rows, twins))
    write_table("cifar", _TWIN_HEADER, lines)


def certified(results: Results) -> None:
    def measure() -> Row:
        result = run(Experiment.preset("certified", **CIFAR, attack="none", blocks=500, attack_images=0))
        right = result.votes().mode(0).values == result.test_set()[1]
        return {
            str(edits): float((right & (result.certified_radius() >= edits)).float().mean())
            for edits in (0, 20, 50, 100)
        }

    if row := results.row("certified", measure):
        write_table(
            "photo-certified",
            ["Edits", *row],
            [["Certified accuracy", *(f"{100 * share:.1f}" for share in row.values())]],
        )


def robust(results: Results) -> None:
    row = results.run("photos")
    lines = [
        [title, *(percent(row, stage, name) for name in ("clean_accuracy", "attack_success", "robust_accuracy"))]
        for stage, title in (("undefended", "Undefended"), ("relabel", "Relabelled"), ("robust", "Robust training"))
    ]
    write_table("robust", ["Stage", "Clean accuracy", "Attack success", "Whole suite"], lines)


def speed(results: Results) -> None:
    quick = "--robust-training none --attack-images 0"
    commands = (quick, f"{quick} --poison-ratio 0.05", f"{quick} --poison-ratio 0.05 --blocks 20")

    def measure() -> Row:
        with tempfile.TemporaryDirectory() as folder, mock.patch.dict(os.environ, RDA_HOME=folder):
            return {flags: timed(finish, *RDA, "run", "--preset=photos", *flags.split()) for flags in commands}

    if row := results.row("speed", measure):
        lines = [[f"`{flags}`", f"{row[flags]:.0f}"] for flags in commands]
        write_table("photo-speed", ["Flags", "Seconds"], lines)


if __name__ == "__main__":
    for part in (playground, office, poisoned, cifar, certified, robust, base, speed):
        if part.__name__ in sys.argv:
            part(Results("photos"))
