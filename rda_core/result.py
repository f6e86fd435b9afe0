"""A stored run as Python users see it: with its models and images as PyTorch objects."""

import numpy as np
import torch
from torch import Tensor
lazy from pandas import DataFrame
lazy from plotly.graph_objects import Figure

from rda_core import catalog
from rda_core.attacks.poison import poisoning
from rda_core.errors import LabError
from rda_core.models.network import Classifier
from rda_core.models.weights import ModelSpec
from rda_core.planning import premises
from rda_core.store.files import Arrays
from rda_core.store.run import StoredRun
lazy from rda_core.inference import notebook


class Result(StoredRun):
    """A stored run with its models, images, tables and figures."""

    def model(self, stage: str | None = None) -> Classifier:
        """A stage's model (by default the last one's), on the CPU and in eval mode."""
        stage, setup = self._scored(stage), self.setup
        if setup is None:
            raise self._damaged("setup.json")
        paths, score = self.weights(stage), self.scores[stage]
        stacked = score.members if len(paths) == 1 and catalog.model(score.model).frozen else 1
        options = catalog.own_settings(catalog.model(score.model), self.settings)
        spec = ModelSpec(
            score.model, setup.shape, len(setup.classes), "cpu", str(self.settings.precision), stacked, options
        )
        model = spec.load(paths) if paths else None
        if model is None or len(model.scores_and_votes(torch.zeros(1, *setup.shape))[1]) != score.members:
            raise self._damaged(f"weights/{stage}")
        return model

    def test_set(self) -> tuple[Tensor, Tensor | None]:
        """The held-out target images (N, C, H, W), as floats in [0, 1], and their labels (N,) or None."""
        test = self.arrays("test")
        return torch.from_numpy(test["images"]).float() / 255, torch.from_numpy(
            test["labels"]
        ) if "labels" in test else None

    def apply_trigger(self, images: Tensor) -> Tensor:
        """A copy of float images (N, C, H, W) with this run's trigger, at 8 bits a channel as the run scored them."""
        if self.setup is None or self.setup.attack_class is None:
            raise LabError(f"the attack {self.config.attack!r} has no trigger")
        pixels = images.detach().mul(255).round().clamp(0, 255).byte().cpu().numpy()
        return torch.tensor(poisoning.apply_trigger(self.settings, pixels)).to(images) / 255

    def votes(self, stage: str | None = None) -> Tensor:
        """(blocks, test images): each block's predicted class, by default in the last stage that votes."""
        return torch.from_numpy(self._of_blocks(stage)["votes"].astype(np.int64))

    def certified_radius(self, stage: str | None = None) -> Tensor:
        """For each test image, how many source images can be inserted, removed or relabelled with the same vote."""
        arrays = self._of_blocks(stage)
        if "radius" not in arrays:
            raise LabError(f"this run has no certificate: {premises.why_not(self)}")
        return torch.from_numpy(arrays["radius"].astype(np.int64))

    def to_frame(self) -> DataFrame:
        """A row for each stage, and a column for each metric."""
        return notebook.compare(self).droplevel("result")

    def figure(self, name: str = "stages", stage: str | None = None) -> Figure:
        """One of the dashboard's Plotly figures.

        Args:
            name: "stages", "curves", "epsilon", "features", "votes" or "certificate".
            stage: For the last three, whose model to show; by default the last that has such a figure.
        """
        return notebook.figure(self, name, stage)

    def _repr_html_(self) -> str:
        return notebook.run_html(self)

    def _of_blocks(self, stage: str | None) -> Arrays:
        stage = stage or [name for name in self.config.stages if catalog.stage(name).votes][-1]
        return self.arrays(f"stage-{self._scored(stage)}")

    def _scored(self, stage: str | None) -> str:
        stage = stage or self.config.stages[-1]
        if stage not in self.scores:
            raise LabError(
                f"run {self.run_id} has no finished stage {stage!r}; it has {', '.join(self.scores) or 'none'}"
            )
        return stage


def open_run(run_id: str) -> Result:
    """The stored run with this id. Raises LabError if it is missing, damaged or of a newer format."""
    result = Result(run_id)
    _ = result.request  # Refuses one of a newer format, and below a damaged one, at once.
    result.check_whole(result.outcome)
    return result
