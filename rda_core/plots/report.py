"""A run or a sweep as one HTML file that needs nothing else: no server, no network and no Python."""

import base64
import html
import json
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from importlib.metadata import version
from typing import Any

import numpy as np
import plotly.graph_objects as go
from plotly.offline import get_plotlyjs

from rda_core.analysis import arrays, names, results, sweep_tables, text
from rda_core.analysis import audit as audits
from rda_core.analysis import grid as grids
from rda_core.analysis.tables import Table
from rda_core.errors import LabError
from rda_core.evaluation import projections
from rda_core.planning import reproduce
from rda_core.plots import audit, certificate, curves, features, headline, images, predictions, style, sweeps, votes
from rda_core.store.records import POINT_KINDS, Audit
from rda_core.store.run import StoredRun
from rda_core.store.sweeps import Sweep

_POLICY = "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data: blob:"
_SAMPLES = 12
_SUSPECTS = 30
_PARTS = 12  # Of a sweep over more than two axes, that are drawn. Its table and sliders hold them all.


@dataclass
class Report:
    """A report as it is put together.

    Plain text goes in, except through `parts`, which holds HTML.
    """

    title: str
    lead: str
    parts: list[str] = field(default_factory=list)
    figures: list[Any] = field(default_factory=list)
    grid: dict[str, Any] | None = None

    def section(self, title: str) -> None:
        self.parts.append(f'<h2 class="section">{html.escape(title)}</h2>')

    def add(self, title: str, reading: str, body: str, *, wide: bool = True) -> None:
        heading = f'<div class="rda-heading"><h3>{html.escape(title)}</h3><p>{html.escape(reading)}</p></div>'
        self.parts.append(f'<div class="{"wide" if wide else "half"}">{heading}{body}</div>')

    def chart(self, figure: go.Figure | None, *, wide: bool = False) -> None:
        if figure is not None:
            figure.update_layout(template="plotly_white")
            self.figures.append(json.loads(figure.to_json()))
            self.add(*style.caption(figure), '<div class="chart"></div>', wide=wide)

    def table(self, title: str, reading: str, table: Table, name: str, *, wide: bool = True) -> None:
        links = "".join(
            f'<a download="{name}.{suffix}" href="data:text/plain;base64,{base64.b64encode(content).decode()}">'
            f"{label}</a>"
            for label, suffix, content in (("CSV", "csv", table.to_csv()), ("LaTeX", "tex", table.to_latex().encode()))
        )
        self.add(
            title, reading, f'<div class="rda-scroll">{table.to_html()}</div><p class="save">{links}</p>', wide=wide
        )

    def code(self, title: str, code: str, *, wide: bool = True) -> None:
        self.add(title, "", f"<pre>{html.escape(code)}</pre>", wide=wide)

    def to_html(self, styles: str, scripts: Mapping[str, str]) -> str:
        data = json.dumps({"figures": self.figures, "grid": self.grid}).replace("<", "\\u003c")
        sliders = scripts["sliders"].replace("export default function", "function sliders")
        title = html.escape(self.title)
        return (
            '<!doctype html><html lang="en"><head><meta charset="utf-8">'
            f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">'
            '<meta name="viewport" content="width=device-width, initial-scale=1"><link rel="icon" href="data:,">'
            f"<title>{title} · RDA Lab</title><style>{styles}</style></head><body>"
            f'<div class="rda-title"><h1>{title}</h1><p>{html.escape(self.lead)}</p></div>'
            f"<main>{''.join(self.parts)}</main>"
            f"<footer>Written by RDA Lab {version('rda-lab')} on {time.strftime('%Y-%m-%d')}.</footer>"
            f'<script id="data" type="application/json">{data}</script><script>{get_plotlyjs()}</script>'
            f'<script type="module">{sliders}\n{scripts["saving"]}\n{scripts["report"]}</script></body></html>'
        )


def of_run(run: StoredRun) -> Report:
    if (status := run.status) != "done":
        raise LabError(f"run {run.run_id} is {status}; only a finished run has a report")
    settings, setup, outcome = run.settings, arrays.setup(run), run.outcome
    machine = f"{str(settings.device).upper()} ({settings.precision}, {text.count(setup.cores, 'core')})"
    took = text.duration(outcome.seconds if outcome else 0)
    report = Report(names.run(run), f"Run {run.run_id}, one seed ({settings.seed}): {took} on {machine}.")
    if run.audit and audits.audits_itself(run) and settings.attack == "none":  # There is no target to report on.
        _audit(report, run, run.audit)
        _reproduction(report, reproduce.of_run(run))
        return report
    report.parts.append(f'<div class="wide">{headline.story(run).to_html()}{headline.headline_html(run)}</div>')

    report.section("Results")
    meanings = " ".join(f"{names.metric(name)}: {names.meaning(name)}" for name in results.measured(run))
    held_out = f"Measured on {text.count(setup.test_count, 'held-out target image')}."
    report.table("Every figure", f"{held_out} {meanings}", results.stage_table(run), "stages")
    report.parts += [f'<p class="wide">{html.escape(note)}</p>' for note in results.stage_notes(run)]
    report.chart(headline.stage_bars(run) if setup.labelled else predictions.balance(run), wide=True)
    if curves.measured(points := run.curve()):
        report.chart(curves.overview(run, points), wide=True)
    report.chart(curves.against_epsilon(run) or predictions.confidence(run))
    if (by_epsilon := curves.epsilon_table(run)).rows:
        report.table("Accuracy under attack", "", by_epsilon, "epsilon", wide=False)
    _images(report, run)
    _votes(report, run)
    if run.audit:
        report.section("The audit")
        _audit(report, run, run.audit)
    _reproduction(report, reproduce.of_run(run))
    return report


def _audit(report: Report, run: StoredRun, found: Audit) -> None:
    report.parts.append(f'<div class="wide">{audits.verdict(run, found).to_html()}</div>')
    for number, finding in enumerate(found.findings):
        report.add(*audits.finding_heading(found, number), audit.exhibit_html(run, number, finding))
    for name, ranks in audit.lists(run, found).items():
        if len(ranks):
            tiles = "".join(audit.tiles_html(run, ranks[: _SUSPECTS // (3 if name == "others" else 1)]))
            reading = f"{audits.list_reading(run, name)} The ranking lists them all."
            report.add(audits.list_title(run, found, name), reading, f'<div class="rda-gallery">{tiles}</div>')
    if found.target_flagged and not audits.audits_itself(run):
        gallery = images.gallery_html(arrays.get(run, "audit", "target_images"), side=56)
        report.add("In the target", audits.target_reading(found), gallery)
    if gain := audits.gain(run, found):
        report.table("What cleansing gained", audits.GAIN_READING, gain, "cleansing", wide=False)
    report.chart(audit.comparison(run, found))
    ranking = base64.b64encode(audits.ranking(run, found).to_csv()).decode()
    link = f'<a download="ranking.csv" href="data:text/plain;base64,{ranking}">Save it as CSV</a>'
    report.add("The ranking", "Every source image, the most suspicious first.", link)


def _reproduction(report: Report, forms: Mapping[str, str]) -> None:
    report.section("How to reproduce it")
    for title, form in (("Command line", "command"), ("Python", "python"), ("Every setting, as TOML", "toml")):
        report.code(title, forms[form])


def _images(report: Report, run: StoredRun) -> None:
    report.section("Images and features")
    pictures, kind = (arrays.get(run, "points", name) for name in ("images", "kind"))
    for index, name in enumerate(POINT_KINDS[:-1]):
        if len(rows := np.flatnonzero(kind == index)[:_SAMPLES]):
            report.add(name.capitalize(), "", images.gallery_html(pictures[rows], side=36), wide=False)
    if mapped := projections.stages(run):
        ends = list(dict.fromkeys([mapped[0], mapped[-1]]))
        method = "pca" if any(projections.stored(run, stage, "tsne") is None for stage in ends) else "tsne"
        report.chart(features.usual(run, ends, method), wide=True)


def _votes(report: Report, run: StoredRun) -> None:
    if run.scores[vote := results.voting(run)[0]].members > 1:
        report.section("The vote")
        report.chart(votes.margins(run, vote))
        triggered = arrays.setup(run).attack_class is not None
        report.chart(votes.poison_against_success(run, vote) if triggered else votes.block_classes(run, vote))
    for stage in certificate.certified_stages(run):
        report.chart(certificate.curve(run, stage), wide=True)


def of_sweep(sweep: Sweep, limit: float = sweeps.USUAL_LIMIT) -> Report:
    grid = grids.of(sweep)
    if not grid.done:
        raise LabError(f"sweep {sweep.sweep_id} has no finished run yet")
    progress = f"{grid.done} of {text.count(len(sweep.cells), 'run')} finished, over {text.count(grid.seeds, 'seed')}"
    report = Report(sweeps.title(sweep), f"Sweep {sweep.sweep_id}: {progress}. {sweeps.fixed_words(sweep)}")
    if grid.axes:
        report.grid = sweeps.for_sliders(grid)
        report.add("Move over the grid", "Every stop is a stored run.", '<div id="sliders"></div>')
    if "attack" in grid.axes and "attack_success" in grid.metrics(grid.usual_stage):
        report.chart(sweeps.stage_matrix(grid, "attack_success"), wide=True)
    parts = grid.parts(grid.usual_axes)[:_PARTS] if grid.axes else []
    for stage in dict.fromkeys([grid.usual_stage, grid.stages[-1]]):
        report.section(f"Stage: {grids.stage_title(stage).lower()}")
        report.table("Every figure", sweep_tables.reading(grid), sweep_tables.means(grid, stage), stage)
        marked = limit if "blocks" in grid.axes and "attack_success" in grid.metrics(stage) else None
        metrics = sweep_tables.main_metrics(grid, stage)
        for words, part in parts:
            maps = [sweeps.heat_map(part, metric, stage, marked) for metric in metrics]
            for figure in (*maps, *sweeps.curves(part, stage, marked, metrics)):
                report.chart(sweeps.of_part(figure, words))
        if marked is not None:
            fewest = sweeps.enough_table(grid, marked, stage)
            report.table(f"The fewest blocks for attack success of at most {marked:.0%}", "", fewest, f"fewest-{stage}")
    _reproduction(report, reproduce.of_sweep(sweep))
    return report
