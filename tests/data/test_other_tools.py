"""Labels and images as other tools write them."""

import numpy as np
import pytest
from PIL import Image

from rda_core import LabError
from rda_core.data import classes, cleaned
from rda_core.data.load import load_unlabelled, open_domain
from rda_core.data.readers import decode
from tests.image_sets import as_files, contents, encoded, pair_of, pictures, write

IMAGES = pictures(classes=("café", "dog", "y"))
LABELS = [label for label, _ in IMAGES]


def listed(folder, title, row, pattern="{at}.png", name="labels.csv", encoding="utf-8", more=frozendict()):
    lines = [title] * bool(title) + [row(at, label) for at, label in enumerate(LABELS)]
    return str(write(folder, as_files(IMAGES, pattern) | {name: "\r\n".join(lines).encode(encoding), **more}) / name)


def plain(at, label):
    return f"{at}.png,{label}"


def bare(at, label):
    return f"{at},{label}"


def one_hot(at, label):
    return f"{at}.png," + ",".join(str(int(label == name)) for name in ("café", "dog", "y"))


def saved(path, **arrays):
    np.savez(path, **arrays)
    return str(path)


@pytest.mark.parametrize("container", ["set", "set.zip"])
@pytest.mark.parametrize(
    ("title", "row", "options"),
    [
        ("id,label", bare, {}),
        ("", bare, {"pattern": "images/{at}.png"}),
        ("label;id", lambda at, label: f"{label};{at}", {"pattern": "train/{at:04}.png"}),
        (
            "id,label",
            bare,
            {"pattern": "train/{at}.png", "name": "trainLabels.csv", "more": as_files(pictures(1), "test/{at}.png")},
        ),
        ("file,label", plain, {"pattern": "data/{at}.png"}),
        ("file,café,dog,y", one_hot, {}),
        (
            "",
            lambda at, label: f"{at}.png\t{label}\t0\t3\t20\t27",
            {"pattern": "images/{at}.png", "name": "val_annotations.txt"},
        ),
        ("file,label", plain, {"encoding": "cp1252"}),
        ("file\tlabel", lambda at, label: f"{at}.png\t{label}", {"encoding": "utf-16"}),
    ],
)
def test_a_list_gives_what_class_folders_give(title, row, options, container, tmp_path):
    folders, path = write(tmp_path / "clean", as_files(IMAGES)), listed(tmp_path / container, title, row, **options)
    assert contents(pair_of(path, path)) == contents(pair_of(folders, folders))


@pytest.mark.parametrize("label", ["猫", "€5", "ação"])
def test_unicode_is_never_taken_for_a_windows_code_page(label, tmp_path):
    path = listed(tmp_path, "", lambda at, _: f"{at}.png,{label}")
    assert open_domain(path).classes == (label,)


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252", "utf-8-sig"])
def test_a_cleaned_list_keeps_its_encoding(encoding, tmp_path):
    path = listed(tmp_path / "set", "file,label", plain, encoding=encoding)
    cleaned.write(path, open_domain(path), np.array([1]), tmp_path / "copy")
    wanted = (tmp_path / "set/labels.csv").read_bytes().decode(encoding).replace("\r\n1.png,café", "")
    assert (tmp_path / "copy/labels.csv").read_bytes() == wanted.encode(encoding)


@pytest.mark.parametrize(
    ("title", "row", "options", "message"),
    [
        ("", lambda at, label: plain(at % 11, label), {}, "lines 1 and 12: 0.png is both café and y"),
        ("file,a,b", lambda at, _: f"{at}.png,1,{int(at == 2)}", {}, "line 4: 2.png is marked as a and b"),
        ("file,label,split", lambda at, label: f"{plain(at, label)},{at % 3}", {}, "splits 0, 1, 2 .* write train"),
        ("file,label,split", lambda at, label: f"{plain(at, label)},{int(at > 2)}", {}, "write train"),
        ("", lambda at, _: f"{at}.png,nan", {}, "line 1: the label of 0.png is nan"),
        ("", lambda at, label: f"{at}.png,{label},{at}", {}, "which column"),
    ],
)
def test_doubtful_labels_get_a_message_but_never_stop_a_prediction(title, row, options, message, tmp_path):
    path = listed(tmp_path, title, row, **options)
    with pytest.raises(LabError, match=message):
        open_domain(path)
    assert len(load_unlabelled(path, (3, 28, 28)).images) == len(IMAGES)


@pytest.mark.parametrize(
    ("more", "message"),
    [(as_files(IMAGES, "b/{at}.png"), "images of a, b alike"), ({"a/3.jpg": b""}, "a/3.jpg or a/3.png")],
)
def test_ids_that_fit_two_files_are_not_guessed(more, message, tmp_path):
    with pytest.raises(LabError, match=message):
        open_domain(listed(tmp_path, "id,label", bare, "a/{at}.png", more=more))


def test_splits_numbered_as_celebas_are_read(tmp_path):
    splits, x = [0] * 8 + [1, 1, 2, 2], np.stack([picture for _, picture in IMAGES])
    in_list = listed(tmp_path, "file,label,split", lambda at, label: f"{plain(at, label)},{splits[at]}")
    for path in (in_list, saved(tmp_path / "a.npz", x=x, y=LABELS, split=splits)):
        assert open_domain(path).is_test.tolist() == [False] * 10 + [True] * 2


def test_arrays_labels_never_stop_a_prediction(tmp_path):
    x = np.stack([picture for _, picture in IMAGES])
    for at, y in enumerate([np.arange(3), np.full(12, np.nan), np.array([None] * 12)]):
        assert len(load_unlabelled(saved(tmp_path / f"{at}.npz", x=x, y=y), (3, 28, 28)).images) == 12


def test_minus_one_is_no_class_unless_the_classes_are_signed(tmp_path):
    x, y = np.stack([picture for _, picture in IMAGES]), np.arange(12) % 2
    source = saved(tmp_path / "source.npz", x=x[:, ::-1], y=np.where(np.arange(12) < 6, y, -1))
    pair = pair_of(source, saved(tmp_path / "t.npz", x_train=x[:8], y_train=[-1] * 8, x_test=x[8:], y_test=y[8:]))
    assert (pair.classes, len(pair.source_images), len(pair.target_images)) == (("0", "1"), 6, 8)
    assert sorted(pair.test_labels) == [0, 0, 1, 1]
    assert set(open_domain(saved(tmp_path / "signed.npz", x=x, y=2 * y - 1)).classes) == {"-1", "1"}
    assert len(classes.number(["-1", "+1"], "")[0]) == 2


def test_svhns_ten_is_offered_as_zero_and_never_guessed(tmp_path):
    svhn, digits = [str(n) for n in range(1, 11)], [str(n) for n in range(10)]
    for source, target in ((svhn, digits), (digits, svhn)):
        with pytest.raises(LabError, match=r'"10=0" if .* shifted'):
            classes.match(source, target, "equal", {})
    assert classes.match(svhn, digits, "equal", {"10": "0"}).source.tolist() == [*range(1, 10), 0]
    with pytest.raises(LabError, match="as in SVHN"):
        open_domain(saved(tmp_path / "a.npz", x=np.zeros((10, 8, 8)), y=range(1, 11), classes=digits))


def test_flat_colour_rows_are_read_in_either_order_of_channels(tmp_path):
    x = np.stack([Image.fromarray(picture[:6, :6]).resize((32, 32)) for _, picture in IMAGES])
    wanted = open_domain(saved(tmp_path / "x.npz", x=x)).digests.tolist()
    for at, flat in enumerate([x, x.transpose(0, 3, 1, 2)]):
        assert open_domain(saved(tmp_path / f"{at}.npz", x=flat.reshape(12, 3072))).digests.tolist() == wanted
    with pytest.raises(LabError, match="reshape it to N×3×32×32"):
        open_domain(saved(tmp_path / "noise.npz", x=np.random.default_rng(0).random((4, 3072))))


def test_a_targets_only_folder_is_its_label_if_the_source_has_that_class(tmp_path):
    source, dogs = write(tmp_path / "source", as_files(IMAGES)), pictures(1, 10, ["dog"])
    assert pair_of(source, write(tmp_path / "a", as_files(dogs)), class_sets="source").test_labels.tolist() == [1] * 3
    assert pair_of(source, write(tmp_path / "b", as_files(dogs, "photos/{at}.png"))).test_labels is None


@pytest.mark.parametrize(("shape", "read"), [((3, 4000), (1, 1024)), ((1, 1025), (1, 1024)), ((4000, 3), (1024, 1))])
def test_a_thin_image_keeps_pixels(shape, read):
    assert np.array_equal(decode.decode(encoded(np.full(shape, 77, np.uint8)), "a.png"), np.full(read, 77))


def test_a_huge_image_is_thinned_before_it_is_composited(monkeypatch):
    image = Image.new("RGBA", (400, 400), (200, 0, 0, 0))
    image.paste((0, 0, 90, 255), (0, 0, 200, 400))
    composite, sizes = Image.alpha_composite, []
    monkeypatch.setattr(decode, "_HUGE", 100**2)
    monkeypatch.setattr(Image, "alpha_composite", lambda under, over: sizes.append(over.size) or composite(under, over))
    picture = decode.decode(encoded(image), "a.png")
    assert (sizes, picture[0, 0].tolist(), picture[0, -1].tolist()) == ([(100, 100)], [0, 0, 90], [255] * 3)
