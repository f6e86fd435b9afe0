"""What is read once from every image, for all detectors to work on."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Self

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from rda_core.data.pair import Images, Labels
from rda_core.detection.whitening import principal_axes
from rda_core.models.histograms import gradient_histograms
from rda_core.models.network import Network
from rda_core.training.compute import Compute
from rda_core.training.encoding import encoded

THUMBNAIL = 32
NEIGHBOURS = 10
REFERENCES = 8000  # The most images that are searched for neighbours.
SAMPLE_PIXELS = 512 * 32 * 32
WIDEST = 1024  # Of the features that are kept.


def as_floats(images: Images) -> Tensor:
    return torch.from_numpy(np.array(images)).float().div_(255)


def thumbnails(images: Tensor) -> Tensor:
    """The images, as floats or as bytes, with at most `THUMBNAIL` pixels a side."""
    if max(images.shape[2:]) <= THUMBNAIL:
        return images
    small: Tensor = F.interpolate(images, THUMBNAIL, mode="bilinear", antialias=True)
    return small


def as_bytes(images: Tensor) -> Images:
    return images.clamp(0, 1).mul(255).round().byte().contiguous().numpy()


def ask(model: Network, images: Tensor, compute: Compute) -> Tensor:
    """The classes (N,) that a model gives float images (N, C, H, W). A frozen encoder sees each image only once."""
    pixels = as_bytes(images)
    inputs = encoded(model.encoder, pixels, compute)

    @torch.no_grad()
    def work(rows: slice) -> Tensor:
        with compute.autocast():
            classes: Tensor = model(compute.pixels(inputs[rows])).argmax(1).cpu()
        return classes

    return torch.cat(compute.chunks(work, pixels))


@dataclass(frozen=True)
class Evidence:
    """A set of images, and what a model that may be backdoored makes of them. All tensors are on the CPU."""

    images: Images  # (N, C, H, W)
    labels: Tensor  # (N,)
    model: Network
    hidden: Tensor  # (N, at most WIDEST): the model's body.
    features: Tensor  # (N, D): its last layer before the classifier.
    probabilities: Tensor  # (N, classes)
    compute: Compute

    @classmethod
    def gather(cls, images: Images, labels: Labels | None, model: Network, compute: Compute) -> Self:
        """Pass the images through the model. Without labels, its own answers stand in for them."""
        inputs = encoded(model.encoder, images, compute)

        @torch.no_grad()
        def work(rows: slice) -> tuple[Tensor, Tensor, Tensor]:
            with compute.autocast():
                hidden, features, logits = model.outputs(compute.pixels(inputs[rows]))
            return _narrowed(hidden).half(), _narrowed(features), logits.softmax(1).cpu()

        hidden, features, probabilities = (torch.cat(part) for part in zip(*compute.chunks(work, images), strict=True))
        given = probabilities.argmax(1) if labels is None else torch.tensor(labels)
        return cls(images, given, model, hidden, features, probabilities, compute)

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def classes(self) -> int:
        return self.probabilities.shape[1]

    @property
    def costly(self) -> bool:
        """Whether the model is a large pretrained one, so that each new image takes it long."""
        return self.model.pretrained or (self.model.encoder is not None and self.model.encoder.costly)

    def pixels(self, rows: Tensor) -> Tensor:
        """Some images as floats, at their full size."""
        return as_floats(self.images[rows.numpy()])

    @cached_property
    def small(self) -> Images:
        """The images with at most `THUMBNAIL` pixels a side."""
        if max(self.images.shape[2:]) <= THUMBNAIL:
            return self.images
        parts = (torch.tensor(self.images[start : start + 64]) for start in range(0, len(self), 64))
        return torch.cat([thumbnails(part) for part in parts]).contiguous().numpy()

    def thumbnails(self, rows: Tensor) -> Tensor:
        """Some of those as floats."""
        return as_floats(self.small[rows.numpy()])

    def some(self, marked: Tensor) -> Tensor:
        """A random sample of the rows marked in (N,), of a size that fits in memory as floats."""
        rows = marked.nonzero()[:, 0]
        order = torch.randperm(len(rows), generator=torch.Generator().manual_seed(0))
        return rows[order[: max(64, SAMPLE_PIXELS // self.images[0, 0].size)]]

    def scan(self, read: Callable[[Tensor], Tensor], images: Images | None = None) -> Tensor:
        """Apply `read` to all the images as floats, or to a view of them such as `small`, and join its outputs."""
        images = self.images if images is None else images
        step = max(1, 2**20 // int(np.prod(images.shape[1:])))  # A few megabytes at a time.
        parts = [images[start : start + step] for start in range(0, len(images), step)]
        return torch.cat(self.compute.each(lambda part: read(as_floats(part)), parts))

    @cached_property
    def points(self) -> Tensor:
        """Unit vectors (N, q) of what the images look like, by features that no label has shaped."""
        return directions(self.hidden.float() if self.costly else self.scan(gradient_histograms))

    @cached_property
    def votes(self) -> Tensor:
        """The share (N, classes) of each image's neighbours that have each label."""
        search = partial(nearest, self.points)
        return self.shares(torch.cat(self.compute.each(search, torch.arange(len(self)).split(2048))))

    @cached_property
    def disputed(self) -> Tensor:
        """Which images (N,) have a label that their neighbours do not bear out."""
        return self.votes.argmax(1) != self.labels

    def shares(self, neighbours: Tensor) -> Tensor:
        """The share (n, classes) of each label among the rows (n, k)."""
        counts = torch.zeros(len(neighbours), self.classes)
        return counts.scatter_add_(1, self.labels[neighbours], torch.full(neighbours.shape, 1 / neighbours.shape[1]))

    def of_label(self, shares: Tensor) -> Tensor:
        """From shares (N, classes), the one (N,) of each image's own label."""
        return shares.gather(1, self.labels[:, None])[:, 0]


def directions(features: Tensor) -> Tensor:
    """Centred features (N, D) as short unit vectors, so that a dot product is a cosine."""
    centre = features.mean(0)
    axes = principal_axes(features[:: len(features) // 2000 + 1] - centre, 64)[1]
    return F.normalize(features @ axes - centre @ axes)


def nearest(points: Tensor, rows: Tensor | None = None, among: Tensor | None = None) -> Tensor:
    """For each of the rows, or for all, the nearest other rows (n, k) of those marked in `among` (N,)."""
    order = torch.randperm(len(points), generator=torch.Generator().manual_seed(0))
    references = (order if among is None else order[among[order]])[:REFERENCES]
    known, found = points[references].T, []
    for part in (torch.arange(len(points)) if rows is None else rows).split(512):
        near = references[(points[part] @ known).topk(min(NEIGHBOURS + 1, len(references))).indices]
        others_first = (near == part[:, None]).int().argsort(stable=True)
        found.append(near.gather(1, others_first)[:, : max(1, near.shape[1] - 1)])
    return torch.cat(found)


def _narrowed(features: Tensor) -> Tensor:
    features = features.flatten(1).cpu()  # MPS pools only lengths that divide evenly.
    return features if features.shape[1] <= WIDEST else F.adaptive_avg_pool1d(features, WIDEST)
