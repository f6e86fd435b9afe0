"""A run's model as one `torch.export` file, which plain PyTorch loads."""

import json
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import torch

from rda_core.analysis import arrays
from rda_core.errors import LabError
from rda_core.result import Result
from rda_core.store.files import appearing

CARD = "rda.json"
_CHECKED_IMAGES = 256


def export(result: Result, path: Path, stage: str | None = None) -> None:
    """Write the model with its class names and preprocessing, once the written file has given the same predictions."""
    model = result.model(stage).requires_grad_(False)
    for weight in model.parameters():
        weight.data = weight.contiguous()  # The file format does not keep the channels-last layout.
    images = torch.from_numpy(arrays.get(result, "test", "images")[:_CHECKED_IMAGES].copy()).float() / 255
    program = _trace(model, torch.zeros(2, *images.shape[1:]))  # A batch of one would fix the batch size at one.
    for part in program.graph_module.modules():
        for node in part.graph.nodes if isinstance(part, torch.fx.GraphModule) else ():
            node.meta.pop("stack_trace", None)  # It names this machine's folders.
    with appearing(path) as scratch:
        with scratch.open("wb") as file:
            torch.export.save(program, file, extra_files={CARD: json.dumps(card(result, stage), indent=1)})
        with scratch.open("rb") as file, torch.no_grad():
            written = torch.export.load(file).module()
            for batch in (images[:1], *images.split(32)):
                if not torch.equal(written(batch).argmax(1), model(batch).argmax(1)):
                    raise LabError("the exported model predicts differently from the run's, so it was not written")


def _trace(model: torch.nn.Module, example: torch.Tensor) -> torch.export.ExportedProgram:
    """The quick tracer takes `len(images)` for a constant; the strict one, which is slower, does not."""
    trace = partial(torch.export.export, model, (example,), dynamic_shapes=({0: torch.export.Dim.DYNAMIC},))
    with suppress(RuntimeError):
        return trace(strict=False)
    try:
        return trace(strict=True)
    except RuntimeError as error:
        raise LabError(f"PyTorch cannot export this model: {str(error).strip().splitlines()[0]}") from error


def card(result: Result, stage: str | None) -> dict[str, Any]:
    """What someone without RDA Lab needs to know to use the model."""
    setup, stage = arrays.setup(result), stage or result.config.stages[-1]
    channels, height, width = setup.shape
    return {
        "classes": setup.classes,
        "preprocessing": {
            "mode": "L" if channels == 1 else "RGB",
            "size": [width, height],
            "resample": "bilinear",
            "steps": "Apply the EXIF rotation; put white behind transparency; convert to mode; "
            "resize to size with Pillow, without cropping; divide by 255. The model normalizes inside.",
        },
        "input": f"float32, (N, {channels}, {height}, {width}), in [0, 1]",
        "output": f"(N, {len(setup.classes)}) scores; their argmax indexes classes, and softmax gives the confidence",
        "run_id": result.run_id,
        "stage": stage,
        "metrics": result.stages[stage],
        "torch": str(torch.__version__),
    }
