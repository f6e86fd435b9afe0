"""The CURDA paper's tables beside ours:

    python -m benchmarks.curda_paper [table1] [ablations] [office]

With no argument it only writes the tables from the rows already measured.
"""

import sys
from typing import Any

from benchmarks.tables import Results, Row, percent, write_table

SEEDS = (0, 1, 2)
U_TO_M: dict[str, Any] = {"source": "usps", "target": "mnist"}
MORE_EPOCHS = {"budget": 6}  # An epoch is a pass over the source, and USPS is far smaller than MNIST.
RECIPES: dict[tuple[str, str], tuple[str, dict[str, Any]]] = {
    ("M→U", "adda"): ("curda-digits-cpu", {}),
    ("M→U", "srdc"): ("curda-srdc-cpu", {}),
    ("U→M", "adda"): ("curda-digits-cpu", U_TO_M | MORE_EPOCHS),
    ("U→M", "srdc"): ("curda-srdc-cpu", U_TO_M | MORE_EPOCHS),
    ("M→MNIST-M", "adda"): ("curda-colour-cpu", {}),
    ("M→MNIST-M", "srdc"): ("curda-colour-cpu", {"adaptation": "srdc", "adaptation_rate": 0.006}),
}
# Clean accuracy / PGD-40.
TABLE_1 = {
    ("M→U", "adda", "none"): "89.4 / 0.0",
    ("M→U", "adda", "source-at"): "86.9 / 10.1",
    ("M→U", "adda", "source-target-at"): "82.4 / 63.4",
    ("M→U", "adda", "curda"): "86.8 / 77.5",
    ("M→U", "srdc", "none"): "94.8 / 0.0",
    ("M→U", "srdc", "source-at"): "89.6 / 65.2",
    ("M→U", "srdc", "source-target-at"): "86.1 / 76.2",
    ("M→U", "srdc", "curda"): "93.6 / 90.1",
    ("U→M", "adda", "curda"): "85.3 / 76.6",
    ("U→M", "srdc", "curda"): "94.9 / 92.2",
    ("M→MNIST-M", "adda", "curda"): "66.8 / 60.6",
    ("M→MNIST-M", "srdc", "curda"): "83.2 / 76.8",
}
TABLE_3: list[tuple[str, dict[str, Any], tuple[int, ...], str]] = [
    ("CURDA", {}, SEEDS, "88.0 / 86.4"),
    ("No source anchors", {"anchor_weight": 0}, SEEDS, "46.5 / 37.7"),
    ("No contrastive loss", {"contrast_weight": 0}, (0,), "84.6 / 77.2"),
    ("No TRADES term", {"trades_weight": 0}, (0,), "86.9 / 85.4"),
    ("No generator switch", {"switch_generator": False}, (0,), "81.4 / 74.4"),
]
TABLE_2 = {"none": "91.7 / 0.0", "source-at": "90.6 / 61.2", "curda": "90.5 / 89.1"}
OURS = ["Ours", "Our `robust_accuracy`"]


def cells(rows: list[Row | None], stage: str = "vote") -> list[str]:
    return [percent(rows, stage, "clean_accuracy", "pgd_accuracy"), percent(rows, stage, "robust_accuracy")]


def arm(results: Results, preset: str, settings: dict[str, Any], robust: str) -> list[str]:
    """No robust training is the undefended model of CURDA's own run."""
    change = {} if robust in ("none", "curda") else {"robust_training": robust}
    return cells([results.run(preset, **settings, **change)], "undefended" if robust == "none" else "vote")


def table1(results: Results) -> None:
    table = [
        [task, adaptation.upper(), f"`{robust}`", paper, *arm(results, *RECIPES[task, adaptation], robust)]
        for (task, adaptation, robust), paper in TABLE_1.items()
    ]
    header = ["Task", "Method", "Robust training", "Paper: clean / PGD-40", *OURS]
    write_table("table1", header, table)


def ablations(results: Results) -> None:
    table = []
    for name, change, seeds, paper in TABLE_3:
        rows = [results.run("curda-digits-cpu", **change, **({"seed": seed} if seed else {})) for seed in seeds]
        table.append([name, paper, *cells(rows)])
    write_table("ablations", ["", "Paper, on Office-31 A→W: clean / PGD-40", *OURS], table)


def office(results: Results) -> None:
    table = [[f"`{robust}`", paper, *arm(results, "curda-office-cpu", {}, robust)] for robust, paper in TABLE_2.items()]
    write_table("office", ["SRDC, with", "Paper, ResNet-50: clean / PGD-40", *OURS], table)


if __name__ == "__main__":
    for part in (table1, ablations, office):
        part(Results("curda_paper", measuring=part.__name__ in sys.argv))
