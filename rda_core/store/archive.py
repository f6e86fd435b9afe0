"""A finished run as one zip file, to open on another machine.

An archive holds only JSON, arrays and safetensors. Importing it runs nothing and loads no plugin: a method's name in
its settings is only ever looked up among the methods that this machine's user has loaded already.
"""

import filecmp
import re
import shutil
import zlib
from collections.abc import Container, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import IO, Any
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile

from rda_core.config import Experiment
from rda_core.errors import LabError
from rda_core.store import cache, files, home
from rda_core.store.run import RUN_ID, StoredRun, all_runs, holding, new_id

type Target = Path | IO[bytes]

MAX_BYTES = 20 * 10**9
MAX_FILES = 50_000
_PART = r"(?!(?i:con|prn|aux|nul|com\d|lpt\d)[./])[\w-][\w+.-]{0,79}"  # No "..", and none of Windows' device names.
_MEMBER = re.compile(rf"({_PART}/){{0,2}}{_PART}\.(json|jsonl|npz|safetensors)", re.ASCII)
_UNREADABLE = (BadZipFile, zlib.error, EOFError, RuntimeError)


def pack(run: StoredRun, target: Target) -> None:
    """Write a finished run to a path or an open file."""
    with writing(target) as archive:
        add(archive, run)


@contextmanager
def writing(target: Target) -> Iterator[ZipFile]:
    with (
        files.appearing(target) if isinstance(target, Path) else nullcontext(target) as file,
        ZipFile(file, "w", ZIP_DEFLATED, compresslevel=1, strict_timestamps=False) as archive,
    ):
        yield archive


def add(archive: ZipFile, run: StoredRun) -> None:
    run.check_whole(run.outcome)
    if (status := run.status) != "done":
        raise LabError(f"run {run.run_id} is {status}; only a finished run can be archived")
    archive.writestr(f"{run.run_id}/run.json", run.request.model_copy(update={"owner": ""}).model_dump_json())
    for path in sorted(run.folder.rglob("*")):
        name = path.relative_to(run.folder).as_posix()
        if name != "run.json" and _MEMBER.fullmatch(name):
            if not cache.is_whole(path):
                raise LabError(f"run {run.run_id} is damaged: {name} is unreadable")
            archive.write(path, f"{run.run_id}/{name}")


@contextmanager
def reading(source: Target) -> Iterator[ZipFile]:
    """Open an archive that is within the limits."""
    try:
        with ZipFile(source) as archive:
            if len(members := archive.infolist()) > MAX_FILES:
                raise LabError(f"the archive has more than {MAX_FILES:,} files")
            _check_size(sum(member.file_size for member in members), shutil.disk_usage(home.folder("runs")).free)
            yield archive
    except FileNotFoundError, IsADirectoryError:
        raise LabError(f"there is no file {source}") from None
    except _UNREADABLE as error:
        raise LabError(f"this is not a whole run archive: {error}") from None


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """A place to unpack, beside the runs."""
    scratch_id = new_id()
    scratch = home.folder("runs") / f".{scratch_id}"
    with holding(scratch_id):  # Keeps a clean-up away from it.
        try:
            yield scratch
        finally:
            shutil.rmtree(scratch, ignore_errors=True)


def unpack(source: Target) -> StoredRun:
    """Add an archive's run to this machine's runs. Importing the same archive again gives the same run."""
    with scratch_folder() as scratch:
        run = opened(source, scratch)
        if not scratch.with_name(run.run_id).exists():
            return admit(run, run.run_id)
        return next((known for known in all_runs() if same(known, run)), None) or admit(run, new_id())


def extract(source: Target, folder: Path, leaving: Container[str] = ()) -> str:
    """Write an archive's files, but for those in `leaving`, into a folder, and give the id that the run had."""
    with reading(source) as archive:
        roots = [name.removesuffix("/run.json") for name in archive.namelist() if name.endswith("/run.json")]
        if len(roots) != 1 or not RUN_ID.fullmatch(roots[0]):
            raise LabError(
                "this is not a run archive: it should hold one folder with a run.json (see `rda runs archive`)"
            )
        extract_run(archive, roots[0], folder, leaving)
    return roots[0]


def extract_run(archive: ZipFile, run_id: str, folder: Path, leaving: Container[str] = ()) -> None:
    """What Finder and Explorer add when someone zips the folder again is passed over."""
    inner = 0
    for member in archive.infolist():
        root, _, name = member.filename.partition("/")
        if root == run_id and name not in leaving and _MEMBER.fullmatch(name):
            with files.appearing(folder / name) as part, archive.open(member) as packed, part.open("wb") as file:
                shutil.copyfileobj(packed, file)
            if name.endswith(".npz"):  # Itself a zip, which pages read whole.
                with ZipFile(folder / name) as arrays:
                    inner += sum(array.file_size for array in arrays.infolist())
                _check_size(inner, MAX_BYTES)


def _check_size(size: int, free: int) -> None:
    if size > min(MAX_BYTES, free):
        limit = f"the limit is {MAX_BYTES / 1e9:.0f} GB" if size > MAX_BYTES else f"{free / 1e9:.1f} GB are free"
        raise LabError(f"the archive unpacks to {size / 1e9:.1f} GB, and {limit}")


def check_settings(settings: dict[str, Any]) -> None:
    """Stored settings are trusted when read, so check a stranger's now. Its methods may be unknown here."""
    known = {name: value for name, value in settings.items() if name in Experiment.fields()}
    methods = [name for name in ("attack", "adaptation", "model") if isinstance(known.get(name), str)]
    try:
        checked = Experiment(**{name: value for name, value in known.items() if name not in methods})
    except LabError as error:
        raise LabError(f"the archive's settings are damaged ({error})") from None
    if changed := [name for name in known if name not in methods and getattr(checked, name) != known[name]]:
        raise LabError(f"the archive's settings are damaged ({changed[0]})")


def opened(source: Target, folder: Path) -> StoredRun:
    """Unpack an archive into a folder and check it, without adding it to this machine's runs."""
    return whole(StoredRun.at(folder, extract(source, folder)))


def whole(run: StoredRun) -> StoredRun:
    """An unpacked run, once it has been checked."""
    request = run.request
    outcome, setup, stages = run.outcome, run.setup, list(run.scores)
    if not (outcome and outcome.status == "done" and setup and stages and run.has("test")):
        raise LabError("the archive does not hold a whole finished run")
    check_settings(request.config)
    check_settings(setup.settings)
    if not all(RUN_ID.fullmatch(stage) and run.has(f"stage-{stage}") for stage in stages):
        raise LabError("the archive lacks the results of one of its stages")
    run.check_whole(outcome)
    return run


def admit(run: StoredRun, run_id: str, sweep: str = "") -> StoredRun:
    """Give an unpacked run its place among this machine's."""
    files.write_json(run.folder / "run.json", run.request.model_copy(update={"owner": "", "sweep": sweep}).model_dump())
    run.folder.rename(home.folder("runs") / run_id)
    return StoredRun(run_id)


def same(known: StoredRun, new: StoredRun) -> bool:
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
