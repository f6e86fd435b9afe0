"""The ranking of suspicious source images: what it found, and how well where the true poison is known."""

import numpy as np
import plotly.graph_objects as go

from rda_core.analysis import arrays, text
from rda_core.analysis.tables import Cell, Table
from rda_core.analysis.verdict import Verdict
from rda_core.errors import LabError
from rda_core.plots import images, style
from rda_core.store.records import Audit
from rda_core.store.run import StoredRun

_MOST_POINTS = 400


def read(run: StoredRun) -> Audit | None:
    """None unless the run has been audited."""
    try:
        return Audit.model_validate_json((run.folder / "audit.json").read_bytes()) if run.has("audit") else None
    except FileNotFoundError:
        return None
    except ValueError:
        raise LabError(f"run {run.run_id} is damaged: audit.json is unreadable") from None


def finding(run: StoredRun, audit: Audit) -> Verdict:
    planted, notes = arrays.setup(run).poison_count, []
    if audit.average_precision is not None:
        caught = (
            f"Of the {text.count(audit.flagged, 'image')} flagged, {text.percent(audit.precision)} are among them "
            f"(precision), which is {text.percent(audit.recall)} of them all (recall)."
            if audit.flagged
            else "None was flagged."
        )
        notes.append(
            f"This run corrupted {text.count(planted, 'image')}, which the audit was not told. {caught} "
            f"Average precision of the whole ranking: {audit.average_precision:.3f}."
        )
    if audit.evidence:
        return Verdict("bad", "The source looks poisoned", audit.verdict, tuple(notes))
    return Verdict("neutral", "No evidence of a backdoor", audit.verdict, tuple(notes))


def gallery_html(run: StoredRun, start: int, stop: int) -> str:
    """The images of those ranks, counted from 0. Those known to be poisoned are framed."""
    classes = arrays.setup(run).classes
    pictures = arrays.get(run, "audit", "images")[start:stop]
    shown = slice(start, start + len(pictures))
    label, judged, poisoned = (arrays.get(run, "audit", name)[shown] for name in ("label", "judged", "poisoned"))
    files = arrays.optional(run, "audit", "names")
    captions = [
        f"#{start + at + 1}\nlabel {classes[label[at]]}\nlooks like {classes[judged[at]]}"
        + ("" if files is None else f"\n{files[start + at]}")
        for at in range(len(pictures))
    ]
    return images.gallery_html(pictures, captions, side=76, marked=poisoned.tolist())


def ranking(run: StoredRun, audit: Audit) -> Table:
    """Every source image, most suspicious first."""
    setup = arrays.setup(run)
    index, suspicion, label, judged, poisoned = (
        arrays.get(run, "audit", name).tolist() for name in ("index", "suspicion", "label", "judged", "poisoned")
    )
    files = arrays.optional(run, "audit", "names")
    columns: dict[str, list[Cell]] = {"rank": list(range(1, len(index) + 1)), "index": index}
    if files is not None:
        columns["file"] = files.tolist()
    columns["label"] = [setup.classes[at] for at in label]
    columns["looks_like"] = [setup.classes[at] for at in judged]
    columns["suspicion"] = suspicion
    columns["flagged"] = [int(rank < audit.flagged) for rank in range(len(index))]
    if setup.poison_count:
        columns["poisoned"] = list(map(int, poisoned))
    return Table(list(columns), list(zip(*columns.values(), strict=True)), {"suspicion": "{:.3f}".format})


def down_the_ranking(run: StoredRun, audit: Audit) -> go.Figure:
    """Precision and recall where the poison is known, and otherwise the suspicion itself."""
    poisoned, suspicion = (arrays.get(run, "audit", name) for name in ("poisoned", "suspicion"))
    depth = min(len(poisoned), max(200, 3 * audit.flagged, 3 * int(poisoned.sum())))
    ranks = np.unique(np.linspace(1, depth, _MOST_POINTS).astype(int))
    if poisoned.any():
        found = poisoned.cumsum()[ranks - 1]
        made = style.figure(
            "Precision and recall",
            "Removing images from the top of the ranking: precision is the share of those removed that were "
            "poisoned, and recall the share of all poison that is gone.",
            x="Images removed",
            y="Share",
            yaxis=style.share_axis(),
        )
        made.add_scatter(x=ranks, y=found / ranks, name="Precision", line={"color": style.BLUE})
        made.add_scatter(x=ranks, y=found / poisoned.sum(), name="Recall", line={"color": style.ORANGE, "dash": "dash"})
    else:
        reading = "Planted images tend to form a shelf that ends in a drop. A smooth slope is more like hard images."
        made = style.figure("Suspicion down the ranking", reading, x="Rank", y="Suspicion")
        made.add_scatter(x=ranks, y=suspicion[ranks - 1], name="Suspicion", line={"color": style.BLUE})
    if audit.flagged:
        made.add_vline(
            audit.flagged,
            line={"color": style.GREY, "dash": "dot"},
            annotation_text="flagged up to here",
            annotation_position="bottom right",
        )
    return made
