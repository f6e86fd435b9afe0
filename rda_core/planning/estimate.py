"""How long a run will take: a count of its image passes, priced by how fast this machine has been."""

from rda_core import catalog
from rda_core.config import IN_BLOCK_ROBUST_TRAINING, Experiment
from rda_core.data.pair import Pair
from rda_core.store import files, home

_START_SECONDS = 3.0
_ATTACK_PASS = 0.7  # An attack needs no gradient of the weights.


def work(settings: Experiment, pair: Pair) -> dict[str, float]:
    """Reference seconds of each stage's training, and of its scoring (as "STAGE scoring"), with nothing cached."""
    assert settings.model and settings.epochs and settings.source_epochs
    assert settings.relabel_steps and settings.robust_steps
    side = pair.target_images.shape[-1]
    batch = settings.batch_size * settings.budget
    source, target = (len(images) * settings.budget for images in (pair.source_images, pair.target_images))
    in_block = settings.robust_training in IN_BLOCK_ROBUST_TRAINING
    attack = 1 + _ATTACK_PASS * settings.train_attack_steps

    first = source * settings.source_epochs
    adapting = source * settings.epochs
    plain = first * (settings.adaptation in ("adda", "srdc")) + adapting * (1 if settings.adaptation == "none" else 2)
    attacked_sides = (settings.adaptation != "adda") + (settings.robust_training != "source-at")
    passes = {
        "undefended": plain,
        "vote": first * attack + adapting * (2 + attacked_sides * attack)
        if in_block
        else plain * (settings.blocks > 1),
        "refine": target * settings.refine_epochs * 1.4,
        "relabel": settings.relabel_steps * batch + 4 * min(len(pair.target_images), 16_000),
        "robust": settings.robust_steps * batch * (1 + 2 * _ATTACK_PASS),
    }
    if settings.model == "ridge":
        passes["vote"] = len(pair.source_images) + len(pair.target_images)
    seconds = {}
    for stage in settings.stages:
        members = settings.blocks if stage in ("vote", "refine") and settings.model != "ridge" else 1
        model = catalog.model(settings.student if stage in ("relabel", "robust") else settings.model)
        price = model.price * max(side, model.least_side) ** 2 / 1e6
        robust = stage == "robust" or (stage == "vote" and in_block)
        attacked = min(settings.attack_images, len(pair.test_images)) * (400 if robust else 40)
        seconds[stage] = price * passes[stage]
        seconds[f"{stage} scoring"] = price * members * (len(pair.test_images) + 500 + attacked)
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
