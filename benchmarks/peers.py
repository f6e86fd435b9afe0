"""Our engine against its peers at equal work. Run it on an idle machine:

    pip install skada skorch adversarial-robustness-toolbox && pip install --no-deps torchattacks
    python -m benchmarks.peers [WORK]...

Every side gets the same network, images and number of steps. The sides take turns, and their results must agree.
With no argument it measures all the work that benchmarks/results/peers.json lacks.
"""

import statistics
import sys
import time
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

import numpy as np
import torch
import torchattacks
from art.attacks.evasion import ProjectedGradientDescent
from art.defences.detector.poison import ActivationDefence, SpectralSignatureDefense
from art.defences.trainer import AdversarialTrainerMadryPGD
from art.estimators.classification import PyTorchClassifier
from numpy.typing import NDArray
from skada.deep import CDAN, DANN
from sklearn.metrics import average_precision_score
from sklearn.neural_network import MLPClassifier
from torch import Tensor, nn

from benchmarks import plain
from benchmarks.plain import BATCH
from benchmarks.tables import Results, Row, write_table
from rda_core import Experiment
from rda_core.attacks.evasion import suite
from rda_core.attacks.evasion.gradient import Ball, survives
from rda_core.data.load import load_pair
from rda_core.defenses.blocks import AdaptRecipe, SourceRecipe, adapt, train_on_source
from rda_core.defenses.refinement import RefineRecipe, refine
from rda_core.detection.clustering import clustering
from rda_core.detection.evidence import Evidence
from rda_core.detection.exhibits import to_arrays
from rda_core.detection.proof import audit_source
from rda_core.detection.spectral import spectral
from rda_core.execution.allocator import keep_freed_memory
from rda_core.models.edges import FEATURES
from rda_core.models.ensemble import tally
from rda_core.models.heads import HeadVote
from rda_core.models.network import Network
from rda_core.models.weights import ModelSpec
from rda_core.planning.defaults import resolve_defaults
from rda_core.training.compute import Compute, has_bf16
from rda_core.training.loop import Job, Samples

ROUNDS = 3
RATE, EPSILON = 1e-3, 0.3
TRAINING_STEPS, ADVERSARIAL_STEPS, ATTACK_STEPS = 200, 100, 5
BLOCKS, BLOCK_STEPS, REFINE_STEPS = 20, 20, 10
ATTACKED, AUDITED = 512, 5000
HEADS, HEAD_EPOCHS = 20, 20
LENET = ModelSpec("lenet", (1, 28, 28), 10)
PRECISIONS = ("float32", "bf16")[: 1 + has_bf16("cpu")]

EXPERIMENT = Experiment(source="mnist", target="usps", model="lenet", augment="none", blocks=1, learning_rate=RATE)
PAIR = load_pair(EXPERIMENT)
SETTINGS = resolve_defaults(EXPERIMENT, PAIR).changed(
    epochs=1, source_epochs=1, weight_decay=0, schedule="drop", warmup=0
)
SOURCE, TARGET = Samples.whole(PAIR.source_images, PAIR.source_labels), Samples.whole(PAIR.target_images)
HELD_OUT = SOURCE.take(slice(-ATTACKED, None))  # No side trains on these.


@dataclass(frozen=True)
class Work:
    """Each side is timed, and what it returns is then scored. Our sides are named after their precision."""

    title: str
    sides: dict[str, Callable[[], Callable[[], float]]]
    tolerance: float


def _job(precision: str, seed: int = 0) -> Job:
    return Job(Compute.choose("cpu", precision, lambda: None), seed)


def _tensors(samples: Samples) -> tuple[Tensor, Tensor]:
    labels = np.zeros(len(samples), np.int64) if samples.labels is None else samples.labels
    return torch.tensor(samples.images[samples.rows]) / 255, torch.tensor(labels)


def _accuracy(*networks: nn.Module) -> Callable[[], float]:
    def score() -> float:
        images, labels = _tensors(HELD_OUT)
        with torch.no_grad():
            votes = torch.stack([network.eval()(images).argmax(1) for network in networks])
        return float((tally(votes, 10).argmax(1) == labels).float().mean())

    return score


def _skada(method: str, source: Samples, target: Samples) -> nn.Module:
    """Its own discriminator ends in a softmax over one output, which passes no gradient, so it is given ours."""
    network, steps = plain.LeNet(), len(source) // BATCH
    build = partial(CDAN, max_features=1024) if method == "cdan" else DANN
    discriminator = plain.Discriminator(1024 if method == "cdan" else 500, steps)
    options = {"optimizer": torch.optim.Adam, "lr": RATE, "batch_size": BATCH, "train_split": None, "verbose": 0}
    learner = build(network, "features", reg=0.5, domain_classifier=discriminator, max_epochs=1, **options)
    images, labels = (torch.cat(both).numpy() for both in zip(_tensors(source), _tensors(target), strict=True))
    learner.fit(images, labels, sample_domain=np.repeat([1, -2], [len(source), len(target)]))
    assert discriminator.step == steps
    return network


def _adapted(method: str, source: Samples, target: Samples, job: Job) -> Network:
    return adapt(LENET.fresh(job.seed), source, target, AdaptRecipe.read(SETTINGS.changed(adaptation=method)), job)


def adaptation(method: str) -> Work:
    source = SOURCE.take(slice(TRAINING_STEPS * BATCH))

    def ours(precision: str) -> Callable[[], float]:
        return _accuracy(_adapted(method, source, TARGET, _job(precision)))

    sides = {precision: partial(ours, precision) for precision in PRECISIONS}
    title = f"{method.upper()}, {TRAINING_STEPS} steps"
    return Work(title, {"SKADA": lambda: _accuracy(_skada(method, source, TARGET)), **sides}, 0.1)


def blocks() -> Work:
    sources = [SOURCE.take(slice(block, BLOCKS * BLOCK_STEPS * BATCH, BLOCKS)) for block in range(BLOCKS)]
    targets = [TARGET.take(slice(block, BLOCKS * 5 * BATCH, BLOCKS)) for block in range(BLOCKS)]
    recipe = RefineRecipe.of(SETTINGS, refinement="im", refine_epochs=REFINE_STEPS / 5)

    def theirs() -> Callable[[], float]:
        networks = [_skada("dann", source, target) for source, target in zip(sources, targets, strict=True)]
        for network, target in zip(networks, targets, strict=True):
            plain.refine(network, _tensors(target)[0], REFINE_STEPS, recipe.refine_rate)
        return _accuracy(*networks)

    def ours(precision: str) -> Callable[[], float]:
        def one(block: int) -> Network:
            job = _job(precision, block)
            return refine(_adapted("dann", sources[block], targets[block], job), targets[block], recipe, job)

        return _accuracy(*_job(precision).compute.each(one, range(BLOCKS)))

    sides = {precision: partial(ours, precision) for precision in PRECISIONS}
    return Work(f"{BLOCKS} blocks: {BLOCK_STEPS} steps of DANN, {REFINE_STEPS} of IM", {"SKADA": theirs, **sides}, 0.05)


def _art(network: nn.Module) -> PyTorchClassifier:
    optimizer = torch.optim.Adam(network.parameters(), RATE)
    return PyTorchClassifier(
        network, nn.CrossEntropyLoss(), LENET.shape, 10, optimizer, clip_values=(0, 1), device_type="cpu"
    )


def _trained(steps: int, precision: str | None = None, **changes: object) -> Network:
    job = Job(Compute.choose("cpu", precision, lambda: None), 0)
    recipe = SourceRecipe.read(SETTINGS.changed(train_attack_steps=ATTACK_STEPS, **changes))
    return train_on_source(LENET.fresh(0), SOURCE.take(slice(steps * BATCH)), recipe, job)


def adversarial_training() -> Work:
    epsilon = 0.1  # So short a training learns nothing at 0.3.

    def theirs() -> Callable[[], float]:
        network, (images, labels) = plain.LeNet(), _tensors(SOURCE.take(slice(ADVERSARIAL_STEPS * BATCH)))
        size = 4 / 3 * epsilon / ATTACK_STEPS
        AdversarialTrainerMadryPGD(_art(network), 1, BATCH, epsilon, size, ATTACK_STEPS).fit(
            images.numpy(), labels.numpy()
        )
        return _accuracy(network)

    def ours(precision: str) -> Callable[[], float]:
        return _accuracy(_trained(ADVERSARIAL_STEPS, precision, robust_training="source-at", train_epsilon=epsilon))

    sides = {precision: partial(ours, precision) for precision in PRECISIONS}
    return Work(
        f"Adversarial training, {ADVERSARIAL_STEPS} steps of PGD-{ATTACK_STEPS}", {"ART": theirs, **sides}, 0.05
    )


def attack(robust: bool) -> Work:
    images, labels = _tensors(HELD_OUT)

    @cache
    def models() -> tuple[Network, nn.Module]:
        network = _trained(700, robust_training="source-at", warmup=0.5) if robust else _trained(300)
        return network, plain.LeNet.like(network)

    def left(attacked: Tensor) -> Callable[[], float]:
        return lambda: float(survives(models()[0], attacked, labels).float().mean())

    def by_torchattacks() -> Callable[[], float]:
        pgd = torchattacks.PGD(models()[1], eps=EPSILON, alpha=0.01, steps=40)
        return left(torch.cat([pgd(*batch) for batch in zip(images.split(128), labels.split(128), strict=True)]))

    def by_art() -> Callable[[], float]:
        pgd = ProjectedGradientDescent(
            _art(models()[1]), np.inf, EPSILON, 0.01, max_iter=40, num_random_init=1, batch_size=128, verbose=False
        )
        return left(torch.tensor(pgd.generate(images.numpy(), labels.numpy())))

    def ours() -> Callable[[], float]:
        def part(rows: slice) -> Tensor:
            pgd = suite.pgd40(models()[0], Ball(EPSILON), torch.Generator().manual_seed(rows.start))
            return pgd(images[rows], labels[rows])

        return left(torch.cat(_job("float32").compute.chunks(part, images)))

    models()
    title = f"PGD-40 on {ATTACKED:,} images, {'robust' if robust else 'undefended'} model"
    return Work(title, {"torchattacks": by_torchattacks, "ART": by_art, "float32": ours}, 0.03)


def detection(whole: bool) -> Work:
    """Each side gets a backdoored model, and is scored by average precision. The `whole` audit trains a twin too."""
    images, labels, poisoned = (
        SOURCE.images[:AUDITED].copy(),
        PAIR.source_labels[:AUDITED].copy(),
        np.arange(AUDITED) % 33 == 0,
    )
    images[poisoned, :, :5, -5:], labels[poisoned] = 255, 9
    samples, job = Samples.whole(images, labels), _job("float32")

    def trained(rows: NDArray[np.bool_]) -> Network:
        return train_on_source(
            LENET.fresh(0), samples.take(rows), SourceRecipe.read(SETTINGS.changed(source_epochs=2)), job
        )

    network = trained(np.ones(AUDITED, bool))
    classifier, pixels, one_hot = _art(plain.LeNet.like(network)), images / np.float32(255), np.eye(10)[labels]

    def ranked(*scores: Any) -> Callable[[], float]:
        return lambda: max(float(average_precision_score(poisoned, np.asarray(each))) for each in scores)

    def theirs() -> Callable[[], float]:
        by_spectrum = SpectralSignatureDefense(classifier, pixels, one_hot, expected_pp_poison=0.2).detect_poison()
        by_cluster = ActivationDefence(classifier, pixels, one_hot).detect_poison(
            nb_clusters=2, nb_dims=10, reduce="PCA"
        )
        return ranked(*(np.logical_not(clean) for _, clean in (by_spectrum, by_cluster)))

    def ours() -> Callable[[], float]:
        evidence = Evidence.gather(images, labels, network, job.compute)
        if whole:
            return ranked(to_arrays(audit_source(evidence, lambda rows: trained(~rows.numpy())))["flagged"])
        return ranked(spectral(evidence), clustering(evidence))

    title = "The same, against our whole audit" if whole else f"Spectral and clustering on {AUDITED:,} images"
    return Work(title, {"ART": theirs, "float32": ours}, 1)


def heads() -> Work:
    job, spec = _job("float32"), ModelSpec("edges", LENET.shape, 10)
    source, held_out = (
        job.encoded(spec.fresh(0), part)
        for part in (
            Samples.whole(SOURCE.images[rows], PAIR.source_labels[rows])
            for rows in (slice(HEADS * 4 * BATCH), HELD_OUT.rows)
        )
    )
    parts = [source.take(slice(block, None, HEADS)) for block in range(HEADS)]
    recipe = SourceRecipe.read(SETTINGS.changed(model="edges", source_epochs=HEAD_EPOCHS, decay_epochs=HEAD_EPOCHS))

    def right(votes: Callable[[], Tensor]) -> Callable[[], float]:
        return lambda: float((tally(votes(), 10).argmax(1).numpy() == held_out.labels).mean())

    def theirs() -> Callable[[], float]:
        with warnings.catch_warnings(action="ignore"):  # They stop before converging, as ours do.
            fitted = [
                MLPClassifier([FEATURES], batch_size=BATCH, max_iter=HEAD_EPOCHS).fit(
                    part.images[part.rows], part.labels
                )
                for part in parts
            ]
        return right(lambda: torch.tensor(np.stack([head.predict(held_out.images) for head in fitted])))

    def ours() -> Callable[[], float]:
        stack: Any = train_on_source(replace(spec, stacked=HEADS).fresh(0), Samples.side_by_side(parts), recipe, job)
        return right(lambda: HeadVote(stack).scores_and_votes(torch.tensor(held_out.images))[1])

    return Work(f"{HEADS} heads, {4 * HEAD_EPOCHS} steps", {"scikit-learn": theirs, "float32": ours}, 0.05)


def race(work: Work) -> Row:
    seconds: dict[str, list[float]] = {name: [] for name in work.sides}
    scores: dict[str, list[float]] = {name: [] for name in work.sides}
    for number in range(ROUNDS):
        for name, side in work.sides.items():
            torch.manual_seed(number)
            start = time.perf_counter()
            score = side()
            seconds[name].append(time.perf_counter() - start)
            scores[name].append(score())
    accuracy = {name: statistics.median(values) for name, values in scores.items()}
    if max(accuracy.values()) - min(accuracy.values()) > work.tolerance:
        raise SystemExit(f"{work.title}: the results disagree: {scores}")
    return {"title": work.title, "seconds": {k: statistics.median(v) for k, v in seconds.items()}, "accuracy": accuracy}


def _line(row: Row) -> Sequence[str]:
    seconds, accuracy = row["seconds"], row["accuracy"]
    peer = min((name for name in seconds if name not in PRECISIONS), key=seconds.get)
    ours = [f"{seconds[p]:.1f} s, {seconds[peer] / seconds[p]:.1f}×" if p in seconds else "–" for p in PRECISIONS]
    agreed = " / ".join(f"{100 * accuracy[name]:.1f}" for name in (peer, *PRECISIONS) if name in accuracy)
    return [row["title"], f"{peer}, {seconds[peer]:.1f} s", *ours, agreed]


WORK: dict[str, Callable[[], Work]] = {
    "dann": partial(adaptation, "dann"),
    "cdan": partial(adaptation, "cdan"),
    "blocks": blocks,
    "pgd": partial(attack, robust=False),
    "pgd-robust": partial(attack, robust=True),
    "adversarial-training": adversarial_training,
    "detectors": partial(detection, whole=False),
    "audit": partial(detection, whole=True),
    "heads": heads,
}

if __name__ == "__main__":
    keep_freed_memory()  # As `rda` does. The peers gain from it too.
    results = Results("peers")
    for name in sys.argv[1:] or WORK:
        results.row(name, lambda: race(WORK[name]()))  # noqa: B023 - called at once
    rows = results.rows()
    header = ["Work", "Fastest peer", *(f"Ours, {precision}" for precision in PRECISIONS), "Quality, in that order"]
    write_table("peers", header, [_line(rows[name]) for name in WORK if name in rows])
