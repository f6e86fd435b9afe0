"""The audit stage: look for backdoors in the source and the target, and prove or dismiss each by a transplant."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from rda_core import catalog
from rda_core.defenses import undefended
from rda_core.defenses.stage import Context, Trained
from rda_core.detection.evidence import Evidence
from rda_core.detection.exhibits import to_arrays
from rda_core.detection.proof import audit_source
from rda_core.detection.target import triggered_in_target
from rda_core.models.network import Network
from rda_core.store import code_hash
from rda_core.store.files import Arrays


@dataclass(frozen=True)
class Audited:
    """What the audit found.

    Attributes:
        found: The arrays of `detection.exhibits`, and `in_target` (M,): which target images carry a trigger.
        baselines: Each further detector's scores (N,), by its name.
        reused: Whether an earlier run had done this audit.
    """

    found: Arrays
    baselines: Arrays
    reused: bool

    @property
    def flagged(self) -> NDArray[np.bool_]:
        """Which source images (N,) carry the trigger of a confirmed backdoor."""
        return self.found["flagged"]


def audit(context: Context) -> Audited:
    """Audit the source and the target with the undefended model, and run the baseline detectors."""
    source, target, suspect = context.data.source, context.data.target, context.earlier["undefended"]
    computed = []

    def read_source() -> Evidence:
        return Evidence.gather(source.images, source.labels, lone_network(suspect), context.compute)

    def twin_without(rows: Tensor) -> Network:
        return lone_network(train_without(context, rows.numpy()))

    def investigate() -> Arrays:
        computed.append(True)
        outcome = audit_source(evidence := read_source(), twin_without)
        backdoors = [finding for finding in outcome.findings if finding.confirmed]
        unlabelled = Evidence.gather(target.images, None, evidence.model, context.compute)
        return to_arrays(outcome) | {"in_target": triggered_in_target(unlabelled, backdoors, outcome.twin).numpy()}

    def baseline(name: str) -> NDArray[np.float32]:
        entry, detector = catalog.entries("detector")[name], catalog.load("detector", name)
        own = catalog.own_settings(entry, context.settings)

        def score() -> Arrays:
            return {"scores": torch.as_tensor(detector(read_source(), **own)).float().numpy(force=True)}

        return context.remember(score, suspect.key, name, own, code_hash.of_entry(entry))["scores"]

    found = context.remember(investigate, suspect.key)
    return Audited(found, {name: baseline(name) for name in context.settings.baselines}, not computed)


def train_without(context: Context, rows: NDArray[np.bool_]) -> Trained:
    """The undefended model's twin, which never sees the source images marked in (N,). It is the cleansed model too."""
    return undefended.train(replace(context, stage="cleanse", data=context.data.without(rows)))


def lone_network(trained: Trained) -> Network:
    (network,) = trained.model().feature_spaces()
    return network
