"""The models `dinov2-small` and `dinov2-base`: a small head on a frozen DINOv2 (Oquab et al. 2023), through timm."""

import hashlib
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from torch import Tensor
from torch.nn import functional as F
lazy import timm

from rda_core import catalog
from rda_core.errors import LabError
from rda_core.models.encoder import Encoder
from rda_core.models.heads import head_on
from rda_core.models.network import Network, Shape
from rda_core.models.pretrained import weights_file
from rda_core.store import code_hash
from rda_core.training.compute import has_bf16, seeded

_TIMM = version("timm")
PATCH = 14
FEATURES, DROPOUT = 128, 0.3
SCALE = 0.5  # Brings the class token's spread between images to about 1.
MEAN, DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


class DINOv2(Encoder):
    """Gives the class token. The transformer is shared by all heads, and is no part of a stage's saved weights."""

    batch_size = 16
    costly = True

    def __init__(self, entry: catalog.ModelEntry, side: int, width: int) -> None:
        super().__init__()
        self.name, self.width = entry.download[0], width
        self.side = round(max(side, entry.least_side) / PATCH) * PATCH

    def identity(self) -> object:
        """Nothing that this file imports from RDA Lab bears on the features, so an upgrade keeps them."""
        return code_hash.of_file(Path(__file__)), _TIMM, _digest(weights_file(self.name)), self.side, self.precision

    def encode(self, images: Tensor) -> Tensor:
        halved = self.precision == "bf16" and has_bf16(images.device.type)
        dtype = torch.bfloat16 if halved else torch.float32
        with torch.autocast(images.device.type, enabled=False):
            resized = F.interpolate(images, self.side, mode="bilinear", antialias=images.shape[-1] > self.side)
            mean, deviation = (images.new_tensor(values).view(3, 1, 1) for values in (MEAN, DEVIATION))
            transformer = _transformer(weights_file(self.name), self.name, self.side, images.device, dtype)
            features: Tensor = transformer(((resized - mean) / deviation).to(dtype))
        return SCALE * features.float()


@cache
def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@cache
@torch.inference_mode(False)
def _transformer(path: Path, name: str, side: int, device: torch.device, dtype: torch.dtype) -> Any:
    try:
        with seeded(0):
            model = timm.create_model(
                name, pretrained=True, pretrained_cfg_overlay={"file": str(path)}, img_size=side, weight_init="skip"
            )
    except (SafetensorError, RuntimeError) as error:
        raise LabError(f"model: {path} does not hold the weights of {name}; remove it") from error
    return model.eval().requires_grad_(False).to(device, dtype)


def small_encoder(shape: Shape) -> DINOv2:
    return DINOv2(catalog.model("dinov2-small"), max(shape[1:]), 384)


def small(shape: Shape, classes: int) -> Network:
    return head_on(small_encoder(shape), FEATURES, classes, DROPOUT)


def base(shape: Shape, classes: int) -> Network:
    return head_on(DINOv2(catalog.model("dinov2-base"), max(shape[1:]), 768), FEATURES, classes, DROPOUT)
