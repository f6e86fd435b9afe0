"""What every model offers, and the three-part network that training works on."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from torch import Tensor, nn

from rda_core.models.encoder import Encoder

type Shape = tuple[int, int, int]


class Classifier(nn.Module):
    """Takes float NCHW images in [0, 1] and gives class scores whose argmax is the reported prediction."""

    differentiable = True

    @property
    def encoder(self) -> Encoder | None:
        """The frozen encoder that images pass through first, if there is one. Its features may stand in for them."""
        return None

    def load_pretrained(self) -> None:
        """Load trusted weights before training, for the models that have them."""

    def scores_and_votes(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """The scores (N, classes) and each of the K members' votes (K, N), for images (N, C, H, W)."""
        scores = self(images)
        return scores, scores.argmax(1)[None]

    def feature_spaces(self) -> Sequence[Network]:
        """The members that have a feature space of their own to plot."""
        return []


class Outputs(NamedTuple):
    """A network's layers for N images: `hidden` (N, H), `features` (N, D) and `logits` (N, classes)."""

    hidden: Tensor  # The body's output.
    features: Tensor  # The last layer before the classifier: g(x) in the voting paper, F_f(x) in CURDA's.
    logits: Tensor


class Network(Classifier):
    """images → body → neck → head. Adaptation works on the neck's output, and the head gives the logits."""

    pretrained = False
    blocks = 1  # More only in a `HeadStack`.

    def __init__(self, body: nn.Module, neck: nn.Module, head: nn.Module) -> None:
        super().__init__()
        self.body, self.neck, self.head = body, neck, head

    @property
    def encoder(self) -> Encoder | None:
        return self.body if isinstance(self.body, Encoder) else None

    def per_block(self, function: Callable[..., Tensor], *batches: Any) -> Tensor:
        """Call `function` on each block's rows of the batches, and interleave the results."""
        return function(*batches)

    def outputs(self, images: Tensor) -> Outputs:
        """Every layer that losses use, for images (N, C, H, W)."""
        hidden = self.body(images)
        features = self.neck(hidden)
        return Outputs(hidden.float(), features.float(), self.head(features).float())

    def forward(self, images: Tensor) -> Tensor:
        logits: Tensor = self.head(self.neck(self.body(images)))
        return logits.float()

    def feature_spaces(self) -> Sequence[Network]:
        return [self]


@contextmanager
def evaluating(model: nn.Module) -> Iterator[None]:
    """Eval mode for a while; afterwards every layer is in the mode it had."""
    training = [module for module in model.modules() if module.training]
    for module in training:
        module.training = False
    try:
        yield
    finally:
        for module in training:
            module.training = True
