"""What metrics, settings and runs are called on screen. All of it is plain text, still to be escaped."""

from pathlib import PureWindowsPath

from rda_core import catalog
from rda_core.config import Experiment
from rda_core.errors import LabError
from rda_core.store.run import StoredRun

METRICS = frozendict(
    {
        "clean_accuracy": "Clean accuracy",
        "poison_accuracy": "Poison accuracy",
        "attack_success": "Attack success",
        "attack_success_untriggered": "Success without trigger",
        "attack_success_all": "Success, all classes",
        "pgd_accuracy": "PGD-40 accuracy",
        "robust_accuracy": "Robust accuracy",
    }
)
MEANINGS = frozendict(
    {
        "clean_accuracy": "Untouched test images that get the right label. Higher is better.",
        "poison_accuracy": "Test images with the trigger that still get the right label. Higher is better.",
        "attack_success": "Other classes' test images that the trigger turns into the attacker's. Lower is better.",
        "attack_success_untriggered": "The same images without the trigger: the floor that plain mistakes produce.",
        "attack_success_all": "The voting paper's attack success, which also counts the attacker's own class.",
        "pgd_accuracy": "Test images that stay right under the CURDA paper's 40-step attack. Higher is better.",
        "robust_accuracy": "Test images that stay right under every adversarial attack tried. Higher is better.",
    }
)
_SETTINGS = frozendict(
    {
        "attack_label": "Attacker's label",
        "relabel": "Relabel (ours)",
        "audit": "Audit the source",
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


def setting(name: str) -> str:
    return _SETTINGS.get(name) or name.replace("_", " ").capitalize()


def domain(name: str) -> str:
    """A built-in domain's title, or the last part of a path of any system."""
    return catalog.title("domain", name) if name in catalog.entries("domain") else PureWindowsPath(name).name or name


def experiment(config: Experiment) -> str:
    """The main settings in one line."""
    domains = (name if name in catalog.entries("domain") else domain(name) for name in (config.source, config.target))
    attack = f"{catalog.title('attack', config.attack)} {config.poison_ratio * 100:.3g}%"
    parts = (
        " → ".join(domains),
        "no attack" if config.attack == "none" else attack,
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
