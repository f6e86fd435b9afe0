"""How long a run will take: a count of its steps and image passes, priced by how fast this machine has been."""

from rda_core import catalog
from rda_core.config import Experiment
from rda_core.data.pair import Pair
from rda_core.planning import usage
from rda_core.planning.defaults import undefended_settings
from rda_core.store import files, home

STUDENT_SECONDS = 120.0  # The reference seconds that a student's run may ask of a shared dashboard.
STUDENT_OVERRUN = 2.5  # It is stopped after this many times as many real seconds.
_START_SECONDS = 3.0
_FIRST_PACE = 2.5  # Until a run has measured it: two cores that lack the reference's bf16, as most laptops do.
_BATCH_SECONDS = 0.002  # The least that a pass over a batch takes, however small its images and its network.
_CRAFTING_STEPS = 40


def work(settings: Experiment, pair: Pair) -> dict[str, float]:
    """Reference seconds of each stage's training, and of its scoring (as "STAGE scoring"), with nothing cached."""
    sources, targets, tests = len(pair.source_images), len(pair.target_images), len(pair.test_images)
    seconds, encoded = {}, []
    for stage in settings.steps:
        entry, model = catalog.stage(stage), usage.network(stage, settings)
        price = _price(model, pair)
        members = settings.blocks if entry.votes and not model.solver and not model.frozen else 1
        batch = min(settings.batch_size, max(2, sources / members))
        each = (
            price
            if model.solver and not model.frozen
            else max(price * (not model.frozen), _BATCH_SECONDS / batch / (4 if model.frozen else 1))
        )
        seconds[stage] = each * entry.passes(settings, sources, targets)
        if model.frozen and model.download not in encoded:  # One forward pass, which is a third of a training pass.
            encoded.append(model.download)
            seconds["encode"] = seconds.get("encode", 0) + price / 3 * (sources + targets + 2 * tests)
        if not entry.report:
            robust = "train_epsilon" in usage.read_by([stage], settings)  # Attacks last longer on a robust model.
            attacked = min(usage.attack_images(stage, settings), tests)
            attacks = (400 if robust else 10 if model.frozen else 40) * max(
                price * attacked, _BATCH_SECONDS / 4 * bool(attacked)
            )
            seconds[f"{stage} scoring"] = members * (price * (tests + 500) * (not model.frozen) + attacks)
    seconds[settings.steps[0]] += _crafting(settings, pair)
    return seconds


def _price(model: catalog.ModelEntry, pair: Pair) -> float:
    """Reference seconds of one image's forward and backward pass."""
    return float(model.price * min(max(pair.target_images.shape[-1], model.least_side), model.most_side) ** 2 / 1e6)


def _crafting(settings: Experiment, pair: Pair) -> float:
    """Reference seconds of an attacker who first trains a model of their own, and then attacks one class with it."""
    attack = catalog.entries("attack").get(settings.attack)
    if not (attack and "source_epochs" in attack.reads and settings.source_epochs and settings.poison_ratio):
        return 0
    model, sources = catalog.model(undefended_settings(settings).model), len(pair.source_images)
    price = _price(model, pair)
    each = max(price * (not model.frozen), _BATCH_SECONDS / min(settings.batch_size, sources))
    poisoned = settings.poison_ratio * sources / len(pair.classes)
    training = each * settings.budget * settings.source_epochs * sources
    return training + price * poisoned * _CRAFTING_STEPS * catalog.ATTACK_PASS


def seconds(settings: Experiment, pair: Pair) -> float:
    """The whole run on this machine, with nothing cached."""
    return _START_SECONDS + sum(work(settings, pair).values()) * pace(settings)


def pace(settings: Experiment) -> float:
    """Real seconds for one reference second, as the last run of this model here measured it."""
    return _paces().get(str(settings.model), _FIRST_PACE)


def remember(settings: Experiment, reference: float, real: float) -> None:
    if real > 5 and reference > 1:  # Shorter runs are mostly overhead.
        files.write_json(home.home() / "pace.json", _paces() | {str(settings.model): real / reference})


def _paces() -> dict[str, float]:
    try:
        return dict(files.read_json(home.home() / "pace.json"))
    except OSError, ValueError:
        return {}
