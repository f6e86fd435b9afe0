"""One pass over every picture of a set, for its digests and for the size and kind that suit it."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from rda_core.data import kinds, pixels
from rda_core.data.domain import Say, counting
from rda_core.data.readers.decode import Unreadable
from rda_core.store.files import Arrays

_LARGE_SET = 20_000
_SAMPLE = 256


def survey(pictures: Iterable[tuple[int, pixels.Picture | Unreadable]], count: int, say: Say) -> Arrays:
    """Describe `count` pictures, given with their rows in any order. Digests choose the sample that tells the kind."""
    digests, sides, colourful = np.zeros(count, np.uint64), np.zeros(count, np.float32), np.zeros(count, bool)
    failures, sample, last_sampled = {}, {}, 2**64
    for row, picture in counting(pictures, "Reading images", count, say):
        if isinstance(picture, Unreadable):
            failures[row] = str(picture)[:100]
            continue
        digests[row] = digest = pixels.digest(picture)
        sides[row], colourful[row] = (picture.shape[0] * picture.shape[1]) ** 0.5, _is_colourful(picture)
        if digest < last_sampled:
            sample[digest] = pixels.fit(picture, (3, kinds.SIDE, kinds.SIDE)).copy()
            if len(sample) > _SAMPLE:
                del sample[last_sampled := max(sample)]
    failed = sorted(failures)
    return {
        "digests": digests,
        "sides": sides,
        "colourful": colourful,
        "ink": np.array(kinds.measure(sample.values())),
        "failed": np.array(failed, np.intp),
        "reasons": np.array([failures[row] for row in failed], str),
    }


def _is_colourful(picture: pixels.Picture) -> bool:
    """Whether a picture has more colour than the slight tint that JPEG gives to a grey one."""
    if picture.ndim == 2:
        return False
    step = max(picture.shape) // 32 + 1
    sample = picture[::step, ::step].astype(np.int16)
    return bool(np.abs(sample - sample[..., :1]).max() > 16)


class Suited(NamedTuple):
    kind: kinds.Kind
    side: int
    contrast: float


def suited(index: Arrays) -> Suited:
    """The kind, the side and the ink's contrast of a surveyed set. Large sets stay small enough for a CPU."""
    sides, colourful = (np.delete(index[name], index["failed"]) for name in ("sides", "colourful"))
    median, ink = float(np.median(sides)), kinds.Ink(*index["ink"].tolist())
    large = 64 if len(sides) > _LARGE_SET else 128 if median < 144 else 160
    side = 28 if median < 30 else 32 if median < 56 else 64 if median < 96 else large
    return Suited(
        "photo" if not ink.is_symbol else "grey" if colourful.mean() <= 0.05 else "colour", side, ink.contrast
    )
