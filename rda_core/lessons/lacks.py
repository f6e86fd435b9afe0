"""What a run will not have, told from its settings alone, so that a lesson's mistakes show before any training."""

from rda_core import catalog
from rda_core.analysis.results import ATTACKED
from rda_core.attacks.poison import poisoning
from rda_core.config import Experiment
from rda_core.planning import premises, usage


def metric(name: str, settings: Experiment, stage: str) -> str:
    """Why a stage will lack this metric, or ""."""
    if name.startswith(("attack_success", "poison_")) and (why := _trigger(settings)):
        return why
    if settings.class_sets == "unlabelled" and name != "attack_success_all" and not catalog.metric(name).plugin:
        return "its target's labels are ignored"
    return attacks(settings, stage, every=name == "robust_accuracy") if name in ATTACKED else ""


def attacks(settings: Experiment, stage: str, *, every: bool = False) -> str:
    """Why a stage will meet no adversarial attack, or with `every` not all of them; else ""."""
    if settings.attack_images == 0:
        return "attack_images is 0, so no image is attacked"
    if every and stage not in (settings.stages[0], settings.stages[-1]):
        return "only the first and the last stage meet every attack"
    return gradients(settings, stage)


def gradients(settings: Experiment, stage: str) -> str:
    solved = catalog.stage(stage).votes and usage.network(stage, settings).solver
    return f"the model {settings.model} has no gradients or features of its own" if solved else ""


def certificate(settings: Experiment, stage: str) -> str:
    if not catalog.stage(stage).votes:
        return "only a stage that votes has a certificate"
    return premises.broken(settings.changed(device=settings.device or "cpu"))


def audit(settings: Experiment) -> str:
    return "" if settings.audit else "it has no audit"


def points(kind: str, settings: Experiment, stage: str) -> str:
    """Why a stage will have no points of this kind, or ""."""
    if kind == "poisoned source" and (settings.attack == "none" or not settings.poison_ratio):
        return "nothing is poisoned"
    if kind == "triggered target":
        return _trigger(settings)
    return attacks(settings, stage) if kind == "adversarial target" else ""


def figure(show: str, settings: Experiment, stage: str) -> str:
    """Why this kind of figure cannot be drawn of a stage, or ""."""
    match show:
        case "epsilon":
            return metric("robust_accuracy", settings, stage)
        case "certificate":
            return certificate(settings, stage)
        case "features" | "answers":
            return gradients(settings, stage)
        case "audit" | "suspects" | "detectors":
            return audit(settings)
        case "playground" if not catalog.model(settings.model).frozen:
            return "only a model with a frozen encoder, such as edges, trains quickly enough"
        case "boundaries" if not settings.target.startswith("toy-"):
            return "only the toy pair has a plane to draw"
    return ""


def _trigger(settings: Experiment) -> str:
    return "" if poisoning.has_trigger(settings) else f"its attack, {settings.attack}, has no trigger"
