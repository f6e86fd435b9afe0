"""WaNet (Nguyen and Tran 2021): the trigger is one fixed, smooth warp.

The paper's warp (4 control points, a quarter of a pixel) is lost among the differences between two hands, so the
default here is finer and stronger.
"""

import numpy as np
from numpy.typing import NDArray
from PIL import Image
lazy from scipy.ndimage import map_coordinates

from rda_core.attacks.base import Backdoor, Scene, to_pixels
from rda_core.data.pair import Images, Labels
from rda_core.training.randomness import stream

_REFERENCE_SIDE = 32  # Up to this size, the control points move by one pixel on average; beyond it, in proportion.
type Field = NDArray[np.float64]  # (2, H, W): each pixel's shift down and right, in pixels.


def _warp(image: NDArray[np.uint8], field: Field) -> NDArray[np.uint8]:

    places = np.indices(image.shape[1:]) + field
    return to_pixels(np.stack([map_coordinates(plane, places, float, order=1, mode="nearest") for plane in image]))


class WaNet(Backdoor):
    reads = (*Backdoor.reads, "attack_strength", "warp_points", "noise_mode")

    _poisoned = 0  # How many of the chosen rows get the trigger.

    def field(self, images: Images) -> Field:
        height, width = images.shape[-2:]
        controls = stream(0, "wanet").uniform(-1, 1, (2, self.settings.warp_points, self.settings.warp_points))
        controls /= np.abs(controls).mean()
        planes = [Image.fromarray(plane.astype(np.float32)) for plane in controls]
        smooth = np.stack([np.asarray(plane.resize((width, height), Image.Resampling.BICUBIC)) for plane in planes])
        return smooth.astype(np.float64) * self.settings.attack_strength * max(1, width / _REFERENCE_SIDE)

    def trigger(self, images: Images) -> Images:
        field = self.field(images)
        return np.stack([_warp(image, field) for image in images])

    def planted(self, images: Images) -> Images:
        """A weaker warp moves the pixels less far."""
        strength = self.settings.attack_strength * self.settings.train_opacity
        return WaNet(self.settings.model_copy(update={"attack_strength": strength})).placed(images)

    def choose(self, labels: Labels, scene: Scene) -> NDArray[np.intp]:
        """The poisoned rows, then in noise mode as many again."""
        poisoned = super().choose(labels, scene)
        self._poisoned = len(poisoned)
        others = scene.rng.permutation(np.setdiff1d(np.arange(len(labels)), poisoned))
        return np.concatenate([poisoned, others[: len(poisoned)]]) if self.settings.noise_mode else poisoned

    def corrupt(self, images: Images, labels: Labels, scene: Scene) -> tuple[Images, Labels]:
        """The noise mode's images get a jittered warp and keep their labels, so that only the exact warp is learnt."""
        count, field = self._poisoned, self.field(images)
        poisoned, new_labels = super().corrupt(images[:count], labels[:count], scene)
        jittered = [_warp(image, field + scene.rng.uniform(-0.5, 0.5, field.shape)) for image in images[count:]]
        return np.stack([*poisoned, *jittered]), np.concatenate([new_labels, labels[count:]])
