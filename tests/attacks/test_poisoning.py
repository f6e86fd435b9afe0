"""Poisoning attacks against hand-computed values."""

import numpy as np
import pytest

from rda_core import Experiment
from rda_core.attacks.poison.poisoning import apply_trigger, attack_class, has_trigger, poison
from rda_core.attacks.poison.wanet import WaNet
from rda_core.data.pair import Pair
from rda_core.errors import LabError

ATTACKS = [name for name in Experiment.choices("attack") if name != "none"]
BACKDOORS = [name for name in ATTACKS if has_trigger(Experiment(attack=name))]


def settled(**settings):
    return Experiment(**{"attack_label": "b", "trigger_size": 5, "trigger_place": "top-right"} | settings)


def flat(value, shape=(1, 24, 24)):
    return np.full((1, *shape), value, np.uint8)


@pytest.fixture(scope="module")
def pair():
    images = np.random.default_rng(0).integers(0, 200, (700, 1, 16, 16), np.uint8)
    labels = np.arange(700) % 3
    for array in (images, labels):
        array.flags.writeable = False
    return Pair(("a", "b", "c"), images[:600], labels[:600], images[600:650], images[650:], labels[650:], "grey")


@pytest.mark.parametrize("attack", ATTACKS)
def test_the_mask_and_the_edits_tell_the_truth(pair, attack):
    poisoned = poison(settled(attack=attack, poison_ratio=0.1), pair)
    replaced = (poisoned.source_images != pair.source_images).any((1, 2, 3))
    flipped = poisoned.source_labels != pair.source_labels
    assert np.array_equal(poisoned.mask, replaced | flipped)
    assert poisoned.mask.sum() == (20 if attack == "clbd" else 60)
    assert poisoned.edits == 2 * replaced.sum() + (flipped & ~replaced).sum()
    assert poisoned.target_images is pair.target_images


@pytest.mark.parametrize("attack", ATTACKS)
def test_the_seed_and_the_ratio_choose_the_images(pair, attack):
    none, few, again, many, other = (
        poison(settled(attack=attack, poison_ratio=ratio, seed=seed), pair)
        for ratio, seed in ((0, 0), (0.1, 0), (0.1, 0), (0.3, 0), (0.1, 1))
    )
    assert none.edits == 0 and np.array_equal(few.source_images, again.source_images)
    assert many.mask[few.mask].all() and not np.array_equal(few.mask, other.mask)


@pytest.mark.parametrize("attack", BACKDOORS)
@pytest.mark.parametrize("shape", [(1, 16, 16), (3, 33, 33), (3, 224, 224)])
def test_a_trigger_depends_on_the_one_image_alone(attack, shape):
    images = np.random.default_rng(0).integers(0, 256, (3, *shape), np.uint8)
    triggered = apply_trigger(settled(attack=attack), images)
    assert triggered.dtype == np.uint8 and (triggered != images).any((1, 2, 3)).all()
    assert np.array_equal(apply_trigger(settled(attack=attack, seed=5), images[2:]), triggered[2:])


@pytest.mark.parametrize("attack", BACKDOORS)
def test_training_and_testing_use_one_trigger(pair, attack):
    settings = settled(attack=attack, poison_ratio=0.2, target_poison_ratio=0.2)
    poisoned = poison(settings, pair)
    assert (poisoned.source_labels[poisoned.mask] == 1).all()
    assert np.array_equal(
        poisoned.source_images[poisoned.mask], apply_trigger(settings, pair.source_images[poisoned.mask])
    )
    assert (poisoned.target_images == apply_trigger(settings, pair.target_images)).all((1, 2, 3)).sum() == 10


@pytest.mark.parametrize(
    ("place", "top", "left"),
    [("top-left", 0, 0), ("top-right", 0, 19), ("bottom-left", 19, 0), ("bottom-right", 19, 19), ("centre", 9, 9)],
)
def test_the_patchs_place(place, top, left):
    expected = flat(7)
    expected[..., top : top + 5, left : left + 5] = 255
    assert np.array_equal(apply_trigger(settled(trigger_place=place), flat(7)), expected)


def test_the_patch_can_take_all_four_corners():
    expected = flat(255)
    expected[..., 5:19, :] = expected[..., 5:19] = 7
    assert np.array_equal(apply_trigger(settled(trigger_place="corners"), flat(7)), expected)


def test_the_authors_diamond_is_opaque_and_bilinear():
    patch = apply_trigger(settled(trigger_pattern="diamond"), flat(7))[0, 0, :5, -5:]
    assert patch[0].tolist() == [0, 0.4 * 255, 255, 0.4 * 255, 0]
    assert patch[2].tolist() == [255, 0.6 * 255, 0, 0.6 * 255, 255]


def test_blended_keeps_four_fifths_of_the_image():
    dark, light = (apply_trigger(settled(attack="blended"), flat(value)).astype(int) for value in (0, 200))
    assert (light - dark == 160).all() and dark.max() == 51


def test_sig_adds_six_waves():
    assert apply_trigger(settled(attack="sig"), flat(100))[0, 0, 3].tolist() == [100, 140, 100, 60] * 6
    assert apply_trigger(settled(attack="sig", attack_strength=2), flat(200))[0, 0, 0, :4].tolist() == [
        200,
        255,
        200,
        120,
    ]


def test_wanet_moves_pixels_by_its_field():
    settings, ramp = settled(attack="wanet"), np.tile(np.arange(24, dtype=np.uint8) * 10, (1, 1, 24, 1))
    across = WaNet(settings).field(ramp)[1]
    assert 0.5 < np.abs(across).mean() < 1.1
    assert np.abs(apply_trigger(settings, ramp) - (np.arange(24) + across).clip(0, 23) * 10).max() <= 0.5001


@pytest.mark.parametrize(("ratio", "warped", "changed"), [(0.1, 60, 120), (0.8, 480, 600)])
def test_wanets_noise_mode_keeps_labels(pair, ratio, warped, changed):
    settings = settled(attack="wanet", poison_ratio=ratio, noise_mode=True)
    poisoned = poison(settings, pair)
    exact = (poisoned.source_images == apply_trigger(settings, pair.source_images)).all((1, 2, 3))
    assert (exact.sum(), poisoned.mask.sum()) == (warped, changed)
    assert np.array_equal(poisoned.source_labels[~exact], pair.source_labels[~exact])


def test_clbd_crafts_before_the_patch_and_changes_no_label(pair):
    settings = settled(attack="clbd", poison_ratio=0.5)
    poisoned = poison(
        settings, pair, craft=lambda images, labels: images * 0 + labels[:, None, None, None].astype(np.uint8)
    )
    assert np.array_equal(poisoned.source_labels, pair.source_labels) and poisoned.mask.sum() == 100
    assert (poisoned.source_images[poisoned.mask] == apply_trigger(settings, flat(1, (1, 16, 16)))).all()


def test_any_backdoor_can_keep_its_labels(pair):
    poisoned = poison(settled(attack="sig", clean_label=True, poison_ratio=1), pair)
    assert np.array_equal(poisoned.mask, pair.source_labels == 1)


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({}, [[0, 0.5, 0.5], [0.5, 0, 0.5], [0.5, 0.5, 0]]),
        ({"label_noise": "pair"}, [[0, 1, 0], [0, 0, 1], [1, 0, 0]]),
        ({"noise_matrix": "1 0 0; 0.25, 0.75, 0\n0 1 0"}, [[1, 0, 0], [0.25, 0.75, 0], [0, 1, 0]]),
        ({"noise_matrix": [[0, 0, 1], [0, 1, 0], [1, 0, 0]]}, [[0, 0, 1], [0, 1, 0], [1, 0, 0]]),
    ],
)
def test_label_noise_follows_its_matrix(pair, settings, expected):
    labels = poison(settled(attack="label-noise", poison_ratio=1, **settings), pair).source_labels
    seen = np.bincount(3 * pair.source_labels + labels, minlength=9).reshape(3, 3) / 200
    assert np.allclose(seen, expected, atol=0.1) and np.array_equal(seen == 0, np.equal(expected, 0))


def test_feature_noise(pair):
    def spoilt(kind, **more):
        return poison(settled(attack="feature-noise", poison_ratio=1, feature_noise=kind, **more), pair).source_images

    assert np.isclose((spoilt("salt-pepper") == 255).mean(), 0.1, atol=0.005)
    assert np.isclose((spoilt("gaussian", attack_strength=0.1) - pair.source_images.astype(int)).std(), 7.65, atol=0.2)
    blurred = spoilt("blur")
    assert blurred.std() < pair.source_images.std() / 3
    assert np.allclose(blurred.mean((1, 2, 3)), pair.source_images.mean((1, 2, 3)), atol=0.2)


def test_a_class_name_wins_over_an_index():
    assert attack_class(settled(attack_label=1), ("1", "2", "3")) == 0
    assert attack_class(settled(attack_label=1), ("a", "b")) == 1
    assert attack_class(settled(attack="label-noise"), ("a", "b")) is None


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"attack_label": "z"}, r"attack_label: 'z' is neither a class \(a, b, c\)"),
        ({"attack_label": -1}, "attack_label: -1"),
        ({"trigger_size": 17}, "trigger_size: 17 does not fit"),
        ({"attack": "label-noise", "noise_matrix": "0 1; 1 0"}, "needs 3 rows of 3"),
        ({"attack": "label-noise", "noise_matrix": "1 0 0; 0 nan 0; 0 0 1"}, "row 2"),
        ({"attack": "label-noise", "noise_matrix": "1 0 0; 0 x 0; 0 0 1"}, "noise_matrix: .*'x'"),
        ({"attack": "none", "target_poison_ratio": 0.1}, "target_poison_ratio: .* no trigger"),
    ],
)
def test_a_setting_that_cannot_work_is_named(pair, settings, message):
    with pytest.raises(LabError, match=message):
        poison(settled(**settings), pair)
