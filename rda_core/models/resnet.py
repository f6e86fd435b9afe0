"""ImageNet-pretrained ResNets with a 256-d bottleneck."""

from functools import cache
from typing import Any

import timm
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional as F

from rda_core import catalog
from rda_core.models.layers import Normalize
from rda_core.models.network import Network, Shape
from rda_core.models.pretrained import weights_file

BOTTLENECK = 256


class _Conv(nn.Conv2d):
    """Small images end in maps of one pixel, where all but a kernel's centre would only multiply padding."""

    def forward(self, maps: Tensor) -> Tensor:
        if maps.shape[2:] != (1, 1):
            return super().forward(maps)
        return F.linear(maps.flatten(1), self.weight[:, :, 1, 1].contiguous())[:, :, None, None]


class ResNet(Network):
    """A timm ResNet that enlarges images to `side` first, if that is given."""

    pretrained = True

    def __init__(self, name: str, classes: int, side: int | None = None) -> None:
        backbone: Any = timm.create_model(name, num_classes=0)
        for layer in backbone.layer4.modules():
            if isinstance(layer, nn.Conv2d) and layer.kernel_size == (3, 3):
                layer.__class__ = _Conv
        # Normalizing by three channels' statistics also repeats a grey image's one channel.
        normalize = Normalize(timm.data.IMAGENET_DEFAULT_MEAN, timm.data.IMAGENET_DEFAULT_STD)
        neck = nn.Linear(backbone.num_features, BOTTLENECK)
        prepare = nn.Sequential(normalize, nn.Upsample(side, mode="bilinear")) if side else normalize
        super().__init__(nn.Sequential(prepare, backbone), neck, nn.Linear(BOTTLENECK, classes))
        self.name = name

    def load_pretrained(self) -> None:
        self.body.get_submodule("1").load_state_dict(_imagenet_weights(self.name))


@cache
def _imagenet_weights(name: str) -> dict[str, Tensor]:
    weights = load_file(weights_file(name))
    return {key: tensor for key, tensor in weights.items() if not key.startswith("fc.")}


def resnet18(shape: Shape, classes: int) -> Network:
    return ResNet("resnet18.tv_in1k", classes)


def enlarging_resnet18(shape: Shape, classes: int) -> Network:
    """ResNet-18 on enlarged images, since ImageNet's filters look for shapes that tiny ones cannot hold."""
    side = catalog.model("resnet18-96").least_side
    return ResNet("resnet18.tv_in1k", classes, side if max(shape[1:]) < side else None)


def resnet50(shape: Shape, classes: int) -> Network:
    return ResNet("resnet50.tv_in1k", classes)
