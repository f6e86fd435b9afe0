"""Where runs and caches live."""

import os
from pathlib import Path

from platformdirs import user_data_path


def home() -> Path:
    return Path(os.environ.get("RDA_HOME") or user_data_path("rda-lab", appauthor=False)).expanduser().absolute()


def folder(name: str) -> Path:
    """A folder of the home, made if it is missing."""
    path = home() / name
    path.mkdir(parents=True, exist_ok=True)
    return path
