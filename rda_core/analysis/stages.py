"""What each stage is called in a run, and whose idea it is."""

from rda_core import catalog
from rda_core.config import Experiment


def title(stage: str, settings: Experiment) -> str:
    return catalog.stage(stage).title_in(settings)


def origin(stage: str, settings: Experiment) -> str:
    entry = catalog.stage(stage)
    return "plugin" if entry.plugin else entry.origin(settings)
