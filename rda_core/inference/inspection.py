"""One stored model's answer on one image, quickly enough to follow a slider. Everyone looking shares the models."""

import threading
from collections import OrderedDict
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray

from rda_core.attacks.evasion import gradient as evasion
from rda_core.models.network import Classifier
from rda_core.result import Result
from rda_core.store.run import StoredRun

ATTACK_STEPS = 10
_SMOOTHING = 6  # Noisy copies that a saliency map averages over (SmoothGrad, Smilkov et al. 2017).
_KEPT_BYTES = 2**30
_KEPT_MODELS = 24
_models: OrderedDict[tuple[Path, str], tuple[Classifier, int]] = OrderedDict()
_turn = threading.RLock()  # One answer at a time, on one core: a whole class must not starve the run that is training.


@dataclass(frozen=True)
class Answer:
    image: NDArray[np.float32]  # CHW, in [0, 1].
    winner: int
    chances: NDArray[np.float32]
    votes: NDArray[np.int64]  # One for each block.
    saliency: NDArray[np.float32] | None  # HW, in [0, 1]. None for a model without gradients.
    change: NDArray[np.float32] | None = None  # What an attack added.


def answer(run: StoredRun, stage: str, image: NDArray[np.uint8]) -> Answer:
    return _answer(run.folder, stage, image.tobytes(), image.shape)


def attacked(
    run: StoredRun, stage: str, image: NDArray[np.uint8], label: int | None, attack: str, epsilon: float
) -> Answer | None:
    """The answer under an attack on this very model, away from `label` or else from its own answer."""
    return _attacked(run.folder, stage, image.tobytes(), image.shape, label, attack, epsilon)


@lru_cache(maxsize=256)
def _answer(folder: Path, stage: str, image: bytes, shape: tuple[int, ...]) -> Answer:
    with _turn:
        return _look(_model(folder, stage), _tensor(image, shape))


@lru_cache(maxsize=256)
def _attacked(
    folder: Path, stage: str, image: bytes, shape: tuple[int, ...], label: int | None, attack: str, epsilon: float
) -> Answer | None:
    with _turn:
        model, clean = _model(folder, stage), _tensor(image, shape)
        if not model.differentiable:
            return None
        truth = torch.tensor([_answer(folder, stage, image, shape).winner if label is None else label])
        moved = evasion.perturb(model, clean, truth, attack, epsilon, steps=ATTACK_STEPS) if epsilon else clean
        return replace(_look(model, moved), change=(moved - clean)[0].numpy())


def _look(model: Classifier, image: torch.Tensor) -> Answer:
    with torch.no_grad():
        scores, votes = model.scores_and_votes(image)
    winner = int(scores.argmax())
    saliency = _saliency(model, image, winner) if model.differentiable else None
    return Answer(image[0].numpy(), winner, scores.softmax(1)[0].numpy(), votes[:, 0].long().numpy(), saliency)


def _saliency(model: Classifier, image: torch.Tensor, winner: int) -> NDArray[np.float32]:
    """How strongly each pixel sways the odds of the answer."""
    count = _SMOOTHING if image.shape[-1] <= 32 else 1
    noise = torch.randn((count, *image.shape[1:]), generator=torch.Generator().manual_seed(0))
    copies = (image + 0.08 * noise * (count > 1)).clamp(0, 1).requires_grad_()
    odds = evasion.cross_entropy(torch.full((count,), winner))(model(copies), torch.arange(count))
    (gradient,) = torch.autograd.grad(odds.sum(), copies)
    strength = gradient.abs().mean((0, 1))
    return (strength / strength.quantile(0.995).clamp(min=1e-30)).clamp(max=1).numpy()


def _tensor(image: bytes, shape: tuple[int, ...]) -> torch.Tensor:
    return torch.tensor(np.frombuffer(image, np.uint8).reshape(1, *shape)).float() / 255


def _model(folder: Path, stage: str) -> Classifier:
    """Those used longest ago make room, by the size of their weights."""
    torch.get_num_threads()  # A thread's first call resets its count, so make that call first.
    torch.set_num_threads(1)
    if (key := (folder, stage)) not in _models:
        result = Result(folder.name)
        size = sum(path.stat().st_size for path in result.weights(stage))
        while _models and (
            len(_models) >= _KEPT_MODELS or size + sum(kept for _, kept in _models.values()) > _KEPT_BYTES
        ):
            _models.popitem(last=False)
        _models[key] = result.model(stage).requires_grad_(False), size
    _models.move_to_end(key)
    return _models[key][0]
