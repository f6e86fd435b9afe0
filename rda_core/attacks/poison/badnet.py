"""BadNet (Gu, Dolan-Gavitt and Garg 2017): an opaque patch."""

import numpy as np
from numpy.typing import NDArray

from rda_core.attacks.base import Backdoor, random_place, to_pixels
from rda_core.attacks.poison import own_trigger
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
    reads = (*Backdoor.reads, "trigger_size", "trigger_pattern", "trigger_image")

    def trigger(self, images: Images) -> Images:
        size, place = self.settings.trigger_size, self.settings.trigger_place
        assert size is not None and place is not None, "the automatic settings must be resolved first"
        channels, height, width = images.shape[1:]
        if size > min(height, width):
            raise LabError(f"trigger_size: {size} does not fit on images of {height}×{width} pixels")
        colours, opacity = self._layers(channels, size)
        if place == "random" and opacity.any():  # A transparent margin would keep it from the edges.
            rows, columns = (slice(found.min(), found.max() + 1) for found in np.nonzero(opacity))
            colours, opacity = colours[:, rows, columns], opacity[rows, columns]
        room, stamped = np.subtract((height, width), opacity.shape), images.copy()
        if place == "random":
            stamps = [(image, random_place(image, (room + 1).tolist())) for image in stamped]
        elif place == "corners":
            stamps = [(stamped, room * corner) for corner in np.ndindex(2, 2)]
        else:
            stamps = [(stamped, room // 2 if place == "centre" else room * ("bottom" in place, "right" in place))]
        for image, (top, left) in stamps:
            under = image[..., top : top + opacity.shape[0], left : left + opacity.shape[1]]
            under[...] = to_pixels(under * (1 - opacity) + colours * opacity)
        return stamped

    def placed(self, images: Images) -> Images:
        """A patch finds its own place, and never wraps at an edge."""
        return self.trigger(images)

    def _layers(self, channels: int, size: int) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        if uri := self.settings.trigger_image:
            return own_trigger.layers(uri, channels, *own_trigger.within(uri, size))
        return patch(str(self.settings.trigger_pattern), size)[None].astype(np.float32), np.ones(
            (size, size), np.float32
        )
