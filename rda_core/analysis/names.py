"""What metrics, settings and runs are called on screen. All of it is plain text, still to be escaped."""

from collections.abc import Sequence
from pathlib import PureWindowsPath
from typing import Any

from rda_core import catalog
from rda_core.config import CATALOG_SETTINGS, Experiment
from rda_core.errors import LabError
from rda_core.store.run import StoredRun

SHORT_ATTACK = "short_attack_accuracy"  # The curves' own metric: a far weaker attack than the final scores meet.
_SETTINGS = frozendict(
    {
        "attack_label": "Attacker's label",
        "relabel": "Relabel (ours)",
        "audit": "Audit the source",
        "cleanse": "Audit and cleanse",
        "epsilon": "Test ε",
        "epsilon_l2": "Test ε (L2)",
        "train_epsilon": "Training ε",
        "evasion": "Attack in plots",
        "attack_images": "Images attacked",
        "im_weight": "IM weight",
        "pl_weight": "Pseudo-label weight",
        "trades_weight": "TRADES weight",
    }
)


def metric(name: str) -> str:
    return "Under a short attack" if name == SHORT_ATTACK else catalog.metric(name).title


def meaning(name: str) -> str:
    """One line on what a metric counts."""
    short = "Probe images that stay right under a short attack on each block. Higher is better."
    return short if name == SHORT_ATTACK else catalog.metric(name).description


def setting(name: str) -> str:
    return _SETTINGS.get(name) or name.replace("_", " ").capitalize()


def domain(name: str) -> str:
    """A built-in domain's title, or the last part of a path of any system."""
    return catalog.title("domain", name) if name in catalog.entries("domain") else PureWindowsPath(name).name or name


def value(name: str, chosen: Any) -> str:
    """A setting's value as plain text."""
    if chosen is None:
        return "auto"
    if isinstance(chosen, bool):
        return "on" if chosen else "off"
    if name in ("source", "target"):
        return domain(str(chosen))
    if name == "trigger_image" and chosen:
        return "your own"
    if isinstance(chosen, float):
        return f"{chosen * 100:.6g}%" if name.endswith("_ratio") else f"{chosen:g}"
    return catalog.title(name, chosen) if name in CATALOG_SETTINGS else str(chosen) or "none"


def assignment(name: str, chosen: Any) -> str:
    """A setting with its value, as in "poison ratio 3%"."""
    return f"{setting(name).lower()} {value(name, chosen)[:40]}"


def aim(goals: Sequence[int], classes: Sequence[str]) -> str:
    """What the attacker wants read as what, as in "every image read as 9". See `Setup.goals`."""
    victims, wanted = [name for name, goal in zip(classes, goals, strict=True) if goal >= 0], set(goals) - {-1}
    listed = " or ".join(victims[:6]) + "…" * (len(victims) > 6)
    whom = "image" if len(victims) >= len(classes) - (len(wanted) == 1) else listed
    return f"every {whom} read as {classes[wanted.pop()] if len(wanted) == 1 else 'the next class'}"


def experiment(config: Experiment) -> str:
    """The main settings in one line."""
    domains = (name if name in catalog.entries("domain") else domain(name) for name in (config.source, config.target))
    attack = f"{catalog.title('attack', config.attack)} {config.poison_ratio * 100:.3g}%"
    parts = (
        " → ".join(domains),
        "no attack" if config.attack == "none" else attack,
        "" if config.attack_map == "all-to-one" else config.attack_map,
        f"K = {config.blocks:,}",
        "" if config.refinement == "none" else catalog.title("refinement", config.refinement),
        "relabel" if config.relabel else "",
        "" if config.robust_training == "none" else catalog.title("robust_training", config.robust_training),
    )
    return " · ".join(part for part in parts if part)


def run(stored: StoredRun) -> str:
    """The name that a run was given, or else its main settings."""
    try:
        return stored.request.name or experiment(stored.config)
    except LabError:
        return "Unreadable run"
