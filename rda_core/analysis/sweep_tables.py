"""A sweep as the table of a paper, and as a record of every run."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from rda_core import catalog
from rda_core.analysis import names
from rda_core.analysis.grid import FINAL, Figure, Grid, in_order, stage_title
from rda_core.analysis.tables import Cell, Table
from rda_core.planning import reproduce
from rda_core.store.sweeps import Sweep

MAIN = ("clean_accuracy", "poison_accuracy", "attack_success", "robust_accuracy")


@dataclass(frozen=True, kw_only=True)
class Means(Table):
    """A table that writes 53.7 ± 20.1, and whose CSV keeps the two apart and unrounded."""

    left: int  # The columns that name a row.
    exact: Table

    def to_csv(self) -> bytes:
        return self.exact.to_csv()

    def _sides(self) -> list[str]:
        return ["left" if at < self.left else "right" for at in range(len(self.columns))]


def main_metrics(grid: Grid, stage: str) -> list[str]:
    """Those of MAIN that were measured. Stages in the middle have PGD-40 in place of robust accuracy."""
    measured = grid.metrics(stage)
    wanted = MAIN if "robust_accuracy" in measured else (*MAIN, "pgd_accuracy")
    return [name for name in wanted if name in measured] or measured


def reading(grid: Grid) -> str:
    spread = "the mean ± the standard deviation over seeds" if grid.seeds > 1 else "from one seed"
    return f"In percent, {spread}."


def means(grid: Grid, stage: str, metrics: Sequence[str] = ()) -> Means:
    """A row for each place: the stage's name, and each metric without a defense beside the same in that stage."""
    baseline = next(iter(catalog.stages()))
    beside = [] if stage == baseline else grid.metrics(baseline)
    columns = [
        (names.metric(metric) + f", {stage_title(each).lower()}" * (each != FINAL), metric, each)
        for metric in metrics or main_metrics(grid, stage)
        for each in [baseline] * (metric in beside) + [stage]
    ]
    titles = {axis: _titles(axis, values) for axis, values in grid.axes.items()}
    shown: list[list[Cell]] = []
    exact: list[list[Cell]] = []
    for place in grid.places:
        runs = grid.finished.get(place, {}).values()
        stages = in_order(list(run)[-1] for run in runs) if stage == FINAL else [stage]
        figures = [grid.at(place, metric, each) for _, metric, each in columns]
        named = [titles[axis][value] for axis, value in zip(grid.axes, place, strict=True)]
        shown.append([*named, ", ".join(map(stage_title, stages)), *map(_points, figures), len(runs)])
        numbers = [number for figure in figures for number in (figure.mean, figure.spread)]
        exact.append([*map(_written, place), ", ".join(stages), *numbers, len(runs)])
    axes, headers = list(map(names.setting, grid.axes)), [header for header, _, _ in columns]
    apart = [header + part for header in headers for part in ("", " SD")]
    return Means(
        [*axes, "Stage", *headers, "Seeds"],
        shown,
        left=len(axes) + 1,
        exact=Table([*axes, "Stage", *apart, "Seeds"], exact),
    )


def records(sweep: Sweep) -> list[dict[str, Any]]:
    """`Sweep.rows`, with every other setting that differs between the runs, as it was used."""
    differing = reproduce.differing(sweep)
    return [{name: row[name] for name in sweep.vary} | differing.get(row["run_id"], {}) | row for row in sweep.rows()]


def every_run(sweep: Sweep) -> Table:
    """A row for each stage of each finished run, under the names that the command line uses."""
    rows, metrics = records(sweep), catalog.entries("metric")
    cells = [[value if name in metrics else _written(value) for name, value in row.items()] for row in rows]
    return Table(list(rows[0]) if rows else [], cells)


def _titles(axis: str, values: Sequence[Any]) -> dict[Any, str]:
    """Values that would read the same, such as two folders of one name, are numbered."""
    titles = [names.value(axis, value) for value in values]
    return {
        value: title + f" ({at})" * (titles.count(title) > 1)
        for at, (value, title) in enumerate(zip(values, titles, strict=True), 1)
    }


def _points(figure: Figure) -> str:
    return " ± ".join(f"{part * 100:.1f}" for part in (figure.mean, figure.spread) if part is not None) or "–"


def _written(value: Any) -> Any:
    return "auto" if value is None else value
