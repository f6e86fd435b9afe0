"""Partitions, the vote, metrics, and the training of one block."""

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from rda_core import Experiment, LabError, catalog
from rda_core.data.load import load_pair
from rda_core.defenses import partition
from rda_core.defenses.blocks import AdaptRecipe, SourceRecipe, adapt, train_on_source
from rda_core.defenses.curda import TargetTerms
from rda_core.defenses.refinement import RefineRecipe, refine
from rda_core.evaluation.metrics import Predictions, TestSet, measure
from rda_core.models.edges import Edges
from rda_core.models.ensemble import tally
from rda_core.models.layers import Dropout
from rda_core.models.resnet import ResNet, enlarging_resnet18
from rda_core.models.weights import ModelSpec
from rda_core.planning.defaults import resolve_defaults
from rda_core.training.compute import Compute
from rda_core.training.loop import Job, Samples

quick = settings(max_examples=30, derandomize=True, deadline=None, database=None)
JOB = Job(Compute(), 0)


@quick
@given(st.integers(1, 300), st.integers(1, 40), st.integers(0, 99))
def test_even_blocks_hold_each_image_once(count, blocks, seed):
    parts = partition.even(count, blocks, seed, "source")
    assert sorted(np.concatenate(parts)) == list(range(count))
    assert len(parts) == blocks and max(map(len, parts)) - min(map(len, parts)) <= 1


@quick
@given(st.integers(1, 60), st.integers(1, 20), st.integers(0, 99))
def test_hashed_blocks_ignore_the_order_of_the_source(count, blocks, seed):
    random = np.random.default_rng(seed)
    images, labels = random.integers(3, size=(count, 1, 1, 2), dtype=np.uint8), random.integers(3, size=count)

    def contents(order):
        parts = partition.hashed(Samples.whole(images[order], labels[order]), blocks, seed)
        assert len(parts) == blocks and sorted(np.concatenate(parts)) == list(range(count))
        return [(images[order][part].tolist(), labels[order][part].tolist()) for part in parts]

    assert contents(np.arange(count)) == contents(random.permutation(count))


@quick
@given(st.lists(st.integers(0, 3), min_size=1, max_size=12))
def test_the_vote_goes_to_the_smallest_of_the_commonest_classes(votes):
    assert tally(torch.tensor(votes)[:, None], 4).argmax() == max(
        range(4), key=lambda label: (votes.count(label), -label)
    )


def test_metrics_by_hand():
    test = TestSet(None, np.array([0, 1, 1, 0, 2]), None, attack_class=2)
    assert measure(Predictions(test, np.array([0, 1, 2, 0, 2]), np.array([2, 2, 2, 0, 2]))) == {
        "clean_accuracy": 4 / 5,
        "poison_accuracy": 2 / 5,
        "attack_success": 3 / 4,
        "attack_success_untriggered": 1 / 4,
        "attack_success_all": 4 / 5,
        "pgd_accuracy": None,
        "robust_accuracy": None,
    }


def test_dropout_keeps_the_mean_and_follows_its_generator():
    layer, masks = Dropout(0.25), []
    for _ in range(2):
        layer.generator = torch.Generator().manual_seed(1)
        masks.append(layer(torch.ones(101, 99)))
    assert torch.equal(*masks)
    assert [(masks[0] == 0).float().mean(), masks[0].mean()] == pytest.approx([0.25, 1], abs=0.02)


@pytest.fixture(scope="module")
def pair():
    return load_pair(Experiment())


def trained(pair, count, network=None, **changes):
    chosen = resolve_defaults(Experiment(**{"model": "lenet5", "augment": "none", "epochs": 1} | changes), pair)
    rows = np.random.default_rng(0).permutation(len(pair.source_images))[:count]
    source, target = (
        Samples.whole(pair.source_images, pair.source_labels).take(rows),
        Samples.whole(pair.target_images[:count]),
    )
    network = network or ModelSpec(chosen.model, (1, 28, 28), 10).fresh(0)
    recipe = AdaptRecipe.read(chosen)
    if recipe.method.source_first or recipe.robust:
        train_on_source(network, source, SourceRecipe.read(chosen), JOB)
    adapt(network, source, target, recipe, JOB)
    return refine(network, target, RefineRecipe.of(chosen), JOB) if chosen.refinement != "none" else network


def flat(network):
    return torch.cat([weight.flatten() for weight in network.parameters()])


@pytest.mark.parametrize("adaptation", catalog.entries("adaptation"))
def test_every_method_crosses_a_gap_that_the_source_alone_cannot(pair, adaptation):
    """Two clouds of features. In the target both have moved, so that one lies on the source's boundary."""
    rng, labels = np.random.default_rng(0), np.arange(512) % 2
    source, target = np.zeros((2, 512, Edges.width), np.float32)
    source[:, :4], target[:, :4] = rng.normal(0, 0.3, (2, 512, 4))
    source[:, 0] += 2 * labels - 1
    target[:, 0] += 2 * labels
    target[:, 4:8] = 1
    settings = {"model": "edges", "adaptation": adaptation, "epochs": 25, "source_epochs": 3, "adaptation_rate": 0.003}
    chosen = resolve_defaults(Experiment(**settings), pair)
    network, recipe = ModelSpec("edges", (1, 28, 28), 2).fresh(0), AdaptRecipe.read(chosen)
    if recipe.method.source_first:
        train_on_source(network, Samples.whole(source, labels), SourceRecipe.read(chosen), JOB)
    adapt(network, Samples.whole(source, labels), Samples.whole(target), recipe, JOB)
    accuracy = (network(torch.tensor(target)).argmax(1).numpy() == labels).mean()
    assert accuracy < 0.85 if adaptation == "none" else accuracy > 0.95


@pytest.mark.parametrize("adaptation", catalog.entries("adaptation"))
@pytest.mark.parametrize("robust_training", ["none", "curda"])
@pytest.mark.parametrize("count", [1, 5])
def test_tiny_blocks_and_a_last_batch_of_one(pair, adaptation, robust_training, count):
    network = trained(
        pair, count, adaptation=adaptation, robust_training=robust_training, batch_size=4, train_attack_steps=1
    )
    assert flat(network).isfinite().all()
    assert not torch.equal(flat(network), flat(ModelSpec("lenet5", (1, 28, 28), 10).fresh(0)))


def test_batch_norm_survives_a_block_of_one_image(pair):
    network = trained(pair, 1, ResNet("resnet18", 10), refinement="im+pl", refine_epochs=1)
    assert flat(network).isfinite().all()


@pytest.mark.parametrize(
    "ablation",
    [
        {"contrast_weight": 0},
        {"anchor_weight": 0},
        {"trades_weight": 0},
        {"switch_generator": False},
        {"margin": 1},
        {"pseudo_threshold": 1},
        {"robust_training": "source-at"},
        {"robust_training": "source-target-at"},
    ],
)
def test_each_ablation_changes_curda(pair, ablation):
    whole = {"adaptation": "adda", "robust_training": "curda", "batch_size": 8, "train_attack_steps": 1}
    whole |= {"pseudo_threshold": 0, "adaptation_rate": 0.05}
    assert not torch.equal(flat(trained(pair, 48, **whole)), flat(trained(pair, 48, **whole | ablation)))


@pytest.mark.parametrize(("adaptation", "moving"), [("adda", False), ("srdc", True)])
def test_only_adda_takes_its_anchors_from_a_frozen_model(pair, monkeypatch, adaptation, moving):
    seen, loss = [], TargetTerms.loss

    def spy(terms, anchors, *rest):
        seen.append(anchors[0].detach())
        return loss(terms, anchors, *rest)

    monkeypatch.setattr(TargetTerms, "loss", spy)
    trained(pair, 1, adaptation=adaptation, robust_training="curda", train_epsilon=0, augment="none", epochs=3)
    assert torch.equal(seen[0], seen[-1]) != moving


@pytest.mark.parametrize("optimizer", Experiment.choices("optimizer"))
def test_a_discriminator_may_join_after_the_first_epoch(pair, optimizer):
    late = {"optimizer": optimizer, "reversal": "steps", "batch_size": 4, "epochs": 3}
    assert not torch.equal(flat(trained(pair, 8, **late)), flat(trained(pair, 8, **late, adaptation="none")))


def test_a_diverging_loss_is_reported(pair):
    with pytest.raises(LabError, match="NaN"):
        trained(pair, 640, optimizer="sgd", learning_rate=10, weight_decay=1, batch_size=4)


@pytest.mark.parametrize(("side", "seen"), [(32, 96), (128, 128)])
def test_the_photo_student_enlarges_only_small_images(side, seen):
    prepare = enlarging_resnet18((3, side, side), 4).body[0]
    assert prepare(torch.rand(1, 3, side, side)).shape == (1, 3, seen, seen)
