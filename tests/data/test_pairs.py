"""Splits, class matching, shapes and the built-in domains."""

import bz2
import json
import urllib.error

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from image_sets import CLASSES, as_files, contents, encoded, pair_of, pictures, write

from rda_core import Experiment, run
from rda_core.attacks.poison.poisoning import apply_trigger, poison
from rda_core.commands.data import data
from rda_core.data import cache, inventory, splits
from rda_core.data.builtin import coloured, toy
from rda_core.data.domain import Domain
from rda_core.data.load import load_pair
from rda_core.errors import LabError
from rda_core.planning.defaults import resolve_defaults


@pytest.fixture
def folder(tmp_path):
    """folder(name, seed, ...) writes class folders."""
    return lambda name, seed, **options: write(tmp_path / name, as_files(pictures(seed, **options)))


@pytest.fixture
def benchmarks(tmp_path, home, monkeypatch):
    """An empty RDA_DATA."""
    monkeypatch.setenv("RDA_DATA", str(tmp_path / "data"))
    (tmp_path / "data").mkdir()
    return tmp_path / "data"


def ten_classes(path, shape, seed=0, **more):
    x, y = np.random.default_rng(seed).integers(0, 256, (30, *shape), np.uint8), np.arange(30) % 10
    np.savez(path, x_train=x[:20], y_train=y[:20], x_test=x[20:], y_test=y[20:], **more)
    return x


def rows(images):
    return {image.tobytes() for image in images}


def test_the_offline_pair():
    pair = load_pair(Experiment())
    assert pair.source_images.shape == (5000, 1, 28, 28) and np.bincount(pair.source_labels).tolist() == [500] * 10
    assert (len(pair.target_images), len(pair.test_images)) == (1258, 539)
    inked = np.argwhere(pair.target_images.any((0, 1)))
    assert (inked.min(0).tolist(), inked.max(0).tolist()) == ([4, 4], [23, 23])
    assert contents(load_pair(Experiment(seed=7))) == contents(pair)


def test_tuning_never_sees_the_test_split():
    standard, tuning = load_pair(Experiment()), load_pair(Experiment(target_split="validation"))
    assert rows(tuning.target_images) | rows(tuning.test_images) == rows(standard.target_images)
    assert len(tuning.test_images) == round(1258 * 0.2)
    assert len(load_pair(Experiment(target_split="half")).test_images) == 899


@pytest.mark.parametrize("split", Experiment.choices("target_split"))
def test_permuting_the_targets_labels_changes_no_image(tmp_path, folder, split):
    images = pictures(1, each=8)
    labels = np.random.default_rng(0).permutation([label for label, _ in images])
    mixed = write(tmp_path / "mixed", as_files(zip(labels, (picture for _, picture in images), strict=True)))
    flat = write(tmp_path / "flat", as_files(images, "{at}.png"))
    targets = (folder("t", 1, each=8), mixed, flat)
    pairs = [pair_of(folder("s", 0), target, target_split=split) for target in targets]
    assert len({(pair.target_images.tobytes(), pair.test_images.tobytes()) for pair in pairs}) == 1
    assert [pair.test_labels is None for pair in pairs] == [False, False, True]


@settings(max_examples=100, derandomize=True, deadline=None, database=None)
@given(
    images=st.lists(st.tuples(st.integers(0, 30), st.integers(0, 30)), min_size=1, max_size=40),
    grouped=st.booleans(),
    split=st.sampled_from(["standard", "half"]),
)
def test_duplicates_and_groups_stay_on_one_side(images, grouped, split):
    digests, groups = np.array(images).T
    none = np.zeros(len(images), int)
    domain = Domain(
        "", (), none, none > 0, digests.astype(np.uint64), "grey", 28, 1.0, None, groups=groups if grouped else None
    )
    train, test = splits.target_rows(domain, split)
    assert sorted([*train, *test]) == list(range(len(images))) and len(train)
    assert not set(digests[train]) & set(digests[test])
    if grouped:
        assert not set(groups[train]) & set(groups[test])
    else:
        assert bool(len(test)) == (len(set(digests)) > 1)


def test_a_lists_group_column_is_kept_together(tmp_path, folder):
    images = pictures(1, each=10)
    text = "file;class;group\n" + "".join(f"{at}.png;{label};p{at % 3}\n" for at, (label, _) in enumerate(images))
    target = write(tmp_path / "t", as_files(images, "{at}.png") | {"l.csv": text.encode()}) / "l.csv"
    groups = [rows(picture.transpose(2, 0, 1) for _, picture in images[start::3]) for start in range(3)]
    assert rows(pair_of(folder("s", 0), target).test_images) in groups


def test_a_source_never_holds_the_targets_test_images(folder):
    pair = pair_of(folder("s", 0), folder("copy", 0))
    assert rows(pair.source_images) == rows(pair.target_images)
    assert pair.notes == ("Source: left out 4 images that the target holds out for testing",)


def test_differing_classes_are_named_and_can_be_resolved(folder):
    source, target = (
        folder("s", 0, classes=("auto", "Cat", "dog", "frog")),
        folder("t", 1, classes=("car", "cat", "DOG")),
    )
    with pytest.raises(LabError, match=r"only the source has auto, frog; only the target has car; .*auto=car"):
        pair_of(source, target)
    assert pair_of(source, target, class_sets="shared").classes == ("Cat", "dog")
    kept = pair_of(source, target, class_sets="source")
    assert kept.classes == ("auto", "Cat", "dog", "frog") and len(kept.target_images) + len(kept.test_images) == 8
    assert pair_of(source, target, class_sets="shared", rename_classes="auto=car").classes == ("car", "Cat", "dog")
    ignored = pair_of(source, target, class_sets="unlabelled")
    assert ignored.test_labels is None and len(ignored.target_images) + len(ignored.test_images) == 12
    merged = pair_of(source, target, rename_classes={"auto": "car", "frog": "dog"})
    assert np.bincount(merged.source_labels).tolist() == [4, 4, 8]
    with pytest.raises(LabError, match="rename_classes: the source has no class bus"):
        pair_of(source, target, rename_classes="bus=car")


def test_labels_from_one_never_match_labels_from_zero_by_position(folder):
    source, target = folder("s", 0, classes="123"), folder("t", 1, classes="012")
    with pytest.raises(LabError, match='"1=0,2=1,3=2" if the numbers are shifted'):
        pair_of(source, target)
    shifted = pair_of(source, target, rename_classes="1=0,2=1,3=2")
    assert contents(shifted) == contents(pair_of(folder("zero", 0, classes="012"), target))


def test_a_toolkits_numbered_list_pairs_with_class_folders(tmp_path, folder):
    files = as_files(pictures(0), "shop/images/{label}/{at}.png")
    text = "".join(f"{name} {2 - at // 4}\n" for at, name in enumerate(files))
    listed = write(tmp_path / "set", files | {"image_list/shop.txt": text.encode()}) / "image_list/shop.txt"
    assert contents(pair_of(listed, folder("t", 1))) == contents(pair_of(folder("s", 0), folder("t", 1)))


@pytest.mark.parametrize(
    ("shape", "kind", "prepared"),
    [
        ((16, 20), "grey", (1, 28, 28)),
        ((32, 32, 3), "colour", (3, 32, 32)),
        ((100, 140, 3), "colour", (3, 64, 64)),
        ((100, 140, 3), "photo", (3, 128, 128)),
        ((32, 32, 3), "grey", (1, 32, 32)),
    ],
)
def test_size_and_channels_follow_the_target(tmp_path, folder, shape, kind, prepared):
    mixed = as_files(pictures(0, shape=(9, 50)), "{label}/g{at}.png") | as_files(pictures(2, shape=(40, 40, 3)))
    pair = pair_of(write(tmp_path / "s", mixed), folder("t", 1, shape=shape), kind=kind)
    assert (pair.kind, pair.source_images.shape, pair.test_images.shape[1:]) == (kind, (24, *prepared), prepared)


def test_unusable_pairs_get_one_line(tmp_path, folder):
    flat = write(tmp_path / "flat", as_files(pictures(), "{at}.png") | {"labels.csv": b""})
    same = write(tmp_path / "same", {f"{at}.png": encoded(pictures()[0][1]) for at in range(5)})
    for source, target, options, message in (
        (flat, flat, {}, "needs labels .* if labels.csv holds them"),
        (folder("s", 0), same, {}, "too few different images"),
        ("mnsit", flat, {}, "did you mean mnist"),
        (folder("s", 0), flat, {"image_size": 8}, "image_size: should be at least 16"),
    ):
        with pytest.raises(LabError, match=message):
            pair_of(source, target, **options)


def test_large_sets_are_mapped_and_poison_leaves_their_files_alone(folder, home, monkeypatch, tiny):
    source, target = folder("s", 0), folder("t", 1)
    expected = contents(pair_of(source, target))
    monkeypatch.setattr(cache, "MAPPED_BYTES", 0)
    pair = pair_of(source, target)
    poisoned = poison(tiny(attack="blended", attack_label=0, poison_ratio=0.5), pair)
    assert isinstance(poisoned.source_images, np.memmap)
    assert (poisoned.source_images != pair.source_images).any((1, 2, 3)).sum() == 6
    assert contents(pair) == contents(pair_of(source, target)) == expected


def test_a_damaged_cache_is_made_again(folder, home):
    source, target = folder("s", 0), folder("t", 1)
    expected = contents(pair_of(source, target))
    for path in (home / "data").glob("*.np[yz]"):
        path.write_bytes(path.read_bytes()[:150])
    assert contents(pair_of(source, target)) == expected


def test_cifar_and_stl_share_nine_classes_by_name(benchmarks):
    cifar = ten_classes(benchmarks / "cifar10.npz", (32, 32, 3)).transpose(0, 3, 1, 2)
    ten_classes(benchmarks / "stl10.npz", (96, 96, 3), seed=1)
    pair = pair_of("cifar10", "stl10")
    assert pair.classes == ("airplane", "bird", "car", "cat", "deer", "dog", "horse", "ship", "truck")
    assert rows(pair.source_images[pair.source_labels == 2]) == rows(cifar[[1, 11]])  # Automobile comes before bird.
    assert sorted(pair.test_labels) == list(range(9)) and pair.test_images.shape == (9, 3, 32, 32)
    assert len(pair_of("stl10", "cifar10").classes) == 9


def test_mnist_m_is_the_difference_of_a_photograph_and_the_digit(benchmarks, monkeypatch):
    digits = ten_classes(benchmarks / "mnist.npz", (28, 28))
    photos = {"BSR/BSDS500/data/images/train/1.png": encoded(np.full((40, 60, 3), (0, 100, 255), np.uint8))}
    served = write(
        benchmarks.parent / "served.tgz", photos | {"BSR/BSDS500/data/images/test/2.png": encoded(digits[0])}
    )
    monkeypatch.setattr(coloured, "urlretrieve", lambda _, path: path.write_bytes(served.read_bytes()[:-60]))
    with pytest.raises(LabError, match=r"cannot download BSDS500 .*put BSR_bsds500\.tgz"):
        pair_of("mnist", "mnist-m")
    monkeypatch.setattr(coloured, "urlretrieve", lambda _, path: path.write_bytes(served.read_bytes()))
    pair = pair_of("mnist", "mnist-m")
    coloured_digits = np.abs(digits[20:, None] - np.array([0, 100, 255])[:, None, None])
    assert np.array_equal(pair.test_images, coloured_digits[pair.test_labels])
    assert rows(pair.source_images) == rows(digits[:20, None].repeat(3, 1))


def test_a_broken_download_keeps_nothing_and_the_next_one_works(benchmarks, monkeypatch):
    def fetch(url, root, filename, md5):
        lines = (f"{label + 1} " + " ".join(f"{at}:{label / 5 - 1}" for at in range(1, 257)) for label in range(10))
        write(
            benchmarks.parent / root,
            {filename: bz2.compress("\n".join(list(lines)[:: 1 + (".t." in filename)]).encode())},
        )

    def break_off(url, root, filename, md5):
        write(benchmarks.parent / root, {filename: b"BZh"})
        raise urllib.error.URLError("connection reset")

    monkeypatch.setattr("torchvision.datasets.usps.download_url", break_off)
    with pytest.raises(LabError, match=r"cannot download usps .*connection reset.*put usps\.npz .* in .*data$"):
        pair_of("uci-digits", "usps")
    assert inventory.stock("usps").state == "downloads"
    monkeypatch.setattr("torchvision.datasets.usps.download_url", fetch)
    pair = pair_of("uci-digits", "usps")
    assert sorted(pair.test_labels) == [0, 2, 4, 6, 8] and pair.target_images.shape == (10, 1, 28, 28)
    assert inventory.stock("usps").state == "present"


@pytest.mark.parametrize(
    "places", [("train.tar", "validation.tar"), ("VisDA-2017", "VisDA-2017"), ("visda/train.tar", "visda")]
)
def test_visda_in_its_official_layout(benchmarks, places):
    with pytest.raises(LabError, match=r"visda/synthetic is not on this machine; put train\.tar"):
        pair_of("visda/synthetic", "visda/real")
    for seed, (place, split) in enumerate(zip(places, ("train", "validation"), strict=True)):
        files = as_files(
            pictures(seed, each=4 + seed, classes=("aeroplane", "bus", "train")), split + "/{label}/{at}.png"
        )
        write(benchmarks / place, files | {f"{split}/image_list.txt": b"aeroplane/0.png 0"})
    pair = pair_of("visda/synthetic", "visda/real", image_size=32)
    assert pair.classes == ("aeroplane", "bus", "train")
    assert (len(pair.source_images), len(pair.target_images) + len(pair.test_images)) == (12, 15)


@pytest.mark.parametrize("place", ["office31.zip", "Office-31", "domain_adaptation_images.tgz"])
def test_office_as_a_folder_or_an_archive(benchmarks, place):
    files = {}
    for seed, name in enumerate(("amazon", "dslr", "webcam")):
        files |= as_files(pictures(seed, 3 + seed, ("back_pack", "bike")), f"all/{name}/images/{{label}}/{{at}}.png")
    write(benchmarks / place, files)
    pair = pair_of("office31/dslr", "office31/webcam", target_split="half")
    assert (pair.classes, len(pair.source_images), len(pair.test_images)) == (("back_pack", "bike"), 8, 5)


def test_the_toys_trigger_moves_a_point_to_the_top_edge():
    settings = Experiment.preset("toy", trigger_place="top-right")
    assert toy.decode(apply_trigger(settings, toy.encode([[0.2, 0.4]]))).tolist() == [[0.2, 1.0]]
    ticks, images = toy.grid(6)
    assert np.allclose(toy.decode(images).reshape(6, 6, 2)[1, 4], [ticks[4], ticks[1]])


def test_the_toy_gets_a_model_that_fits_or_a_message():
    experiment = Experiment(source="toy-source", target="toy-target")
    pair = load_pair(experiment)
    settled = resolve_defaults(experiment, pair)
    assert (settled.model, settled.augment, settled.trigger_size) == ("mlp", "none", 1)
    with pytest.raises(LabError, match="model, relabel: not for the toy"):
        resolve_defaults(experiment.changed(model="lenet5", relabel=True), pair)


def test_rda_data_reports_what_was_read(folder, tmp_path, capsys):
    source = write(folder("s", 0), {"dog/bad.png": b""})
    data(str(source), str(folder("t", 1)), json=True, samples=tmp_path / "samples.png")
    report = json.loads(capsys.readouterr().out)
    assert report["source"]["classes"] == dict.fromkeys(CLASSES, 4) and report["pair"]["test_images"] == 4
    assert report["source"]["skipped"] == [{"file": "dog/bad.png", "reason": "corrupt: the file is empty"}]
    assert (tmp_path / "samples.png").stat().st_size > 1000
    data()
    assert "office31/amazon, office31/webcam, office31/dslr: Get it by hand" in capsys.readouterr().out


def test_a_mapped_set_trains_to_the_same_figures(folder, tmp_path, monkeypatch, tiny):
    experiment = tiny(
        source=folder("s", 0, each=20),
        target=folder("t", 1, each=20),
        relabel=True,
        student="lenet5",
        relabel_steps=10,
        audit=True,
        attack_images=0,
    )
    figures = []
    for mapped_bytes in (0, cache.MAPPED_BYTES):
        monkeypatch.setattr(cache, "MAPPED_BYTES", mapped_bytes)
        monkeypatch.setenv("RDA_HOME", str(tmp_path / str(mapped_bytes)))
        result = run(experiment)
        figures.append((result.stages, result.model()(result.test_set()[0]).tolist()))
    assert figures[0] == figures[1]
