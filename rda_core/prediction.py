"""Labelling new images with a stored run's model."""

from itertools import islice
from pathlib import Path

import numpy as np

from rda_core.compute import Compute
from rda_core.data import pixels
from rda_core.data.domain import Domain, Say, quiet
from rda_core.data.load import open_domain
from rda_core.evaluation import scoring
from rda_core.plots import arrays, tally
from rda_core.plots.tables import Cell, Table
from rda_core.result import Result

_BATCH_BYTES = 2**26


def predict(result: Result, images: str | Path, stage: str | None = None, say: Say = quiet) -> Table:
    """A row for each image. The margin is the winner's lead in votes, and is empty for a lone model."""
    model, setup = result.model(stage), arrays.setup(result)
    domain = open_domain(str(images), say)
    _report_skipped(domain, say)
    pictures = domain.pictures(np.arange(len(domain)))
    batch = max(1, min(4096, _BATCH_BYTES // int(np.prod(setup.shape))))
    rows: dict[int, list[Cell]] = {}
    while fitted := {row: pixels.fit(picture, setup.shape) for row, picture in islice(pictures, batch)}:
        found = scoring.predict(model, np.stack(list(fitted.values())), Compute.choose("cpu", "float32", lambda: None))
        margins = tally.count(found["votes"], found["class"], len(setup.classes)).margin
        for row, label, confidence, margin in zip(fitted, found["class"], found["confidence"], margins, strict=True):
            rows[row] = [
                row if domain.names is None else str(domain.names[row]),
                setup.classes[label],
                round(float(confidence), 6),
                int(margin) if len(found["votes"]) > 1 else None,
            ]
        if len(rows) < len(domain):
            say(f"Labelled {len(rows):,} of {len(domain):,} images")
    return Table(["file", "label", "confidence", "vote_margin"], [rows[row] for row in sorted(rows)])


def _report_skipped(domain: Domain, say: Say) -> None:
    for name, reason in domain.skipped[:10]:
        say(f"Skipped {name}: {reason}")
    if len(domain.skipped) > 10:
        say(f"Skipped {len(domain.skipped) - 10:,} more")
