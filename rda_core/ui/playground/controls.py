"""The Playground's controls: what they offer, and the experiment that their values in the address stand for."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from rda_core import catalog
from rda_core.analysis import names
from rda_core.attacks.poison import poisoning
from rda_core.config import Experiment
from rda_core.data.load import load_pair
from rda_core.data.pair import Images
from rda_core.errors import LabError
from rda_core.inference import image_edits
from rda_core.planning.defaults import resolve_defaults
from rda_core.plots import images
from rda_core.ui.experiment.draft import Draft

PRESET = "playground"
SWITCHES = frozendict(
    cleanse=(False, True), refinement=("none", "im+pl"), relabel=(False, True), robust_training=("none", "target-pgd")
)
SLIDERS = frozendict(poison_ratio="Poison ratio", blocks="Block number", epochs="Length of training")
EDITS = ("at", "paint")  # Of the trigger, as in the Inspector.
NAMES = ("attack", *SLIDERS, *SWITCHES, *EDITS)
_RATIOS = (0.0, 0.005, 0.01, 0.02, 0.03, 0.05, 0.1, 0.2)
_BLOCKS = (1, 2, 3, 5, 8, 12, 20, 30, 50, 70, 100)
_LENGTHS = (1 / 6, 1 / 3, 1 / 2, 1, 2, 4, 8)  # Of the usual number of epochs.


@dataclass(frozen=True)
class Offer:
    """What the controls offer on one pair.

    Attributes:
        base: The preset on this pair, with the model that suits it.
        resolved: The same with nothing left automatic.
        stops: Each slider's values.
        sample: A few of the target's images, to show a trigger on.
    """

    base: Experiment
    resolved: Experiment
    stops: Mapping[str, tuple[float, ...]]
    sample: Images

    def experiment(self, view: Mapping[str, str]) -> Experiment:
        """The experiment for an address. A value that no control could have given is left out."""
        experiment = self.base
        for name in ("attack", *SLIDERS, *SWITCHES):
            with suppress(KeyError, LabError):
                changed = experiment.changed(**{name: view[name]})
                if self._offers(name, getattr(changed, name)):
                    experiment = changed
        return self._with_edits(experiment, view)

    def value(self, experiment: Experiment, slider: str) -> float:
        value = getattr(experiment, slider)
        return float(getattr(self.resolved, slider) if value is None else value)

    def patch(self, attack: str) -> image_edits.Patch | None:
        """The attack's trigger, if it can be dragged and painted."""
        settings = self.resolved.changed(attack=attack)
        movable = poisoning.has_trigger(settings) and "trigger_image" not in poisoning.unused_settings(settings)
        return image_edits.Patch.of(settings, self.sample.shape[1:]) if movable else None

    def _offers(self, name: str, value: Any) -> bool:
        if name in SLIDERS:
            return value is not None and bool(self.stops[name][0] <= value <= self.stops[name][-1])
        return name == "attack" or value in SWITCHES[name]

    def _with_edits(self, experiment: Experiment, view: Mapping[str, str]) -> Experiment:
        """A moved or painted trigger becomes a trigger image, so that a full run can use it too."""
        if not any(map(view.get, EDITS)) or (patch := self.patch(experiment.attack)) is None:
            return experiment
        shape = self.sample.shape[1:]
        corner, paint = patch.place(view.get("at", ""), shape), image_edits.strokes(view.get("paint", ""))
        dark, light = (
            image_edits.painted(patch.stamp(np.full(shape, ground, np.uint8), corner), paint) for ground in (0, 255)
        )
        opacity = 255 * (dark == light).all(0, keepdims=True).astype(np.uint8)
        picture = np.concatenate([np.broadcast_to(dark, (3, *shape[1:])), opacity])
        return experiment.changed(trigger_image=images.data_uri(picture), trigger_size=shape[-1])


@lru_cache(maxsize=16)
def offer(base: Experiment) -> Offer:
    """Read the pair of an experiment, and fit the model and the sliders to it."""
    pair = load_pair(base)
    if pair.kind == "photo":
        base = base.changed(model=None, adaptation=None, precision=None, device=None)
    most = min(len(pair.source_images), len(pair.target_images))
    base = base.changed(blocks=min(base.blocks, most))
    resolved = resolve_defaults(base, pair)
    assert resolved.epochs is not None
    stops = {
        "poison_ratio": _RATIOS,
        "blocks": tuple(blocks for blocks in _BLOCKS if blocks <= most),
        "epochs": tuple(float(f"{share * resolved.epochs:.3g}") for share in _LENGTHS),
    }
    return Offer(base, resolved, stops, np.array(pair.test_images[:1]))


def stop_label(slider: str, value: float) -> str:
    if slider == "epochs":
        return f"{value:g} epoch{'s' * (value != 1)}"
    return f"{value * 100:.3g}%" if slider == "poison_ratio" else f"{value:g}"


def description(offered: Offer, experiment: Experiment) -> dict[str, Any]:
    """The controls and their values, as the page's script draws them."""
    sliders = []
    for name, title in SLIDERS.items():
        value = offered.value(experiment, name)
        stops = sorted({*offered.stops[name], value})
        labels = [stop_label(name, stop) for stop in stops]
        sliders.append({"name": name, "title": title, "stops": stops, "labels": labels, "at": stops.index(value)})
    switches = [
        {
            "name": name,
            "title": names.setting(name),
            "about": next(stage.description for stage in catalog.stages().values() if stage.switch == name),
            "values": [str(value) for value in values],
            "on": getattr(experiment, name) == values[1],
        }
        for name, values in SWITCHES.items()
    ]
    attacks = {name: entry.title for name, entry in catalog.entries("attack").items()}
    return {"sliders": sliders, "switches": switches, "attacks": list(attacks.items()), "attack": experiment.attack}


def in_full(experiment: Experiment) -> dict[str, str]:
    """The Experiment page's address for the same data, attack and defenses on the default network."""
    groups, usual = Experiment.groups(), Experiment.preset()
    handed = (*groups["Data"], *groups["Attack"], "blocks", "audit", *SWITCHES)
    changes = {name: getattr(experiment, name) for name in handed if getattr(experiment, name) != getattr(usual, name)}
    return Draft("demo", changes).address()
