import copy

import pytest
import torch
from torch import nn

from rda_core.attacks.evasion import gradient as evasion
from rda_core.attacks.evasion import suite
from rda_core.attacks.evasion.gradient import Ball
from rda_core.models.ensemble import Ensemble
from rda_core.models.layers import PixelConv
from rda_core.models.network import Network


def noise():
    return torch.Generator().manual_seed(0)


def attacks(model, ball):
    named = ["fgsm", "pgd"] if ball.norm == "linf" else ["pgd-l2"]
    return [
        *(lambda x, y, name=name: evasion.perturb(model, x, y, name, ball.epsilon, steps=5) for name in named),
        lambda x, y: evasion.trades(model, x, ball, 3, ball.epsilon, noise()),
        suite.pgd40(model, ball, noise()),
        *suite.stronger(model, ball, 3, noise()),
    ]


@pytest.fixture
def linear():
    """Mid-grey images and a linear model, whose exact robust accuracy has a closed form."""
    torch.manual_seed(0)
    model = nn.Sequential(nn.Flatten(), nn.Linear(16, 3))
    model[1].bias.data = -model[1].weight.data.sum(1) / 2
    images = 0.3 + 0.4 * torch.rand(200, 1, 4, 4)
    return model, images, model(images).argmax(1)


@pytest.mark.parametrize("ball", [Ball(0.0), Ball(0.2), Ball(0.7, "l2")])
def test_attacks_keep_to_the_budget_and_leave_the_model_alone(ball):
    torch.manual_seed(0)
    model = nn.Sequential(nn.Conv2d(1, 2, 3), nn.BatchNorm2d(2), nn.Dropout().eval(), nn.Flatten(), nn.Linear(8, 3))
    before = copy.deepcopy(model)
    images, labels = torch.rand(8, 1, 4, 4).round(), torch.arange(8) % 3
    for attack in attacks(model, ball):
        adversarial = attack(images, labels)
        lengths = (adversarial - images).flatten(1).norm(torch.inf if ball.norm == "linf" else 2, dim=1)
        assert lengths.max() <= ball.epsilon + 1e-6
        assert adversarial.min() >= 0 and adversarial.max() <= 1
    assert [layer.training for layer in model.modules()] == [layer.training for layer in before.modules()]
    assert all(torch.equal(value, before.state_dict()[name]) for name, value in model.state_dict().items())
    assert all(weight.grad is None for weight in model.parameters())


@pytest.mark.parametrize(("ball", "dual"), [(Ball(0.03), 1), (Ball(0.1, "l2"), 2)])
def test_the_suite_finds_the_exact_robust_images_of_a_linear_model(linear, ball, dual):
    model, images, labels = linear
    weight, scores = model[1].weight, model(images)
    worst = (
        scores - scores.gather(1, labels[:, None]) + ball.epsilon * (weight - weight[labels, None]).norm(dual, dim=2)
    )
    exact = worst.amax(1) <= 0
    found = suite.survivors(
        model, images, labels, torch.ones(200, dtype=torch.bool), suite.stronger(model, ball, 3, noise())
    )
    assert 0.1 < exact.float().mean() < 0.9
    assert torch.equal(found, exact)


def test_saturated_logits_do_not_hide_from_pgd(linear):
    model, images, labels = linear
    loud = copy.deepcopy(model)
    for weight in loud.parameters():
        weight.data *= 1e5
    adversarial = suite.pgd40(loud, Ball(0.3), noise())(images, labels)
    assert not evasion.survives(loud, adversarial, labels).any()


@pytest.mark.parametrize("attack", ["fgsm", "pgd", "pgd-l2"])
def test_accuracy_of_a_trained_vote_really_falls(stored, attack):
    model = stored.model("vote")
    images, labels = (part[:40] for part in stored.test_set())
    adversarial = evasion.perturb(model, images, labels, attack, 3.0 if attack == "pgd-l2" else 0.3, steps=5)
    assert evasion.survives(model, adversarial, labels).sum() < evasion.survives(model, images, labels).sum() / 4


def constant(*probabilities):
    member = nn.Linear(1, len(probabilities))
    member.weight.data.zero_()
    member.bias.data = torch.tensor(probabilities).log()
    return Network(nn.Identity(), nn.Identity(), member)


def test_an_ensemble_answers_with_its_vote_not_its_mean():
    unsure, sure = constant(0.3, 0.4, 0.3), constant(0.001, 0.001, 0.998)
    assert Ensemble([unsure, unsure, sure])(torch.ones(1, 1)).argmax() == 1
    assert Ensemble([sure, unsure])(torch.ones(1, 1)).argmax() == 1  # A tie goes to the smaller index.


@pytest.mark.parametrize("recompute", [False, True])
def test_an_attack_on_an_ensemble_reaches_every_member(recompute):
    members = [nn.Linear(3, 2) for _ in range(3)]
    for place, member in enumerate(members):  # Each member reads a pixel of its own.
        member.weight.data = torch.tensor([[1.0], [-1.0]]) * torch.eye(3)[place]
    ensemble = Ensemble([Network(nn.Identity(), nn.Identity(), member) for member in members])
    ensemble._large = recompute
    pixels = torch.zeros(1, 3, requires_grad=True)
    ensemble(pixels)[0, 0].backward()
    assert (pixels.grad > 0).all()


@pytest.mark.parametrize("stride", [1, 2])
@pytest.mark.parametrize(("channels", "padding", "side"), [(1, 0, 28), (3, 2, 32), (1, 2, 18), (1, 2, 28)])
def test_the_tiled_gradient_is_the_plain_one(channels, padding, side, stride):
    layer = PixelConv(channels, 6, 5, stride, padding).double()
    images = torch.rand(2, channels, side, side, dtype=torch.double, requires_grad=True)
    fast, plain = (
        torch.autograd.grad(maps.relu_().square().sum(), [images, layer.weight])
        for maps in (layer(images), nn.Conv2d.forward(layer, images))
    )
    torch.testing.assert_close(fast, plain)


def test_an_adaptive_attack_leaves_only_the_images_that_are_far_from_the_boundary_and_have_stalled():
    images, rows = torch.zeros(3, 1, 2, 2), torch.arange(3)
    rule = suite.AdaptiveSteps(images, Ball(0.1), 50)
    for step in range(21):
        assert rule.hopeful(step, rows).all()
        rule(step, rows, images, torch.tensor([-2.0, -2.0 + 0.01 * step, -0.05]), torch.ones_like(images))
    assert rule.hopeful(21, rows).tolist() == [False, True, True]
