"""Making, saving and loading models."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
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
from rda_core.models.heads import HeadStack, HeadVote
from rda_core.models.network import Classifier, Network, Shape
from rda_core.store import cache
from rda_core.training.compute import seeded


@dataclass(frozen=True)
class ModelSpec:
    """A model of the catalog, sized for one run's images and classes. With `stacked` above 1 it is a `HeadStack`."""

    model: str
    shape: Shape
    classes: int
    device: str = "cpu"
    precision: str = "float32"
    stacked: int = 1
    options: Mapping[str, Any] = frozendict()  # A plugin's own settings, which its function takes by name.

    def fresh(self, seed: int) -> Network:
        """An untrained network, with its pretrained layers if it has any."""
        with seeded(seed):
            network = self._build()
            network.load_pretrained()
        return self._placed(network)

    def member(self, weights: cache.Blob) -> Network:
        """One network with saved weights."""
        with seeded(0):
            network = self._build()
        try:
            network.load_state_dict(from_bytes(cache.contents(weights)))
        except (OSError, SafetensorError, RuntimeError) as error:
            name = f" {weights.parent.name}/{weights.name}" if isinstance(weights, Path) else ""
            raise LabError(f"the weights{name} are damaged; delete the run and clean up the cache") from error
        return self._placed(network)

    def load(self, weights: Sequence[cache.Blob]) -> Classifier:
        """One stage's model from its saved weights: a lone network, or the vote of several."""
        members = [self.member(each) for each in weights]
        if isinstance(members[0], HeadStack):
            return HeadVote(members[0]).eval()
        return members[0] if len(members) == 1 else Ensemble(members).eval()

    def fingerprint(self) -> str:
        """A hash of the weights that training starts from, which a plugin may load from a file."""
        network = replace(self, stacked=1).fresh(0)
        tensors = (tensor.detach().cpu().double().numpy() for tensor in (*network.parameters(), *network.buffers()))
        return cache.key(
            self.model,
            catalog.model(self.model).least_side,
            self.stacked,
            network.encoder and network.encoder.identity(),
            cache.fingerprint(*tensors),
        )

    def _build(self) -> Network:
        make = catalog.load("model", self.model)
        members: list[Network] = [make(self.shape, self.classes, **self.options) for _ in range(self.stacked)]
        if encoder := members[0].encoder:
            encoder.precision = self.precision
        return HeadStack(members) if self.stacked > 1 else members[0]

    def _placed(self, network: Any) -> Network:
        placed: Network = network.to(self.device, memory_format=torch.channels_last).eval()
        return placed


def serialize(model: nn.Module) -> bytes:
    """A model's weights in the safetensors format."""
    weights = {name: tensor.cpu().contiguous() for name, tensor in model.state_dict().items()}
    if not all(tensor.isfinite().all() for tensor in weights.values()):
        raise LabError("the weights became NaN or infinite; lower the learning rate")
    return to_bytes(weights)
