"""The settings on the Experiment page, which may be invalid while they are edited, and which of them apply."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from rda_core.attacks.poison import poisoning
from rda_core.config import IN_BLOCK_ROBUST_TRAINING, Experiment
from rda_core.errors import LabError
from rda_core.planning import reproduce


def _in_block(settings: Experiment) -> bool:
    return settings.robust_training in IN_BLOCK_ROBUST_TRAINING


def _curda(settings: Experiment) -> bool:
    return settings.robust_training == "curda"


# When a group or a single setting makes a difference. One that is not named here always shows.
_APPLIES: dict[str, Callable[[Experiment], bool]] = {
    "Refinement": lambda s: s.refinement != "none",
    "Relabelling": lambda s: s.relabel or s.audit or s.robust_training == "target-pgd",
    "Robust training": lambda s: s.robust_training != "none",
    "pl_weight": lambda s: s.refinement == "im+pl",
    "source_epochs": lambda s: s.adaptation not in ("none", "dann", "cdan") or _in_block(s) or s.attack == "clbd",
    "decay_epochs": lambda s: s.schedule in ("halving", "drop"),
    "reversal": lambda s: s.adaptation in ("dann", "cdan"),
    "relabel_steps": lambda s: s.relabel or s.audit,
    "robust_steps": lambda s: s.robust_training == "target-pgd",
    "train_attack_steps": _in_block,
    "warmup": _in_block,
    "trades_weight": lambda s: s.robust_training in ("source-target-at", "curda"),
    "contrast_weight": _curda,
    "anchor_weight": _curda,
    "margin": _curda,
    "pseudo_threshold": _curda,
    "switch_generator": _curda,
    "switch_epoch": lambda s: _curda(s) and s.switch_generator,
    "epsilon_l2": lambda s: s.norm == "l2" or s.evasion == "pgd-l2",
}


@cache
def preset_values(name: str) -> Mapping[str, Any]:
    return Experiment.preset(name).model_dump()


@dataclass
class Draft:
    preset: str = "demo"
    changes: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, config: Experiment) -> Draft:
        """A run's settings, as changes to the preset that they are closest to."""
        return cls(*reproduce.differences(config))

    @classmethod
    def from_address(cls, query: Mapping[str, str]) -> Draft | None:
        """None if the address names no setting."""
        given = {name: value for name, value in query.items() if name in Experiment.model_fields}
        if not given and "preset" not in query:
            return None
        draft = cls(query.get("preset", "demo"))
        for name, value in Experiment.preset(draft.preset, **given).model_dump().items():
            draft._put(name, value)
        return draft

    def address(self) -> dict[str, str]:
        written = {name: "auto" if value is None else str(value) for name, value in self.changes.items()}
        return {"preset": self.preset} | written

    @property
    def values(self) -> dict[str, Any]:
        return {**preset_values(self.preset), **self.changes}

    def experiment(self) -> Experiment:
        return Experiment(**self.values)

    def matches(self, config: Experiment) -> bool:
        return all(getattr(config, name) == value for name, value in self.values.items())

    def set(self, name: str, value: Any) -> None:
        """Change one setting, and undo those that it would contradict or hide."""
        hidden_before = self.hidden()
        self._put(name, value)
        if name == "robust_training" and value in IN_BLOCK_ROBUST_TRAINING:
            self._put("refinement", "none")
            self._put("relabel", False)
        for hidden in set(self.hidden()) - set(hidden_before):
            self.changes.pop(hidden, None)

    def hidden(self) -> list[str]:
        """The settings that make no difference, given the others."""
        settings = Experiment.model_construct(**self.values)
        names = [
            name
            for group, members in Experiment.groups().items()
            for name in members
            if not all(_APPLIES[rule](settings) for rule in (group, name) if rule in _APPLIES)
        ]
        with suppress(LabError):  # The attack of a plugin that is not loaded; the form says so.
            names += poisoning.unused_settings(settings)
        return names

    def _put(self, name: str, value: Any) -> None:
        if value == preset_values(self.preset)[name]:
            self.changes.pop(name, None)
        else:
            self.changes[name] = value
