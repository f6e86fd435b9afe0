"""How long a run will take: a count of its image passes, priced by how fast this machine has been."""

from rda_core import catalog
from rda_core.config import Experiment
from rda_core.data.pair import Pair
from rda_core.planning import usage
from rda_core.store import files, home

_START_SECONDS = 3.0


def work(settings: Experiment, pair: Pair) -> dict[str, float]:
    """Reference seconds of each stage's training, and of its scoring (as "STAGE scoring"), with nothing cached."""
    side, tests = pair.target_images.shape[-1], len(pair.test_images)
    seconds = {}
    for stage in settings.steps:
        entry, model = catalog.stage(stage), usage.network(stage, settings)
        price = model.price * max(side, model.least_side) ** 2 / 1e6
        seconds[stage] = price * entry.passes(settings, len(pair.source_images), len(pair.target_images))
        if not entry.report:
            members = settings.blocks if entry.votes and not model.solver else 1
            robust = "train_epsilon" in usage.read_by([stage], settings)  # Attacks last longer on a robust model.
            attacked = min(settings.attack_images, tests) * (400 if robust else 40)
            seconds[f"{stage} scoring"] = price * members * (tests + 500 + attacked)
    return seconds


def seconds(settings: Experiment, pair: Pair) -> float:
    """The whole run on this machine, with nothing cached."""
    return _START_SECONDS + sum(work(settings, pair).values()) * pace(settings)


def pace(settings: Experiment) -> float:
    """Real seconds for one reference second, as the last run of this model here measured it."""
    return _paces().get(str(settings.model), 1.0)


def remember(settings: Experiment, reference: float, real: float) -> None:
    if real > 5 and reference > 1:  # Shorter runs are mostly overhead.
        files.write_json(home.home() / "pace.json", _paces() | {str(settings.model): real / reference})


def _paces() -> dict[str, float]:
    try:
        return dict(files.read_json(home.home() / "pace.json"))
    except OSError, ValueError:
        return {}
