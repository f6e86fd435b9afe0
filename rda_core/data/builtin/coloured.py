"""Digits over photographs (Ganin et al. 2016): per channel, the absolute difference of a crop and the digit."""

from collections.abc import Callable, Iterator
from pathlib import Path
from urllib.request import urlretrieve

import numpy as np

from rda_core.data.builtin import locate
from rda_core.data.builtin.downloadable import mnist
from rda_core.data.builtin.offline import MNIST_CREDIT, BuiltIn, State, mnist_5k, packaged, redrawn
from rda_core.data.domain import Domain, Rows, Say
from rda_core.data.pixels import Picture
from rda_core.data.readers.containers import is_archive, open_path
from rda_core.data.readers.decode import Decoded, decode, from_channels
from rda_core.data.readers.depth import Scale
from rda_core.data.readers.image_files import decoded
from rda_core.data.readers.layout import images_among
from rda_core.errors import LabError
from rda_core.training.randomness import stream

BSDS500_URL = "http://www.eecs.berkeley.edu/Research/Projects/CS/vision/grouping/BSR/BSR_bsds500.tgz"
_BSDS500_BY_HAND = f"BSR_bsds500.tgz (from {BSDS500_URL}), or its folder,"


def over_photos(digits: Domain, identity: object, photos: Callable[[], list[Picture]], say: Say) -> Domain:
    """The digits, each over a random crop of one of the photographs."""

    def pictures(rows: Rows) -> Iterator[tuple[int, Picture]]:
        backgrounds, draws = photos(), stream(0, "backgrounds").random((len(digits), 3))
        for position, digit in digits.pictures(rows):
            which, down, across = draws[rows[position]]
            photo, (height, width) = backgrounds[int(which * len(backgrounds))], digit.shape[:2]
            top, left = int(down * (photo.shape[0] - height + 1)), int(across * (photo.shape[1] - width + 1))
            crop = np.atleast_3d(photo[top : top + height, left : left + width]).astype(np.int16)
            yield position, from_channels(np.abs(crop - np.atleast_3d(digit)).astype(np.uint8))

    return redrawn(digits, identity, pictures, say)


class _MnistM(BuiltIn):
    credit = (
        f"The recipe of Ganin et al. 2016. Digits: {MNIST_CREDIT} "
        "Photographs: BSDS500, by Arbelaez, Maire, Fowlkes and Malik 2011, for non-commercial use."
    )

    def _photos(self) -> Path | None:
        return next(
            (path for path in locate.matching("bsds500*", "bsr", "bsr_*") if path.is_dir() or is_archive(path)), None
        )

    def state(self) -> State:
        return "present" if self._photos() and mnist.state() == "present" else "downloads"

    def how_to_get(self) -> str:
        offline = locate.where_to_put(_BSDS500_BY_HAND)
        return f"It is built from mnist and BSDS500, which download on first use. Offline, get mnist, and {offline}."

    def open(self, say: Say) -> Domain:
        digits = mnist.open(say)
        if self._photos() is None:
            locate.download("BSDS500", self._fetch, _BSDS500_BY_HAND, say)
        path = self._photos() or locate.downloads()
        container, _ = open_path(path)
        names = [item.name for item in images_among(container.walk()).items]
        names = [name for name in names if "/images/train/" in f"/{name}"] or names

        def photos() -> list[Picture]:
            found = [read for _, read in sorted(decoded(container, names, Scale()), key=lambda pair: pair[0])]
            usable = [read.picture for read in found if isinstance(read, Decoded) and min(read.picture.shape[:2]) >= 28]
            if not usable:
                raise LabError(f"{path} holds none of BSDS500's photographs")
            return usable

        return over_photos(digits, list(container.stamps(names)), photos, say)

    def _fetch(self, folder: Path) -> None:
        urlretrieve(BSDS500_URL, folder / "BSR_bsds500.tgz")
        open_path(folder / "BSR_bsds500.tgz")[0].walk()  # A broken file or an error page fails here, and is not kept.


class _Mnist5kColour(BuiltIn):
    credit = (
        f"Digits: {MNIST_CREDIT} Photographs: the two that come with scikit-learn, by the Flickr users "
        "danielbuechele and vultilion (CC BY 2.0)."
    )

    def open(self, say: Say) -> Domain:
        paths = [packaged("sklearn", f"datasets/images/{name}.jpg") for name in ("china", "flower")]
        return over_photos(mnist_5k.open(say), "sklearn", lambda: [decode(p.read_bytes(), p.name) for p in paths], say)


mnist_m = _MnistM()
mnist_5k_colour = _Mnist5kColour()
