"""The kind comes from the target's pixels, and the same pixels give the same run in any form."""

import numpy as np
import pytest
from image_sets import as_files, contents, pair_of, write
from PIL import Image
from sklearn.datasets import load_digits, load_sample_images

from rda_core import Experiment
from rda_core.data.load import load_pair, open_domain
from rda_core.planning.defaults import resolve_defaults

COUNT = 120


def built_in(name, count=None):
    domain = open_domain(name)
    rows = np.argsort(domain.digests)[:count]
    found = dict(domain.pictures(rows))
    return np.stack([found[at] for at in range(len(rows))]), domain.labels[rows]


def resized(images, side, mode=None):
    return np.stack([Image.fromarray(image).resize((side, side)).convert(mode) for image in images])


def photographs():
    rng, photos = np.random.default_rng(0), load_sample_images().images
    corners = rng.integers(0, (2, 260, 480), (COUNT, 3))
    return np.stack([photos[which][top : top + 160, left : left + 160] for which, top, left in corners])


def digits():
    return built_in("mnist-5k", COUNT)[0]


def discs():
    y, x = np.mgrid[:32, :32]
    return np.stack([np.hypot(y - 16, x - 15) < radius for radius in np.linspace(6, 14, COUNT)]).astype(np.uint8) * 255


def resolved(source, target, **settings):
    experiment = Experiment(source=source, target=target, **settings)
    return resolve_defaults(experiment, load_pair(experiment))


@pytest.mark.parametrize(
    ("make", "kind", "side", "epsilon"),
    [
        (lambda: resized(photographs(), 32), "photo", 32, 0.031),
        (lambda: resized(photographs(), 28, "L"), "photo", 28, 0.031),
        (photographs, "photo", 160, 0.031),
        (digits, "grey", 28, 0.3),
        (lambda: 255 - resized(digits(), 112), "grey", 64, 0.3),
        (lambda: 200 - digits() // 3, "grey", 28, 0.1),
        (lambda: (load_digits().images[:COUNT] * 255 / 16).astype(np.uint8), "grey", 28, 0.1),
        (discs, "grey", 32, 0.3),
        (lambda: built_in("mnist-5k-colour", COUNT)[0], "colour", 28, 0.031),
        (lambda: resized(built_in("mnist-5k-colour", COUNT)[0], 64), "colour", 64, 0.031),
    ],
)
def test_the_kind_and_its_budget_follow_the_pixels(tmp_path, make, kind, side, epsilon):
    np.savez(tmp_path / "t.npz", x=make())
    np.savez(tmp_path / "s.npz", x=np.arange(8, dtype=np.uint8).repeat(16).reshape(8, 4, 4), y=np.arange(8) % 2)
    settings = resolved(tmp_path / "s.npz", tmp_path / "t.npz")
    assert (settings.kind, settings.image_size, settings.epsilon) == (kind, side, epsilon)


def test_the_setting_overrides_the_kind():
    assert resolved("uci-digits", "uci-digits", kind="photo").model == "dinov2-small"
    assert load_pair(Experiment(source="uci-digits", kind="colour")).source_images.shape[1] == 3


@pytest.mark.parametrize("name", ["uci-digits", pytest.param("mnist-5k-colour", marks=pytest.mark.slow)])
def test_a_built_in_target_gives_the_same_run_as_its_copies(tmp_path, name):
    x, y = built_in(name)
    np.savez(tmp_path / "s.npz", x=digits()[:, ::-1], y=np.arange(COUNT) % 10)
    np.savez(tmp_path / "t.npz", x=x[::-1] / 255, y=y[::-1])
    targets = [name, tmp_path / "t.npz", write(tmp_path / "t.zip", as_files(zip(y, x, strict=True)))]
    first, *others = (contents(pair_of(tmp_path / "s.npz", target)) for target in targets)
    assert others == [first] * 2
    assert len({resolved(tmp_path / "s.npz", target).changed(target="same") for target in targets}) == 1


def test_a_benchmark_with_its_own_split_is_ordered_like_any_other_set(tmp_path, monkeypatch):
    x, y = built_in("mnist-5k", COUNT)
    np.savez(tmp_path / "usps.npz", x_train=x[:39:-1], y_train=y[:39:-1], x_test=x[:40], y_test=y[:40])
    monkeypatch.setenv("RDA_DATA", str(tmp_path))
    labelled = list(zip(y, x, strict=True))
    files = as_files(labelled[40:], "train/{label}/{at}.png") | as_files(labelled[:40], "test/{label}/{at}.png")
    folder = write(tmp_path / "copy", files)
    assert contents(pair_of("usps", "usps")) == contents(pair_of(folder, folder))


def test_the_grey_original_of_a_held_out_coloured_digit_is_not_trained_on():
    for names in (("mnist-5k", "mnist-5k-colour"), ("mnist-5k-colour", "mnist-5k")):
        pair = pair_of(*names)
        assert (len(pair.source_images), len(pair.test_images)) == (3500, 1500)
