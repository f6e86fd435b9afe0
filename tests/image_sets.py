"""Small image sets for the readers' tests, and ways to write them to disk."""

import io
import tarfile
import zipfile

import numpy as np
from PIL import Image

from rda_core import Experiment
from rda_core.data.load import load_pair

CLASSES = ("café au lait", "dog", "train")


def pictures(seed=0, each=4, classes=CLASSES, shape=(28, 28, 3)):
    """(class, picture) pairs. A few flat colours, so that a palette holds them exactly."""
    rng = np.random.default_rng(seed)
    return [(name, rng.integers(0, 4, shape, np.uint8) * 85) for name in classes for _ in range(each)]


def encoded(picture, kind="png", **options):
    out = io.BytesIO()
    (picture if isinstance(picture, Image.Image) else Image.fromarray(picture)).save(out, kind, **options)
    return out.getvalue()


def as_files(images, pattern="{label}/{at}.png"):
    return {pattern.format(label=label, at=at): encoded(picture) for at, (label, picture) in enumerate(images)}


def write(path, files):
    """Write {name: bytes} as a folder, a zip or a tar, by the path's suffix."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix == ".zip":
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, data in files.items():
                archive.writestr(name, data)
    elif path.suffix in (".tar", ".tgz"):
        with tarfile.open(path, "w:gz" if path.suffix == ".tgz" else "w") as archive:
            for name, data in files.items():
                entry = tarfile.TarInfo(name)
                entry.size = len(data)
                archive.addfile(entry, io.BytesIO(data))
    else:
        for name, data in files.items():
            (path / name).parent.mkdir(parents=True, exist_ok=True)
            (path / name).write_bytes(data)
    return path


def pair_of(source, target, **settings):
    return load_pair(Experiment(source=source, target=target, **settings))


def contents(pair):
    """Everything that training and scoring get."""
    arrays = (pair.source_images, pair.source_labels, pair.target_images, pair.test_images, pair.test_labels)
    return pair.classes, pair.kind, [None if array is None else (array.shape, array.tobytes()) for array in arrays]
