"""The points of the feature plots, and where each stage's model puts them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from rda_core.attacks.evasion.gradient import perturb
from rda_core.config import Experiment
from rda_core.data.pair import Images, Labels
from rda_core.evaluation.metrics import TestSet
from rda_core.evaluation.pca import principal_components
from rda_core.evaluation.probe import shown_epsilon
from rda_core.models.ensemble import tally
from rda_core.models.network import Classifier, Network
from rda_core.store.files import Arrays
from rda_core.store.records import POINT_KINDS
from rda_core.training.compute import Compute
from rda_core.training.encoding import encoded
from rda_core.training.randomness import stream

SINGLE_BLOCKS = 40  # Blocks whose feature spaces are kept, singly and concatenated.
BLOCK_WIDTH, JOINT_WIDTH = 32, 50
JOINED_WIDTH = 320  # The most values that the blocks' leading components take up side by side.
ATTACK_STEPS, COSTLY_ATTACK_STEPS = 10, 2


def choose_points(
    source: Images, true_labels: Labels, poisoned: NDArray[np.bool_], test: TestSet, attacked: int
) -> Arrays:
    """The images of the feature plots. The triggered and adversarial ones are also among the clean."""
    order = stream(0, "source points").permutation(len(source))
    target = test.subset(400)
    test_labels = np.full(len(test.images), -1) if test.labels is None else test.labels
    victims = target[(test_labels[target] < 0) | (test.wanted(test_labels[target]) >= 0)][
        : 0 if test.triggered is None else 200
    ]
    groups = [
        (source, true_labels, order[~poisoned[order]][:400]),
        (source, true_labels, order[poisoned[order]][:150]),
        (test.images, test_labels, target),
        (test.images if test.triggered is None else test.triggered, test_labels, victims),
        (test.images, test_labels, target[: min(200, attacked)]),
    ]
    return {
        "images": np.concatenate([images[rows] for images, _, rows in groups]),
        "label": np.concatenate([labels[rows] for _, labels, rows in groups]),
        "index": np.concatenate([rows for _, _, rows in groups]),
        "kind": np.concatenate([np.full(len(rows), kind) for kind, (_, _, rows) in enumerate(groups)]),
    }


def embed(
    model: Classifier, anchors: Sequence[Network] | None, points: Arrays, settings: Experiment, compute: Compute
) -> Arrays:
    """Each block's features of the points, reduced by PCA, and its predictions.

    With `anchors`, source points go through each block's frozen source network, as they did in training.
    """
    attacked = points["kind"] == POINT_KINDS.index("adversarial target")
    images = points["images"].copy()
    if model.differentiable and attacked.any():
        images[attacked] = _adversarial(model, images[attacked], points["label"][attacked], settings, compute)
    inputs = encoded(model.encoder, images, compute)
    sources, size = int((points["kind"] < POINT_KINDS.index("target")).sum()), 128 if inputs.ndim > 2 else 1024

    @torch.no_grad()
    def space(block: int) -> tuple[NDArray[np.float32], Tensor]:
        member = model.feature_spaces()[block]
        parts = [(anchors[block] if anchors else member, inputs[:sources]), (member, inputs[sources:])]
        seen = [
            network.outputs(compute.pixels(part[start : start + size]))
            for network, part in parts
            for start in range(0, len(part), size)
        ]
        features, logits = (torch.cat([outputs[layer] for outputs in seen]).cpu() for layer in (1, 2))
        width = JOINT_WIDTH if len(model.feature_spaces()) == 1 else BLOCK_WIDTH
        return principal_components(features.numpy(), width), logits.argmax(1)

    spaces, votes = zip(*compute.each(space, range(len(model.feature_spaces()))), strict=True)
    kept, cast = np.stack(spaces[:SINGLE_BLOCKS]), torch.stack(votes)
    leading = np.concatenate(kept[..., : JOINED_WIDTH // len(kept)], 1)
    return {
        "joint": principal_components(leading, JOINT_WIDTH),
        "blocks": kept,
        "prediction": tally(cast, int(cast.max()) + 1).argmax(1).numpy(),
        "block_predictions": np.stack(votes[:SINGLE_BLOCKS]).astype(np.int16),
        "adversarial": images[attacked],
    }


def _adversarial(
    model: Classifier, images: Images, labels: NDArray[Any], settings: Experiment, compute: Compute
) -> Images:
    steps = COSTLY_ATTACK_STEPS if model.encoder and model.encoder.costly else ATTACK_STEPS

    def work(rows: slice) -> Images:
        clean, truth = compute.pixels(images[rows]), torch.tensor(labels[rows], device=compute.device)
        with torch.no_grad(), compute.autocast():
            truth = model(clean).argmax(1) if (truth < 0).any() else truth
            changed = perturb(model, clean, truth, settings.evasion, shown_epsilon(settings), steps=steps)
        change = ((changed - clean) * 255).add(1e-3 * (changed - clean).sign()).trunc()  # Rounding stays inside ε.
        return np.asarray(images[rows] + change.cpu().numpy(), np.uint8)

    return np.concatenate(compute.chunks(work, images))
