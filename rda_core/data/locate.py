"""Finding a benchmark's files on this machine, and downloading the ones that may be downloaded."""

import os
import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from pathlib import Path

from filelock import FileLock

from rda_core.data.domain import Say
from rda_core.errors import LabError
from rda_core.store import home


def downloads() -> Path:
    return home.home() / "downloads"


def roots() -> list[Path]:
    """Where benchmarks are looked for, in order."""
    given = os.environ.get("RDA_DATA")
    return [Path(given).expanduser().absolute(), downloads()] if given else [downloads()]


def find(*names: str) -> Path | None:
    """The first of these files or folders that exists."""
    return next((root / name for root in roots() for name in names if (root / name).exists()), None)


def where_to_put(what: str) -> str:
    return f"put {what} in {roots()[0]}" + ("" if len(roots()) > 1 else " (or in a folder that RDA_DATA names)")


def download(title: str, fetch: Callable[[Path], object], by_hand: str, say: Say) -> None:
    """Call `fetch` on the downloads folder, one process at a time."""
    say(f"Downloading {title}")
    try:
        with FileLock(home.folder("downloads") / ".lock"), redirect_stdout(sys.stderr):
            fetch(downloads())
    except (OSError, RuntimeError, EOFError) as error:
        reason = " ".join(str(error).split())[:120]
        raise LabError(f"cannot download {title} ({reason}); {where_to_put(by_hand)}") from error
