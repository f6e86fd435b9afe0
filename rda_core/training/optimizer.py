"""AdamW and SGD, through PyTorch's fused functions.

Its `Optimizer` classes import the compiler, which takes seconds, and add a twentieth to a small network's step.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.optim.adamw import adamw
from torch.optim.sgd import sgd


class Optimizer:
    """`kind` is "adam", "sgd" or "nesterov". A weight without a gradient is left as it is."""

    def __init__(self, weights: Sequence[Tensor], kind: str, momentum: float, weight_decay: float) -> None:
        self._kind, self._momentum, self._weight_decay = kind, momentum, weight_decay
        self._states = [[weight, torch.zeros_like(weight)] for weight in weights]
        if kind == "adam":
            for state in self._states:
                state += [torch.zeros_like(state[0]), torch.zeros((), device=state[0].device)]

    @torch.no_grad()
    def step(self, rate: float) -> None:
        """Use the gradients up."""
        rows = [(state[0].grad, *state) for state in self._states if state[0].grad is not None]
        if not rows:
            return
        gradients, weights, velocities, *rest = map(list, zip(*rows, strict=True))
        shared: dict[str, Any] = {"lr": rate, "weight_decay": self._weight_decay, "maximize": False, "fused": True}
        if self._kind == "adam":
            squares, steps = rest
            shared |= {"beta1": self._momentum, "beta2": 0.999, "eps": 1e-8, "amsgrad": False}
            adamw(weights, gradients, velocities, squares, [], steps, **shared)
        else:
            nesterov = self._kind == "nesterov"
            sgd(weights, gradients, velocities, momentum=self._momentum, dampening=0, nesterov=nesterov, **shared)
        for weight in weights:
            weight.grad = None
