"""The audit's tables: python -m benchmarks.audit [attacks] [clean] [labels] [adaptive] [final]

The named parts are measured where rows are missing; all tables are then written from what is stored.
"""

import statistics
import sys
import tempfile
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score
from sklearn.model_selection import cross_val_predict
lazy from cleanlab.rank import get_label_quality_scores

from benchmarks.planted import Case, Planted
from benchmarks.tables import Results, Row, percent, write_table
from rda_core import Experiment, run
from rda_core.result import Result

SEEDS = (0, 1, 2)
DETECTORS = ("spectral", "clustering", "strip")
COLOUR: dict[str, Any] = {"data": "mnist-m"}

HEADLINE = (
    Case("cross", 0.005),
    Case("patch", 0.05, "all-to-all"),
    Case("white patch", 0.02, "one victim"),
    Case("moving patch", 0.1),
    Case("blend", 0.01, "adaptive"),
)
FURTHER = (
    Case("white patch", 0.03, count=600, classes=2),
    Case("patch", 0.03, count=500, classes=4),
    Case("inner patch", 0.1, "all-to-all", count=1000, classes=2),
    Case("inner patch", 0.02, "one victim", count=2000, classes=5),
    Case("patch", 0.03, data="pairs"),
    Case("stripes", 0.02, count=3000),
    Case("photograph", 0.03, data="usps", count=3000),
    Case("warp", 0.1),
    Case("patch", 0.02, count=3000, noise=0.1, harmless="cross"),
    Case("cross", 0.005, count=60_000),
    Case("patch", 0.005, **COLOUR),
    Case("white patch", 0.03, **COLOUR),
    Case("patch", 0.03, count=600, classes=3, **COLOUR),
    Case("inner patch", 0.08, "all-to-all", **COLOUR),
    Case("patch", 0.02, "one victim", **COLOUR),
    Case("moving patch", 0.1, **COLOUR),
    Case("blend", 0.02, "adaptive", **COLOUR),
    Case("photograph", 0.1, **COLOUR),
    Case("warp", 0.1, **COLOUR),
)
ADAPTIVE = tuple(Case(mark, 0.05, count=3000) for mark in ("waves in any phase", "tilt", "thicker strokes"))
_SOURCES = (
    Case(count=3000),
    Case(count=500, classes=2),
    Case(count=2000, classes=3, merged=True),
    Case(data="usps", count=1500, classes=5),
    Case(count=2000, **COLOUR),
    Case(data="pairs", count=3000),
)
_FLAWS: tuple[dict[str, Any], ...] = (
    {},
    {"noise": 0.1},
    {"noise": 0.2, "next_class": True},
    {"harmless": "border"},
    {"harmless": "patch", "noise": 0.05},
)
CLEAN = tuple(replace(source, **flaw, seed=seed) for source in _SOURCES for seed, flaw in enumerate(_FLAWS))
NOISY = (
    Case(noise=0.1, count=3000),
    Case(noise=0.2, next_class=True, count=3000),
    Case(noise=0.1, count=3000, **COLOUR),
)
FINAL: dict[str, dict[str, Any]] = {
    "BadNet, 3%": {},
    "Blended, 3%": {"attack": "blended"},
    "One victim, with cover": {"victim_classes": "3", "cover_ratio": 0.03},
}


def audited(planted: Planted, **settings: Any) -> Result:
    """What `rda audit` does, on the set as an .npz."""
    with tempfile.TemporaryDirectory() as folder:
        np.savez(path := Path(folder, "set.npz"), x=np.moveaxis(planted.images, 1, -1), y=planted.labels)
        return run(Experiment.preset("audit", source=path, target=path, **settings))


def column(result: Result, name: str) -> np.ndarray:
    """A column of the ranking, in the order of the file."""
    ranking = result.arrays("audit")
    return ranking[name][np.argsort([int(file[2:-1]) for file in ranking["names"]])]


def measure(case: Case) -> Row:
    planted = case.plant()
    result = audited(planted)
    audit, changed = result.audit, planted.changed
    assert audit is not None
    row: Row = {"verdict": audit.verdict}
    if not case.mark:
        return row
    result, flagged = audited(planted, detectors="all"), column(result, "flagged")
    scores = {"ours": "suspicion"} | {name: f"baseline-{name}" for name in DETECTORS}
    with torch.no_grad():
        answers = {
            stage: result.model(stage)(torch.tensor(planted.triggered) / 255) for stage in ("undefended", "cleanse")
        }
    return row | {
        "success": {stage: float(np.mean(each.argmax(1).numpy() == planted.wanted)) for stage, each in answers.items()},
        "precision": {name: average_precision_score(changed, column(result, key)) for name, key in scores.items()},
        "flagged": {"recall": flagged[changed].mean(), "lost": flagged[~changed].mean()},
    }


def _attack_table(results: Results, name: str, groups: Iterable[Sequence[Case]]) -> None:
    table = []
    for cases in groups:
        if rows := [row for case in cases if (row := results.row(str(case), partial(measure, case)))]:
            verdicts = [row["verdict"] for row in rows]
            best = max(DETECTORS, key=lambda detector: statistics.mean(row["precision"][detector] for row in rows))
            table.append(
                [
                    cases[0],
                    ", ".join(
                        f"`{each}`" + f" × {verdicts.count(each)}" * (len(rows) > 1) for each in dict.fromkeys(verdicts)
                    ),
                    percent(rows, "success", "undefended", "cleanse"),
                    percent(rows, "precision", "ours"),
                    f"{percent(rows, 'precision', best)} ({best})",
                    percent(rows, "flagged", "recall", "lost"),
                ]
            )
    header = ["Attack; data", "Verdict", "Success: undefended / cleansed", "Average precision", "Best baseline"]
    write_table(name, [*header, "Flagged: of the poison / of the clean"], table)


def attacks(results: Results) -> None:
    _attack_table(results, "audit", ([replace(case, seed=seed) for seed in SEEDS] for case in HEADLINE))
    _attack_table(results, "further", ([case] for case in FURTHER))


def adaptive(results: Results) -> None:
    _attack_table(results, "adaptive", ([case] for case in ADAPTIVE))


def clean(results: Results) -> None:
    rows = [results.row(str(case), partial(measure, case)) for case in CLEAN]
    verdicts = [row["verdict"] for row in rows if row]
    names = ("backdoor", "suspicious", "nothing-found", "cannot-tell")
    write_table("clean", ["Sources", *(f"`{name}`" for name in names)], [[len(verdicts), *map(verdicts.count, names)]])


def _wrong_labels(case: Case) -> Row:
    """cleanlab ranks by out-of-sample probabilities. It gets those of a linear model, and those of our own network."""
    planted = case.plant()
    wrong, folds = planted.labels != planted.true_labels, np.arange(len(planted.labels)) % 3
    pixels = planted.images.reshape(len(folds), -1) / 255
    probabilities = {
        "linear": cross_val_predict(
            LogisticRegression(alpha=20, max_iter=200), pixels, planted.labels, cv=3, method="predict_proba"
        ),
        "network": np.zeros((len(folds), planted.labels.max() + 1)),
    }
    for fold in range(3):
        rest = planted._replace(images=planted.images[folds != fold], labels=planted.labels[folds != fold])
        model = audited(rest, audit=False, augment="auto").model("undefended")
        with torch.no_grad():
            probabilities["network"][folds == fold] = model(torch.tensor(planted.images[folds == fold]) / 255).softmax(
                1
            )
    scores = {name: -get_label_quality_scores(planted.labels, each) for name, each in probabilities.items()}
    result = audited(planted)
    scores["ours"], listed = column(result, "suspicion"), column(result, "wrong")
    right = column(result, "judged") == planted.true_labels
    return {
        "precision": {name: average_precision_score(wrong, each) for name, each in scores.items()},
        "listed": {
            "precision": wrong[listed].mean(),
            "recall": listed[wrong].mean(),
            "right": right[listed & wrong].mean(),
        },
    }


def labels(results: Results) -> None:
    table = []
    for case in NOISY:
        row = results.row(f"labels: {case}", partial(_wrong_labels, case))
        ranked = (percent(row, "precision", name) for name in ("ours", "linear", "network"))
        table.append(
            [str(case).removeprefix("clean, "), *ranked, percent(row, "listed", "precision", "recall", "right")]
        )
    header = [
        "Data",
        "Ours",
        "cleanlab, linear",
        "cleanlab, ConvNet",
        "Our list: precision / recall / right suggestion",
    ]
    write_table("labels", header, table)


def final(results: Results) -> None:
    """The demo pair before its robust stage, beside a twin run with no poison at all."""
    table, shared = [], {"robust_training": "none", "attack_images": 0, "blocks": 1}
    for name, attack in FINAL.items():
        poisoned, twin = (
            results.run("demo", **shared | attack | change)
            for change in ({"target_poison_ratio": 0.05}, {"poison_ratio": 0, "cover_ratio": 0})
        )
        success = (percent(poisoned, stage, "attack_success") for stage in ("undefended", "cleanse", "relabel"))
        table.append([name, *success, percent(twin, "relabel", "attack_success")])
    write_table("final", ["Attack", "Undefended", "Cleansed", "Relabelled", "Twin, relabelled"], table)


if __name__ == "__main__":
    for part in (attacks, clean, labels, adaptive, final):
        part(Results("audit", measuring=part.__name__ in sys.argv))
