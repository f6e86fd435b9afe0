"""The voting paper's tables beside ours: python -m benchmarks.voting_paper [digits] [images] [larger]

With no argument it only writes the tables from the rows already measured.
"""

import sys
import time
from dataclasses import replace
from typing import Any

from benchmarks.tables import Results, Row, percent, write_table
from rda_core import Experiment, pipeline
from rda_core.data.load import load_pair
from rda_core.defenses.vote import train_blocks
from rda_core.evaluation import scoring
from rda_core.evaluation.metrics import measure
from rda_core.execution.preparation import prepare
from rda_core.store.cache import DiskCache

DIRECTIONS: dict[str, dict[str, Any]] = {
    "M→U": {"preset": "mom-digits", "epochs": 20},
    "U→M": {"preset": "mom-digits-reverse"},
}
# Clean accuracy / success rate: no poison; then at 3%, one block, 20 blocks, with IM, and with IM + PL.
TABLES_I_II = {
    ("dann", "M→U"): ("88.9 / 9.6", "88.4 / 95.2", "82.8 / 35.9", "80.7 / 19.0", "81.2 / 16.5"),
    ("dann", "U→M"): ("95.5 / 9.9", "95.0 / 99.1", "75.3 / 18.9", "79.0 / 10.1", "79.5 / 9.9"),
    ("cdan", "M→U"): ("93.5 / 9.6", "94.0 / 99.2", "82.7 / 38.2", "81.4 / 7.1", "81.8 / 10.7"),
    ("cdan", "U→M"): ("93.0 / 10.0", "97.2 / 98.4", "74.4 / 20.8", "78.9 / 11.6", "80.7 / 10.6"),
}
# Clean accuracy / poison accuracy / success rate of 40 blocks, with IM, and with IM + PL.
TABLE_III = {
    "badnet": ("62.0 / 55.8 / 19.3", "62.0 / 56.8 / 16.6", "60.9 / 50.8 / 18.4"),
    "clbd": ("64.0 / 49.0 / 26.0", "62.0 / 50.4 / 23.5", "62.4 / 50.7 / 24.4"),
}


def digits(results: Results) -> None:
    table = []
    for (adaptation, direction), paper in TABLES_I_II.items():
        settings: dict[str, Any] = DIRECTIONS[direction] | {"adaptation": adaptation, "attack_images": 0}
        both = results.run(**settings)
        im = results.run(**settings, refinement="im")
        clean = results.run(**settings, poison_ratio=0, blocks=1, refinement="none")
        arms = [
            ("0%", "1 block", clean, "undefended"),
            ("3%", "1 block", both, "undefended"),
            ("3%", "20 blocks", both, "vote"),
            ("3%", "20 blocks, IM", im, "refine"),
            ("3%", "20 blocks, IM + PL", both, "refine"),
        ]
        for (ratio, defense, row, stage), theirs in zip(arms, paper, strict=True):
            ours = percent(row, stage, "clean_accuracy", "attack_success_all")
            table.append(
                [adaptation.upper(), direction, ratio, defense, theirs, ours, percent(row, stage, "poison_accuracy")]
            )
    header = ["Method", "Task", "Poison", "Defense", "Paper: clean / success", "Ours", "Our poison accuracy"]
    write_table("digits", header, table)


def images(results: Results) -> None:
    table = []
    for attack, paper in TABLE_III.items():
        settings: dict[str, Any] = {"attack_images": 0} | (
            {"attack": "clbd", "poison_ratio": 0.5} if attack == "clbd" else {}
        )
        im = results.run("mom-images-cpu", **settings)
        both = results.run("mom-images-cpu", **settings, refinement="im+pl")
        arms = [
            ("1 block", im, "undefended"),
            ("40 blocks", im, "vote"),
            ("IM", im, "refine"),
            ("IM + PL", both, "refine"),
        ]
        for (defense, row, stage), theirs in zip(arms, ("–", *paper), strict=True):
            ours = percent(row, stage, "clean_accuracy", "poison_accuracy", "attack_success_all")
            table.append(
                [
                    {"badnet": "BadNet", "clbd": "CLBD"}[attack],
                    defense,
                    theirs,
                    ours,
                    percent(row, stage, "attack_success"),
                ]
            )
    header = ["Attack", "Defense", "Paper: clean / poison / success", "Ours", "Our `attack_success`"]
    write_table("images", header, table)


def larger(results: Results) -> None:
    """The vote of `mom-images-64` alone, which is under half of that run's work."""

    def vote() -> Row:
        pair, start = load_pair(experiment := Experiment.preset("mom-images-64")), time.process_time()
        settings, compute = pipeline.resolve(experiment, pair, lambda: None)
        prepared = prepare(settings, compute, pair, DiskCache())
        context = replace(prepared.context, stage="vote")
        found, _ = scoring.plain(train_blocks(context, settings).model(), prepared.test, compute)
        return {"vote": measure(found), "cpu_seconds": round(time.process_time() - start)}

    ours = percent(results.row("larger", vote), "vote", "clean_accuracy", "poison_accuracy", "attack_success_all")
    write_table(
        "larger", ["BadNet, 40 blocks", "Clean / poison / success"], [["Paper", TABLE_III["badnet"][0]], ["Ours", ours]]
    )


if __name__ == "__main__":
    for part in (digits, images, larger):
        part(Results("voting_paper", measuring=part.__name__ in sys.argv))
