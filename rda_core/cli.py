"""The `rda` command: the list of subcommands, and errors as one line."""

import atexit
import gc
import io
import os
import sys
from collections.abc import Sequence
lazy from importlib.metadata import version

from cyclopts import App, CycloptsError, Parameter

from rda_core.errors import Cancelled, LabError
from rda_core.execution.allocator import keep_freed_memory
lazy from rda_core.commands.console import plain
lazy from rda_core.execution.runner import explain

# Each is the function or App of the same name in the module of the same name under rda_core.commands.
COMMANDS = frozendict(
    {
        "app": "Start the dashboard. Plain `rda` does the same.",
        "run": "Train one experiment and print its results.",
        "audit": "Look for backdoors and wrong labels in a data set, and write a cleaned copy.",
        "sweep": "Train a grid of experiments, here or on a cluster.",
        "runs": "List, show, cancel, resume, delete, archive and import runs.",
        "lessons": "Say whether the lessons are ready, train them, or copy them to edit.",
        "report": "Write a run or a sweep as one HTML file.",
        "data": "Show what is read from a source and a target.",
        "predict": "Label a folder of images with a run's model.",
        "evaluate": "Score an exported program on an experiment's target, trigger and attacks.",
        "export": "Write a run's model as a file that plain PyTorch loads.",
    }
)


def _version() -> str:
    return version("rda-lab")


def _app() -> App:
    app = App(
        name="rda",
        help="RDA Lab: attack and defend domain adaptation, and see what happened.",
        version=_version,
        help_format="plaintext",
        default_parameter=Parameter(negative_iterable=(), negative_none=()),
        suppress_keyboard_interrupt=False,
        result_action="return_value",
    )
    for place, (name, summary) in enumerate(COMMANDS.items()):
        app.command(f"rda_core.commands.{name}:{name}", name=name, help=summary, sort_key=place)
    return app


def main(arguments: Sequence[str] | None = None) -> int:
    """Exits with 0 on success, 1 on a failure, 2 on a bad command line and 130 when cancelled."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")  # Redirected output on Windows has no ε.
    words = list(sys.argv[1:] if arguments is None else arguments)
    if not words or (words[0].startswith("-") and words[0] not in ("-h", "--help", "--version")):
        words.insert(0, "app")
    keep_freed_memory()
    atexit.register(gc.freeze)  # A last collection of PyTorch's objects would take a third of a second.
    try:
        _app()(words, exit_on_error=False, print_error=False)
    except CycloptsError as error:
        return _fail(error, 2)
    except Cancelled, KeyboardInterrupt:
        print("Cancelled.", file=sys.stderr)
        return 130
    except BrokenPipeError:  # As in `rda runs | head`.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (LabError, OSError, MemoryError) as error:
        return _fail(explain(error) or error, 1)
    return 0


def _fail(problem: object, code: int) -> int:
    print(f"rda: error: {plain(problem)}", file=sys.stderr)
    return code
