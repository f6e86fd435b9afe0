"""Fitting the cheap learner: a description of the target that all blocks share, and a ridge regression for each."""

from dataclasses import replace

import torch
from torch import Tensor
from torch.nn import functional as F

from rda_core import catalog
from rda_core.defenses.neighbours import Graph
from rda_core.defenses.stage import Context, Trained
from rda_core.defenses.teachers import pool_of
from rda_core.evaluation.pca import principal_axes
from rda_core.models.ridge import RidgeVote
from rda_core.training.loop import Job, Recipe, Samples

FEATURES = 64
DIFFUSION_ALPHA = 0.95
PENALTY = 1.0
ABSENT = -1e4  # The score of a class that a block has no image of. An empty block so votes for the first class.


class RidgeRecipe(Recipe):
    stream = "CheapRecipe"
    blocks: int
    partition: str


def train(context: Context) -> Trained:
    """The vote stage for the model `ridge`."""
    settings, data = context.settings, context.data

    spec = context.spec(catalog.stage(context.stage).network(settings))

    def work(_: int, job: Job) -> RidgeVote:
        model = spec.fresh(job.seed)
        assert isinstance(model, RidgeVote)
        inputs = job.encoded(model, data.source).images
        # The partition hashes pixels, so the blocks are chosen first and then take the features.
        blocks = [replace(block, images=inputs) for block in data.source_blocks(settings)]
        return fit_blocks(model, blocks, job.encoded(model, data.target), job)

    return context.train(RidgeRecipe.of(settings), work, spec, points=0)


def fit_blocks(model: RidgeVote, blocks: list[Samples], target: Samples, job: Job) -> RidgeVote:
    """Fill the model: its shared features from the target, and one regression from each block of the source."""
    (features,) = job.scan(lambda images: (model.describe(images),), pool_of(target, job.seed), size=64)
    axes = principal_axes(features.cpu().numpy(), FEATURES)
    model.mean, model.axes = features.mean(0), torch.from_numpy(axes).to(features).contiguous()
    model.anchors = F.normalize((features - model.mean) @ model.axes)
    model.smoothed = F.normalize(Graph.of(model.anchors).diffuse(model.anchors, DIFFUSION_ALPHA))
    # One call for each block: in a shared batch, an image's place could change the last bits of its features.
    fitted = job.compute.each(lambda block: _ridge(model, block, job), blocks)
    model.weights, model.biases = (torch.stack(part) for part in zip(*fitted, strict=True))
    return model


def _ridge(model: RidgeVote, block: Samples, job: Job) -> tuple[Tensor, Tensor]:
    """Regress one-hot labels on the features, with each class weighing the same however many images it has here."""
    classes = model.biases.shape[1]
    if not len(block):
        return model.axes.new_zeros(classes, FEATURES), model.axes.new_full((classes,), ABSENT)
    with torch.autocast(job.compute.device, enabled=False):
        parts = range(0, len(block), 256)
        features = torch.cat([model.embed(job.compute.pixels(block.images[block.rows[at : at + 256]])) for at in parts])
    wanted = F.one_hot(torch.as_tensor(block.labels, device=features.device), classes).float()
    counts = wanted.sum(0)
    weighted = features / (wanted @ counts)[:, None]
    gram = weighted.T @ features + PENALTY * torch.eye(FEATURES, device=features.device)
    return torch.linalg.solve(gram, weighted.T @ wanted).T, ABSENT * (counts == 0).float()
