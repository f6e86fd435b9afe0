"""Scoring each stage, through the cache, and writing it into the run."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path

import torch

from rda_core import catalog
from rda_core.config import Experiment
from rda_core.defenses.stage import Trained
from rda_core.evaluation import certificate, features, scoring
from rda_core.evaluation.metrics import TestSet, measure
from rda_core.evaluation.trust import Rater
from rda_core.planning import premises, usage
from rda_core.store import cache, code_hash, files
from rda_core.store.records import StageScore
from rda_core.store.run import StoredRun
from rda_core.training.compute import Compute


@dataclass(frozen=True)
class StageScorer:
    """Scores a run's stages.

    Attributes:
        points: The images of the feature plots.
        shared_scale: Whether the source's pixels were scaled by a factor taken from the whole set.
        rate: Gives a model's label-free score.
        advance: Is told each share of a scoring that is done, and whether the cache held it.
    """

    run: StoredRun
    settings: Experiment
    test: TestSet
    points: files.Arrays
    shared_scale: bool
    rate: Rater
    advance: Callable[[str, float, bool], None]
    scores: dict[str, StageScore] = field(default_factory=dict)

    def score(self, stage: str, trained: Trained, compute: Compute) -> None:
        """Put a stage's weights, arrays and scores into the run."""
        settings, test = (
            self.settings.model_copy(update={"attack_images": usage.attack_images(stage, self.settings)}),
            self.test,
        )
        full = stage in (settings.stages[0], settings.stages[-1])
        voted = catalog.stage(stage).votes
        uncertified = premises.broken(settings, shared_scale=self.shared_scale, repeatable=trained.repeatable)
        certified = voted and not uncertified
        questions = cache.fingerprint(test.images, test.labels, test.triggered, test.goals, *self.points.values())
        asked = (settings.model_dump(include=scoring.READS), test.attack_class, full, certified, questions)
        models = [model and model.key for model in (trained, trained.source_only, trained.anchors)]
        metrics = {name: code_hash.of_entry(entry) for name, entry in catalog.entries("metric").items()}
        code = code_hash.of(__name__)
        folder = cache.entry(cache.key("score", models, asked, metrics, self.rate.key, code))
        made = folder / "score.json"
        cached = made.exists() and all((folder / name).exists() for name in files.read_json(made)["arrays"])
        if not cached:
            replace(self, settings=settings)._measure(folder, f"{stage} scoring", trained, compute, full, certified)
        for path in trained.weights:
            assert isinstance(path, Path)
            files.share(path, self.run.folder / "weights" / stage / path.name)
        for path in folder.glob("[a-z]*.npz"):
            files.share(path, self.run.folder / f"{path.stem}-{stage}.npz")
        of_this_run = {
            "uncertified": uncertified if voted else "",
            "reused": ["weights"] * trained.reused + ["scores"] * cached,
            "notes": trained.notes,
        }
        self.scores[stage] = StageScore.model_validate(files.read_json(folder / "score.json") | of_this_run)
        files.write_json(
            self.run.folder / "scores.json", {name: score.model_dump() for name, score in self.scores.items()}
        )
        self.advance(f"{stage} scoring", 1, cached)

    def _measure(
        self, folder: Path, task: str, trained: Trained, compute: Compute, full: bool, certified: bool
    ) -> None:
        before = trained.source_only and measure(scoring.plain(trained.source_only.model(), self.test, compute)[0])
        model, classes = trained.model(), trained.spec.classes
        found, arrays = scoring.plain(model, self.test, compute)
        found, survivors, curve = scoring.attacked(
            model,
            found,
            self.settings,
            classes,
            compute,
            full=full,
            advance=lambda share: self.advance(task, share, False),
        )
        if certified:
            arrays["radius"] = certificate.radius(torch.from_numpy(arrays["votes"]), classes).numpy()
        files.write_arrays(folder / "stage.npz", arrays | survivors)
        if model.feature_spaces():
            anchors = trained.anchors.model().feature_spaces() if trained.anchors else None
            files.write_arrays(
                folder / "features.npz", features.embed(model, anchors, self.points, self.settings, compute)
            )
        score = StageScore(
            metrics=measure(found),
            model=trained.spec.model,
            members=len(arrays["votes"]),
            attack_images=len(survivors.get("attacked", ())),
            epsilon_curve=curve,
            certified=certified,
            source_only=before or None,
            label_free_score=self.rate(model, compute),
            source_only_score=self.rate(trained.source_only.model(), compute) if trained.source_only else None,
        )
        written = ["stage.npz", *["features.npz"] * bool(model.feature_spaces())]
        files.write_json(folder / "score.json", score.model_dump() | {"arrays": written})
