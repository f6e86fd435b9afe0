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
        blocks = _Blocks(self, name, recipe, work, spec, members, span, points, bool(plugins))

        found = {block: blob for block in range(members) if (blob := blocks.from_cache(block))}
        missing = [block for block in range(members) if block not in found]
        found |= dict(zip(missing, blocks.on_cores(blocks.from_scratch, missing), strict=True))

        def train_again() -> files.Arrays:
            return {"same": np.array(blocks.on_cores(blocks.trained, [0]) == [contents(found[0])])}

        repeatable = all(each.repeatable for each in after)
        if plugins and self.settings.partition == "hash" and members > 1:
            # State that a plugin shares between blocks, or randomness that no seed fixes, would void the certificate.
            repeatable &= bool(self.remember(train_again, name)["same"])
        saved = [found[block] for block in range(members)]
        return Trained(name, replace(spec, stacked=1), saved, spec.stacked, not missing, repeatable)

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


@dataclass(frozen=True)
class _Blocks:
    """The networks of one call to `Context.train`, each with its curve, under the cache key `name`."""

    context: CachingContext
    name: str
    recipe: Recipe
    work: Work
    spec: ModelSpec
    members: int
    span: tuple[float, float]
    points: int
    has_plugins: bool

    def on_cores[T](self, each: Callable[[int], T], blocks: list[int]) -> list[T]:
        """A block to a core, or a lone network on as many as it can use."""
        compute = self.context.compute
        if self.members > 1:
            return compute.each(each, blocks)
        light = is_light(catalog.model(self.spec.model), self.spec.shape, compute)
        with compute.lightly() if light else nullcontext():
            return [each(block) for block in blocks]

    def trained(self, block: int, report: Callable[[float, Classifier], None] = lambda fraction, model: None) -> bytes:
        """A block's weights, without the cache."""
        seed, compute = derive(self.context.settings.seed, self.recipe.stream, block), self.context.compute
        # A plugin may draw from the global generators, so it holds them, and starts no thread that waits for them.
        with own_global_streams(seed) if self.has_plugins else nullcontext():
            finished = self.work(block, Job(replace(compute, cores=1) if self.has_plugins else compute, seed, report))
        report(1.0, finished)
        return weights.serialize(finished)

    def from_cache(self, block: int) -> Blob | None:
        """A block's weights if the cache has them. Its curve then goes into the run as if it had just trained."""
        found, curve = (self.context.cache.find(self.name, f"{block:04}.{end}") for end in ("safetensors", "npz"))
        if found is None or curve is None:
            return None
        arrays = _unpack(curve)
        for number in range(len(arrays["answers"])):
            self._record(block, arrays, number)
        self._advance(1.0, cached=True)
        return found

    def from_scratch(self, block: int) -> Blob:
        """Train a block, with progress and a curve, and keep both it and the curve."""
        probe, history, reached = self.context.probe, list[Answers](), 0.0
        robust = bool(getattr(self.recipe, "robust", None) or hasattr(self.recipe, "train_epsilon"))

        def curve() -> files.Arrays:
            attack, epsilon = (probe.attack, probe.epsilon) if probe else ("", 0.0)
            return {"answers": np.array(history), "attack": np.array(attack), "epsilon": np.array(epsilon)}

        def report(fraction: float, current: Classifier) -> None:
            nonlocal reached
            self._advance(fraction - reached, cached=False)
            reached, due = fraction, int(fraction * self.points + 1e-9)
            if probe and due > len(history):
                answers = probe.ask(current, catalog.model(self.spec.model), robust=robust)
                while len(history) < due:
                    history.append(answers)
                    self._record(block, curve(), len(history) - 1)

        trained = self.trained(block, report)
        self.context.cache.keep(self.name, f"{block:04}.npz", _pack(curve()))
        return self.context.cache.keep(self.name, f"{block:04}.safetensors", trained)

    def _advance(self, of_block: float, *, cached: bool) -> None:
        self.context.advance(self.context.stage, of_block * ((self.span[1] - self.span[0]) / self.members), cached)

    def _record(self, block: int, curve: files.Arrays, number: int) -> None:
        assert self.context.probe
        position = round(self.span[0] + (number + 1) / self.points * (self.span[1] - self.span[0]), 6)
        point = (position, curve["answers"][number], str(curve["attack"]), float(curve["epsilon"]))
        self.context.probe.record(self.context.stage, block if self.members > 1 else None, *point)


def _pack(arrays: files.Arrays) -> bytes:
    np.savez(packed := io.BytesIO(), allow_pickle=False, **arrays)
    return packed.getvalue()


def _unpack(blob: Blob) -> files.Arrays:
    return files.read_arrays(io.BytesIO(contents(blob)))
