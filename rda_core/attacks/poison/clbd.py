"""The clean-label backdoor (Turner, Tsipras and Madry 2019).

Images of the attacker's class are perturbed until a clean model misreads them, so that the patch is all that is left
to learn from.
"""

from rda_core.attacks.base import Scene
from rda_core.attacks.poison.badnet import BadNet
from rda_core.data.pair import Images, Labels


class CLBD(BadNet):
    reads = tuple(name for name in BadNet.reads if name not in ("clean_label", "attack_map"))

    @property
    def keeps_labels(self) -> bool:
        return True

    def corrupt(self, images: Images, labels: Labels, scene: Scene) -> tuple[Images, Labels]:
        return super().corrupt(scene.craft(images, labels) if scene.craft else images, labels, scene)
