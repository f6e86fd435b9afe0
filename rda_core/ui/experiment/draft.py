"""Settings that are being edited, and so may be invalid, as changes to a preset."""

import difflib
import hashlib
import math
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from cachetools import FIFOCache

from rda_core.attacks.poison import poisoning
from rda_core.config import Experiment, undone_by
from rda_core.data.trigger_image import is_embedded
from rda_core.errors import LabError
from rda_core.planning import reproduce, usage

# A trigger image is too long for an address, and a path there could name any file. So the address holds its digest.
_triggers: FIFOCache[str, str] = FIFOCache(64 * 2**20, len)
_NO_SUCH_TRIGGER = "trigger_image: a link cannot carry it. Upload or paint it again, or open a run that has it."


@cache
def preset_values(name: str) -> Mapping[str, Any]:
    return Experiment.preset(name).values()


def address_names() -> list[str]:
    """The names under which a page's address holds a draft."""
    return ["preset", *Experiment.fields()]


def _checked(name: str, value: Any) -> tuple[Any, str]:
    """The value as the setting's own type and "", or else the value as it was given and what is wrong with it."""
    try:
        return getattr(Experiment(**{name: value}), name), ""
    except LabError as error:
        with suppress(ValueError, TypeError):
            if math.isfinite(number := float(value)) and name in Experiment.fields() and not Experiment.choices(name):
                value = int(number) if number.is_integer() else number
        return value, str(error)


def foreign(names: Collection[str]) -> list[str]:
    """Those of a link's names that are nothing like a setting's, such as a mail program may add."""
    return [name for name in names if not difflib.get_close_matches(_spelt(name, "")[0], address_names(), 1)]


def _spelt(name: str, value: str) -> tuple[str, str]:
    """A link's name and value, which may be written as a flag is: `poison-ratio=0.1`, `relabel` or `no-relabel`."""
    name = name.lstrip("-").replace("-", "_")
    switch = Experiment.fields().get(name.removeprefix("no_"))
    if switch and switch.annotation is bool and not value:
        return name.removeprefix("no_"), str(not name.startswith("no_"))
    return name, value


@dataclass
class Draft:
    """Settings as a preset and changes to it.

    `strays` are a link's values that are no setting at all: by their names, each with what is wrong.
    """

    preset: str = "demo"
    changes: dict[str, Any] = field(default_factory=dict)
    strays: dict[str, tuple[str, str]] = field(default_factory=dict)

    @classmethod
    def of(cls, config: Experiment) -> Draft:
        """A run's settings, as changes to the preset that they are closest to."""
        preset, changes = reproduce.differences(config)
        return cls(preset, {name: changes[name] for name in changes if name not in undone_by(config.robust_training)})

    @classmethod
    def from_address(cls, view: Mapping[str, str], others: Collection[str] = ()) -> Draft | None:
        """The settings in a page's address, good and bad; None if it holds only the page's `others`."""
        given = dict(_spelt(name, value) for name, value in view.items() if name not in others)
        if not given:
            return None
        draft = cls(given.pop("preset", cls.preset))
        try:
            preset_values(draft.preset)
        except LabError as error:
            draft = cls(strays={"preset": (draft.preset, str(error))})
        for name, value in given.items():
            if name == "trigger_image" and value and not is_embedded(_triggers.get(value, value)):
                draft.strays[name] = value[:80], _NO_SUCH_TRIGGER
            elif name == "trigger_image":
                draft._put(name, _triggers.get(value, value))
            elif name in Experiment.fields():
                draft._put(name, value)
            else:
                draft.strays[name] = value, _checked(name, value)[1]
        if draft.changes.get("audit") is False and "cleanse" not in given:  # As for flags: cleansing would audit.
            draft._put("cleanse", False)
        return draft

    def address(self) -> dict[str, str]:
        written = {name: "auto" if value is None else str(value) for name, value in self.changes.items()}
        if picture := written.get("trigger_image"):
            written["trigger_image"] = digest = hashlib.sha256(picture.encode()).hexdigest()[:16]
            _triggers[digest] = picture
        return {"preset": self.preset} | written | {name: value for name, (value, _) in self.strays.items()}

    @property
    def values(self) -> dict[str, Any]:
        """Every setting. What robust training in the blocks rules out is off only for as long as that is chosen."""
        values = {**preset_values(self.preset), **self.changes}
        return values | undone_by(values["robust_training"])

    def problems(self) -> dict[str, str]:
        """What is wrong with each value on its own, by its name."""
        found = {name: _checked(name, value)[1] for name, value in self.changes.items()}
        found |= {name: problem for name, (_, problem) in self.strays.items()}
        return {name: problem for name, problem in found.items() if problem}

    def experiment(self) -> Experiment:
        """The checked settings. Raises LabError if anything is wrong."""
        for problem in self.problems().values():
            raise LabError(problem)
        return Experiment(**self.values)

    def matches(self, config: Experiment) -> bool:
        return not self.strays and all(getattr(config, name) == value for name, value in self.values.items())

    def set(self, name: str, value: Any) -> None:
        """Change one setting, and undo the changes to those that it hides."""
        hidden_before = self.hidden()
        self._put(name, value)
        for hidden in set(self.hidden()) - set(hidden_before):
            self.changes.pop(hidden, None)

    def hidden(self) -> list[str]:
        """The settings that make no difference, given the others."""
        usual = preset_values(self.preset)
        settings = Experiment.model_construct(
            **self.values | {name: usual[name] for name in self.problems() if name in usual}
        )
        names = list(usage.unused(settings))
        with suppress(LabError):  # The attack of a plugin that is not loaded; the form says so.
            names += poisoning.unused_settings(settings)
        return names

    def _put(self, name: str, value: Any) -> None:
        self.strays.pop(name, None)
        if (value := _checked(name, value)[0]) == preset_values(self.preset)[name]:
            self.changes.pop(name, None)
        else:
            self.changes[name] = value
