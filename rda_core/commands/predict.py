"""`rda predict`."""

from typing import Literal

from rda_core.commands import console
from rda_core.commands.results import say_which_stage
from rda_core.commands.runs import Output, lookup
lazy from rda_core import open_run
lazy from rda_core.inference import prediction


def predict(
    run: str,
    images: str,
    /,
    *,
    output: Output = None,
    stage: str | None = None,
    device: Literal["auto", "cpu", "cuda", "mps"] = "auto",
) -> None:
    """Label images with a run's model, as a CSV of file, label, confidence and vote margin.

    Parameters
    ----------
    run
        A run's id, or `last`.
    images
        A folder, or anything else that a target can be.
    output
        The file to write. By default, standard output.
    stage
        Whose model to use, such as undefended or vote. By default the last stage's.
    device
        Where to compute.
    """
    result = open_run(lookup(run).run_id)
    table = prediction.predict(result, images, stage, console.note, None if device == "auto" else device)
    say_which_stage(result, stage)
    console.write_csv(table, output)
