"""`rda evaluate`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from rda_core.analysis import names, stages, text
from rda_core.commands import console, settings
from rda_core.commands.runs import lookup
lazy from rda_core.inference.evaluating import evaluate_file


def evaluate(
    model: Annotated[Path, Parameter(group=settings.OPTIONS)],
    file: settings.File = None,
    /,
    *,
    like: Annotated[settings.Text, Parameter(metavar="ID")] = "",
    preset: settings.Preset = None,
    json: settings.Switch = False,
    flags: settings.Flags = None,
) -> None:
    """Score an exported program on an experiment's target, trigger and attack suite.

    Parameters
    ----------
    model
        A .pt2 file from `rda export` or torch.export.save. Loading it can run code, so it must be one that you trust.
    like
        A run, or `last`: start from its settings, and print its stages beside the model.
    json
        Print the settings and the metrics as JSON.
    """
    run = lookup(like) if like else None
    experiment = (
        run.settings.changed(**{"device": None} | settings.given(flags))
        if run
        else settings.experiment(file, preset, flags)
    )
    found = evaluate_file(model, experiment)
    if json:
        console.print_json({"config": found.settings.model_dump(), "metrics": found.metrics})
        return
    rows = {stages.title(stage, run.settings): metrics for stage, metrics in run.stages.items()} if run else {}
    rows[model.name] = found.metrics
    shown = [name for name in found.metrics if any(metrics.get(name) is not None for metrics in rows.values())]
    cells = ([title, *(text.percent(metrics.get(name)) for name in shown)] for title, metrics in rows.items())
    console.table(["Model", *map(names.metric, shown)], cells)
