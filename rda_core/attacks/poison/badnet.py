"""BadNet (Gu, Dolan-Gavitt and Garg 2017): an opaque patch."""

import numpy as np

from rda_core.attacks.base import Backdoor
from rda_core.data.pair import Images
from rda_core.data.pixels import Picture, fit
from rda_core.errors import LabError

_DIAMOND = np.array([[0, 255, 0], [255, 0, 255], [0, 255, 0]], np.uint8)  # The voting paper's authors' trigger.


def patch(pattern: str, size: int) -> Picture:
    if pattern == "diamond":
        return fit(_DIAMOND, (1, size, size)).reshape(size, size)
    if pattern == "checker":
        cell = np.arange(size) // max(1, size // 5)
        return np.where((cell[:, None] + cell) % 2 == 0, 255, 0).astype(np.uint8)
    return np.full((size, size), 255, np.uint8)


class BadNet(Backdoor):
    reads = (*Backdoor.reads, "trigger_size", "trigger_place", "trigger_pattern")

    def trigger(self, images: Images) -> Images:
        size, place = self.settings.trigger_size, self.settings.trigger_place
        assert size is not None and place is not None, "the settings must be settled first"
        height, width = images.shape[-2:]
        if size > min(height, width):
            raise LabError(f"trigger_size: {size} does not fit on images of {height}×{width} pixels")
        if place == "centre":
            top, left = (height - size) // 2, (width - size) // 2
        else:
            top, left = 0 if "top" in place else height - size, 0 if "left" in place else width - size
        stamped = images.copy()
        stamped[..., top : top + size, left : left + size] = patch(self.settings.trigger_pattern, size)
        return stamped
