"""Certified accuracy against the amount of poison."""

from typing import Any

import numpy as np
import plotly.graph_objects as go
from numpy.typing import NDArray

from rda_core.analysis import arrays, text
from rda_core.plots import style
from rda_core.store.run import StoredRun


def certified_stages(run: StoredRun) -> list[str]:
    return [stage for stage, score in run.scores.items() if score.certified]


def certified_share(radius: NDArray[Any], right: NDArray[np.bool_], most: int) -> NDArray[Any]:
    """For each m from 0 to `most`, the share of all images that are right and have a radius of at least m."""
    at_exactly = np.bincount(np.minimum(radius[right], most), minlength=most + 1)
    return np.asarray(at_exactly[::-1].cumsum()[::-1] / len(radius))


def curve(run: StoredRun, stage: str) -> go.Figure:
    """A certified stage's accuracy against the amount of poison."""
    setup, labels = arrays.setup(run), arrays.optional(run, "test", "labels")
    radius, winner = (arrays.get(run, f"stage-{stage}", name) for name in ("radius", "clean"))
    edits, reach = setup.poison_edits, int(radius.max()) + 1
    shares = certified_share(radius, winner == (winner if labels is None else labels), reach)
    here, claim = float(shares[min(edits, reach)]), "keep their answer" if labels is None else "stay right"
    made = style.figure(
        "Certified predictions" if labels is None else "Certified accuracy",
        f"The share of untouched test images that are proven to {claim} whatever an attacker does with that many "
        "source images. An insertion, a removal or a flipped label counts once, and a replaced image twice."
        + (
            f" This run's poison, {text.count(setup.poison_count, 'image')}, counts as {edits:,}: "
            f"there, {here:.1%} are certified."
            if edits
            else ""
        ),
        x="Source images inserted, removed or relabelled",
        y=f"Proven to {claim}",
        height=400,
        xaxis={"dtick": 1 if max(edits, reach) <= 12 else None, "rangemode": "tozero"},
        yaxis=style.share_axis(),
    )
    amounts, heights = [*range(reach + 1), max(reach, edits)], [*shares.tolist(), 0]
    made.add_scatter(
        x=amounts,
        y=heights,
        name=f"Vote of {run.scores[stage].members:,} blocks",
        mode="lines",
        line={"color": style.GREEN, "width": 3, "shape": "vh"},
        fill="tozeroy",
        fillcolor="rgba(0,158,115,0.12)",
    )
    if edits:
        made.add_scatter(
            x=[edits, edits],
            y=[0, here],
            name=f"This run's poison: {edits:,}",
            mode="lines+markers",
            line={"color": style.RED, "dash": "dash"},
            marker={"symbol": "diamond", "size": 10},
        )
    return made
