"""The settings on the Experiment page, which may be invalid while they are edited, and which of them apply."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from rda_core.attacks.poison import poisoning
from rda_core.config import IN_BLOCK_ROBUST_TRAINING, Experiment
from rda_core.errors import LabError
from rda_core.planning import reproduce, usage


@cache
def preset_values(name: str) -> Mapping[str, Any]:
    return Experiment.preset(name).values()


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
        given = {name: value for name, value in query.items() if name in Experiment.fields()}
        if not given and "preset" not in query:
            return None
        draft = cls(query.get("preset", "demo"))
        for name, value in Experiment.preset(draft.preset, **given).values().items():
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
        names = list(usage.unused(settings))
        with suppress(LabError):  # The attack of a plugin that is not loaded; the form says so.
            names += poisoning.unused_settings(settings)
        return names

    def _put(self, name: str, value: Any) -> None:
        if value == preset_values(self.preset)[name]:
            self.changes.pop(name, None)
        else:
            self.changes[name] = value
