"""How far to trust a run, by the label-free score. benchmarks/README.md shows how well that tracks accuracy."""

from collections.abc import Mapping

from rda_core import catalog
from rda_core.analysis import stages
from rda_core.config import Experiment
from rda_core.store.records import StageScore

HIGH, MODERATE = 0.92, 0.6
CLEAR_DROP = 0.03  # About two standard errors of a score.


def level(score: float) -> str:
    return "high" if score >= HIGH else "moderate" if score >= MODERATE else "low"


def lines(settings: Experiment, scores: Mapping[str, StageScore]) -> list[str]:
    """The line on the final model, and one for each step that went backwards. Empty for a run without the score."""
    final, baseline = list(scores.values())[-1].label_free_score, scores["undefended"].label_free_score
    if final is None or baseline is None:
        return []
    worse = f" The undefended model scores better, {baseline:.2f}." if final < baseline - CLEAR_DROP else ""
    found = [
        f"How far to trust this: {level(final)}. The label-free score is {final:.2f}, where 1 means that look-alike "
        f"target images always get the same answer, and 0 no more often than by chance.{worse} It cannot see a "
        "backdoor, or a whole class under the wrong name."
    ]
    for stage, score in scores.items():
        before, after = score.source_only_score, score.label_free_score
        if settings.adaptation != "none" and before is not None and after is not None and after < before - CLEAR_DROP:
            found.append(
                f"{stages.title(stage, settings)}: {catalog.title('adaptation', settings.adaptation)} ended below its "
                f"own source-only model by the label-free score ({after:.2f} against {before:.2f}). "
                "Try a lower adaptation_rate."
            )
    return found
