"""Corrupting a pair's training images with the attack that the settings name."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from rda_core import catalog
from rda_core.attacks.base import Attack, Backdoor, Craft, Scene, in_batches, share_of
from rda_core.config import Experiment
from rda_core.data.cache import editable
from rda_core.data.pair import Images, Labels, Pair
from rda_core.errors import LabError
from rda_core.training.randomness import stream


@dataclass(frozen=True)
class Poisoned:
    """The training data as the attacker leaves them."""

    source_images: Images
    source_labels: Labels
    target_images: Images
    mask: NDArray[np.bool_]  # The source images whose pixels or label changed.
    edits: int  # In the certificate's unit: a flipped label counts once, a replaced image twice.


def _attack(settings: Experiment) -> Attack | None:
    return None if settings.attack == "none" else catalog.load("attack", settings.attack)(settings)


def has_trigger(settings: Experiment) -> bool:
    """Whether the attack is a backdoor."""
    return isinstance(_attack(settings), Backdoor)


def unused_settings(settings: Experiment) -> list[str]:
    """The settings of the Attack group that make no difference to the chosen attack."""
    attack = _attack(settings)
    return [name for name in Experiment.groups()["Attack"] if name not in ("attack", *(attack.reads if attack else ()))]


def attack_class(settings: Experiment, classes: Sequence[str]) -> int | None:
    """The index of the attacker's class, or None without a trigger. A class's name wins over an index."""
    if not has_trigger(settings):
        return None
    return _class_index("attack_label", settings.attack_label, classes)


def goals(settings: Experiment, classes: Sequence[str]) -> Labels | None:
    """For each class, what the trigger is to turn it into, or -1 if it is spared; None without a trigger."""
    attack, own = _attack(settings), np.arange(len(classes))
    if not isinstance(attack, Backdoor):
        return None
    if settings.attack_map == "all-to-all" and attack.keeps_labels:
        raise LabError("attack_map: all-to-all changes labels, which a clean-label attack does not")
    wanted = (
        np.roll(own, -1) if settings.attack_map == "all-to-all" else np.full_like(own, attack_class(settings, classes))
    )
    named = [settings.victim_classes] if settings.victim_classes in classes else settings.victim_classes.split(",")
    victims = [_class_index("victim_classes", name.strip(), classes) for name in named if name.strip()]
    attacked = (wanted != own) & np.isin(own, victims or own)
    if not attacked.any():
        raise LabError("victim_classes: name a class other than the attacker's own")
    return np.where(attacked, wanted, -1)


def _class_index(setting: str, label: int | str | None, classes: Sequence[str]) -> int:
    label = "auto" if label is None else label  # The settings cannot tell that word from a class of that name.
    if str(label) in classes:
        return classes.index(str(label))
    if str(label).isdecimal() and int(str(label)) < len(classes):
        return int(str(label))
    known = ", ".join(classes[:12]) + (", …" if len(classes) > 12 else "")
    raise LabError(f"{setting}: {label!r} is neither a class ({known}) nor an index below {len(classes)}")


def apply_trigger(settings: Experiment, images: Images) -> Images:
    """A copy of uint8 images (N, C, H, W) with the trigger as it is at test time."""
    attack = _attack(settings)
    if not isinstance(attack, Backdoor):
        raise LabError(f"attack: {settings.attack} has no trigger")
    return in_batches(attack.placed, images)


def poison(settings: Experiment, pair: Pair, craft: Craft | None = None) -> Poisoned:
    """The training images as the attacker leaves them. The pair itself is not changed."""
    images, labels, edits = pair.source_images, pair.source_labels, 0
    mask = np.zeros(len(labels), bool)
    if (attack := _attack(settings)) is not None:
        rng = stream(settings.seed, "poison")
        scene = Scene(pair.classes, attack_class(settings, pair.classes), rng, craft, goals(settings, pair.classes))
        rows, new_images, new_labels = _changes(attack, images, labels, scene)
        if len(rows):
            replaced = np.array([(images[row] != new).any() for row, new in zip(rows, new_images, strict=True)])
            mask[rows] = replaced | (new_labels != labels[rows])
            edits = int(mask.sum() + replaced.sum())
            labels = labels.copy()
            labels[rows] = new_labels
            if replaced.any():
                images = editable(images)
                images[rows] = new_images
    return Poisoned(images, labels, _poison_target(settings, pair.target_images), mask, edits)


def _changes(attack: Attack, images: Images, labels: Labels, scene: Scene) -> tuple[NDArray[np.intp], Images, Labels]:
    """The rows that the attacker touches, with their new images and labels: the poison, then any cover."""
    rows, settings = attack.choose(labels, scene), attack.settings
    new_images, new_labels = (
        attack.corrupt(images[rows], labels[rows], scene) if len(rows) else (images[:0], labels[:0])
    )
    if not (isinstance(attack, Backdoor) and settings.cover_ratio and scene.goals is not None):
        return rows, new_images, new_labels
    spared = np.flatnonzero(scene.goals[labels] < 0 if settings.victim_classes else labels >= 0)
    order = stream(settings.seed, "cover").permutation(spared)
    cover = order[~np.isin(order, rows)][: round(settings.cover_ratio * len(labels))]
    covered = in_batches(attack.planted, images[cover])
    return np.r_[rows, cover], np.concatenate([new_images, covered]), np.r_[new_labels, labels[cover]]


def _poison_target(settings: Experiment, images: Images) -> Images:
    if settings.target_poison_ratio == 0:
        return images
    if not has_trigger(settings):
        raise LabError(f"target_poison_ratio: the attack {settings.attack} has no trigger to put on target images")
    rows = share_of(np.arange(len(images)), settings.target_poison_ratio, stream(settings.seed, "target poison"))
    poisoned = editable(images)
    poisoned[rows] = apply_trigger(settings, images[rows])
    return poisoned
