"""`rda export`."""

from pathlib import Path

from rda_core.commands.console import out
from rda_core.commands.results import say_which_stage
from rda_core.commands.runs import Output, lookup
from rda_core.errors import LabError
lazy from rda_core import open_run
lazy from rda_core.inference import exporting


def export(run: str, /, *, output: Output = None, stage: str | None = None) -> None:
    """Write a run's model, with its class names and preprocessing, as a file that plain PyTorch loads.

    Parameters
    ----------
    run
        A run's id, or `last`.
    output
        The file to write. By default ID.pt2.
    stage
        Whose model to write, such as undefended or vote. By default the last stage's.
    """
    run_id = lookup(run).run_id
    output = output or Path(f"{run_id}.pt2")
    if output.suffix != ".pt2":
        raise LabError(f"output: PyTorch wants the name to end in .pt2, as in {output.stem or 'model'}.pt2")

    exporting.export(result := open_run(run_id), output, stage)
    say_which_stage(result, stage)
    out.print(f"Wrote {output}. To use it, with PyTorch alone:\n")
    out.print(f"    import json, torch\n    extra = {{{exporting.CARD!r}: ''}}")
    out.print(f"    model = torch.export.load({str(output)!r}, extra_files=extra).module()")
    out.print(f"    card = json.loads(extra[{exporting.CARD!r}])  # classes, preprocessing")
