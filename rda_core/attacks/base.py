"""The contract of a poisoning attack. A backdoor needs only `trigger`; any other corruption needs only `corrupt`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from rda_core.config import Experiment
from rda_core.data.pair import Images, Labels

type Craft = Callable[[Images, Labels], Images]
_BATCH_VALUES = 2**22


@dataclass(frozen=True)
class Scene:
    """What the attacker has to work with, beside the settings."""

    classes: Sequence[str]
    attack_class: int | None
    rng: np.random.Generator
    craft: Craft | None  # Perturbs images against a clean model; None in previews.


class Attack:
    reads: tuple[str, ...] = ("poison_ratio",)  # The settings that matter to it; the form hides the others.

    def __init__(self, settings: Experiment) -> None:
        self.settings = settings

    def choose(self, labels: Labels, scene: Scene) -> NDArray[np.intp]:
        """The source rows to corrupt."""
        return share_of(np.arange(len(labels)), self.settings.poison_ratio, scene.rng)

    def corrupt(self, images: Images, labels: Labels, scene: Scene) -> tuple[Images, Labels]:
        """What replaces the chosen images and their labels."""
        raise NotImplementedError


class Backdoor(Attack):
    """Stamps a trigger on the chosen images and gives them the attacker's label."""

    reads: tuple[str, ...] = (*Attack.reads, "attack_label", "clean_label", "target_poison_ratio")

    def choose(self, labels: Labels, scene: Scene) -> NDArray[np.intp]:
        if not self.keeps_labels:
            return super().choose(labels, scene)
        return share_of(np.flatnonzero(labels == scene.attack_class), self.settings.poison_ratio, scene.rng)

    @property
    def keeps_labels(self) -> bool:
        """Whether only the attacker's own class is poisoned, so that `poison_ratio` is a share of that class."""
        return self.settings.clean_label

    def trigger(self, images: Images) -> Images:
        """The uint8 NCHW images with the trigger, as a function of the settings and the pixels alone."""
        raise NotImplementedError

    def corrupt(self, images: Images, labels: Labels, scene: Scene) -> tuple[Images, Labels]:
        return in_batches(self.trigger, images), np.full_like(labels, scene.attack_class)


def share_of(rows: NDArray[np.intp], ratio: float, rng: np.random.Generator) -> NDArray[np.intp]:
    """A random share of the rows. With one seed, a higher ratio takes the same rows and more."""
    return rng.permutation(rows)[: round(ratio * len(rows))]


def in_batches(change: Callable[[Images], Images], images: Images) -> Images:
    """Apply `change` to a copy, a few images at a time, so that float intermediates stay small."""
    changed = np.array(images)
    step = max(1, _BATCH_VALUES // int(np.prod(images.shape[1:])))
    for start in range(0, len(images), step):
        changed[start : start + step] = change(changed[start : start + step])
    return changed


def to_pixels(values: NDArray[np.floating]) -> Images:
    return np.asarray(np.rint(values).clip(0, 255), np.uint8)
