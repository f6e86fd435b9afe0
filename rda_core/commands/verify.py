"""`rda runs verify`."""

from collections.abc import Iterable
from pathlib import Path
from tempfile import TemporaryDirectory

from rda_core.analysis import names, text
from rda_core.commands import console
from rda_core.commands.console import out
from rda_core.errors import LabError
from rda_core.store import archive
from rda_core.store.run import StoredRun
lazy from rda_core.inference import verifying
lazy from rda_core.result import Result


def verify(subjects: Iterable[StoredRun | Path]) -> None:
    """Report on each run or archive. Raises LabError if any is damaged or has a figure that its weights do not give."""
    passed = []
    for subject in subjects:
        try:
            with TemporaryDirectory() as folder:
                run = archive.opened(subject, Path(folder)) if isinstance(subject, Path) else subject
                good, lines = _check(Result.at(run.folder, run.run_id))
        except LabError as error:
            good, lines = False, [str(error)]
        passed.append(good)
        title = subject.name if isinstance(subject, Path) else subject.run_id
        out.print(console.plain(f"{title}: {'verified' if good else 'NOT VERIFIED'}"), soft_wrap=True)
        for line in lines:
            out.print(f"  {console.plain(line)}", soft_wrap=True)
    if not all(passed):
        raise LabError(f"{passed.count(False)} of {text.count(len(passed), 'run')} could not be verified")


def _check(run: Result) -> tuple[bool, list[str]]:
    if run.status != "done":
        raise LabError(f"the run is {run.status}")
    found, own = list(verifying.differences(run)), verifying.has_own_test_set(run)
    lines = [
        f"{each.stage}, {names.metric(each.metric).lower()}: stored {text.percent(each.stored)}, measured "
        f"{text.percent(each.measured)}{' (within rounding)' * each.rounding}"
        for each in found
    ]
    if not own:
        lines.append(
            "The test images are taken as stored."
            if own is None
            else "The test images, labels or triggers are not those of its settings."
        )
    return own is not False and all(each.rounding for each in found), lines
