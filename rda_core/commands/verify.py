"""`rda runs verify`."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from rda_core.analysis import names, text
from rda_core.commands import console
from rda_core.commands.console import out
from rda_core.errors import LabError
from rda_core.store import sweep_archive
from rda_core.store.run import StoredRun
lazy from rda_core.inference import verifying
lazy from rda_core.result import Result


def verify(subjects: Iterable[StoredRun | Path]) -> None:
    """Report on each run or archive. Raises LabError if any is damaged or has a figure that its weights do not give."""
    passed = []
    for title, good, lines in (report for subject in subjects for report in _reports(subject)):
        passed.append(good)
        out.print(console.plain(f"{title}: {'verified' if good else 'NOT VERIFIED'}"), soft_wrap=True)
        for line in lines:
            out.print(f"  {console.plain(line)}", soft_wrap=True)
    if not all(passed):
        raise LabError(f"{passed.count(False)} of {text.count(len(passed), 'run')} could not be verified")


def _reports(subject: StoredRun | Path) -> Iterator[tuple[str, bool, list[str]]]:
    title = subject.name if isinstance(subject, Path) else subject.run_id
    try:
        with TemporaryDirectory() as folder:
            runs = sweep_archive.opened(subject, Path(folder)) if isinstance(subject, Path) else [subject]
            for run in runs:
                yield title + f", {run.run_id}" * (len(runs) > 1), *_check(Result.at(run.folder, run.run_id))
    except LabError as error:
        yield title, False, [str(error)]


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
