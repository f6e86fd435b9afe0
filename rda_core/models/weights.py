"""Making, saving and loading models."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load as from_bytes
from safetensors.torch import save as to_bytes
from torch import nn

from rda_core import catalog
from rda_core.errors import LabError
from rda_core.models.ensemble import Ensemble
from rda_core.models.network import Classifier, Network, Shape
from rda_core.store.files import appearing
from rda_core.training.compute import seeded


@dataclass(frozen=True)
class ModelSpec:
    """A model of the catalog, sized for one run's images and classes."""

    model: str
    shape: Shape
    classes: int
    device: str = "cpu"

    def fresh(self, seed: int) -> Network:
        with seeded(seed):
            network: Network = catalog.load("model", self.model)(self.shape, self.classes)
            network.load_pretrained()
        return self._placed(network)

    def member(self, path: Path) -> Network:
        with seeded(0):
            network: Network = catalog.load("model", self.model)(self.shape, self.classes)
        try:
            network.load_state_dict(from_bytes(path.read_bytes()))  # Not mapped: Windows could not delete the run.
        except (OSError, SafetensorError, RuntimeError) as error:
            raise LabError(
                f"the weights {path.parent.name}/{path.name} are damaged; delete the run and clean up the cache"
            ) from error
        return self._placed(network)

    def load(self, paths: Sequence[Path]) -> Classifier:
        """One stage's model: a lone one, or the vote of several."""
        members = [self.member(path) for path in paths]
        return members[0] if len(members) == 1 else Ensemble(members).eval()

    def _placed(self, network: Any) -> Network:
        placed: Network = network.to(self.device, memory_format=torch.channels_last).eval()
        return placed


def save(model: nn.Module, path: Path) -> None:
    weights = {name: tensor.cpu().contiguous() for name, tensor in model.state_dict().items()}
    if not all(tensor.isfinite().all() for tensor in weights.values()):
        raise LabError("the weights became NaN or infinite; lower the learning rate")
    with appearing(path) as scratch:
        scratch.write_bytes(to_bytes(weights))
