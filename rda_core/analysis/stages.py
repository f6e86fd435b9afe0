"""What each reported stage is called, and whose idea it is."""

from typing import Literal

from rda_core import catalog
from rda_core.config import IN_BLOCK_ROBUST_TRAINING, Experiment


def title(stage: str, settings: Experiment) -> str:
    if stage == "vote":
        vote = f"Vote of {settings.blocks:,} blocks" if settings.blocks > 1 else "One block"
        if settings.robust_training not in IN_BLOCK_ROBUST_TRAINING:
            return vote
        method = catalog.title("robust_training", settings.robust_training)
        return f"{method}, {vote.lower()}" if settings.blocks > 1 else method
    if stage == "refine":
        return f"Refined ({catalog.title('refinement', settings.refinement)})"
    titles = {"undefended": "Undefended", "relabel": "Relabelled", "robust": "Robust training"}
    return titles.get(stage, stage.capitalize())


def origin(
    stage: str, settings: Experiment
) -> Literal["baseline", "voting paper", "CURDA paper", "both papers", "ours"]:
    if stage == "undefended":
        return "baseline"
    if stage == "vote" and settings.robust_training in IN_BLOCK_ROBUST_TRAINING:
        return "both papers" if settings.blocks > 1 else "CURDA paper"
    if stage == "vote" and settings.partition == "hash":
        return "ours"
    return "voting paper" if stage in ("vote", "refine") else "ours"
