"""`rda run`."""

from rda_core.analysis import names
from rda_core.commands import progress, results, settings
from rda_core.commands.console import err, note, print_id
from rda_core.data.load import load_pair
from rda_core.errors import Cancelled
from rda_core.execution import runner
from rda_core.planning import estimate
from rda_core.planning.defaults import resolve_defaults
from rda_core.store import queue


def run(
    file: settings.File = None,
    /,
    *,
    preset: settings.Preset = None,
    name: settings.Text = "",
    json: settings.Switch = False,
    detach: settings.Switch = False,
    flags: settings.Flags = None,
) -> None:
    """Train one experiment and print its results. Ctrl-C cancels it.

    Parameters
    ----------
    name
        A name for the run in lists.
    json
        Print one JSON object instead of a table.
    detach
        Hand the run to the background worker, print its id and return.
    """
    experiment = settings.experiment(file, preset, flags)
    pair = load_pair(experiment, note)
    progress.announce(names.experiment(experiment), estimate.seconds(resolve_defaults(experiment, pair), pair))
    del pair
    if detach:
        print_id(queue.submit(experiment, name=name), json=json)
        return
    try:
        with progress.showing() as watch:
            stored = runner.train(experiment, name=name, watch=watch)
    except Cancelled, KeyboardInterrupt:
        err.print("Finished stages and blocks are kept: the same command continues from them.")
        raise
    results.show(stored, json=json)
