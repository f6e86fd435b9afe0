"""The contract of a frozen encoder."""

from torch import Tensor, nn

from rda_core.store import code_hash


class Encoder(nn.Module):
    """Turns images into features and never learns, so each image needs to pass through it only once.

    It takes float NCHW images, and has a gradient for them. Features (N, width) that it gave earlier pass unchanged.

    Attributes:
        width: The number of features.
        batch_size: How many images to encode at a time.
        costly: Whether its features are worth keeping on the disk.
        precision: The run's. A costly encoder may use "bf16" where the hardware has it.
    """

    width: int
    batch_size = 128
    costly = False
    precision = "float32"

    def encode(self, images: Tensor) -> Tensor:
        """Features (N, width) in float32, each of which varies by about 1 between images."""
        raise NotImplementedError

    def identity(self) -> object:
        """A JSON value that holds whatever decides the features, other than the device."""
        return type(self).__qualname__, code_hash.of(type(self).__module__)

    def forward(self, inputs: Tensor) -> Tensor:
        return inputs if inputs.dim() == 2 else self.encode(inputs)
