"""Filling in the settings that were left automatic. With hashed blocks, each choice rests on the target and the
class list alone, so that no source image can sway it."""

import math
from typing import Any

from rda_core import catalog
from rda_core.config import Experiment
from rda_core.data import trigger_image
from rda_core.data.limits import MIN_SIDE
from rda_core.data.pair import Pair
from rda_core.errors import LabError

_SMALL_TARGET = 4_000  # Below this, a run is sized to take under a minute.


def resolve_defaults(experiment: Experiment, pair: Pair) -> Experiment:
    """The experiment with nothing left at None but the device, the precision and `attack_images`."""
    _check_blocks(experiment, pair)
    given = {name: value for name, value in experiment.model_dump().items() if value is not None}
    channels, side, _ = pair.target_images.shape[1:]
    photo = pair.kind == "photo"
    epsilon = _epsilon(pair)
    augment = {"grey": "affine", "colour": "tones", "photo": "photo"}[pair.kind]
    # Augmentation often crops one small patch away, and with no wrong label to explain, a model then ignores it.
    hidden_glyphs = experiment.attack == "clbd" and not photo and side >= MIN_SIDE
    chosen: dict[str, Any] = {
        "kind": pair.kind,
        "image_size": side,
        "model": catalog.USUAL_MODELS[pair.kind],
        "augment": augment,
        "student_augment": augment,
        "adaptation": "dann",
        "attack_label": next((name for name in ("auto", "9", "bird") if name in pair.classes), pair.classes[-1]),
        "trigger_size": _trigger_size(experiment, side, 1 / 4 if hidden_glyphs else 5 / 32),
        "trigger_pattern": "checker" if photo else "solid",  # White would vanish on a shop's white ground.
        "trigger_place": "corners" if hidden_glyphs else "bottom-right" if experiment.attack == "clbd" else "top-right",
        "epsilon": epsilon,
        "train_epsilon": epsilon,
        "epsilon_l2": round((0.5 / 32 if channels == 3 else epsilon * 5 / 28) * side, 3),
    }
    chosen |= (_toy(experiment) if side < MIN_SIDE else {}) | given
    chosen["model"] = given["model"] = (photo and catalog.model(chosen["model"]).on_photographs) or chosen["model"]
    model = catalog.model(chosen["model"])
    chosen.setdefault("epochs", _epochs(experiment, pair, model))
    chosen = _student(len(pair.target_images), pair.kind, experiment.batch_size) | chosen | {**model.defaults, **given}
    chosen |= {**catalog.model(chosen["student"]).student_defaults, **given}
    chosen.setdefault("learning_rate", model.learning_rate if experiment.optimizer == "adam" else 1e-2)
    if experiment.partition == "hash":  # The certificate needs training that repeats bit for bit.
        chosen.setdefault("device", "cpu")
    gentle = (chosen["adaptation"], experiment.optimizer) == ("adda", "adam")  # ADDA collapses at higher rates.
    chosen.setdefault("adaptation_rate", 2e-4 if gentle else chosen["learning_rate"])
    chosen.setdefault("source_epochs", chosen["epochs"])
    chosen.setdefault("switch_epoch", chosen["epochs"] / 3)
    chosen.setdefault("attack_images", None)  # It differs from stage to stage.
    return Experiment(**chosen)


def _epsilon(pair: Pair) -> float:
    """The largest usual budget that stays clearly under half the ink's contrast, at which ink can be made ground."""
    usual = (0.3, 0.1) if pair.kind == "grey" else ()
    return next((epsilon for epsilon in usual if epsilon <= 0.44 * pair.contrast), 0.031)


def _trigger_size(experiment: Experiment, side: int, share: float) -> int:
    """The user's own image keeps its size if it fits."""
    own = max(trigger_image.decode(experiment.trigger_image).size) if experiment.trigger_image else side + 1
    return own if own <= side else min(side, max(5, round(side * share)))


def _toy(experiment: Experiment) -> dict[str, Any]:
    """The defaults for points in a plane. Raises LabError for settings that treat them as pictures."""
    unfit = {
        "model": experiment.model not in (None, "mlp"),
        "augment": experiment.augment not in (None, "none"),
        "relabel": experiment.relabel,
        "robust_training": experiment.robust_training == "target-pgd",
        "audit": experiment.audit,
    }
    if names := [name for name, wrong in unfit.items() if wrong]:
        raise LabError(f"{', '.join(names)}: not for the toy's points as set; start from the preset toy")
    return {"model": "mlp", "augment": "none", "trigger_size": 1, "epsilon": 0.05, "train_epsilon": 0.05}


def _epochs(experiment: Experiment, pair: Pair, model: catalog.ModelEntry) -> float:
    """Enough passes to see a set number of images. For hashed blocks the target's size stands in for the source's."""
    if model.images_seen:
        images = pair.target_images if experiment.partition == "hash" else pair.source_images
        return min(max(round(model.images_seen / len(images)), 1), 60)
    small = len(pair.target_images) < _SMALL_TARGET
    if experiment.partition == "hash":
        return 3 if pair.kind == "photo" else 8 if small else 2
    wanted, fewest = (40_000, 1) if pair.kind == "photo" else (20_000, 2) if small else (120_000, 2)
    return min(max(round(wanted / len(pair.source_images)), fewest), 5 if pair.kind == "photo" else 16)


def _student(target_images: int, kind: str, batch_size: int) -> dict[str, Any]:
    """The student and its steps. A pretrained one needs a few passes, and a new one many steps even on few images."""
    if kind == "photo":
        steps = math.ceil(min(target_images, 16_000) / batch_size)
        return {
            "student": "resnet18-96",
            "relabel_steps": min(8 * steps, max(80, 2 * steps)),
            "robust_steps": min(6 * steps, max(60, steps)),
        }
    if target_images < _SMALL_TARGET:
        return {"student": "convnet", "relabel_steps": 1_500 if kind == "colour" else 600, "robust_steps": 400}
    return {"student": "convnet-wide", "relabel_steps": 3_000, "robust_steps": 3_000}


def _check_blocks(experiment: Experiment, pair: Pair) -> None:
    for name, images in (("source", pair.source_images), ("target training", pair.target_images)):
        if experiment.blocks > len(images):
            raise LabError(f"blocks: {experiment.blocks:,} is more than the {len(images):,} {name} images")


def undefended_settings(settings: Experiment) -> Experiment:
    """The settings of one network with no defense."""
    model = catalog.stage(settings.steps[0]).network(settings)
    return settings.changed(blocks=1, partition="even", robust_training="none", model=model)
