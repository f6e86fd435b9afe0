"""`rda report`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from rda_core.commands import runs
from rda_core.commands.console import out, plain
from rda_core.errors import LabError
from rda_core.store.files import appearing
from rda_core.store.run import StoredRun
from rda_core.store.sweeps import Sweep
from rda_core.ui.shared import reporting


def report(
    run_or_sweep: str = "last", /, *, output: Annotated[Path | None, Parameter(alias=["-o", "--out"])] = None
) -> None:
    """Write one HTML file that opens anywhere, without a server or a network.

    Parameters
    ----------
    run_or_sweep
        The id of a run or a sweep, or `last` for the newest run.
    output
        The file to write, or a folder for it. By default rda-ID.html, here.
    """
    subject = runs.run_or_sweep(run_or_sweep)
    path = output or Path()
    if path.is_dir():
        path /= reporting.file_name(subject)
    elif path.suffix.lower() not in (".html", ".htm"):
        raise LabError(f"output: a report is an HTML file, so its name should end in .html, unlike {path.name}")
    write_report(subject, path)
    out.print(plain(path))


def write_report(subject: StoredRun | Sweep, path: Path) -> None:
    document = reporting.document(subject)
    with appearing(path) as scratch:
        scratch.write_bytes(document.encode(errors="replace"))
