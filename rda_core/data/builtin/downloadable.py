"""MNIST, USPS, CIFAR-10 and STL-10: from `<name>.npz`, from torchvision's layout, or by torchvision's download."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
lazy from torchvision import datasets

from rda_core.data import cache, pixels
from rda_core.data.builtin import locate
from rda_core.data.builtin.offline import DIGITS, MNIST_CREDIT, BuiltIn, Loaded, State, from_arrays, redrawn
from rda_core.data.domain import Domain, Rows, Say
from rda_core.data.readers.decode import from_channels
from rda_core.data.readers.npz import read_npz
from rda_core.errors import LabError

_SIDE = 32  # The voting paper shrinks STL-10 to CIFAR-10's size.


def _shrunk(domain: Domain, say: Say) -> Domain:
    def pictures(rows: Rows) -> Iterator[tuple[int, pixels.Picture]]:
        for position, picture in domain.pictures(rows):
            yield position, from_channels(pixels.fit(picture, (3, _SIDE, _SIDE)).transpose(1, 2, 0))

    return redrawn(domain, _SIDE, pictures, say)


@dataclass(frozen=True)
class Downloadable(BuiltIn):
    name: str
    torchvision_class: str
    files: tuple[str, ...]  # Torchvision's layout.
    megabytes: int
    classes: tuple[str, ...]
    credit: str

    def _find(self) -> Path | None:
        """The `.npz`, or the root of torchvision's layout."""
        for root in locate.roots():
            if (root / f"{self.name}.npz").is_file():
                return root / f"{self.name}.npz"
            if all((root / file).is_file() for file in self.files):
                return root
        return None

    @property
    def _by_hand(self) -> str:
        theirs = " and ".join(dict.fromkeys(file.partition("/")[0] for file in self.files))
        return f"{self.name}.npz (x_train, y_train, x_test, y_test) or torchvision's {theirs}"

    def state(self) -> State:
        return "present" if self._find() else "downloads"

    def how_to_get(self) -> str:
        return f"It downloads on first use ({self.megabytes:,} MB). Offline, {locate.where_to_put(self._by_hand)}."

    def open(self, say: Say) -> Domain:
        if self._find() is None:
            locate.download(self.name, lambda root: self._torchvision(root, download=True), self._by_hand, say)
        path = self._find() or locate.downloads()
        if path.is_dir():
            domain = from_arrays([cache.stamp(path / file) for file in self.files], lambda: self._read(path), say)
        else:
            domain = read_npz(path, say)
            domain = replace(domain, classes=self.classes if domain.classes == DIGITS else domain.classes, names=None)
        return domain if domain.side <= _SIDE else _shrunk(domain, say)

    def _read(self, root: Path) -> Loaded:
        try:
            return self._torchvision(root, download=False)
        except (OSError, RuntimeError, EOFError, ValueError, AssertionError) as error:
            raise LabError(f"the files of {self.name} in {root} are damaged ({error}); remove them") from None

    def _torchvision(self, root: Path, download: bool) -> Loaded:

        make = getattr(datasets, self.torchvision_class)
        if self.name == "stl10":
            train, test = (make(root, split=split, download=download) for split in ("train", "test"))
            images, labels = np.concatenate([train.data, test.data]).transpose(0, 2, 3, 1), [train.labels, test.labels]
        else:
            train, test = (make(root, train=train, download=download) for train in (True, False))
            images, labels = (
                np.concatenate([np.asarray(train.data), np.asarray(test.data)]),
                [train.targets, test.targets],
            )
        return Loaded(images, np.concatenate([np.asarray(part) for part in labels]), len(test), self.classes)


mnist = Downloadable(
    "mnist",
    "MNIST",
    tuple(f"MNIST/raw/{split}-{part}-ubyte" for split in ("train", "t10k") for part in ("images-idx3", "labels-idx1")),
    12,
    DIGITS,
    MNIST_CREDIT,
)
usps = Downloadable(
    "usps",
    "USPS",
    ("usps.bz2", "usps.t.bz2"),
    8,
    DIGITS,
    "Made and labelled by Hull 1994; prepared by LeCun et al. 1989.",
)
cifar10 = Downloadable(
    "cifar10",
    "CIFAR10",
    ("cifar-10-batches-py/data_batch_1", "cifar-10-batches-py/test_batch"),
    170,
    ("airplane", "automobile", "bird", "cat", "deer", "dog", "frog", "horse", "ship", "truck"),
    "Made and labelled by Krizhevsky, Nair and Hinton 2009.",
)
stl10 = Downloadable(
    "stl10",
    "STL10",
    ("stl10_binary/train_X.bin", "stl10_binary/test_X.bin"),
    2640,
    ("airplane", "bird", "car", "cat", "deer", "dog", "horse", "monkey", "ship", "truck"),
    "Made and labelled by Coates, Lee and Ng 2011.",
)
