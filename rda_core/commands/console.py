"""Results go to standard output; progress, notes and errors to standard error. Users' text is never markup."""

import json
import re
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import rich.table
from rich import box
from rich.console import Console

from rda_core.analysis.tables import Table
from rda_core.errors import LabError
from rda_core.store.files import appearing
from rda_core.store.run import StoredRun

out = Console(markup=False, highlight=False, emoji=False, soft_wrap=True, width=None if sys.stdout.isatty() else 200)
err = Console(markup=False, highlight=False, emoji=False, soft_wrap=True, stderr=True)


def plain(text: object) -> str:
    """Text on one line, without the control characters that a terminal would obey."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]+", " ", str(text))


def note(message: str) -> None:
    err.print(plain(message))


def table(headers: Sequence[str], rows: Iterable[Sequence[object]], *, left: int = 1) -> None:
    """Print a table whose first `left` columns are text and whose others are figures."""
    grid = rich.table.Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, collapse_padding=True)
    for index, header in enumerate(headers):
        grid.add_column(header, justify="left" if index < left else "right", overflow="fold", no_wrap=not index)
    for row in rows:
        grid.add_row(*map(plain, row))
    out.print(grid, soft_wrap=False)


def print_json(value: Any) -> None:
    print(json.dumps(value, indent=1))


def print_id(run: StoredRun, *, json: bool) -> None:
    if json:
        print_json({"run_id": run.run_id, "status": run.status})
    else:
        out.print(run.run_id)


def print_utf8(content: str) -> None:
    """For text that may be redirected into a file, which is to be UTF-8 on Windows too."""
    sys.stdout.flush()
    sys.stdout.buffer.write(content.removesuffix("\n").encode("utf-8", errors="replace") + b"\n")


def write_csv(content: Table, output: Path | None) -> None:
    """Write to a file, or to standard output."""
    if output is None:
        rows = [[plain(cell) if isinstance(cell, str) else cell for cell in row] for row in content.rows]
        print_utf8(Table(content.columns, rows).to_csv().decode("utf-8-sig"))
        return
    with appearing(output) as scratch:
        scratch.write_bytes(content.to_csv())
    err.print(f"Wrote {output}")


def confirm(question: str) -> None:
    """Go on only with the user's consent."""
    if not sys.stdin.isatty():
        raise LabError(f"{question} Add --yes to confirm.")
    if err.input(f"{question} [y/N] ", markup=False).strip().lower() not in ("y", "yes"):
        raise LabError("nothing was changed")
