"""Training a stage's models side by side, each kept in the cache as soon as it is finished."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from torch import nn

from rda_core import catalog
from rda_core.evaluation.probe import Answers, Probe
from rda_core.execution.monitor import Monitor
from rda_core.models import weights
from rda_core.models.network import Classifier, Network
from rda_core.store import cache, files
from rda_core.training.compute import Compute, on_threads
from rda_core.training.loop import Job, Recipe
from rda_core.training.randomness import derive


@dataclass(frozen=True)
class Trained:
    """A stage's output, on disk. Only the models in use are in memory."""

    key: str
    spec: weights.ModelSpec
    paths: list[Path]

    def member(self, block: int) -> Network:
        return self.spec.member(self.paths[block])

    def model(self) -> Classifier:
        return self.spec.load(self.paths)


@dataclass(frozen=True)
class Trainer:
    spec: weights.ModelSpec
    compute: Compute
    seed: int
    monitor: Monitor
    probe: Probe

    def train(
        self,
        stage: str,
        recipe: Recipe,
        after: str,
        work: Callable[[int, Job], nn.Module],
        *,
        members: int = 1,
        model: str | None = None,
        span: tuple[float, float] = (0.0, 1.0),
        points: int = 8,
    ) -> Trained:
        """Run `work(block, job)` for each member that the cache lacks.

        `after` is the key of the input, `model` the network if it is not the run's own, `span` the part of the stage
        that this is, and `points` the number of probes for the curves.
        """
        spec = replace(self.spec, model=model or self.spec.model)
        kind = type(recipe).__name__
        machine = (self.compute.device, self.compute.precision, torch.__version__)
        code = (cache.code("training"), _plugin_code(spec.model, recipe))
        key = cache.key(kind, recipe.model_dump(), spec.model, after, self.seed, machine, code)
        paths = [cache.entry(key) / f"{block:04}.safetensors" for block in range(members)]
        share = (span[1] - span[0]) / members

        def log(block: int, fraction: float, answers: Answers, attack: str, epsilon: float) -> None:
            position = round(span[0] + fraction * (span[1] - span[0]), 6)
            self.probe.record(stage, block if members > 1 else None, position, answers, attack, epsilon)

        def one(block: int) -> None:
            history: list[Answers] = []
            reached = 0.0

            def report(fraction: float, current: nn.Module) -> None:
                nonlocal reached
                self.monitor.advance(stage, (fraction - reached) * share)
                reached, due = fraction, int(fraction * points + 1e-9)
                if due > len(history):
                    answers = self.probe.ask(current)
                    while len(history) < due:
                        history.append(answers)
                        log(block, len(history) / points, answers, self.probe.attack, self.probe.epsilon)

            finished = work(block, Job(self.compute, derive(self.seed, kind, block), report))
            report(1.0, finished)
            probed = {"answers": history, "attack": self.probe.attack, "epsilon": self.probe.epsilon}
            files.write_arrays(
                paths[block].with_suffix(".npz"), {name: np.array(value) for name, value in probed.items()}
            )
            weights.save(finished, paths[block])

        missing = []
        for block, path in enumerate(paths):
            if not (path.exists() and path.with_suffix(".npz").exists()):
                missing.append(block)
                continue
            kept = files.read_arrays(path.with_suffix(".npz"))
            for number, answers in enumerate(kept["answers"], 1):
                log(block, number / len(kept["answers"]), answers, str(kept["attack"]), float(kept["epsilon"]))
            self.monitor.advance(stage, share, cached=True)
        if members > 1:
            self.compute.each(one, missing)
        elif missing:
            with on_threads(self.compute.light_threads if self.is_light(spec.model) else torch.get_num_threads()):
                one(0)
        return Trained(key, spec, paths)

    def is_light(self, model: str | None) -> bool:
        """Whether this network, trained alone, leaves half of the cores to other work."""
        return self.compute.device == "cpu" and catalog.model(model).light and max(self.spec.shape[1:]) <= 32


def _plugin_code(model: str, recipe: Recipe) -> str:
    """A user's own method counts as training code too."""
    used = {"model": model, "adaptation": getattr(recipe, "adaptation", "none")}
    return cache.of_files([Path(inspect.getfile(catalog.load(kind, name))) for kind, name in used.items()])
