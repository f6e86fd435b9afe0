"""Feature noise: a faulty sensor, with the labels left right."""

import numpy as np
lazy from scipy.ndimage import gaussian_filter

from rda_core.attacks.base import Attack, Scene, in_batches, to_pixels
from rda_core.data.pair import Images, Labels

GAUSSIAN_SIGMA = 0.3 * 255
SALT_PEPPER_SHARE = 0.2
BLUR_SIGMA = 1 / 14  # Of the width: 2 pixels on a digit.


class FeatureNoise(Attack):
    reads = (*Attack.reads, "feature_noise", "attack_strength")

    def corrupt(self, images: Images, labels: Labels, scene: Scene) -> tuple[Images, Labels]:
        return in_batches(lambda batch: self._spoil(batch, scene.rng), images), labels

    def _spoil(self, images: Images, rng: np.random.Generator) -> Images:
        strength = self.settings.attack_strength
        if self.settings.feature_noise == "gaussian":
            return to_pixels(images + rng.normal(0, GAUSSIAN_SIGMA * strength, images.shape))
        if self.settings.feature_noise == "salt-pepper":
            draw, share = rng.random(images[:, :1].shape), min(1.0, SALT_PEPPER_SHARE * strength)
            return np.where(draw < share, np.where(draw < share / 2, 0, 255), images).astype(np.uint8)

        return to_pixels(gaussian_filter(images, BLUR_SIGMA * strength * images.shape[-1], output=float, axes=(2, 3)))
