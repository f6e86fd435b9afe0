"""A finished sweep as one zip file: sweep.json, settings.toml for the reader, and a folder for each run."""

from collections.abc import Sequence
from pathlib import Path

from rda_core.errors import LabError
from rda_core.store import archive, files, home
from rda_core.store.archive import Target
from rda_core.store.run import RUN_ID, StoredRun, new_id
from rda_core.store.sweeps import Sweep, SweepRequest, all_sweeps, check_shape

_PRIVATE = frozendict(owner="", cluster="")


def pack(sweep: Sweep, target: Target, settings: str) -> None:
    """Write a finished sweep, with `settings` as its settings.toml."""
    sweep.check_finished()
    with archive.writing(target) as packed:
        packed.writestr(f"{sweep.sweep_id}/sweep.json", sweep.request.model_copy(update=_PRIVATE).model_dump_json())
        packed.writestr(f"{sweep.sweep_id}/settings.toml", settings)
        for cell in sweep.cells:
            archive.add(packed, StoredRun(cell.run_id))


def sweep_in(source: Target) -> tuple[str, SweepRequest] | None:
    """The id and the grid of an archive's sweep; None for the archive of a run."""
    with archive.reading(source) as packed:
        found = [name for name in packed.namelist() if name.endswith("/sweep.json")]
        if len(found) != 1 or not RUN_ID.fullmatch(sweep_id := found[0].removesuffix("/sweep.json")):
            return None
        try:
            request = SweepRequest.model_validate_json(packed.read(found[0]))
        except ValueError:
            raise LabError("the archive's sweep.json is damaged") from None
    check_shape(request.varied)
    archive.check_settings(request.config)
    if request.vary != {name: list(values) for name, values in request.varied.items()}:
        raise LabError("the archive's sweep.json is damaged")
    return sweep_id, request.model_copy(update=_PRIVATE)


def opened(source: Target, folder: Path) -> list[StoredRun]:
    """Unpack and check the runs of any archive, without adding them to this machine's."""
    if (found := sweep_in(source)) is None:
        return [archive.opened(source, folder)]
    runs = []
    with archive.reading(source) as packed:
        for cell in found[1].cells(found[0]):
            archive.extract_run(packed, cell.run_id, folder / cell.run_id)
            runs.append(run := archive.whole(StoredRun.at(folder / cell.run_id, cell.run_id)))
            for name, value in cell.changes.items():
                if run.request.config.get(name, value) != value and not (name == "audit" and run.config.cleanse):
                    raise LabError(f"run {cell.run_id} does not have the {name} that the archive's sweep gives it")
    return runs


def unpack(source: Target) -> StoredRun | Sweep:
    """Add any archive's run or sweep to this machine's. It gets a new id if other contents have the old one."""
    if (found := sweep_in(source)) is None:
        return archive.unpack(source)
    sweep_id, request = found
    with archive.scratch_folder() as scratch:
        runs = opened(source, scratch)
        if known := next((sweep for sweep in all_sweeps() if _same(sweep, request, runs)), None):
            return known
        if (home.folder("sweeps") / sweep_id).exists() or any(cell.run for cell in request.cells(sweep_id)):
            sweep_id = new_id()
        for run, cell in zip(runs, request.cells(sweep_id), strict=True):
            archive.admit(run, cell.run_id, sweep_id)
    files.write_json(home.folder("sweeps") / sweep_id / "sweep.json", request.model_dump())
    return Sweep(sweep_id)


def _same(known: Sweep, request: SweepRequest, runs: Sequence[StoredRun]) -> bool:
    return known.request.model_copy(update=_PRIVATE) == request and all(
        (own := cell.run) and archive.same(own, run) for cell, run in zip(known.cells, runs, strict=True)
    )
