"""Every loss against a value worked out by hand."""

from dataclasses import replace
from math import exp, log, sqrt

import numpy as np
import pytest
import torch
from torch import tensor

from rda_core.adaptation import adda, base, cdan, dann, srdc
from rda_core.attacks.evasion.gradient import divergence
from rda_core.defenses import curda, refinement
from rda_core.models.network import Outputs
from rda_core.training.compute import Compute
from rda_core.training.loop import Job, Optimization, Samples, Step, rate_factor


def logits(*rows):
    return tensor(rows).log()


def entropy(*shares):
    return -sum(share * log(share) for share in shares)


def task(width=2, classes=2, reversal="progress"):
    samples = Samples.whole(np.zeros((4, 1, 1, 1), np.uint8), np.zeros(4, np.int64))
    return base.Task(None, samples, samples, Job(Compute(), 0), width, width, classes, 2, reversal)


def seen(source, source_logits, labels, target, target_logits):
    sides = Outputs(source, source, source_logits), Outputs(target, target, target_logits)
    return base.StepOutputs(sides[0], tensor(labels), sides[1], torch.arange(len(target)))


def first_coordinate():
    judge = torch.nn.Sequential(torch.nn.Linear(2, 1, bias=False), torch.nn.Flatten(0))
    judge[0].weight.data = tensor([[1.0, 0.0]])
    return judge


def test_ramp():
    assert [base.ramp(0), base.ramp(0.1)] == pytest.approx([0, 2 / (1 + exp(-1)) - 1])


def test_domain_loss_counts_each_domain_for_half():
    judged = tensor([log(3), 0.0, log(3)])  # Probabilities of "source": 3/4, 1/2 and 3/4.
    assert dann.domain_loss(judged, 1) == pytest.approx((-log(3 / 4) + (log(2) + log(4)) / 2) / 2)
    weighted = dann.domain_loss(judged, 1, tensor([5.0, 1.0, 3.0]))
    assert weighted == pytest.approx((-log(3 / 4) + log(2) / 4 + 3 * log(4) / 4) / 2)


@pytest.mark.parametrize(
    ("reversal", "step", "weight"),
    [("progress", Step(1, 10, 5), 2 / (1 + exp(-1)) - 1), ("steps", Step(2005, 9999, 5), 2 / (1 + exp(-2)) - 1)],
)
def test_dann_pushes_features_against_the_discriminator(reversal, step, weight):
    method = dann.DANN(task(reversal=reversal))
    method.discriminator = first_coordinate()
    target = torch.zeros(1, 2, requires_grad=True)
    loss = method.loss(seen(torch.zeros(1, 2), logits([0.8, 0.2]), [0], target, torch.zeros(1, 2)), step)
    loss.backward()
    assert loss.item() == pytest.approx(-log(0.8) + log(2))
    assert target.grad[0].tolist() == pytest.approx([-weight / 4, 0])


def test_the_voting_papers_dann_waits_for_an_epoch():
    batch = seen(torch.zeros(1, 2), logits([0.8, 0.2]), [0], torch.zeros(1, 2), torch.zeros(1, 2))
    assert dann.DANN(task(reversal="steps")).loss(batch, Step(4, 10, 5)) == pytest.approx(-log(0.8))


def test_cdan_conditions_on_the_prediction():
    assert cdan.outer_product(tensor([[1.0, 2.0]]), tensor([[0.25, 0.75]])).tolist() == [[0.25, 0.5, 0.75, 1.5]]
    assert cdan.certainty(tensor([[0.5, 0.5], [1.0, 0.0]])).tolist() == pytest.approx([1.5, 2])
    assert [cdan.CDAN(task(width, 8)).joint_width() for width in (512, 513)] == [4096, 1024]


def test_adda_gives_each_player_only_its_own_gradient():
    method = adda.ADDA(task())
    method.discriminator = first_coordinate()
    target = tensor([[log(3), 0.0]], requires_grad=True)
    loss = method.loss(seen(torch.zeros(1, 2), None, [0], target, None), Step(0, 1, 1))
    loss.backward()
    assert loss.item() == pytest.approx((log(2) + log(4)) / 2 - log(3 / 4))
    assert target.grad[0].tolist() == pytest.approx([-1 / 4, 0])
    assert method.discriminator[0].weight.grad[0].tolist() == pytest.approx([3 / 4 * log(3) / 2, 0])


def test_srdc_pieces():
    assert srdc.closeness(tensor([[0.0, 0.0]]), tensor([[1.0, 0.0], [0.0, 2.0]]))[0].tolist() == pytest.approx(
        [0.5, 0.2]
    )
    raw = [0.5 / sqrt(1.4), 0.5 / sqrt(0.6)]
    assert srdc.auxiliary(tensor([[0.5, 0.5], [0.9, 0.1]]))[0].tolist() == pytest.approx([x / sum(raw) for x in raw])
    centroids = srdc.kmeans(tensor([[0.0], [2.0], [9.0]]), tensor([[0.0], [3.0], [99.0]]))
    assert centroids.flatten().tolist() == [1, 9, 99]


@pytest.mark.parametrize(("number", "weight"), [(0, 0), (1, 0), (2, 2 / (1 + exp(-2)) - 1), (3, 2 / (1 + exp(-2)) - 1)])
def test_srdc_adds_all_its_terms_with_a_weight_set_once_an_epoch(number, weight):
    method = srdc.SRDC(task())
    for centroids in method.centroids:
        centroids.data = tensor([[1.0, 0.0], [0.0, 0.0]])
    point = tensor([[1.0, 0.0]])  # Its closeness is 1 and 1/2. In a batch of one, q ∝ √P.
    loss = method.loss(seen(point, logits([0.8, 0.2]), [0], point, logits([0.36, 0.64])), Step(number, 10, 2))
    near, aim = 1 / (1 + exp(-0.5)), 1 / (1 + exp(-0.25))
    on_layer = -aim * log(near) - (1 - aim) * log(1 - near) - log(near)
    structure = -3 / 7 * log(0.36) - 4 / 7 * log(0.64) + 2 * on_layer
    assert loss.item() == pytest.approx(-log(0.8) + weight * structure)


@pytest.mark.parametrize(("total", "start"), [(100_000, 500), (4000, 800), (100, 890)])
def test_srdc_epochs_pass_over_the_larger_domain_and_shrink_in_a_short_run(total, start):
    larger = Samples.whole(np.zeros((1000, 1, 1, 1), np.uint8))
    assert srdc.SRDC(replace(task(), target=larger)).epoch_start(Step(899, total, 2)) == start


@pytest.mark.parametrize(
    ("number", "centroids"), [(0, [(0 + 50) / 2, (200 + 180) / 2]), (2, [(0 + 180) / 2, (200 + 50) / 2])]
)
def test_srdc_restarts_kmeans_from_the_source_and_then_from_its_predictions(number, centroids):
    class Contrary(torch.nn.Module):
        def outputs(self, images):
            values = 255 * images.flatten(1)
            return Outputs(values, values, torch.cat([values - 100, 100 - values], 1))

    def samples(values, labels=None):
        return Samples.whole(np.array(values, np.uint8).reshape(-1, 1, 1, 1), labels)

    sides = {"source": samples([0, 200], np.array([0, 1])), "target": samples([40, 60, 170, 190])}
    method = srdc.SRDC(replace(task(width=1), network=Contrary(), **sides))
    method.prepare(Step(number, 10, 2))
    assert method.centroids[1].flatten().tolist() == pytest.approx(centroids)


def test_srdc_sharpens_balanced_predictions():
    method = srdc.SRDC(task())
    generator_logits = logits([0.7, 0.3], [0.3, 0.7]).requires_grad_()
    method.loss(
        seen(torch.ones(1, 2), torch.zeros(1, 2), [0], torch.ones(2, 2), generator_logits), Step(5, 10, 2)
    ).backward()
    assert generator_logits.grad[0, 0] < -0.01 and generator_logits.grad[1, 1] < -0.01


def test_information_loss():
    expected = (entropy(0.9, 0.1) + entropy(0.3, 0.7)) / 2 - entropy(0.6, 0.4)
    assert refinement.information_loss(logits([0.9, 0.1], [0.3, 0.7])) == pytest.approx(expected)
    assert refinement.information_loss(tensor([[900.0, 0], [0, 900.0]])) == pytest.approx(-log(2))


def test_centroids_correct_a_label_and_skip_empty_classes():
    features = tensor([[1.0, 0], [9, 1], [0, 1], [1, 9], [1, 0.1]])
    generator_logits = logits(*[[0.8, 0.1, 0.1]] * 2, *[[0.1, 0.8, 0.1]] * 2, [0.3, 0.36, 0.34])
    assert refinement.centroid_labels(features, generator_logits).tolist() == [0, 0, 1, 1, 0]


def test_contrastive_averages_each_kind_of_pair_apart():
    points, labels = tensor([[0.0], [2.0], [3.0]]), tensor([0, 0, 1])
    loss = curda.contrastive(points, labels, points, labels, 2.5, ~torch.eye(3, dtype=torch.bool))
    assert loss == pytest.approx(2**2 / 2 + (0 + 1.5**2) / 2 / 2)


def test_anchors_count_only_confident_images():
    anchors, labels = tensor([[0.0], [5.0]]), tensor([0, 1])
    clean, adversarial = tensor([[1.0], [70.0]], requires_grad=True), tensor([[2.0], [80.0]])
    generator_logits = logits([0.95, 0.05], [0.4, 0.6])
    loss = curda.source_anchored(anchors, labels, [clean, adversarial], generator_logits, 0.9, 6)
    assert loss.item() == pytest.approx((1 + 2**2) / 2 + (2**2 + 3**2) / 2)
    nothing = curda.source_anchored(anchors, labels, [clean, adversarial], generator_logits, 0.99, 6)
    nothing.backward()
    assert nothing == 0 and not clean.grad.any()


def test_trades_term_is_added_and_finite():
    terms = curda.TargetTerms(
        train_epsilon=0,
        train_attack_steps=1,
        warmup=0.5,
        anchor_weight=0.1,
        trades_weight=2,
        margin=1,
        pseudo_threshold=0,
        switch_epoch=2,
    )
    point = tensor([[3.0]])
    clean, adversarial = Outputs(point, point, logits([0.5, 0.5])), Outputs(point, point, logits([0.8, 0.2]))
    anchors = tensor([[0.0]], requires_grad=True)
    for number, strength in ((1, 0.2), (9, 1)):
        loss = terms.loss(anchors, tensor([0]), clean, adversarial, logits([0.9, 0.1]), Step(number, 10, 5))
        assert loss == pytest.approx(strength * 0.1 * 9 + 2 * (0.5 * log(0.5 / 0.8) + 0.5 * log(0.5 / 0.2)))
        assert not loss.requires_grad  # The target moves to the anchors, never the other way.
    assert divergence(tensor([[900.0, 0]]), tensor([[0, 900.0]])) == pytest.approx(900)


@pytest.mark.parametrize(
    ("channels", "epsilon", "steps", "warmup", "number", "expected"),
    [
        (1, 0.3, 40, 0, 0, (0.3, 40, 0.01)),  # The paper's attacks.
        (3, 0.031, 40, 0, 0, (0.031, 40, 0.007)),
        (1, 0.3, 4, 0.5, 0, (0, 0, 0)),
        (1, 0.3, 4, 0.5, 25, (0.15, 2, 0.1125)),
        (1, 0.3, 4, 0.5, 80, (0.3, 4, 0.1125)),
    ],
)
def test_the_training_attacks_schedule(channels, epsilon, steps, warmup, number, expected):
    adversary = curda.Adversary(train_epsilon=epsilon, train_attack_steps=steps, warmup=warmup)
    ball, *rest = adversary.plan(torch.zeros(1, channels, 2, 2), Step(number, 100, 10))
    assert (ball.epsilon, *rest) == pytest.approx(expected)


@pytest.mark.parametrize(("switch_epoch", "step", "sign"), [(2, 9, -1), (2, 10, 1), (None, 99, -1)])
def test_the_label_generator_switches_after_tau(switch_epoch, step, sign):
    terms = curda.TargetTerms.model_construct(switch_epoch=switch_epoch)
    adapted, frozen = torch.nn.Identity(), torch.nn.Threshold(9, -1)
    assert terms.generator_logits(adapted, frozen, torch.ones(1), Step(step, 100, 5)) == sign


@pytest.mark.parametrize(
    ("schedule", "number", "factor"),
    [
        ("halving", 499, 1),
        ("halving", 1000, 0.25),
        ("drop", 499, 1),
        ("drop", 500, 0.1),
        ("annealed", 1000, 2**-0.75),
        ("cosine", 1000, 0.5),
    ],
)
def test_schedules(schedule, number, factor):
    optimization = Optimization(optimizer="sgd", learning_rate=1, schedule=schedule, decay_epochs=5)
    assert rate_factor(optimization, Step(number, 2000, 100)) == pytest.approx(factor)
