"""`rda audit`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from rda_core.analysis import arrays, names, text
from rda_core.analysis import audit as audits
from rda_core.commands import console, progress, settings
from rda_core.commands.console import err, note, out, plain
from rda_core.commands.report import write_report
from rda_core.data import cleaned as copies
from rda_core.data.load import load_pair
from rda_core.errors import LabError
from rda_core.execution import runner
from rda_core.inference import data_export
from rda_core.planning import estimate
from rda_core.planning.defaults import resolve_defaults
from rda_core.store.run import StoredRun

_LISTED = 5


def audit(
    data: Annotated[str, Parameter(name="SOURCE", group=settings.OPTIONS)],
    /,
    *,
    output: Annotated[Path | None, Parameter(alias="-o", group=settings.OPTIONS)] = None,
    cleaned: Annotated[Path | None, Parameter(group=settings.OPTIONS)] = None,
    report: Annotated[Path | None, Parameter(group=settings.OPTIONS)] = None,
    json: settings.Switch = False,
    flags: settings.Flags = None,
) -> None:
    """Look for backdoors and wrong labels in a labelled data set. It is never changed.

    Settings start from the preset audit, not from the defaults shown below. Without --target, the source stands in.

    Parameters
    ----------
    data
        A folder, an archive, a list, an .npz or a built-in name.
    output
        A CSV file for the ranking of every image.
    cleaned
        Where to copy the source without the flagged images: a new folder or a .zip, or for arrays an .npz.
    report
        An HTML file for the whole case.
    json
        Print one JSON object instead of text.
    """
    experiment = settings.experiment(None, "audit", flags)
    experiment = experiment.changed(source=data, target=getattr(flags, "target", None) or data, audit=True)
    if output and output.suffix.lower() == ".html" and not report:
        output, report = None, output
    for name, path in (("output", output), ("cleaned", cleaned), ("report", report)):
        if path:
            copies.check_apart(name, path, experiment.source, experiment.target)
        if path and path.is_dir() and name != "cleaned":
            raise LabError(f"{name}: {path} is a folder; name a file")
    if cleaned:
        copies.check_destination(data, cleaned)
    pair = load_pair(experiment)
    for line in pair.notes:
        if line.startswith("Source") or (experiment.target != data and "no labels" not in line):
            note(line)
    what = f"Auditing {text.count(len(pair.source_labels), 'image')} of {names.domain(data)}"
    progress.announce(what, estimate.seconds(resolve_defaults(experiment, pair), pair))
    del pair
    with progress.showing() as watch:
        run = runner.train(experiment, name=f"Audit of {names.domain(data)}", watch=watch)

    assert run.audit is not None
    if json:
        console.print_json(run.audit_summary())
    else:
        show(run)
    if output:
        console.write_csv(audits.ranking(run, run.audit), output)
    if cleaned:
        write_cleaned(run, cleaned)
    if report:
        write_report(run, report)
        note(f"Wrote {report}")
    elif not json:
        err.print(f"`rda report {run.run_id}` writes the case as one HTML file, and `rda` opens it on the Audit page.")


def show(run: StoredRun) -> None:
    found = run.audit
    assert found is not None
    told, classes = audits.verdict(run, found), arrays.setup(run).classes
    out.print(plain(f"{told.title} ({found.verdict})"), style="bold")
    for line in (told.sentence, *told.notes):
        out.print(plain(line), soft_wrap=not out.is_terminal)
    files, label, judged = audits.names(run), *(arrays.get(run, "audit", name) for name in ("label", "judged"))
    for title, marked in (("Flagged", audits.flags(run, found)), ("Wrong label", arrays.get(run, "audit", "wrong"))):
        if len(ranks := marked.nonzero()[0]):
            out.print()
            rows = [[files[rank], classes[label[rank]], classes[judged[rank]]] for rank in ranks[:_LISTED]]
            console.table([f"{title}: {len(rows)} of {len(ranks):,}", "Label", "Looks like"], rows, left=3)
    out.print()


def write_cleaned(run: StoredRun, path: Path) -> None:
    left_out = data_export.write_cleaned(run, path)
    note(f"Wrote {path}: the source without {text.count(left_out, 'image')}")
