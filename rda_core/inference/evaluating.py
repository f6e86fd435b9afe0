"""Scoring any PyTorch model on an experiment's target, trigger and attack suite."""

import copy
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import torch
from torch import Tensor, nn

from rda_core import pipeline
from rda_core.config import Experiment
from rda_core.data.classes import some
from rda_core.data.load import load_pair
from rda_core.errors import LabError
from rda_core.evaluation import scoring
from rda_core.evaluation.metrics import TestSet, measure
from rda_core.execution.preparation import test_set
from rda_core.inference.exporting import CARD
from rda_core.models.network import Classifier
from rda_core.planning import usage
from rda_core.store.records import EpsilonCurve, Metrics
from rda_core.training.compute import Compute
lazy from rda_core.inference import notebook


@dataclass(frozen=True)
class Evaluation:
    """One model's scores, on the images and under the attacks that a run of the same experiment meets.

    Attributes:
        settings: The experiment's, with the automatic ones filled in.
        classes: The class names, in the order that the model's outputs were taken to have.
        epsilon_curve: Accuracy against ε; None if no image was attacked.
    """

    metrics: Metrics
    settings: Experiment
    classes: tuple[str, ...]
    epsilon_curve: EpsilonCurve | None

    @property
    def stages(self) -> dict[str, Metrics]:
        return {"model": self.metrics}

    def _repr_html_(self) -> str:
        return notebook.metrics_html(self.metrics)


class _Foreign(Classifier):
    """A user's module in eval mode. An exported program has no modes, and refuses to be told one."""

    def __init__(self, module: nn.Module) -> None:
        super().__init__()
        self.module = module
        for layer in self.modules():
            layer.training = False

    def train(self, mode: bool = True) -> Self:
        return self

    def forward(self, images: Tensor) -> Tensor:
        scores = self.module(images)
        return torch.as_tensor(getattr(scores, "logits", scores)).float()


def evaluate(model: nn.Module, experiment: Experiment) -> Evaluation:
    """Score a model without training or storing anything. The model itself is left as it is.

    Args:
        model: Takes float images (N, C, H, W) in [0, 1], and gives scores (N, classes).
        experiment: Names the target, the trigger, ε and the number of attacked images.
    """
    pair = load_pair(experiment)
    settings, compute = pipeline.resolve(experiment, pair, lambda: None)
    settings = settings.changed(attack_images=usage.attack_images(settings.stages[-1], settings))
    own = copy.deepcopy(model).to(compute.device)
    classifier, test = own.eval() if isinstance(own, Classifier) else _Foreign(own), test_set(settings, pair)
    _try_out(classifier, compute.pixels(test.images[:2]), len(pair.classes))
    metrics, curve = score(classifier, test, settings, len(pair.classes), compute, full=True)
    return Evaluation(metrics, settings, pair.classes, curve)


def score(
    model: Classifier, test: TestSet, settings: Experiment, classes: int, compute: Compute, *, full: bool
) -> tuple[Metrics, EpsilonCurve | None]:
    """Every metric, as a run's stage gets them. With `full`, under the whole attack suite."""
    found, _, curve = scoring.attacked(
        model, scoring.plain(model, test, compute)[0], settings, classes, compute, full=full
    )
    return measure(found), curve


def _try_out(model: Classifier, images: Tensor, classes: int) -> None:
    """Refuse a model that does not fit the images or the classes, and note whether it has gradients."""
    shape = "×".join(map(str, images.shape[1:]))
    try:
        scores = model(images.requires_grad_())
    except (RuntimeError, AssertionError, TypeError, ValueError) as error:
        cause = str(error).strip().partition("\n")[0]
        raise LabError(f"the model cannot take images of {shape} ({cause:.200}); set image_size or kind") from error
    if scores.shape != (len(images), classes):
        raise LabError(
            f"the model gives scores of shape {tuple(scores.shape)} for {len(images)} images of {classes} classes"
        )
    model.differentiable = (
        scores.requires_grad and torch.autograd.grad(scores.sum(), images, allow_unused=True)[0] is not None
    )


def evaluate_file(path: Path, experiment: Experiment) -> Evaluation:
    """Score an exported program. Loading one can run code. One from `rda export` must have the same classes."""
    extra = {CARD: ""}
    try:
        with path.open("rb") as file:
            program = torch.export.load(file, extra_files=extra).module()
    except OSError as error:
        raise LabError(f"cannot read {path}: {error.strerror}") from None
    except Exception as error:  # PyTorch raises many kinds for a file that is not its own.
        raise LabError(f"{path} is not a program that torch.export.save wrote") from error
    if extra[CARD] and (own := json.loads(extra[CARD])["classes"]) != list(classes := load_pair(experiment).classes):
        raise LabError(f"{path} has the classes {some(own)}, and the experiment {some(classes)}")
    return evaluate(program, experiment)
