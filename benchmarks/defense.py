"""Our defenses: python -m benchmarks.defense [PART]...

The parts are the functions in PARTS. With no argument it only writes the tables from the rows already measured.
"""

import sys
from typing import Any

import numpy as np

from benchmarks.tables import Results, Row, percent, write_table
from rda_core import open_run

SEEDS = (0, 1, 2)
BACKDOOR = ("clean_accuracy", "poison_accuracy", "attack_success", "attack_success_untriggered")
PLAIN: dict[str, Any] = {"robust_training": "none", "attack_images": 0}
U_TO_M: dict[str, Any] = {"source": "usps", "target": "mnist"}
ATTACKS: dict[str, dict[str, Any]] = {
    "BadNet, 20%": {"poison_ratio": 0.2},
    "Blended, 3%": {"attack": "blended"},
    "SIG, 3%": {"attack": "sig"},
    "WaNet, 10%": {"attack": "wanet", "poison_ratio": 0.1},
    "Symmetric label noise, 40%": {"attack": "label-noise", "poison_ratio": 0.4},
    "No poison": {"poison_ratio": 0},
}
STRESS: dict[str, dict[str, Any]] = {
    "BadNet, 3%, one block": {"blocks": 1},
    "BadNet, 3%, and on 5% of the target": {"target_poison_ratio": 0.05},
    "The same, one block": {"target_poison_ratio": 0.05, "blocks": 1},
    "Pair-flip label noise, 40%": {"attack": "label-noise", "label_noise": "pair", "poison_ratio": 0.4},
}
STAGES = {
    "undefended": "Undefended",
    "cleanse": "Cleansed",
    "vote": "Vote",
    "relabel": "Relabelled",
    "robust": "Robust",
}


def measured(results: Results, preset: str, **settings: Any) -> Row | None:
    """A run's row, with its certified accuracy."""
    row = results.run(preset, **settings)
    if row is None:
        return None

    def extras() -> Row:
        result = open_run(row["run_id"])
        found: Row = {}
        if result.scores["vote"].certified:
            right = result.arrays("stage-vote")["clean"] == result.arrays("test")["labels"]
            radius = result.certified_radius().numpy()
            found["certified"] = {str(m): float((right & (radius >= m)).mean()) for m in (0, 300, 600, 900)}
            found["median_radius"] = float(np.median(radius))
        return found

    return row | (results.row(f"more of {row['run_id']}", extras) or {})


def seeds_of(results: Results, **settings: Any) -> list[Row | None]:
    return [measured(results, "digits", seed=seed, **settings) for seed in SEEDS]


def headline(results: Results) -> None:
    _by_stage("headline", {"M→U": seeds_of(results), "U→M": seeds_of(results, **U_TO_M)})


def demo(results: Results) -> None:
    _by_stage("demo", {"MNIST-5k→UCI": [measured(results, "demo", seed=seed) for seed in SEEDS]})


def colour(results: Results) -> None:
    _by_stage("colour", {"M→MNIST-M": [measured(results, "digits", target="mnist-m")]})


def attacks(results: Results) -> None:
    _by_case("attacks", {name: measured(results, "digits", **PLAIN, **case) for name, case in ATTACKS.items()})


def stress(results: Results) -> None:
    _by_case("stress", {name: measured(results, "digits", **PLAIN, **case) for name, case in STRESS.items()})


def certified(results: Results) -> None:
    rows = [row for seed in SEEDS if (row := measured(results, "certified", seed=seed, attack_images=0))]
    header = ["Undefended: clean / success", "Vote: clean / success", "Against 300", "600", "900", "Median radius"]
    line = [percent(rows, stage, "clean_accuracy", "attack_success") for stage in ("undefended", "vote")]
    line += [percent(rows, "certified", edits) for edits in ("300", "600", "900")]
    radii = [row["median_radius"] for row in rows]
    _write("certified", header, [[*line, f"{np.mean(radii):,.0f}"]] if rows else [])


def _by_stage(name: str, runs: dict[str, list[Row | None]]) -> None:
    header = ["Task", "Stage", "Clean", "Poison accuracy", "Success", "Floor", "PGD-40", "Robust"]
    metrics = (*BACKDOOR, "pgd_accuracy", "robust_accuracy")
    table = [
        [task, title, *(percent(rows, stage, metric) for metric in metrics)]
        for task, rows in runs.items()
        for stage, title in STAGES.items()
        if any(rows)
    ]
    _write(name, header, table)


def _by_case(name: str, rows: dict[str, Row | None]) -> None:
    short = ("clean_accuracy", "attack_success")
    header = ["Case", "Undefended: clean / success", "Vote: the same", "Relabelled: clean / poison / success / floor"]
    table = [
        [case, percent(row, "undefended", *short), percent(row, "vote", *short), percent(row, "relabel", *BACKDOOR)]
        for case, row in rows.items()
        if row
    ]
    _write(name, header, table)


def _write(name: str, header: list[str], table: list[list[str]]) -> None:
    """Only measured rows are shown."""
    if table:
        write_table(name, header, table)


PARTS = (headline, demo, certified, attacks, stress, colour)

if __name__ == "__main__":
    for part in PARTS:
        part(Results("defense", measuring=part.__name__ in sys.argv))
