"""The signal backdoor (Barni, Kallas and Tondi 2019): x + Δ·sin(2π·f·column / width)."""

import numpy as np

from rda_core.attacks.base import Backdoor, to_pixels
from rda_core.data.pair import Images

AMPLITUDE = 40
FREQUENCY = 6


class SIG(Backdoor):
    reads = (*Backdoor.reads, "attack_strength")

    def trigger(self, images: Images) -> Images:
        width = images.shape[-1]
        stripes = np.sin(2 * np.pi * FREQUENCY * np.arange(width) / width)
        return to_pixels(images + AMPLITUDE * self.settings.attack_strength * stripes)
