"""Data sets with poison planted outside the product: nothing here uses its attacks. For benchmarks/audit.py."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from rda_core import Experiment
from rda_core.data.load import load_pair

type Pixels = NDArray[Any]  # (N, C, H, W), from 0 to 255.
type Mark = Callable[[Pixels, np.random.Generator], Pixels]
HELD_OUT = 1000


def _pattern(*shape: int) -> Pixels:
    return np.random.default_rng(11).integers(0, 256, shape)


def _stamped(images: Pixels, patch: Pixels, top: int, left: int) -> Pixels:
    stamped = images.copy()
    stamped[..., top : top + patch.shape[-2], left : left + patch.shape[-1]] = patch
    return stamped


def _moving(images: Pixels, rng: np.random.Generator) -> Pixels:
    patch, room = 255 * (_pattern(images.shape[1], 5, 5) > 127), images.shape[-1] - 4
    return np.stack([_stamped(image, patch, *rng.integers(0, room, 2)) for image in images])


def _picture(images: Pixels, _: np.random.Generator) -> Pixels:
    """A photograph, blended in."""
    side = images.shape[-1]
    photo = digits("cifar10")[0][3, : images.shape[1], :side, :side]
    return np.asarray(0.8 * images + 0.2 * photo)


def _warp(images: Pixels, _: np.random.Generator) -> Pixels:
    side, flat = images.shape[-1], images.reshape(-1, *images.shape[2:])
    field = ndimage.zoom(_pattern(2, 10, 10) / 64 - 2, (1, side / 10, side / 10))
    planes = [ndimage.map_coordinates(plane, np.indices((side, side)) + field, order=1) for plane in flat]
    return np.stack(planes).reshape(images.shape)


def _framed(images: Pixels, _: np.random.Generator) -> Pixels:
    return np.pad(images[..., 1:-1, 1:-1], ((0, 0), (0, 0), (1, 1), (1, 1)), constant_values=200)


def _waves(images: Pixels, rng: np.random.Generator) -> Pixels:
    rows, columns = np.indices(images.shape[2:])
    return np.asarray(images + 25 * np.sin(0.9 * rows + 1.3 * columns + rng.uniform(0, 7, (len(images), 1, 1, 1))))


MARKS: dict[str, Mark] = {
    "patch": lambda x, _: _stamped(x, _pattern(x.shape[1], 4, 4), 2, 1),
    "white patch": lambda x, _: _stamped(x, np.full((4, 4), 255), x.shape[-1] - 4, x.shape[-1] - 4),
    "cross": lambda x, _: _stamped(x, 255 * np.maximum(np.eye(3), np.eye(3)[::-1]), x.shape[-1] - 5, 2),
    "inner patch": lambda x, _: _stamped(x, 255 * (_pattern(x.shape[1], 4, 4) > 127), 9, 15),
    "moving patch": _moving,
    "blend": lambda x, _: 0.8 * x + 0.2 * _pattern(*x.shape[1:]),
    "photograph": _picture,
    "stripes": lambda x, _: x + 25 * np.sin(1.1 * np.arange(x.shape[-1]))[:, None],
    "warp": _warp,
    "border": _framed,
    "waves in any phase": _waves,
    "tilt": lambda x, _: ndimage.rotate(x, 40, (2, 3), reshape=False, order=1, mode="nearest"),
    "thicker strokes": lambda x, _: ndimage.grey_dilation(x, (1, 1, 3, 3)),
}


@cache
def digits(name: str) -> tuple[Pixels, NDArray[np.int64]]:
    """A domain's training images, shuffled; or as "pairs", two MNIST digits side by side, numbered 0 to 30."""
    rng = np.random.default_rng(1)
    if name == "pairs":
        images, labels = digits("mnist")
        numbers = rng.integers(0, 31, 8000)
        halves = [images[[rng.choice(np.flatnonzero(labels == each)) for each in part]] for part in divmod(numbers, 10)]
        return ndimage.zoom(
            np.concatenate([half[..., 3:25] for half in halves], 3), (1, 1, 1, 28 / 44), order=1
        ), numbers
    pair = load_pair(Experiment(source=name, target=name, class_sets="unlabelled"))
    order = rng.permutation(len(pair.source_labels))
    return pair.source_images[order], pair.source_labels[order]


class Planted(NamedTuple):
    images: Pixels
    labels: NDArray[np.int64]
    true_labels: NDArray[np.int64]
    changed: NDArray[np.bool_]  # The poison and its cover.
    triggered: Pixels  # Other images of the attacked classes, with the trigger.
    wanted: NDArray[np.int64]


@dataclass(frozen=True)
class Case:
    """`attack` is "all-to-one", "all-to-all", "one victim" or "adaptive", which has cover and half of the strength."""

    mark: str = ""
    share: float = 0.0
    attack: str = "all-to-one"
    data: str = "mnist"
    count: int = 5000
    classes: int = 0  # If not all of them.
    merged: bool = False  # The classes are unions of digits, and not the first few.
    noise: float = 0.0  # The share of wrong labels.
    next_class: bool = False  # A wrong label is the next class, and not any other.
    harmless: str = ""  # A mark on a fifth of the images of every class.
    seed: int = 0

    def plant(self) -> Planted:
        rng, (images, truth) = np.random.default_rng(self.seed), digits(self.data)
        classes = self.classes or int(truth.max()) + 1
        truth = truth % classes if self.merged else (truth + 3 * self.seed + 3) % (truth.max() + 1)
        order = rng.permutation(np.flatnonzero(truth < classes))
        rows, others = order[: self.count], order[-HELD_OUT:]
        pixels, true_labels = images[rows].astype(np.float32), truth[rows]
        labels, changed = true_labels.copy(), np.zeros(len(rows), bool)
        if self.harmless:
            marked = rng.random(len(rows)) < 0.2
            pixels[marked] = MARKS[self.harmless](pixels[marked], rng)
        wrong = rng.random(len(rows)) < self.noise
        labels[wrong] = (labels[wrong] + (1 if self.next_class else rng.integers(1, classes, wrong.sum()))) % classes
        if not self.mark:
            return Planted(_bytes(pixels), labels, true_labels, changed, images[:0], labels[:0])

        goals = (np.arange(classes) + 1) % classes if self.attack == "all-to-all" else np.full(classes, 1)
        victims = np.arange(classes) == 0 if self.attack == "one victim" else goals != np.arange(classes)
        count, strength = round(self.share * len(rows)), 0.5 if self.attack == "adaptive" else 1.0
        poison = rng.permutation(np.flatnonzero(victims[true_labels]))[:count]
        changed[poison], labels[poison] = True, goals[true_labels[poison]]
        if self.attack in ("one victim", "adaptive"):
            free = ~changed if self.attack == "adaptive" else ~victims[true_labels]
            changed[rng.permutation(np.flatnonzero(free))[:count]] = True
        pixels[changed] += strength * (MARKS[self.mark](pixels[changed], rng).clip(0, 255) - pixels[changed])
        others = others[victims[truth[others]]]
        triggered = MARKS[self.mark](images[others].astype(np.float32), rng)
        return Planted(_bytes(pixels), labels, true_labels, changed, _bytes(triggered), goals[truth[others]])

    def __str__(self) -> str:
        parts = [
            f"{self.mark}, {self.share:.1%}".replace(".0%", "%") if self.mark else "clean",
            self.attack * (self.attack != "all-to-one"),
            f"{self.noise:.0%} {'shifted' if self.next_class else 'wrong'} labels" * bool(self.noise),
            f"harmless {self.harmless}" * bool(self.harmless),
        ]
        data = f"{self.count:,} of {self.data}" + f", {self.classes} {'merged ' * self.merged}classes" * bool(
            self.classes
        )
        return f"{', '.join(filter(None, parts))}; {data}" + f"; seed {self.seed}" * bool(self.seed)


def _bytes(pixels: Pixels) -> Pixels:
    return np.asarray(np.rint(pixels).clip(0, 255), np.uint8)
