"""Peak memory while reading, and in a very short run, at 20,000 and 200,000 images. Linux only.

python -m benchmarks.memory [--images 20000]
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
import zipfile
from functools import partial
from pathlib import Path

import numpy as np
import psutil

from benchmarks.tables import Results, Row, write_table

SIZES = (20_000, 200_000)
SHAPE = (32, 32, 3)
_EXPERIMENT = (
    "import sys, rda_core; e = rda_core.Experiment.preset(source=sys.argv[1], target=sys.argv[2], model='lenet5', "
    "student='lenet5', budget=0.005, robust_training='none', audit=False, attack_images=0); "
)
_READ = _EXPERIMENT + "from rda_core.data.load import load_pair; load_pair(e)"
_RUN = _EXPERIMENT + "rda_core.run(e)"


def write_set(path: Path, count: int) -> None:
    """A zip of ten class folders of noise, whose brightness tells the class."""
    rng = np.random.default_rng(count)
    header = f"P6 {SHAPE[1]} {SHAPE[0]} 255\n".encode()
    with zipfile.ZipFile(path, "w") as archive:
        for at in range(count):
            picture = rng.integers(0, 64, SHAPE, np.uint8) + np.uint8(at % 10 * 20)
            archive.writestr(f"{at % 10}/{at}.ppm", header + picture.tobytes())


def watch(code: str, folder: Path) -> Row:
    """Peak megabytes of a fresh process: its own, and with the files it has mapped, which the system can take back."""
    command = [sys.executable, "-c", code, str(folder / "source.zip"), str(folder / "target.zip")]
    own = resident = 0
    before = sum(os.times()[2:4])
    with subprocess.Popen(command, env=os.environ | {"RDA_HOME": str(folder / "home")}) as child:
        process = psutil.Process(child.pid)
        while child.poll() is None:
            memory = process.memory_info()
            own, resident = max(own, memory.rss - memory.shared), max(resident, memory.rss)
            time.sleep(0.05)
    if child.returncode:
        raise SystemExit(child.returncode)
    return {"own": round(own / 1e6), "resident": round(resident / 1e6), "cpu": round(sum(os.times()[2:4]) - before)}


def measure(count: int) -> Row:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_set(folder / "source.zip", count * 9 // 10)
        write_set(folder / "target.zip", count // 10)
        return {"read": watch(_READ, folder), "again": watch(_READ, folder), "run": watch(_RUN, folder)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--images", type=int, nargs="+", default=SIZES)
    results = Results("memory")
    for count in parser.parse_args().images:
        results.row(str(count), partial(measure, count))
    steps = {"read": "First read", "again": "Later reads", "run": "Short run"}
    rows = [
        (
            f"{int(count):,}",
            f"{int(count) * np.prod(SHAPE) / 1e6:,.0f}",
            title,
            *(f"{row[step][key]:,}" for key in ("own", "resident", "cpu")),
        )
        for count, row in results.rows().items()
        for step, title in steps.items()
    ]
    rows += [(f"{count:,}", "", "Not measured", "", "", "") for count in SIZES if str(count) not in results.rows()]
    header = ("Images", "Pixels, MB", "Step", "Peak own memory, MB", "With mapped files, MB", "CPU seconds")
    write_table("memory", header, rows)


if __name__ == "__main__":
    main()
