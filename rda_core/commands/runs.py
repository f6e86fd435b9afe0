"""`rda runs` and its subcommands."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import App, Parameter

from rda_core.analysis import names, text
from rda_core.commands import console
from rda_core.commands.console import err, out
from rda_core.errors import LabError
from rda_core.store import archive, disk, files, home, queue, sweep_archive, sweeps
from rda_core.store.run import StoredRun, all_runs, holding
lazy from rda_core.analysis import audit
lazy from rda_core.commands import progress, results, sweep
lazy from rda_core.commands.audit import write_cleaned
lazy from rda_core.commands.verify import verify as verify_all
lazy from rda_core.data.cleaned import check_apart
lazy from rda_core.execution.runner import execute
lazy from rda_core.inference import data_export
lazy from rda_core.planning import reproduce

runs = App(name="runs", help="Stored runs. An ID may be cut to any unique start or end, or be `last`.")
Switch = Annotated[bool, Parameter(negative=(), show_default=False)]
Output = Annotated[Path | None, Parameter(alias="-o")]
_SHOWN = 20


def lookup(wanted: str) -> StoredRun:
    """The run with this id, or with the only id that starts or ends so; `last` is the newest."""
    with suppress(LabError):
        return StoredRun(wanted)
    if wanted == "last" and (known := all_runs()):
        return max(known, key=lambda run: 0 if run.status == "damaged" else run.request.created)
    matches = [run for run in all_runs() if _fits(wanted, run.run_id)]
    if len(matches) > 1:
        raise LabError(f"{wanted!r} fits {len(matches)} runs; give more of the id")
    return matches[0] if matches else StoredRun(wanted)


def run_or_sweep(wanted: str) -> StoredRun | sweeps.Sweep:
    with suppress(LabError):
        return sweeps.Sweep(wanted)
    fitting = [sweep for sweep in sweeps.all_sweeps() if _fits(wanted, sweep.sweep_id)]
    if len(fitting) == 1:
        own = {cell.run_id for cell in fitting[0].cells}
        if not any(_fits(wanted, run.run_id) for run in all_runs() if run.run_id not in own):
            return fitting[0]
    return lookup(wanted)


def _fits(wanted: str, whole: str) -> bool:
    return bool(wanted) and (whole.startswith(wanted) or whole.endswith(wanted))


def _entry(run: StoredRun) -> dict[str, Any]:
    try:
        request, status = run.request, run.status
        facts = {"name": request.name, "created": request.created, "sweep": request.sweep, **run.summary()}
        return {"run_id": run.run_id, "status": status, "message": queue.problem(run)} | facts
    except LabError as error:
        return {"run_id": run.run_id, "status": "damaged", "message": str(error), "metrics": {}}


@runs.default
def listing(*, json: Switch = False, every: Annotated[Switch, Parameter(name="--all")] = False) -> None:
    """List runs, newest first.

    Parameters
    ----------
    json
        Print every run, as a JSON list.
    every
        List more than the newest 20.
    """
    queue.wake()
    stored = all_runs()
    if json:
        console.print_json([_entry(run) for run in stored])
        return
    if not stored:
        out.print(f"No runs in {home.home()} yet. Try `rda run`.")
        return
    shown = {run: _entry(run) for run in (stored if every else stored[:_SHOWN])}
    figures = ("clean_accuracy", "attack_success")
    console.table(
        ["Run", "Status", "Experiment", "Clean", "Attack success"],
        (
            [run.run_id, entry["status"], names.run(run), *(text.percent(entry["metrics"].get(f)) for f in figures)]
            for run, entry in shown.items()
        ),
        left=3,
    )
    if len(shown) < len(stored):
        out.print(f"\nThe newest {len(shown)} of {len(stored):,}; --all lists the rest.")


@runs.command(name="sweeps", sort_key=1)
def list_sweeps() -> None:
    """List sweeps. Their ids work with show, settings, verify, archive, cancel, resume and delete."""
    console.table(
        ["Sweep", "Status", "Name", "Varies", "Runs done"],
        (
            [
                sweep.sweep_id,
                sweep.status,
                sweep.request.name,
                " × ".join(sweep.vary),
                f"{len(sweep.cells) - len(sweep.unfinished())}/{len(sweep.cells)}",
            ]
            for sweep in sweeps.all_sweeps()
        ),
        left=4,
    )


@runs.command(sort_key=2)
def show(id: str, /, *, json: Switch = False) -> None:
    """Print a run's or a sweep's results."""
    found = run_or_sweep(id)
    if isinstance(found, sweeps.Sweep):
        sweep.show(found, json=json)
    elif json:
        console.print_json(_entry(found))
    else:
        found.check_whole(found.outcome)
        results.show(found, json=False)


@runs.command(sort_key=3)
def settings(
    id: str, /, *, form: Annotated[Literal["toml", "command", "python"], Parameter(name="--as")] = "toml"
) -> None:
    """Print what reproduces a run or a sweep: a TOML file, a command line or Python."""
    found = run_or_sweep(id)
    console.print_utf8(
        (reproduce.of_sweep(found) if isinstance(found, sweeps.Sweep) else reproduce.of_run(found))[form]
    )


@runs.command(name="audit", sort_key=4)
def ranking(id: str, /, *, output: Output = None, cleaned: Path | None = None) -> None:
    """Write every source image of an audited run as CSV, the most suspicious first.

    Parameters
    ----------
    cleaned
        Where to copy the source without the flagged images: a new folder or a .zip, or for arrays an .npz.
    """
    run = lookup(id)
    if (found := run.audit) is None:
        raise LabError(f"run {run.run_id} has no audit; run it again with --audit, which reuses its trained stages")
    console.note(audit.sentence(found))
    if output:
        check_apart("output", output, run.config.source, run.config.target)
    if cleaned:
        write_cleaned(run, cleaned)
    if output or not cleaned:
        console.write_csv(audit.ranking(run, found), output)


@runs.command(sort_key=4)
def poisoned(id: str, /, *, output: Output = None) -> None:
    """Write a run's data as its attack left it into an .npz, for other tools. By default ID-poisoned.npz."""
    run = lookup(id)
    output = output or Path(f"{run.run_id}-poisoned.npz")
    if output.suffix.lower() != ".npz":
        raise LabError(f"output: the name should end in .npz, unlike {output.name}")
    check_apart("output", output, run.config.source, run.config.target)
    with files.appearing(output) as scratch, scratch.open("wb") as file:
        data_export.write_poisoned(run, file)
    console.note(f"Wrote {output}")


@runs.command(sort_key=5)
def cancel(id: str, /) -> None:
    """Stop a run or a sweep. Its finished stages and blocks are kept."""
    found = run_or_sweep(id)
    if (status := found.status) not in ("queued", "running"):
        raise LabError(f"{id} is {status}, so there is nothing to cancel")
    if isinstance(found, sweeps.Sweep):
        found.stop()
    else:
        queue.cancel(found)
    err.print(f"Stopping {id}.")


@runs.command(sort_key=6)
def resume(id: str, /, *, json: Switch = False) -> None:
    """Finish an interrupted, cancelled or failed run, or a stopped sweep, in this terminal."""

    found = run_or_sweep(id)
    if isinstance(found, sweeps.Sweep):
        sweep.finish(found, json=json)
        return
    with holding(found.run_id) as mine:
        if not mine:
            raise LabError(f"run {found.run_id} is running already")
        queue.check_resumable(found)
        found.requeue()
        with progress.showing() as watch:
            execute(found, watch)
    results.show(found, json=json)


@runs.command(sort_key=7)
def delete(id: str, /, *more: str, yes: Annotated[Switch, Parameter(alias="-y")] = False) -> None:
    """Delete runs, or sweeps with all their runs. No other run is harmed."""
    doomed = [run_or_sweep(each) for each in (id, *more)]
    count = sum(len(each.cells) if isinstance(each, sweeps.Sweep) else 1 for each in doomed)
    if not yes:
        ids = (f"the sweep {each.sweep_id}" if isinstance(each, sweeps.Sweep) else each.run_id for each in doomed)
        console.confirm(f"Delete {text.count(count, 'run')} for good ({', '.join(ids)})?")
    for each in doomed:
        if isinstance(each, sweeps.Sweep):
            each.delete()
        else:
            queue.delete(each)
    err.print(f"Deleted {text.count(count, 'run')}. `rda runs clean` also frees the cached stages.")


@runs.command(sort_key=8)
def verify(what: str, /, *more: str) -> None:
    """Score runs again from their weights, and report each figure that differs.

    Parameters
    ----------
    what
        A run, a sweep, an archive or a folder of archives. Archives are not imported.
    """
    subjects: list[StoredRun | Path] = []
    for each in (what, *more):
        if (path := Path(each)).is_dir():
            subjects += sorted(path.rglob("*.zip"))
        elif path.is_file():
            subjects.append(path)
        elif isinstance(found := run_or_sweep(each), sweeps.Sweep):
            subjects += [run for cell in found.cells if (run := cell.run)]
        else:
            subjects.append(found)
    if not subjects:
        raise LabError(f"{what} holds no run and no .zip archive")
    verify_all(subjects)


@runs.command(name="archive", sort_key=8)
def pack(id: str, /, *, output: Output = None) -> None:
    """Write a finished run or sweep as one zip file, by default ID.zip."""
    if isinstance(found := run_or_sweep(id), sweeps.Sweep):
        output = output or Path(f"{found.sweep_id}.zip")
        sweep_archive.pack(found, output, reproduce.of_sweep(found)["toml"])
    else:
        output = output or Path(f"{found.run_id}.zip")
        archive.pack(found, output)
    out.print(f"Wrote {output} ({text.size(output.stat().st_size)}). It holds the test images and some source images.")


@runs.command(name="import", sort_key=9)
def unpack(file: Path, /, *, json: Switch = False) -> None:
    """Add an archive's run or sweep to this machine's, and print its id: a new one if another here has the old."""
    if isinstance(found := sweep_archive.unpack(file), StoredRun):
        console.print_id(found, json=json)
    elif json:
        console.print_json({"sweep_id": found.sweep_id, "status": found.status})
    else:
        out.print(found.sweep_id)


@runs.command(name="disk", sort_key=10)
def disk_use() -> None:
    """Show what runs and caches take on the disk."""
    used = disk.usage()
    rows = {"Runs": used.runs, "Cache": used.cache, "Downloads, uploads and logs": used.other, "Total": used.total}
    console.table([console.plain(home.home()), "Size"], ([name, text.size(size)] for name, size in rows.items()))
    out.print(f"\n`rda runs clean` would free {text.size(used.unused)}. The disk has {text.size(used.free)} free.")


@runs.command(sort_key=11)
def clean() -> None:
    """Remove the cache that no run needs. Safe while runs train."""
    out.print(f"Freed {text.size(disk.clean())}.")
