"""Relabelling on pairs that differ in kind: python -m benchmarks.generality [PART]...

The parts are `sliders`, `tuned` and `held-out`. With no argument it only writes the tables from the rows already
measured. Every run is the `demo` recipe, unchanged but for its data, without the audit and robust training.
"""

import sys
from dataclasses import dataclass, field
from functools import partial
from itertools import combinations
from typing import Any

import numpy as np
from scipy.stats import spearmanr

from benchmarks.tables import Results, Row, percent, write_table
from rda_core import Experiment, run
from rda_core.analysis import trust
from rda_core.data import classes
from rda_core.data.load import load_pair, open_domain, pair_up
from rda_core.data.pair import Images, Labels
from rda_core.store import cache, files, home

RECIPE: dict[str, Any] = {"robust_training": "none", "audit": False, "attack_images": 0}
TEST_IMAGES = 1000


@dataclass(frozen=True)
class Case:
    """A pair, perhaps cut down.

    Attributes:
        sizes: The most source and target training images.
        classes: The classes to keep on both sides.
        shares: The share of each class that the target keeps, in both of its splits.
    """

    source: str
    target: str
    sizes: tuple[int | None, int | None] = (None, None)
    classes: tuple[int, ...] = ()
    shares: tuple[float, ...] = ()
    settings: dict[str, Any] = field(default_factory=dict)


CONVNET = {"model": "convnet"}  # Spares coloured pairs the trial of models.
SMALL_PHOTOS = {"image_size": 32}
TUNED = {
    "MNIST-5k→UCI": Case("mnist-5k", "uci-digits"),
    "MNIST-5k→coloured": Case("mnist-5k", "mnist-5k-colour", settings=CONVNET),
    "USPS→coloured": Case("usps", "mnist-5k-colour", settings=CONVNET),
    "UCI→MNIST-M, 3,000": Case("uci-digits", "mnist-m", (None, 3000), settings=CONVNET),
    "2 classes: 4 and 9, MNIST-5k→USPS": Case("mnist-5k", "usps", classes=(4, 9)),
    "300 images a side, MNIST-5k→UCI": Case("mnist-5k", "uci-digits", (300, 300)),
    "Odd digits cut to a tenth, MNIST-5k→USPS": Case("mnist-5k", "usps", (None, 2000), shares=(1, 0.1) * 5),
    "Digits 5 to 9 only, MNIST-5k→UCI": Case("mnist-5k", "uci-digits", shares=(0,) * 5 + (1,) * 5),
    "CIFAR-10→STL-10, 1,000 a side": Case("cifar10", "stl10", (1000, 1000)),
    "31 classes: Office A→W": Case("office31/amazon", "office31/webcam", settings=SMALL_PHOTOS),
}
HELD_OUT = {
    "UCI→MNIST-5k": Case("uci-digits", "mnist-5k"),
    "USPS→UCI": Case("usps", "uci-digits"),
    "USPS→MNIST, 30,000": Case("usps", "mnist", (None, 30_000)),
    "UCI→coloured": Case("uci-digits", "mnist-5k-colour", settings=CONVNET),
    "2 classes: 3 and 8, USPS→MNIST": Case("usps", "mnist", (None, 2000), classes=(3, 8)),
    "300 target images, USPS→MNIST": Case("usps", "mnist", (None, 300)),
    "A long tail, 20 to 1, USPS→MNIST": Case("usps", "mnist", (None, 3000), shares=tuple(np.geomspace(1, 0.05, 10))),
    "Digits 0 to 3 only, USPS→MNIST": Case("usps", "mnist", (None, 2000), shares=(1,) * 4 + (0,) * 6),
    "STL-10→CIFAR-10, 1,000 a side": Case("stl10", "cifar10", (1000, 1000)),
    "31 classes: Office D→W": Case("office31/dslr", "office31/webcam", settings=SMALL_PHOTOS),
}
SLIDERS: list[dict[str, Any]] = [
    *({"blocks": blocks} for blocks in (1, 20, 100)),
    {"blocks": 40, "seed": 11},
    {"poison_ratio": 0},
    {"poison_ratio": 0.2},
    {"budget": 0.5},
]
PARTS = {
    "sliders": {
        ", ".join(f"`{name}` {value}" for name, value in each.items()): Case("mnist-5k", "uci-digits", settings=each)
        for each in SLIDERS
    },
    "tuned": TUNED,
    "held-out": HELD_OUT,
}


def measure(name: str, case: Case) -> Row:
    data = _cut_down(name, case) if any((*case.sizes, case.classes, case.shares)) else {}
    settings = {"source": case.source, "target": case.target} | RECIPE | case.settings | data
    result = run(Experiment.preset("demo", **settings))
    return {
        stage: {metric: value for metric, value in score.metrics.items() if value is not None}
        | {"label_free_score": score.label_free_score}
        for stage, score in result.scores.items()
    } | {"notes": result.scores["relabel"].notes}


def _cut_down(name: str, case: Case) -> dict[str, Any]:
    """Write the pair as a user's own arrays, and give the settings that read them."""
    experiment = Experiment.preset("demo", source=case.source, target=case.target, **case.settings)
    pair, rng = load_pair(experiment), np.random.default_rng(0)
    source, target = open_domain(case.source), open_domain(case.target)
    # A pair holds no labels of the target's training split. Here they decide only which images make up the set.
    spelt = ([each.replace("automobile", "car") for each in names] for names in (target.classes, pair.classes))
    numbers = classes.indices(*spelt)
    target_labels = numbers[target.labels[pair_up(experiment, source, target).target_rows]]
    assert pair.test_labels is not None

    def split(part: str, images: Images, labels: Labels, most: int | None, shares: tuple[float, ...]) -> files.Arrays:
        kept = np.isin(labels, case.classes or labels)
        if shares:
            kept &= rng.random(len(labels)) < np.array(shares)[labels]
        rows = rng.permutation(np.flatnonzero(kept))[:most]
        pictures = images[rows].transpose(0, 2, 3, 1)
        return {f"x_{part}": pictures[..., 0] if images.shape[1] == 1 else pictures, f"y_{part}": labels[rows]}

    paths = {side: home.folder("benchmarks") / f"{cache.key(name)}-{side}.npz" for side in ("source", "target")}
    files.write_arrays(paths["source"], split("train", pair.source_images, pair.source_labels, case.sizes[0], ()))
    files.write_arrays(
        paths["target"],
        split("train", pair.target_images, target_labels, case.sizes[1], case.shares)
        | split("test", pair.test_images, pair.test_labels, TEST_IMAGES, case.shares),
    )
    return paths | {"class_sets": "source"}


def _table(rows: dict[str, Row]) -> list[list[str]]:
    return [
        [
            name,
            percent(row, "undefended", "clean_accuracy", "attack_success"),
            percent(row, "vote", "clean_accuracy"),
            percent(row, "relabel", "clean_accuracy", "attack_success", "attack_success_untriggered"),
            f"{row['relabel']['label_free_score']:.2f}",
        ]
        for name, row in rows.items()
    ]


def _tracking(title: str, rows: list[Row]) -> list[str]:
    """How well the label-free score tells accuracy, across pairs and between the models of one run."""
    runs = [
        [(row[stage]["label_free_score"], row[stage]["clean_accuracy"]) for stage in ("undefended", "vote", "relabel")]
        for row in rows
    ]
    finals = [models[-1] for models in runs]
    ordered = [
        (one[0] > other[0]) == (one[1] > other[1])
        for models in runs
        for one, other in combinations(models, 2)
        if abs(one[1] - other[1]) > 0.02
    ]
    line = [title, f"{spearmanr(*zip(*finals, strict=True)).statistic:.2f}", f"{sum(ordered)} of {len(ordered)}"]
    for level in ("high", "moderate", "low"):
        found = [100 * accuracy for score, accuracy in finals if trust.level(score) == level]
        line.append(f"{min(found):.0f} to {max(found):.0f} ({len(found)})" if found else "–")
    return line


def main() -> None:
    header = ["Undefended: clean / success", "Vote: clean", "Relabelled: clean / success / floor", "Its score"]
    tracking = []
    for part, cases in PARTS.items():
        results = Results("generality", measuring=part in sys.argv)
        rows = {name: row for name, case in cases.items() if (row := results.row(name, partial(measure, name, case)))}
        missing = [[name, "not run", "", "", ""] for name in cases if name not in rows]
        write_table(part, ["Changed" if part == "sliders" else "Pair", *header], _table(rows) + missing)
        if part != "sliders" and len(rows) > 1:
            tracking.append(_tracking(part.capitalize(), list(rows.values())))
    levels = [f"Accuracy when {level} (pairs)" for level in ("high", "moderate", "low")]
    write_table("tracking", ["Pairs", "Rank correlation", "Two models in the right order", *levels], tracking)


if __name__ == "__main__":
    main()
