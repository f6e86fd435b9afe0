"""A finished run as one zip file, to open on another machine.

An archive holds only JSON, arrays and safetensors. Importing it runs nothing and loads no plugin: a method's name in
its settings is only ever looked up among the methods that this machine's user has loaded already.
"""

import filecmp
import re
import shutil
import zlib
from collections.abc import Container
from pathlib import Path
from typing import IO, Any
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile, ZipInfo

from rda_core.config import Experiment
from rda_core.errors import LabError
from rda_core.store import files, home
from rda_core.store.run import RUN_ID, StoredRun, all_runs, holding, new_id

MAX_BYTES = 20 * 10**9
MAX_FILES = 50_000
_PART = r"(?!(?i:con|prn|aux|nul|com\d|lpt\d)[./])[\w-][\w+.-]{0,79}"  # No "..", and none of Windows' device names.
_MEMBER = re.compile(rf"({_PART}/){{0,2}}{_PART}\.(json|jsonl|npz|safetensors)", re.ASCII)
_UNREADABLE = (BadZipFile, zlib.error, EOFError, RuntimeError)


def pack(run: StoredRun, target: Path | IO[bytes]) -> None:
    """Write a finished run to a path or an open file."""
    if (status := run.status) != "done":
        raise LabError(f"run {run.run_id} is {status}; only a finished run can be archived")
    if isinstance(target, Path):
        with files.appearing(target) as scratch, scratch.open("wb") as file:
            pack(run, file)
        return
    with ZipFile(target, "w", ZIP_DEFLATED, compresslevel=1, strict_timestamps=False) as archive:
        archive.writestr(f"{run.run_id}/run.json", run.request.model_copy(update={"owner": ""}).model_dump_json())
        for path in sorted(run.folder.rglob("*")):
            name = path.relative_to(run.folder).as_posix()
            if name != "run.json" and _MEMBER.fullmatch(name):
                archive.write(path, f"{run.run_id}/{name}")


def unpack(source: Path | IO[bytes]) -> StoredRun:
    """Add an archive's run to this machine's runs. Importing the same archive again gives the same run."""
    scratch_id = new_id()
    scratch = home.folder("runs") / f".{scratch_id}"
    with holding(scratch_id):  # Keeps a clean-up away from the scratch folder.
        try:
            return _admit(opened(source, scratch))
        finally:
            shutil.rmtree(scratch, ignore_errors=True)


def extract(source: Path | IO[bytes], folder: Path, leaving: Container[str] = ()) -> str:
    """Write an archive's files, but for those in `leaving`, into a folder, and give the id that the run had."""
    try:
        with ZipFile(source) as archive:
            run_id, members = _members(archive)
            members = {name: member for name, member in members.items() if name not in leaving}
            _check_size(sum(member.file_size for member in members.values()), shutil.disk_usage(home.home()).free)
            inner = 0
            for name, member in members.items():
                path = folder / name
                with files.appearing(path) as part, archive.open(member) as packed, part.open("wb") as file:
                    shutil.copyfileobj(packed, file)
                if path.suffix == ".npz":  # Itself a zip, which pages read whole.
                    with ZipFile(path) as arrays:
                        inner += sum(array.file_size for array in arrays.infolist())
                    _check_size(inner, MAX_BYTES)
    except FileNotFoundError, IsADirectoryError:
        raise LabError(f"there is no file {source}") from None
    except _UNREADABLE as error:
        raise LabError(f"this is not a whole run archive: {error}") from None
    return run_id


def _members(archive: ZipFile) -> tuple[str, dict[str, ZipInfo]]:
    """The run's id and files. What Finder and Explorer add when someone zips the folder again is passed over."""
    if len(archive.infolist()) > MAX_FILES:
        raise LabError(f"the archive has more than {MAX_FILES:,} files")
    roots = [name.removesuffix("/run.json") for name in archive.namelist() if name.endswith("/run.json")]
    if len(roots) != 1 or not RUN_ID.fullmatch(roots[0]):
        raise LabError("this is not a run archive: it should hold one folder with a run.json (see `rda runs archive`)")
    inside = (member for member in archive.infolist() if member.filename.startswith(f"{roots[0]}/"))
    named = {member.filename.partition("/")[2]: member for member in inside}
    return roots[0], {name: member for name, member in named.items() if _MEMBER.fullmatch(name)}


def _check_size(size: int, free: int) -> None:
    if size > min(MAX_BYTES, free):
        limit = f"the limit is {MAX_BYTES / 1e9:.0f} GB" if size > MAX_BYTES else f"{free / 1e9:.1f} GB are free"
        raise LabError(f"the archive unpacks to {size / 1e9:.1f} GB, and {limit}")


def _check_settings(settings: dict[str, Any]) -> None:
    """Stored settings are trusted when read, so check a stranger's now. Its methods may be unknown here."""
    known = {name: value for name, value in settings.items() if name in Experiment.fields()}
    methods = [name for name in ("attack", "adaptation", "model") if isinstance(known.get(name), str)]
    try:
        checked = Experiment(**{name: value for name, value in known.items() if name not in methods})
    except LabError as error:
        raise LabError(f"the archive's settings are damaged ({error})") from None
    if changed := [name for name in known if name not in methods and getattr(checked, name) != known[name]]:
        raise LabError(f"the archive's settings are damaged ({changed[0]})")


def opened(source: Path | IO[bytes], folder: Path) -> StoredRun:
    """Unpack an archive into a folder and check it, without adding it to this machine's runs."""
    run = StoredRun.at(folder, extract(source, folder))
    request = run.request
    outcome, setup, stages = run.outcome, run.setup, list(run.scores)
    if not (outcome and outcome.status == "done" and setup and stages and run.has("test")):
        raise LabError("the archive does not hold a whole finished run")
    _check_settings(request.config)
    _check_settings(setup.settings)
    if not all(RUN_ID.fullmatch(stage) and run.has(f"stage-{stage}") for stage in stages):
        raise LabError("the archive lacks the results of one of its stages")
    return run


def _admit(run: StoredRun) -> StoredRun:
    """Give an unpacked run its place. If another run has its id, it gets a new one."""
    scratch, run_id = run.folder, run.run_id
    files.write_json(scratch / "run.json", run.request.model_copy(update={"owner": "", "sweep": ""}).model_dump())
    if scratch.with_name(run_id).exists():
        if same := next((known for known in all_runs() if _same(known, run)), None):
            return same
        run_id = new_id()
    scratch.rename(scratch.with_name(run_id))
    return StoredRun(run_id)


def _same(known: StoredRun, new: StoredRun) -> bool:
    """Whether a stored run has every file of the new one, byte for byte, and the same settings."""
    if known.status != "done" or (known.request.created, known.request.config) != (
        new.request.created,
        new.request.config,
    ):
        return False
    names = [
        path.relative_to(new.folder) for path in new.folder.rglob("*.*") if path.is_file() and path.name != "run.json"
    ]
    return len(filecmp.cmpfiles(known.folder, new.folder, names, shallow=False)[0]) == len(names)
