"""Finding a benchmark's files on this machine, and downloading the ones that may be downloaded."""

import os
import shutil
import socket
import threading
from collections.abc import Callable
from contextlib import suppress
from fnmatch import fnmatch
from pathlib import Path
from tempfile import TemporaryDirectory

from rda_core.data.domain import Say
from rda_core.errors import LabError
from rda_core.store import home

_SILENCE_SECONDS = 30


def downloads() -> Path:
    return home.home() / "downloads"


def roots() -> list[Path]:
    """Where benchmarks are looked for, in order."""
    given = os.environ.get("RDA_DATA")
    return [Path(given).expanduser().absolute(), downloads()] if given else [downloads()]


def matching(*patterns: str) -> list[Path]:
    """The files and folders of the roots whose names match, in any case."""
    children = (child for root in roots() if root.is_dir() for child in sorted(root.iterdir()))
    return [child for child in children if any(fnmatch(child.name.lower(), pattern) for pattern in patterns)]


def where_to_put(what: str) -> str:
    return f"put {what} in {roots()[0]}" + ("" if len(roots()) > 1 else " (or in a folder that RDA_DATA names)")


def download(title: str, fetch: Callable[[Path], object], by_hand: str, say: Say) -> None:
    """Let `fetch` fill a scratch folder, and keep its files only if it succeeds."""
    say(f"Downloading {title}")
    with TemporaryDirectory(prefix=".partial", dir=home.folder("downloads"), ignore_cleanup_errors=True) as name:
        scratch = Path(name)
        if error := _watched(fetch, scratch, lambda size: say(f"Downloading {title}: {size / 1e6:,.0f} MB")):
            reason = " ".join(str(error).split())[:120]
            raise LabError(f"cannot download {title} ({reason}); {where_to_put(by_hand)}") from error
        for path in scratch.iterdir():
            if (kept := downloads() / path.name).is_dir():
                shutil.rmtree(kept)
            path.replace(kept)


def _watched(fetch: Callable[[Path], object], scratch: Path, report: Callable[[int], None]) -> Exception | None:
    """Fetch on another thread, so that this one can report progress and be cancelled."""
    errors: list[Exception] = []

    def work() -> None:
        try:
            fetch(scratch)
        except Exception as error:  # Whatever went wrong, the cure is the same.
            errors.append(error)

    patience = socket.getdefaulttimeout()
    socket.setdefaulttimeout(_SILENCE_SECONDS)  # Torchvision sets none, and would wait for ever.
    try:
        thread = threading.Thread(target=work, daemon=True)
        thread.start()
        thread.join(2)
        while thread.is_alive():
            with suppress(FileNotFoundError):
                report(sum(path.stat().st_size for path in scratch.rglob("*")))
            thread.join(2)
    finally:
        socket.setdefaulttimeout(patience)
    return errors[0] if errors else None
