"""`rda sweep`."""

import csv
import tomllib
from collections.abc import Sequence
from itertools import batched
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from rda_core.analysis import grid, sweep_tables, text
from rda_core.commands import console, progress, settings
from rda_core.commands.console import err, out
from rda_core.config import VARIANT, Experiment, read_file
from rda_core.errors import Cancelled, LabError
from rda_core.execution import sweeping
from rda_core.planning import cost
from rda_core.store import files, queue, sweeps


def sweep(
    file: settings.File = None,
    /,
    *,
    vary: Annotated[Sequence[str], Parameter(group=settings.OPTIONS, metavar="NAME=A,B", show_default=False)] = (),
    variant: Annotated[Sequence[str], Parameter(group=settings.OPTIONS, metavar="TOML", show_default=False)] = (),
    preset: settings.Preset = None,
    name: settings.Text = "",
    cluster: Annotated[settings.Text, Parameter(metavar="ADDRESS")] = "",
    output: Annotated[Path | None, Parameter(name="--csv", group=settings.OPTIONS)] = None,
    latex: Annotated[Path | None, Parameter(group=settings.OPTIONS)] = None,
    json: settings.Switch = False,
    dry_run: settings.Switch = False,
    flags: settings.Flags = None,
) -> None:
    """Train a grid of experiments. Ctrl-C stops it, and the same command resumes it.

    Parameters
    ----------
    vary
        A setting and its values, as in blocks=1,5,10. Repeat it for other settings, and for seed.
    variant
        A named bundle of settings, as in 'ours = {cleanse = true, relabel = true}'. Repeat it for each.
    name
        A name for the sweep in lists.
    cluster
        A Dask scheduler to train on, as in tcp://head-node:8786.
    output
        Also write a row for every stage of every run to this file.
    latex
        Also write the last table to this file.
    json
        Print a JSON list with one object for each run.
    dry_run
        Only say how long it would take.
    """
    written, values = read_file(file) if file else ({}, {})
    typed = settings.given(flags)
    base = Experiment.written(written, preset, **typed)
    values = {name: values[name] for name in values if name not in typed} | _variants(variant) | _parse(vary)
    experiments = sweeps.plan(base, values)
    progress.announce(text.count(len(experiments), "run"), cost.of(experiments, console.note).seconds)
    if not dry_run:
        finish(sweeps.record(base, values, name=name, cluster=cluster), json=json, output=output, latex=latex)


def finish(stored: sweeps.Sweep, *, json: bool, output: Path | None = None, latex: Path | None = None) -> None:
    """Train what is left of a sweep in this process, and print the results."""

    def ended(cell: sweeps.Cell) -> None:
        values = " ".join(f"{name}={value}" for name, value in cell.values.items())
        problem = queue.problem(run) if (run := cell.run) else ""
        done = len(stored.cells) - len(stored.unfinished())
        console.note(f"[{done}/{len(stored.cells)}] {values}: {problem or cell.status}")

    if stored.status == "running":
        raise LabError(f"sweep {stored.sweep_id} is running already")
    stored.clear_stop()
    try:
        with progress.showing() as watch:
            sweeping.drive(stored, watch, ended)
    except KeyboardInterrupt:
        err.print(f"The same command continues the sweep, and so does `rda runs resume {stored.sweep_id}`.")
        raise
    show(stored, json=json, output=output, latex=latex)
    if stored.asked_to_stop:
        raise Cancelled
    stored.check_finished()


def show(stored: sweeps.Sweep, *, json: bool, output: Path | None = None, latex: Path | None = None) -> None:
    found = grid.of(stored)
    if latex and found.done:
        with files.appearing(latex) as scratch:
            scratch.write_text(sweep_tables.means(found, found.stages[-1]).to_latex(), encoding="utf-8")
    if output:
        console.write_csv(sweep_tables.every_run(stored), output)
    if json:
        console.print_json([run.summary() for run in stored.finished()])
        return
    if not found.done:
        out.print(f"Sweep {stored.sweep_id} is {stored.status}, with no finished run.")
        return
    for stage in dict.fromkeys([found.usual_stage, found.stages[-1]]):
        metrics = sweep_tables.main_metrics(found, stage)
        fitting = max(1, (out.width - 14 * len(found.axes) - 20) // 28)  # Metrics in a line, so that no figure folds.
        for some in batched(metrics, fitting, strict=False):
            table = sweep_tables.means(found, stage, some)
            out.print()
            console.table(table.columns, table.rows, left=table.left)
    out.print(f"\n{sweep_tables.reading(found)} Sweep {stored.sweep_id}.")


def _variants(lines: Sequence[str]) -> dict[str, Any]:
    try:
        return {VARIANT: tomllib.loads("\n".join(lines))} if lines else {}
    except ValueError as error:
        raise LabError(
            f'variant: write each once, as in ours = {{relabel = true, model = "lenet5"}} ({error})'
        ) from None


def _parse(vary: Sequence[str]) -> dict[str, list[str]]:
    parsed: dict[str, list[str]] = {}
    for each in vary:
        name, _, values = each.partition("=")
        name = name.strip().replace("-", "_")
        if name in parsed:
            raise LabError(f"vary: {name} is given twice; list all its values once, as in {name}=1,2")
        parsed[name] = [value.strip() for row in csv.reader(values.splitlines()) for value in row if value.strip()]
    return parsed
