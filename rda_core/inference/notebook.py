"""Results in a notebook: as HTML, as a DataFrame and as the dashboard's figures."""

import html
from collections.abc import Callable, Mapping
from typing import Any

import plotly.graph_objects as go
lazy import pandas as pd

from rda_core.analysis import arrays, names, results, text
from rda_core.analysis.tables import Table
from rda_core.analysis.verdict import verdict
from rda_core.errors import LabError
from rda_core.evaluation import projections
from rda_core.plots import certificate, curves, features, headline, predictions, style, votes
from rda_core.store.records import Metrics
from rda_core.store.run import StoredRun


def compare(*scored: Any, **named: Any) -> pd.DataFrame:
    """A row for each stage of each `Result` or `Evaluation`, and a column for each metric. Keywords name the rows."""
    titled = {getattr(each, "run_id", f"evaluation {number}"): each for number, each in enumerate(scored, 1)} | named
    rows = {(name, stage): metrics for name, each in titled.items() for stage, metrics in each.stages.items()}
    return pd.DataFrame.from_dict(rows, orient="index", dtype=float).rename_axis(["result", "stage"])


def run_html(run: StoredRun) -> str:
    if (status := run.status) != "done":
        return f"<p>Run {run.run_id} is {status}.</p>"
    found = verdict(run)
    notes = "".join(f"<p><small>{html.escape(note)}</small></p>" for note in (*found.notes, *results.stage_notes(run)))
    table = results.stage_table(run).to_html()
    return f"<p><b>{html.escape(found.title)}.</b> {html.escape(found.sentence)}</p>{table}{notes}"


def metrics_html(metrics: Metrics) -> str:
    measured = {name: value for name, value in metrics.items() if value is not None}
    return Table([names.metric(name) for name in measured], [list(measured.values())]).to_html()


def _features(run: StoredRun, stage: str | None) -> go.Figure | None:
    """t-SNE maps of the undefended model and of one stage."""
    mapped = projections.stages(run)
    if not mapped or (stage and stage not in mapped):
        return None
    shown = dict.fromkeys([mapped[0], stage or mapped[-1]])
    for each in shown:
        projections.project(run, each, "tsne")
    return features.usual(run, list(shown), "tsne")


def figure(run: StoredRun, name: str, stage: str | None) -> go.Figure:
    """One of the dashboard's figures, with its title."""
    voting = stage or results.voting(run)[-1]
    makers: Mapping[str, Callable[[], go.Figure | None]] = {
        "stages": lambda: headline.stage_bars(run) if arrays.setup(run).labelled else predictions.balance(run),
        "curves": lambda: curves.overview(run, points) if curves.measured(points := run.curve()) else None,
        "epsilon": lambda: curves.against_epsilon(run),
        "features": lambda: _features(run, stage),
        "votes": lambda: votes.margins(run, voting),
        "certificate": lambda: certificate.curve(run, voting) if run.scores[voting].certified else None,
    }
    if name not in makers or (stage and stage not in run.scores):
        raise LabError(f"the figures are {', '.join(makers)}, and the stages {', '.join(run.scores)}")
    if (made := makers[name]()) is None:
        raise LabError(f"run {run.run_id} did not measure what the figure {name!r} shows")
    return titled(made)


def titled(made: go.Figure) -> go.Figure:
    """A page writes a figure's title above it; a notebook needs it inside."""
    title = {"text": text.plotly(style.caption(made)[0]), "y": 0.98, "yref": "container", "yanchor": "top"}
    return made.update_layout(title=title, template="plotly_white", margin={"t": (made.layout.margin.t or 46) + 40})
