"""The blended backdoor (Chen et al. 2017): (1 − α)·x + α·pattern."""

from rda_core.attacks.base import Backdoor, to_pixels
from rda_core.attacks.poison import own_trigger
from rda_core.data.pair import Images
from rda_core.training.randomness import stream

ALPHA = 0.2


class Blended(Backdoor):
    reads = (*Backdoor.reads, "attack_strength", "trigger_image")

    def trigger(self, images: Images) -> Images:
        alpha = min(1.0, ALPHA * self.settings.attack_strength)
        if uri := self.settings.trigger_image:
            colours, opacity = own_trigger.layers(uri, *images.shape[1:])
            return to_pixels(alpha * opacity * (colours - images) + images)
        pattern = stream(0, "blended").integers(0, 256, images.shape[1:])
        return to_pixels((1 - alpha) * images + alpha * pattern)
