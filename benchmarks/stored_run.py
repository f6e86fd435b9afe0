"""Make the tiny run that the tests keep of a storage format: once, when the format is new.

python -m benchmarks.stored_run tests/stored/format-1.zip
"""

import os
import sys
import tempfile
from pathlib import Path

import numpy as np

from rda_core import Experiment
from rda_core.execution import runner
from rda_core.store import archive, files
from rda_core.store.run import StoredRun

CLASSES = ["across", "down", "slanted"]
SIDE = 16


def write_bars(path: Path, count: int, ink: int, seed: int) -> None:
    """Images of one bar each, with a few specks."""
    chance = np.random.default_rng(seed)
    labels = np.arange(count) % len(CLASSES)
    row, column = np.mgrid[:SIDE, :SIDE]
    across_bar = np.stack([row, column, (row + SIDE - column) / 2])[labels]
    bars = np.abs(across_bar - chance.uniform(6, 10, (count, 1, 1))) < 1
    images = ((bars | (chance.random(bars.shape) < 0.02)) * ink).astype(np.uint8)
    np.savez(path, x_train=images, y_train=labels, classes=CLASSES)


def main(output: Path) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        os.environ["RDA_HOME"] = str(folder / "home")
        write_bars(folder / "bright.npz", 150, ink=255, seed=0)
        write_bars(folder / "faint.npz", 90, ink=160, seed=1)
        experiment = Experiment(
            source=folder / "bright.npz",
            target=folder / "faint.npz",
            image_size=SIDE,
            poison_ratio=0.1,
            trigger_size=3,
            blocks=2,
            partition="hash",
            relabel=True,
            audit=True,
            model="lenet5",
            student="lenet5",
            augment="none",
            epochs=20,
            batch_size=16,
            relabel_steps=100,
            epsilon=0.05,
            attack_images=8,
            device="cpu",
            precision="float32",
        )
        run = runner.train(experiment, name="Bars")
        for file, key in (("run.json", "config"), ("setup.json", "settings")):  # No path of this machine is kept.
            record = files.read_json(run.folder / file)
            record[key] |= {"source": "bright.npz", "target": "faint.npz"}
            files.write_json(run.folder / file, record)
        archive.pack(StoredRun(run.run_id), output)
        print(run.stages, f"{output.stat().st_size:,} bytes")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
