"""`rda sweep`."""

import csv
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from rda_core.analysis import grid, names, text
from rda_core.commands import console, progress, settings
from rda_core.commands.console import err, out
from rda_core.errors import Cancelled, LabError
from rda_core.execution import sweeping
from rda_core.planning import cost
from rda_core.plots.sweeps import every_run, main_metrics
from rda_core.store import queue, sweeps


def sweep(
    file: settings.File = None,
    /,
    *,
    vary: Annotated[Sequence[str], Parameter(group=settings.OPTIONS, metavar="NAME=A,B", show_default=False)] = (),
    preset: settings.Preset = None,
    name: settings.Text = "",
    cluster: Annotated[settings.Text, Parameter(metavar="ADDRESS")] = "",
    output: Annotated[Path | None, Parameter(name="--csv", group=settings.OPTIONS)] = None,
    json: settings.Switch = False,
    dry_run: settings.Switch = False,
    flags: settings.Flags = None,
) -> None:
    """Train a grid of experiments. Ctrl-C stops it, and the same command resumes it.

    Parameters
    ----------
    vary
        A setting and its values, as in blocks=1,5,10. Repeat it for a second setting, and for seed.
    name
        A name for the sweep in lists.
    cluster
        A Dask scheduler to train on, as in tcp://head-node:8786.
    output
        Also write a row for every stage of every run to this file.
    json
        Print a JSON list with one object for each run.
    dry_run
        Only say how long it would take.
    """
    base, values = settings.experiment(file, preset, flags), _parse(vary)
    experiments = sweeps.plan(base, values)
    progress.announce(text.count(len(experiments), "run"), cost.of(experiments, console.note).seconds)
    if not dry_run:
        finish(sweeps.record(base, values, name=name, cluster=cluster), json=json, output=output)


def finish(stored: sweeps.Sweep, *, json: bool, output: Path | None = None) -> None:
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
    show(stored, json=json, output=output)
    if stored.asked_to_stop:
        raise Cancelled
    if left := stored.unfinished():
        raise LabError(f"{len(left)} of {len(stored.cells)} runs did not finish: {stored.problem or left[0].status}")


def show(stored: sweeps.Sweep, *, json: bool, output: Path | None = None) -> None:
    if output:
        console.write_csv(every_run(stored), output)
    if json:
        console.print_json([run.summary() for cell in stored.cells if (run := cell.run) and run.status == "done"])
        return
    found = grid.of(stored)
    if not found.done:
        out.print(f"Sweep {stored.sweep_id} is {stored.status}, with no finished run.")
        return
    for stage in dict.fromkeys([found.usual_stage, found.stages[-1]]):
        metrics = main_metrics(found, stage)
        rows = (
            [
                *map(names.value, found.axes, place, strict=False),
                *(found.at(place, metric, stage) for metric in metrics),
                f"{len(found.finished.get(place, ()))}/{found.seeds}",
            ]
            for place in found.places
        )
        out.print(f"\nStage: {grid.stage_title(stage)}", style="bold")
        headers = [*map(names.setting, found.axes), *(names.metric(metric) for metric in metrics), "Seeds"]
        console.table(headers, rows, left=len(found.axes))
    spread = "Means ± standard deviations over seeds" if found.seeds > 1 else "One seed"
    out.print(f"\n{spread}. Sweep {stored.sweep_id}.")


def _parse(vary: Sequence[str]) -> dict[str, list[str]]:
    parsed: dict[str, list[str]] = {}
    for each in vary:
        name, _, values = each.partition("=")
        name = name.strip().replace("-", "_")
        if name in parsed:
            raise LabError(f"vary: {name} is given twice; list all its values once, as in {name}=1,2")
        parsed[name] = [value.strip() for row in csv.reader(values.splitlines()) for value in row if value.strip()]
    return parsed
