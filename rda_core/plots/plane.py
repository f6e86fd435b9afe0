"""What the toy pair's models answer at any point. They are three dense layers, which NumPy can run without torch."""

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors.numpy import load

from rda_core.data.pair import Images
from rda_core.errors import LabError
from rda_core.store.run import StoredRun

_LAYERS = ("body.2", "neck.0", "head")  # Of models/mlp.py.


def votes(run: StoredRun, stage: str, points: Images) -> NDArray[np.intp]:
    """Each block's class at each point, of shape (blocks, points)."""
    if run.scores[stage].model != "mlp":
        raise LabError("boundaries are drawn only for the toy pair's own model, mlp")
    try:
        return np.stack([_answers(load(path.read_bytes()), points) for path in run.weights(stage)])
    except SafetensorError, KeyError, ValueError:
        raise LabError(f"run {run.run_id} is damaged: weights/{stage} is missing or unreadable") from None


def _answers(weights: dict[str, NDArray[np.float32]], points: Images) -> NDArray[np.intp]:
    values = ((points / np.float32(255) - weights["body.0.mean"]) / weights["body.0.deviation"]).reshape(
        len(points), -1
    )
    for layer in _LAYERS:
        scores = values @ weights[f"{layer}.weight"].T + weights[f"{layer}.bias"]
        values = np.maximum(scores, 0)
    return np.asarray(scores.argmax(1))
