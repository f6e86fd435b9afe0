"""What the benchmark scripts share: measured rows kept as JSON, and tables written into the docs."""

import json
import re
import statistics
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

from filelock import FileLock

from rda_core import Experiment, run
from rda_core.store import files, home

ROOT = Path(__file__).parent.parent
PAGES = (ROOT / "docs" / "results.md", ROOT / "benchmarks" / "README.md")  # The main tables, and the others.
Row = dict[str, Any]


class Results:
    """One script's measurements, in benchmarks/results/NAME.json. Delete a row, or the file, to measure it again."""

    def __init__(self, name: str, *, measuring: bool = True) -> None:
        self.path = ROOT / "benchmarks" / "results" / f"{name}.json"
        self.measuring = measuring

    def row(self, label: str, measure: Callable[[], Row]) -> Row | None:
        if label not in self.rows() and self.measuring:
            row = json.loads(json.dumps(measure()), parse_float=lambda text: round(float(text), 4))
            with FileLock(home.folder("locks") / "results.lock"):
                files.write_json(self.path, dict(sorted((self.rows() | {label: row}).items())))
            print(label, row, flush=True)
        return self.rows().get(label)

    def run(self, preset: str, **settings: Any) -> Row | None:
        """The metrics of a run's stages. The row's label is the arguments of the `rda run` that repeats it."""

        def measure() -> Row:
            start = time.process_time()
            result = run(Experiment.preset(preset, **settings))
            stages = {
                stage: {k: v for k, v in metrics.items() if v is not None} for stage, metrics in result.stages.items()
            }
            before = result.scores["vote"].source_only
            return stages | {
                "source_only": before and before["clean_accuracy"],
                "cpu_seconds": round(time.process_time() - start),  # Without the stages that were cached.
                "device": result.settings.device,
                "run_id": result.run_id,
            }

        flags = (f"--{name}={value}".replace("_", "-", name.count("_")) for name, value in sorted(settings.items()))
        return self.row(" ".join([f"--preset={preset}", *flags]), measure)

    def rows(self) -> dict[str, Row]:
        return dict(files.read_json(self.path)) if self.path.exists() else {}


def timed(action: Callable[..., object], *arguments: Any, **options: Any) -> float:
    """The seconds that a call takes."""
    start = time.perf_counter()
    action(*arguments, **options)
    return time.perf_counter() - start


def percent(rows: Row | Sequence[Row | None] | None, stage: str, *metrics: str) -> str:
    """Metrics as "a / b"; over several seeds' rows, each is the mean ± the standard deviation."""
    found = [row for row in (rows if isinstance(rows, Sequence) else [rows]) if row]
    if not found:
        return "not run"
    cells = []
    for metric in metrics:
        values = [100 * row[stage][metric] for row in found if metric in row.get(stage, {})]
        spread = f" ± {statistics.stdev(values):.1f}" if len(values) > 1 else ""
        cells.append(f"{statistics.mean(values):.1f}{spread}" if values else "–")
    return " / ".join(cells)


def write_table(name: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Replace what stands between `<!-- NAME -->` and `<!-- end -->`, in the one of `PAGES` that has it."""
    lines = [" | ".join(["", *map(str, row), ""]).strip() for row in (header, ["---"] * len(header), *rows)]
    table = "\n".join([f"<!-- {name} -->", *lines, "<!-- end -->"])
    for path in PAGES:
        text = path.read_text(encoding="utf-8")
        text, count = re.subn(f"<!-- {name} -->.*?<!-- end -->", lambda _: table, text, flags=re.S)
        if count:
            path.write_text(text, encoding="utf-8")
            return
    raise SystemExit(f"no page has <!-- {name} --> ... <!-- end -->")
