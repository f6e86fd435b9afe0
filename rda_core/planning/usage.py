"""Which settings and which earlier stages each stage uses, from what the catalog's entries declare."""

from collections.abc import Iterable

from rda_core import catalog
from rda_core.config import CATALOG_SETTINGS, Experiment


def needs(stage: str, settings: Experiment) -> list[str]:
    """The stages whose outputs this one takes, in the order in which they run."""
    earlier = settings.steps[: settings.steps.index(stage)]
    wanted = catalog.stage(stage).needs(settings, [name for name in earlier if name in settings.stages])
    return [name for name in earlier if name in wanted]


def ancestry(stage: str, settings: Experiment) -> set[str]:
    """This stage, and every stage that it needs directly or through others."""
    return {stage}.union(*(ancestry(name, settings) for name in needs(stage, settings)))


def read_by(stages: Iterable[str], settings: Experiment) -> set[str]:
    """The settings that these stages read, with those of the attack and of the methods that they choose."""
    names = {"attack"}
    for entry in map(catalog.stage, stages):
        names |= {entry.switch, *entry.reads} - {""}
    for name in names.intersection(CATALOG_SETTINGS):
        if chosen := catalog.entries(name).get(getattr(settings, name)):
            names.update(chosen.reads)
    for detector in settings.baselines if "detectors" in names else ():
        names.update(catalog.entries("detector").get(detector, catalog.Entry("", "")).reads)
    return names


def claimed() -> set[str]:
    """The settings that belong to some entry. The others, such as the seed, matter to every stage."""
    return {name for entry in catalog.every_entry() for name in entry.reads}


def unused(settings: Experiment) -> set[str]:
    """The settings that make no difference to this run."""
    idle = {name for name in Experiment.fields() if not settings.makes_a_difference(name)}
    return idle | (claimed() - read_by(settings.steps, settings))


def unread(stage: str, settings: Experiment, *, scored: bool = True) -> set[str]:
    """The settings that make no difference to a stage's models, nor, if it is `scored`, to its scores."""
    optional = claimed() | {entry.switch for entry in catalog.stages().values()}
    read = read_by(ancestry(stage, settings), settings)
    if stage != settings.stages[-1] and not settings.robust_in_blocks:
        read.discard("robust_training")
    return (optional - read) | (set() if scored else set(Experiment.groups()["Evaluation"]))


def attack_images(stage: str, settings: Experiment) -> int:
    """How many test images meet adversarial attacks on a stage's model, at most."""
    return network(stage, settings).attack_images if settings.attack_images is None else settings.attack_images


def network(stage: str, settings: Experiment) -> catalog.ModelEntry:
    """The entry of the network that a stage trains."""
    return catalog.model(catalog.stage(stage).network(settings))
