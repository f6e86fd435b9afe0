"""The contract of a poisoning attack. A backdoor needs only `trigger`; any other corruption needs only `corrupt`."""

import zlib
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
    goals: Labels | None = None  # For each class, what a trigger is to turn it into; -1 if it is spared.


class Attack:
    """A way to corrupt some of the source. A subclass writes `corrupt`, and may write `choose`."""

    reads: tuple[str, ...] = ("poison_ratio",)  # The settings that matter to it; the form hides the others.

    def __init__(self, settings: Experiment) -> None:
        self.settings = settings

    def choose(self, labels: Labels, scene: Scene) -> NDArray[np.intp]:
        """The rows of the source to corrupt, given all its labels (N,)."""
        return share_of(np.arange(len(labels)), self.settings.poison_ratio, scene.rng)

    def corrupt(self, images: Images, labels: Labels, scene: Scene) -> tuple[Images, Labels]:
        """What replaces the chosen images and their labels.

        Args:
            images: uint8 (M, C, H, W). They must not be changed in place.
            labels: (M,) indices into `scene.classes`.
        """
        raise NotImplementedError


class Backdoor(Attack):
    """Stamps a trigger on the chosen images and gives them the attacker's label."""

    reads: tuple[str, ...] = (
        *Attack.reads,
        "attack_label",
        "attack_map",
        "victim_classes",
        "cover_ratio",
        "train_opacity",
        "trigger_place",
        "clean_label",
        "target_poison_ratio",
    )

    def choose(self, labels: Labels, scene: Scene) -> NDArray[np.intp]:
        if self.keeps_labels:
            return share_of(np.flatnonzero(labels == scene.attack_class), self.settings.poison_ratio, scene.rng)
        if not self.settings.victim_classes or scene.goals is None:
            return super().choose(labels, scene)
        victims = scene.rng.permutation(np.flatnonzero(scene.goals[labels] >= 0))
        return victims[: round(self.settings.poison_ratio * len(labels))]

    @property
    def keeps_labels(self) -> bool:
        """Whether only the attacker's own class is poisoned, so that `poison_ratio` is a share of that class."""
        return self.settings.clean_label

    def trigger(self, images: Images) -> Images:
        """The uint8 NCHW images with the trigger, as a function of the settings and the pixels alone."""
        raise NotImplementedError

    def placed(self, images: Images) -> Images:
        """`trigger`, which for a random place is moved by another offset in each image, wrapping at the edges."""
        if self.settings.trigger_place != "random":
            return self.trigger(images)
        offsets = [random_place(image, images.shape[2:]) for image in images]
        moved = self.trigger(np.stack([np.roll(x, -by, (1, 2)) for x, by in zip(images, offsets, strict=True)]))
        return np.stack([np.roll(x, by, (1, 2)) for x, by in zip(moved, offsets, strict=True)])

    def planted(self, images: Images) -> Images:
        """The images with the trigger at the strength that it has in training."""
        opacity = self.settings.train_opacity
        return (
            self.placed(images) if opacity == 1 else to_pixels((1 - opacity) * images + opacity * self.placed(images))
        )

    def corrupt(self, images: Images, labels: Labels, scene: Scene) -> tuple[Images, Labels]:
        to_next = self.settings.attack_map == "all-to-all"
        wanted = (labels + 1) % len(scene.classes) if to_next else np.full_like(labels, scene.attack_class)
        return in_batches(self.planted, images), wanted


def random_place(image: NDArray[np.uint8], room: Sequence[int]) -> NDArray[np.int64]:
    """A row and a column below `room`. They follow from the image's pixels, so that it always gets the same ones."""
    return np.random.default_rng(zlib.crc32(image.tobytes())).integers(0, room)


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
    """Round and clip values to uint8."""
    return np.asarray(np.rint(values).clip(0, 255), np.uint8)
