"""Labelling new images with a stored run's model."""

from pathlib import Path

from rda_core.analysis import arrays, tally
from rda_core.analysis.tables import Table
from rda_core.data.domain import Say, quiet
from rda_core.data.load import load_unlabelled
from rda_core.evaluation import scoring
from rda_core.result import Result
from rda_core.training.compute import Compute


def predict(
    result: Result, images: str | Path, stage: str | None = None, say: Say = quiet, device: str | None = None
) -> Table:
    """A row for each image. The margin is the winner's lead in votes, and is empty for a lone model."""
    model, setup = result.model(stage), arrays.setup(result)
    compute = Compute.choose(device, "float32", lambda: None)
    loaded = load_unlabelled(images, setup.shape, say)
    for note in loaded.notes:
        say(note)
    found = scoring.predict(model.to(compute.device), loaded.images, compute)
    margins = tally.count(found["votes"], found["class"], len(setup.classes)).margin
    voted = len(found["votes"]) > 1
    rows = [
        (str(name), setup.classes[label], round(float(confidence), 6), int(margin) if voted else None)
        for name, label, confidence, margin in zip(
            loaded.names, found["class"], found["confidence"], margins, strict=True
        )
    ]
    return Table(["file", "label", "confidence", "vote_margin"], rows)
