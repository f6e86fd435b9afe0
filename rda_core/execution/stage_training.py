"""Training a stage's networks side by side, each kept in the cache as soon as it is finished."""

import io
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace

import numpy as np
import torch

from rda_core import catalog
from rda_core.defenses.stage import Context, Trained, Work
from rda_core.evaluation.probe import Answers, Probe
from rda_core.execution.overlap import is_light
from rda_core.models import weights
from rda_core.models.network import Classifier
from rda_core.models.weights import ModelSpec
from rda_core.store import code_hash, files
from rda_core.store.cache import Blob, DiskCache, MemoryCache, contents, key
from rda_core.training.compute import own_global_streams
from rda_core.training.loop import Job, Recipe
from rda_core.training.randomness import derive


@dataclass(frozen=True)
class CachingContext(Context):
    """The context that stages really get.

    Attributes:
        probe: Takes the points of the curves; None for no curves.
        advance: Is told each share of a stage that is done, and whether the cache held it.
    """

    cache: DiskCache | MemoryCache
    probe: Probe | None = None
    advance: Callable[[str, float, bool], None] = lambda stage, share, cached: None

    def train(
        self,
        recipe: Recipe,
        work: Work,
        spec: ModelSpec,
        *,
        after: Sequence[Trained] = (),
        members: int = 1,
        span: tuple[float, float] = (0.0, 1.0),
        points: int = 8,
    ) -> Trained:
        methods = [catalog.model(spec.model), catalog.entries("adaptation")[getattr(recipe, "adaptation", "none")]]
        plugins = [entry for entry in (*methods, catalog.stage(self.stage)) if entry.plugin and entry.path]
        own_settings = [catalog.own_settings(entry, self.settings) for entry in plugins]
        inputs = (recipe.stream, recipe.model_dump(), own_settings, spec.fingerprint(), [each.key for each in after])
        code = [code_hash.of_entry(entry) for entry in (*methods, *plugins)]
        name = self._key([work.__module__], code, inputs, self.probe and self.probe.key)
        robust = bool(getattr(recipe, "robust", None) or hasattr(recipe, "train_epsilon"))
        share, points = (span[1] - span[0]) / members, points if self.probe else 0

        def run(block: int, report: Callable[[float, Classifier], None] = lambda fraction, model: None) -> bytes:
            seed = derive(self.settings.seed, recipe.stream, block)
            # A plugin may draw from the global generators, so it holds them, and starts no thread that waits for them.
            with own_global_streams(seed) if plugins else nullcontext():
                finished = work(block, Job(replace(self.compute, cores=1) if plugins else self.compute, seed, report))
            report(1.0, finished)
            return weights.serialize(finished)

        def log(block: int, curve: files.Arrays, number: int) -> None:
            assert self.probe
            position = round(span[0] + (number + 1) / points * (span[1] - span[0]), 6)
            attack, epsilon = str(curve["attack"]), float(curve["epsilon"])
            self.probe.record(
                self.stage, block if members > 1 else None, position, curve["answers"][number], attack, epsilon
            )

        def from_cache(block: int) -> Blob | None:
            found, curve = (self.cache.find(name, f"{block:04}.{ending}") for ending in ("safetensors", "npz"))
            if found is None or curve is None:
                return None
            arrays = _unpack(curve)
            for number in range(len(arrays["answers"])):
                log(block, arrays, number)
            self.advance(self.stage, share, True)
            return found

        def from_scratch(block: int) -> Blob:
            history: list[Answers] = []
            reached = 0.0

            def curve() -> files.Arrays:
                attack, epsilon = (self.probe.attack, self.probe.epsilon) if self.probe else ("", 0.0)
                return {"answers": np.array(history), "attack": np.array(attack), "epsilon": np.array(epsilon)}

            def report(fraction: float, current: Classifier) -> None:
                nonlocal reached
                self.advance(self.stage, (fraction - reached) * share, False)
                reached, due = fraction, int(fraction * points + 1e-9)
                if self.probe and due > len(history):
                    answers = self.probe.ask(current, catalog.model(spec.model), robust=robust)
                    while len(history) < due:
                        history.append(answers)
                        log(block, curve(), len(history) - 1)

            trained = run(block, report)
            self.cache.keep(name, f"{block:04}.npz", _pack(curve()))
            return self.cache.keep(name, f"{block:04}.safetensors", trained)

        def on_cores[T](each: Callable[[int], T], blocks: list[int]) -> list[T]:
            if members > 1:
                return self.compute.each(each, blocks)
            light = is_light(catalog.model(spec.model), spec.shape, self.compute)
            with self.compute.lightly() if light else nullcontext():
                return [each(block) for block in blocks]

        found = {block: blob for block in range(members) if (blob := from_cache(block))}
        missing = [block for block in range(members) if block not in found]
        found |= dict(zip(missing, on_cores(from_scratch, missing), strict=True))
        repeatable = all(each.repeatable for each in after)
        if plugins and self.settings.partition == "hash" and members > 1:
            # State that a plugin shares between blocks, or randomness that no seed fixes, would void the certificate.
            again = self.remember(lambda: {"same": np.array(on_cores(run, [0]) == [contents(found[0])])}, name)
            repeatable &= bool(again["same"])
        return Trained(
            name,
            replace(spec, stacked=1),
            [found[block] for block in range(members)],
            spec.stacked,
            not missing,
            repeatable,
        )

    def remember(self, make: Callable[[], files.Arrays], *inputs: object) -> files.Arrays:
        stage = catalog.stage(self.stage)
        name = self._key(
            (make.__module__,),
            make.__qualname__,
            inputs,
            bool(stage.path and stage.plugin) and code_hash.of_entry(stage),
        )
        if (found := self.cache.find(name, "arrays.npz")) is None:
            found = self.cache.keep(name, "arrays.npz", _pack(make()))
        return _unpack(found)

    def _key(self, modules: Sequence[str], *inputs: object) -> str:
        machine = (self.compute.device, self.compute.precision, torch.__version__)
        return key(code_hash.of(__name__, *modules), self.data.key, self.settings.seed, machine, inputs)


def _pack(arrays: files.Arrays) -> bytes:
    np.savez(packed := io.BytesIO(), allow_pickle=False, **arrays)
    return packed.getvalue()


def _unpack(blob: Blob) -> files.Arrays:
    return files.read_arrays(io.BytesIO(contents(blob)))
