"""Relabelling, and robust training on the target."""

import numpy as np
import pytest
import torch
from torch.nn import functional as F

from rda_core import run
from rda_core.attacks.evasion.gradient import cross_entropy
from rda_core.attacks.evasion.tone_steps import curve_of, through_curve
from rda_core.data.load import load_pair
from rda_core.models.weights import ModelSpec
from rda_core.training.augmentation import augment


@pytest.fixture(scope="module")
def defended(tiny):
    return run(
        tiny(model="convnet", adaptation="none", blocks=1, epochs=4, relabel=True, relabel_steps=200).changed(
            robust_training="target-pgd", robust_steps=100, attack_images=24
        )
    )


@pytest.fixture(scope="module")
def digits(tiny):
    pair = load_pair(tiny())
    return torch.tensor(pair.source_images[::2]) / 255, torch.tensor(pair.source_labels[::2])


def test_the_student_does_not_inherit_the_backdoor(defended):
    teacher, student = defended.stages["vote"], defended.stages["relabel"]
    assert teacher["attack_success"] > 0.9
    assert student["attack_success"] < student["attack_success_untriggered"] + 0.03
    assert student["clean_accuracy"] > max(0.85, teacher["clean_accuracy"])


def test_target_pgd_adds_robustness_and_no_backdoor(defended):
    assert defended.metrics["robust_accuracy"] > defended.stages["relabel"]["pgd_accuracy"] + 0.25
    assert defended.metrics["attack_success"] < defended.metrics["attack_success_untriggered"] + 0.03


@pytest.mark.parametrize("patchy", [False, True])
def test_a_steep_curve_hides_no_gradient_and_its_attack_keeps_the_budget(digits, patchy):
    network = ModelSpec("convnet", (1, 28, 28), 10).fresh(0)
    curve, values = curve_of(network), torch.linspace(0, 1, 256, requires_grad=True)
    assert torch.allclose(curve(values), values, atol=1e-7)
    curve.steepness.fill_(40)
    (slopes,) = torch.autograd.grad(curve(values).sum(), values)
    assert (slopes > 0).all() and torch.allclose(curve.slope(values), slopes, rtol=1e-2)
    assert torch.allclose(curve.inverse(curve(values)), values, atol=1e-3)

    images, labels = digits[0][:16], digits[1][:16]
    noise = torch.Generator().manual_seed(0)
    attacked = through_curve(network, images, 0.3, cross_entropy(labels), [0.5] * 3, noise, patchy=patchy)
    assert (attacked - images).abs().max() <= 0.3 + 1e-6 and attacked.min() >= 0 and attacked.max() <= 1
    assert F.cross_entropy(network(attacked), labels) > F.cross_entropy(network(images), labels)


@pytest.mark.parametrize("kind", ["affine", "gentle", "tones", "photo"])
def test_augmentation_draws_only_on_its_own_generator(digits, kind):
    images, state = digits[0][:32].expand(-1, 3, -1, -1), torch.get_rng_state()
    first, again = (augment(images, kind, torch.Generator().manual_seed(0)) for _ in range(2))
    assert torch.equal(first, again) and torch.equal(state, torch.get_rng_state())
    assert first.shape == images.shape and first.min() >= 0 and first.max() <= 1 + 1e-6
    assert np.mean([not torch.equal(new, old) for new, old in zip(first, images, strict=True)]) > 0.5
