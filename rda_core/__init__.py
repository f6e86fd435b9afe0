"""RDA Lab's engine. Names load on first use, so that importing the package does not import torch."""

lazy from rda_core.config import Experiment
lazy from rda_core.errors import LabError
lazy from rda_core.execution.runner import run
lazy from rda_core.inference.evaluating import evaluate
lazy from rda_core.inference.notebook import compare
lazy from rda_core.inference.sweep_result import SweepResult, sweep
lazy from rda_core.result import Result, open_run

__all__ = ["Experiment", "LabError", "Result", "SweepResult", "compare", "evaluate", "open_run", "run", "sweep"]
