"""Scoring each stage, through the cache, and writing it into the run."""

from dataclasses import dataclass, field
from pathlib import Path

import torch

from rda_core.config import Experiment
from rda_core.evaluation import certificate, features, scoring
from rda_core.evaluation.metrics import TestSet
from rda_core.execution.monitor import Monitor
from rda_core.execution.stage_training import Trained
from rda_core.store import cache, files
from rda_core.store.records import StageScore
from rda_core.store.run import StoredRun
from rda_core.training.compute import Compute


@dataclass(frozen=True)
class StageScorer:
    run: StoredRun
    settings: Experiment
    test: TestSet
    points: files.Arrays
    compute: Compute
    monitor: Monitor
    scores: dict[str, StageScore] = field(default_factory=dict)

    def score(
        self, stage: str, trained: Trained, source_only: Trained | None = None, anchors: Trained | None = None
    ) -> None:
        """`source_only` is the model before adaptation; `anchors` embeds the source points of the feature plots."""
        full = stage in ("undefended", self.settings.stages[-1])
        questions = cache.fingerprint(self.test.images, self.test.labels, self.test.triggered, *self.points.values())
        asked = (self.settings.model_dump(include=scoring.READS), self.test.attack_class, full, questions)
        models = [model and model.key for model in (trained, source_only, anchors)]
        folder = cache.entry(cache.key("score", models, asked, cache.code("scoring")))
        cached = (folder / "score.json").exists()
        if not cached:
            self._measure(folder, stage, trained, source_only, anchors, full)
        for path in trained.paths:
            files.share(path, self.run.folder / "weights" / stage / path.name)
        for path in folder.glob("[a-z]*.npz"):
            files.share(path, self.run.folder / f"{path.stem}-{stage}.npz")
        self.scores[stage] = StageScore.model_validate(files.read_json(folder / "score.json"))
        files.write_json(
            self.run.folder / "scores.json", {name: score.model_dump() for name, score in self.scores.items()}
        )
        self.monitor.advance(f"{stage} scoring", 1, cached=cached)

    def _measure(
        self,
        folder: Path,
        stage: str,
        trained: Trained,
        source_only: Trained | None,
        anchors: Trained | None,
        full: bool,
    ) -> None:
        before = scoring.plain(source_only.model(), self.test, self.compute)[0] if source_only else None
        model = trained.model()
        metrics, arrays = scoring.plain(model, self.test, self.compute)
        robustness, survivors, curve = scoring.attacked(
            model,
            self.test,
            arrays,
            self.settings,
            trained.spec.classes,
            self.compute,
            full=full,
            advance=lambda share: self.monitor.advance(f"{stage} scoring", share),
        )
        certified = certificate.holds(stage, self.settings)
        if certified:
            arrays["radius"] = certificate.radius(torch.from_numpy(arrays["votes"]), trained.spec.classes).numpy()
        files.write_arrays(folder / "stage.npz", arrays | survivors)
        if model.feature_spaces():
            embedded = features.embed(
                model, anchors.member if anchors else None, self.points, self.settings, self.compute
            )
            files.write_arrays(folder / "features.npz", embedded)
        score = StageScore(
            metrics=metrics | robustness,
            model=trained.spec.model,
            members=len(arrays["votes"]),
            attack_images=len(survivors.get("attacked", ())),
            epsilon_curve=curve,
            certified=certified,
            source_only=before,
        )
        files.write_json(folder / "score.json", score.model_dump())
