"""What a student may look at and train on a shared dashboard."""

from rda_core import catalog
from rda_core.analysis import names, text
from rda_core.config import Experiment
from rda_core.data.load import load_pair
from rda_core.errors import LabError
from rda_core.planning import estimate
from rda_core.planning.defaults import resolve_defaults

RUNS_EACH = 2
RUNS_IN_ALL = 100
_BLOCKS, _IMAGE_SIZE, _BATCH_SIZES = 40, 32, range(16, 513)
_LARGE_DOMAINS = ("cifar10", "stl10", "office31/", "visda/")


def is_public(config: Experiment) -> bool:
    """Whether both domains are built in. Any other is the teacher's own."""
    return all(isinstance(name, str) and name in catalog.entries("domain") for name in (config.source, config.target))


def domains() -> list[str]:
    """The built-in domains that are small, and here without a download."""
    small = (name for name in catalog.entries("domain") if not name.startswith(_LARGE_DOMAINS))
    return [name for name in small if catalog.load("domain", name).state() in ("built in", "present")]


def check(experiment: Experiment) -> None:
    """Raise LabError unless the run is small. The data is read only once it is known to be allowed."""
    allowed = domains()
    for side in ("source", "target"):
        if getattr(experiment, side) not in allowed:
            raise LabError(f"{side}: students can choose from {', '.join(map(names.domain, allowed))}")
    if (experiment.image_size or 0) > _IMAGE_SIZE:
        raise LabError(f"image_size: students' runs are limited to {_IMAGE_SIZE} pixels")
    if experiment.batch_size not in _BATCH_SIZES:
        raise LabError(f"batch_size: students can choose from {_BATCH_SIZES[0]} to {_BATCH_SIZES[-1]}")
    pair = load_pair(experiment)
    settings = resolve_defaults(experiment, pair)
    if any(catalog.model(model).large for model in (settings.model, settings.student)):
        raise LabError("model: ResNets are too large for students' runs")
    if settings.blocks > _BLOCKS and not catalog.model(settings.model).solver:
        raise LabError(f"blocks: students' runs are limited to {_BLOCKS} networks")
    if (seconds := sum(estimate.work(settings, pair).values())) > estimate.STUDENT_SECONDS:
        raise LabError(
            f"This run is too long for a student's turn: about {text.duration(seconds)} of training, where "
            f"{text.duration(estimate.STUDENT_SECONDS)} are allowed. Lower the budget, or switch a stage off."
        )
