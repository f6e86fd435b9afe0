"""WaNet (Nguyen and Tran 2021): the trigger is one fixed, smooth warp."""

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from rda_core.attacks.base import Backdoor, Scene, to_pixels
from rda_core.data.pair import Images, Labels
from rda_core.randomness import stream

CONTROL_POINTS = 4
STRENGTH = 0.5  # The paper's s: a mean shift of about s/2 pixels.
Field = NDArray[np.float64]  # (2, H, W): each pixel's shift down and right, in pixels.


def _warp(image: NDArray[np.uint8], field: Field) -> NDArray[np.uint8]:
    from scipy.ndimage import map_coordinates

    places = np.indices(image.shape[1:]) + field
    return to_pixels(np.stack([map_coordinates(plane, places, float, order=1, mode="nearest") for plane in image]))


class WaNet(Backdoor):
    reads = (*Backdoor.reads, "attack_strength")

    _poisoned = 0  # How many of the chosen rows get the trigger.

    def field(self, images: Images) -> Field:
        height, width = images.shape[-2:]
        controls = stream(0, "wanet").uniform(-1, 1, (2, CONTROL_POINTS, CONTROL_POINTS))
        controls /= np.abs(controls).mean()
        planes = [Image.fromarray(plane.astype(np.float32)) for plane in controls]
        smooth = np.stack([np.asarray(plane.resize((width, height), Image.Resampling.BICUBIC)) for plane in planes])
        return smooth.astype(np.float64) * STRENGTH * self.settings.attack_strength / 2

    def trigger(self, images: Images) -> Images:
        field = self.field(images)
        return np.stack([_warp(image, field) for image in images])

    def choose(self, labels: Labels, scene: Scene) -> NDArray[np.intp]:
        """The poisoned rows, then as many again for the paper's noise mode."""
        poisoned = super().choose(labels, scene)
        self._poisoned = len(poisoned)
        others = scene.rng.permutation(np.setdiff1d(np.arange(len(labels)), poisoned))
        return np.concatenate([poisoned, others[: len(poisoned)]])

    def corrupt(self, images: Images, labels: Labels, scene: Scene) -> tuple[Images, Labels]:
        """The noise mode's images get a jittered warp and keep their labels, so that only the exact warp is learnt."""
        count, field = self._poisoned, self.field(images)
        poisoned, new_labels = super().corrupt(images[:count], labels[:count], scene)
        jittered = [_warp(image, field + scene.rng.uniform(-0.5, 0.5, field.shape)) for image in images[count:]]
        return np.stack([*poisoned, *jittered]), np.concatenate([new_labels, labels[count:]])
