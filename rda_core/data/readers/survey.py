"""One look at every picture of a user's set: its digest, and the size and kind that suit the set."""

from collections.abc import Iterable

import numpy as np

from rda_core.data import pixels
from rda_core.data.domain import Kind, Say, counting
from rda_core.data.readers.decode import Unreadable
from rda_core.store.files import Arrays

_LARGE_SET = 20_000


def survey(pictures: Iterable[tuple[int, pixels.Picture | Unreadable]], count: int, say: Say) -> Arrays:
    digests, sides, colourful = np.zeros(count, np.uint64), np.zeros(count, np.float32), np.zeros(count, bool)
    failures = {}
    for row, picture in counting(pictures, "Reading images", count, say):
        if isinstance(picture, Unreadable):
            failures[row] = str(picture)[:100]
        else:
            digests[row], sides[row] = pixels.digest(picture), (picture.shape[0] * picture.shape[1]) ** 0.5
            colourful[row] = _is_colourful(picture)
    failed = sorted(failures)
    reasons = np.array([failures[row] for row in failed], str)
    return {
        "digests": digests,
        "sides": sides,
        "colourful": colourful,
        "failed": np.array(failed, np.intp),
        "reasons": reasons,
    }


def _is_colourful(picture: pixels.Picture) -> bool:
    """JPEG tints a grey picture a little, which does not count."""
    if picture.ndim == 2:
        return False
    step = max(picture.shape) // 32 + 1
    sample = picture[::step, ::step].astype(np.int16)
    return bool(np.abs(sample - sample[..., :1]).max() > 16)


def suited(index: Arrays) -> tuple[Kind, int]:
    """The kind and the side for a surveyed set. Large sets stay small enough for a CPU."""
    sides, colourful = (np.delete(index[name], index["failed"]) for name in ("sides", "colourful"))
    median, grey = float(np.median(sides)), colourful.mean() <= 0.05
    if median >= 96:
        return "photo", 64 if len(sides) > _LARGE_SET else 128
    side = 28 if median < 30 else 32 if median < 56 else 64
    return "grey" if grey else "colour" if side < 64 else "photo", side
