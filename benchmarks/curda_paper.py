"""The CURDA paper's tables beside ours, for docs/papers.md:

    python -m benchmarks.curda_paper [table1] [ablations] [office]

With no argument it only writes the tables from the rows already measured.
"""

import sys
from typing import Any

from benchmarks.tables import Results, Row, percent, write_table

SHORT = {"epochs": 2, "attack_images": 300}
U_TO_M = SHORT | {"source": "usps", "target": "mnist", "budget": 4}  # USPS is an eighth of MNIST's size.
RECIPES: dict[tuple[str, str], tuple[str, dict[str, Any]]] = {
    ("M→U", "adda"): ("curda-digits-cpu", {}),
    ("M→U", "srdc"): ("curda-srdc-cpu", {"attack_images": 300}),
    ("U→M", "adda"): ("curda-digits-cpu", U_TO_M),
    ("U→M", "srdc"): ("curda-srdc-cpu", U_TO_M),
    ("M→MNIST-M", "adda"): ("curda-colour-cpu", {"attack_images": 300}),
    ("M→MNIST-M", "srdc"): ("curda-colour-cpu", {"attack_images": 300}),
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
TABLE_3: list[tuple[str, dict[str, Any], str]] = [
    ("CURDA", {}, "88.0 / 86.4"),
    ("No contrastive loss", {"contrast_weight": 0}, "84.6 / 77.2"),
    ("No source anchors", {"anchor_weight": 0}, "46.5 / 37.7"),
    ("No TRADES term", {"trades_weight": 0}, "86.9 / 85.4"),
    ("No generator switch", {"switch_generator": False}, "81.4 / 74.4"),
]
OURS = ["Ours", "Our `robust_accuracy`", "Source only, clean"]


def cells(row: Row | None) -> list[str]:
    before = f"{100 * row['source_only']:.1f}" if row and row["source_only"] else "–"
    return [percent(row, "vote", "clean_accuracy", "pgd_accuracy"), percent(row, "vote", "robust_accuracy"), before]


def table1(results: Results) -> None:
    table = []
    for (task, adaptation, robust), paper in TABLE_1.items():
        preset, settings = RECIPES[task, adaptation]
        row = results.run(preset, **settings, adaptation=adaptation, robust_training=robust)
        table.append([task, adaptation.upper(), f"`{robust}`", paper, *cells(row)])
    write_table(
        "docs/papers.md", "table1", ["Task", "Method", "Robust training", "Paper: clean / PGD-40", *OURS], table
    )


def ablations(results: Results) -> None:
    table = [
        [name, paper, *cells(results.run("curda-digits-cpu", budget=0.5, **SHORT | {"epochs": 1} | change))]
        for name, change, paper in TABLE_3
    ]
    write_table("docs/papers.md", "ablations", ["", "Paper, on Office-31 A→W: clean / PGD-40", *OURS], table)


def office(results: Results) -> None:
    brief = {"model": "resnet50", "robust_training": "none", "source_epochs": 1, "epochs": 0.1, "attack_images": 16}
    arms: list[tuple[str, str, dict[str, Any]]] = [
        ("ResNet-18, `none`", "90.6 / 0.2", {"robust_training": "none"}),
        ("ResNet-18, `curda`", "88.0 / 86.4", {}),
        ("ResNet-50, `none`, 1.1 epochs", "90.6 / 0.2", brief),
    ]
    table = [[name, paper, *cells(results.run("curda-office-cpu", **change))] for name, paper, change in arms]
    write_table("docs/papers.md", "office", ["Ours, at 64 pixels", "Paper, ResNet-50: clean / PGD-40", *OURS], table)


if __name__ == "__main__":
    for part in (table1, ablations, office):
        part(Results("curda_paper", measuring=part.__name__ in sys.argv))
