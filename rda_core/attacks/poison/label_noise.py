"""Label noise by a transition matrix, the voting paper's model of careless labelling."""

import numpy as np
from numpy.typing import NDArray

from rda_core.attacks.base import Attack, Scene
from rda_core.data.pair import Images, Labels
from rda_core.errors import LabError


def read_matrix(text: str, classes: int) -> NDArray[np.float64]:
    rows = [row.replace(",", " ").split() for row in text.replace(";", "\n").splitlines() if row.strip()]
    if len(rows) != classes or any(len(row) != classes for row in rows):
        raise LabError(f"noise_matrix: the data has {classes} classes, so it needs {classes} rows of {classes} numbers")
    try:
        matrix = np.array(rows, np.float64)
    except ValueError as error:
        raise LabError(f"noise_matrix: {error}") from None
    for number, row in enumerate(matrix, 1):
        if not (row.min() >= 0 and abs(row.sum() - 1) <= 0.02):
            raise LabError(f"noise_matrix: row {number} must hold chances that add up to 1")
    normalized: NDArray[np.float64] = matrix / matrix.sum(1, keepdims=True)
    return normalized


class LabelNoise(Attack):
    reads = (*Attack.reads, "label_noise", "noise_matrix")

    def corrupt(self, images: Images, labels: Labels, scene: Scene) -> tuple[Images, Labels]:
        classes = len(scene.classes)
        if self.settings.noise_matrix.strip():
            matrix = read_matrix(self.settings.noise_matrix, classes)
            return images, np.array([scene.rng.choice(classes, p=matrix[label]) for label in labels], np.int64)
        shift = 1 if self.settings.label_noise == "pair" else scene.rng.integers(1, classes, len(labels))
        return images, (labels + shift) % classes
