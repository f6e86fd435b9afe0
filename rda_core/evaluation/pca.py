"""Principal component analysis, in NumPy so that pages can use it too."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def principal_axes(features: NDArray[Any], count: int) -> NDArray[np.float32]:
    """The `count` directions of most variance in features (N, D), as columns, the strongest first."""
    centred = features - features.mean(0)
    return (
        np.linalg.eigh((centred.T @ centred).astype(np.float64)).eigenvectors[:, : -count - 1 : -1].astype(np.float32)
    )


def principal_components(features: NDArray[Any], count: int) -> NDArray[np.float32]:
    """The centred features' coordinates (N, count) on those axes."""
    return np.asarray((features - features.mean(0)) @ principal_axes(features, count), np.float32)
