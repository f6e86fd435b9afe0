"""STRIP (Gao et al. 2019)."""

import torch
from torch import Tensor

from rda_core.detection.evidence import Evidence

MOST_OVERLAYS, FEWEST_OVERLAYS = 24, 4
PIXELS = 120_000 * 32 * 32  # That are passed through the model, unless the fewest overlays need more.


def strip(evidence: Evidence) -> Tensor:
    """Superimpose other images on each. A trigger keeps the model sure, so the score is minus the mean entropy."""
    compute, count = evidence.compute, PIXELS // (len(evidence) * evidence.images[0, 0].size)
    others = evidence.some(torch.ones(len(evidence), dtype=torch.bool))
    overlays = evidence.pixels(others[: min(MOST_OVERLAYS, max(FEWEST_OVERLAYS, count))]).to(compute.device)

    @torch.no_grad()
    def work(rows: slice) -> Tensor:
        images = compute.pixels(evidence.images[rows])
        with compute.autocast():
            answers = torch.stack([evidence.model((images + overlay).clamp(max=1)) for overlay in overlays])
        return -torch.special.entr(answers.softmax(2)).sum(2).mean(0).cpu()  # type: ignore[no-any-return]

    return torch.cat(compute.chunks(work, evidence.images))
