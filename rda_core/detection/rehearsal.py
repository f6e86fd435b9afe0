"""Training the model on a group for longer: poison is poison, even if a short run has not learnt it yet."""

import copy

import torch
from torch import Tensor
from torch.nn import functional as F

from rda_core.detection.evidence import Evidence
from rda_core.models.network import Network
from rda_core.training.loop import Job, Optimization, Samples, Step, fit

MOST_STEPS, FEWEST_STEPS = 150, 20
PIXELS = MOST_STEPS * 64 * 32 * 32  # That are passed through the model, in all.


def rehearse(evidence: Evidence, members: Tensor, *, shift: bool) -> Network | None:
    """A copy of the model, trained on with the members (N,) as a third of each batch, under the labels that they have.

    With `shift` the images are moved about, so that a mark is learnt in any place.
    Returns nothing if the images are too large for that to be quick.
    """
    frozen = evidence.model.encoder is not None
    steps = MOST_STEPS if frozen else min(MOST_STEPS, PIXELS // (64 * evidence.images[0, 0].size))
    if steps < FEWEST_STEPS:
        return None
    model, job = copy.deepcopy(evidence.model), Job(evidence.compute, 0)
    source = job.encoded(evidence.model, Samples.whole(evidence.images, evidence.labels.numpy()))
    streams = job.batches("group", source.take(members.numpy()), 21), job.batches("all", source, 43)
    moves = job.generator("shift")

    def loss(step: Step) -> Tensor:
        images, labels, _ = (torch.cat(parts) for parts in zip(*map(next, streams), strict=True))
        if shift and not frozen:
            reach = images.shape[-1] // 6
            images = images.roll(torch.randint(-reach, reach + 1, (2,), generator=moves).tolist(), (2, 3))
        return F.cross_entropy(model(images), labels)

    fit(model, loss, Optimization(optimizer="adam", learning_rate=8e-3), job, epochs=1, per_epoch=steps)
    return model
