"""Our attacks against independent ones:

    pip install --no-deps pyautoattack torchattacks
    python -m benchmarks.crosscheck RUN_ID RUN_ID

Each run's last model meets AutoAttack (standard) and torchattacks' PGD-40 on the images that the run attacked.
"""

import sys

import torch
import torchattacks
from pyautoattack import AutoAttack

from benchmarks.tables import Results, Row, write_table
from rda_core import catalog, open_run
from rda_core.attacks.evasion.gradient import paper_step, survives
from rda_core.training.compute import Compute


def measure(run_id: str) -> Row:
    result = open_run(run_id)
    model, settings = result.model().requires_grad_(False), result.settings
    rows = result.arrays(f"stage-{settings.stages[-1]}")["attacked"]
    images, labels = result.test_set()
    assert labels is not None and settings.epsilon is not None
    images, labels = images[rows], labels[rows]
    torch.manual_seed(0)
    their_pgd = torchattacks.PGD(model, eps=settings.epsilon, alpha=paper_step(images, settings.epsilon), steps=40)
    after_pgd = survives(model, their_pgd(images, labels), labels)
    automatic = AutoAttack(model, eps=settings.epsilon, seed=0).run_standard_evaluation(images, labels)[0]
    return {
        "epsilon": settings.epsilon,
        "images": len(rows),
        "pgd_accuracy": result.metrics["pgd_accuracy"],
        "torchattacks": after_pgd.float().mean().item(),
        "robust_accuracy": result.metrics["robust_accuracy"],
        "autoattack": survives(model, automatic, labels).float().mean().item(),
    }


def main(run_ids: list[str]) -> None:
    Compute.choose("cpu", None, lambda: None)  # Tunes the allocator, which speeds the peers up too.
    results = Results("crosscheck")
    for run_id in run_ids:
        settings = open_run(run_id).settings
        name = f"{catalog.title('robust_training', settings.robust_training)}, {settings.source} → {settings.target}"
        results.row(name, lambda: measure(run_id))  # noqa: B023 - called at once
    figures = ("pgd_accuracy", "torchattacks", "robust_accuracy", "autoattack")
    table = [
        [name, row["epsilon"], row["images"], *(f"{100 * row[figure]:.1f}" for figure in figures)]
        for name, row in results.rows().items()
    ]
    header = ["Model", "ε", "Images", "`pgd_accuracy`", "torchattacks PGD-40", "`robust_accuracy`", "AutoAttack"]
    write_table("crosscheck", header, table)


if __name__ == "__main__":
    main(sys.argv[1:])
