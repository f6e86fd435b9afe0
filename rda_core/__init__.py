"""RDA Lab's engine. Names load on first use, so that importing the package does not import torch."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from rda_core.config import Experiment
    from rda_core.errors import LabError
    from rda_core.execution.runner import run
    from rda_core.result import Result, open_run

__all__ = ["Experiment", "LabError", "Result", "open_run", "run"]

_HOMES = {
    "Experiment": "rda_core.config",
    "LabError": "rda_core.errors",
    "Result": "rda_core.result",
    "open_run": "rda_core.result",
    "run": "rda_core.execution.runner",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'rda_core' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
