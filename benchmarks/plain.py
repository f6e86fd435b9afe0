"""The voting paper's digit model and recipe as one would write them in plain PyTorch: what the peers are given."""

import math
from collections.abc import Iterator

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.utils.data import DataLoader, TensorDataset

from rda_core.defenses.refinement import information_loss
from rda_core.models.network import Network

BATCH = 64


class LeNet(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        first = [nn.Conv2d(1, 20, 5), nn.MaxPool2d(2), nn.ReLU()]
        second = [nn.Conv2d(20, 50, 5), nn.Dropout2d(), nn.MaxPool2d(2), nn.ReLU()]
        self.features = nn.Sequential(*first, *second, nn.Flatten(), nn.Linear(800, 500), nn.ReLU())
        self.head = nn.Sequential(nn.Dropout(), nn.Linear(500, 10))

    def forward(self, images: Tensor, sample_weight: Tensor | None = None) -> Tensor:
        logits: Tensor = self.head(self.features(images * 2 - 1))
        return logits

    @classmethod
    def like(cls, network: Network) -> LeNet:
        """With the weights of one of our `lenet`s, which flattens its maps channels last."""
        plain = cls().eval()
        weights = [weight.detach() for weight in network.parameters()]
        weights[4] = weights[4].view(500, 4, 4, 50).permute(0, 3, 1, 2).flatten(1)
        plain.load_state_dict(dict(zip(plain.state_dict(), weights, strict=True)))
        return plain


class Discriminator(nn.Module):
    """500, 500, 1 behind a gradient reversal whose weight follows DANN's ramp over `steps`. It gives probabilities."""

    def __init__(self, width: int, steps: int) -> None:
        super().__init__()
        hidden = [layer for inputs in (width, 500) for layer in (nn.Linear(inputs, 500), nn.ReLU(), nn.Dropout())]
        self.layers = nn.Sequential(*hidden, nn.Linear(500, 1), nn.Sigmoid(), nn.Flatten(0))
        self.steps, self.step = steps, 0

    def forward(self, features: Tensor) -> Tensor:
        weight = 2 / (1 + math.exp(-10 * self.step / self.steps)) - 1
        self.step += 1
        reversed_features = features.view_as(features)
        reversed_features.register_hook(lambda gradient: -weight * gradient)
        chances: Tensor = self.layers(reversed_features)
        return chances


def batches(*tensors: Tensor) -> Iterator[list[Tensor]]:
    while True:
        yield from DataLoader(TensorDataset(*tensors), BATCH, shuffle=True, drop_last=True)


def train_dann(source: Tensor, labels: Tensor, target: Tensor, steps: int) -> None:
    """Steps of the authors' recipe, for timing."""
    network, discriminator = LeNet(), Discriminator(500, 10_000)
    weights = [*network.parameters(), *discriminator.parameters()]
    optimizer = torch.optim.SGD(weights, 0.02, momentum=0.9, weight_decay=5e-4)
    is_source = (torch.arange(2 * BATCH) < BATCH).float()
    for _, (images, truth), (unlabelled,) in zip(range(steps), batches(source, labels), batches(target), strict=False):
        features = network.features(torch.cat([images, unlabelled]) * 2 - 1)
        loss = F.cross_entropy(network.head(features[:BATCH]), truth)
        optimizer.zero_grad()
        (loss + F.binary_cross_entropy(discriminator(features), is_source)).backward()
        optimizer.step()


def refine(network: nn.Module, target: Tensor, steps: int, rate: float) -> None:
    """Information maximization, which SKADA lacks."""
    optimizer = torch.optim.SGD(network.train().parameters(), rate, momentum=0.9, weight_decay=5e-4)
    for _, (images,) in zip(range(steps), batches(target), strict=False):
        optimizer.zero_grad()
        information_loss(network(images)).backward()
        optimizer.step()
