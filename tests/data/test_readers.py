"""Files as people really have them give the same pair as clean ones, or a message that names the cause."""

import io
import os
import tarfile
import unicodedata
import zipfile

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from image_sets import CLASSES, as_files, contents, encoded, pair_of, pictures, write
from PIL import Image

from rda_core.data import limits, uploads
from rda_core.data.load import load_unlabelled, open_domain
from rda_core.data.readers.decode import decode
from rda_core.errors import LabError

SOURCE, TARGET = pictures(0), pictures(1)
seeded = settings(max_examples=25, derandomize=True, deadline=None, database=None)


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clean")
    return contents(pair_of(write(folder / "s", as_files(SOURCE)), write(folder / "t", as_files(TARGET))))


def both(make):
    return contents(pair_of(make("s", SOURCE), make("t", TARGET)))


def read(path):
    """Each image's class by its name."""
    domain = open_domain(str(path))
    return {name: domain.classes[at] if at >= 0 else None for name, at in zip(domain.names, domain.labels, strict=True)}


def test_pixels_and_labels_arrive_unchanged(tmp_path):
    pair = pair_of(write(tmp_path / "s", as_files(SOURCE)), write(tmp_path / "t", as_files(TARGET)))
    got = zip(pair.source_labels, pair.source_images, pair.source_names, strict=True)
    assert {name: (pair.classes[label], image.transpose(1, 2, 0).tobytes()) for label, image, name in got} == {
        f"{label}/{at}.png": (label, picture.tobytes()) for at, (label, picture) in enumerate(SOURCE)
    }


def turned(image):
    exif = Image.Exif()
    exif[0x0112] = 6
    return encoded(image.transpose(Image.Transpose.ROTATE_90), exif=exif)


SAVED_AS = {
    "png": encoded,
    "PNG": lambda image: encoded(image.convert("RGBA")),
    "gif": lambda image: encoded(image.quantize(64), "gif"),
    "tif": lambda image: encoded(image.convert("CMYK"), "tiff"),
    "Bmp": lambda image: encoded(image, "bmp"),
    "webp": lambda image: encoded(image, "webp", lossless=True),
    "JPG": turned,
}


@seeded
@given(
    suffix=st.sampled_from(["", ".zip", ".tar", ".tgz"]),
    wrapper=st.sampled_from(["", "my set/", "a/b/", "train/"]),
    form=st.sampled_from(["NFC", "NFD"]),
    litter=st.booleans(),
    rng=st.randoms(use_true_random=False),
)
def test_any_packing_of_class_folders_gives_the_same_pair(tmp_path_factory, clean, suffix, wrapper, form, litter, rng):
    folder = tmp_path_factory.mktemp("packed")

    def make(side, images):
        files = {}
        for at, (label, picture) in enumerate(rng.sample(images, len(images))):
            extension = rng.choice(sorted(SAVED_AS))
            name = unicodedata.normalize(form, f"{wrapper}{label}/née {at}.{extension}")
            files[name] = SAVED_AS[extension](Image.fromarray(picture))
            if litter:
                files[f"__MACOSX/{wrapper}{label}/._{at}.png"] = b"\0\5"
        if litter:
            files |= {".DS_Store": b"", f"{wrapper}dog/Thumbs.db": b"", "README.md": b"Hello"}
        return write(folder / f"{side}{suffix}", files)

    assert both(make) == clean


@seeded
@given(
    delimiter=st.sampled_from([",", ";", "\t", " ", ", "]),
    newline=st.sampled_from(["\n", "\r\n", "\r", "\n\n"]),
    mark=st.sampled_from(["", "\ufeff"]),
    above=st.sampled_from([[], [["path", "label"]], [["My images"], ["File", "Class"]], [["Datei", "Klasse"]]]),
    start=st.sampled_from(["", "./", "C:/Users/Zoë/set/", "/mnt/old/"]),
    slash=st.sampled_from(["/", "\\"]),
    suffix=st.sampled_from(["", ".zip"]),
)
def test_any_spelling_of_a_list_gives_the_same_pair(
    tmp_path_factory, clean, delimiter, newline, mark, above, start, slash, suffix
):
    folder = tmp_path_factory.mktemp("lists")

    def make(side, images):
        rows = [[f"{start}pics/née {at}.png".replace("/", slash), label] for at, (label, _) in enumerate(images)]
        text = mark + newline.join(delimiter.join(row) for row in above + rows)
        files = as_files(images, "pics/née {at}.png") | {"list.csv": text.encode()}
        return write(folder / f"{side}{suffix}", files) / "list.csv"

    assert both(make) == clean


@seeded
@given(
    values=st.sampled_from(["uint8", "int64", "0-1", "0-255", "16-bit"]),
    channels_first=st.booleans(),
    order=st.sampled_from("CF"),
    labels=st.sampled_from(["words", "from 0", "from 1", "floats", "one-hot", "column"]),
    keys=st.sampled_from([("x", "y"), ("images", "labels"), ("X_train", "Y_train")]),
)
def test_any_form_of_arrays_gives_the_same_pair(tmp_path_factory, clean, values, channels_first, order, labels, keys):
    folder = tmp_path_factory.mktemp("arrays")
    classes = CLASSES[::-1]

    def make(side, images):
        x, y = np.stack([picture for _, picture in images]), np.array([classes.index(name) for name, _ in images])
        x = {"uint8": x, "int64": x.astype(int), "0-1": x / 255, "0-255": x * 1.0, "16-bit": x * np.uint16(257)}[values]
        x = np.asarray(x.transpose(0, 3, 1, 2) if channels_first else x, order=order)
        spelt = {"words": np.array(classes)[y], "from 1": y + 1, "floats": y * 1.0, "one-hot": np.eye(3)[y]}
        y = (spelt | {"from 0": y, "column": y[:, None]})[labels]
        np.savez(folder / f"{side}.npz", **dict(zip(keys, (x, y), strict=True)), classes=classes)
        return folder / f"{side}.npz"

    assert both(make) == clean


@seeded
@given(
    name=st.sampled_from(["a.zip", "a.tar", "a.tgz", "a.npz", "a.csv", "a.png"]), rng=st.randoms(use_true_random=False)
)
def test_a_damaged_file_is_read_or_refused_but_never_crashes(tmp_path_factory, name, rng):
    path = tmp_path_factory.mktemp("damaged") / name
    if name == "a.npz":
        np.savez_compressed(path, x=np.stack([picture for _, picture in SOURCE]), y=np.arange(12) % 2)
    elif name in ("a.csv", "a.png"):
        write(path.parent, {"a.png": encoded(SOURCE[0][1]), "a.csv": b"path,label\na.png,1\n"})
    else:
        write(path, as_files(SOURCE))
    data = bytearray(path.read_bytes())
    for _ in range(3):
        data[rng.randrange(len(data))] = rng.randrange(256)
    path.write_bytes(data[: rng.choice([len(data), rng.randrange(len(data))])])
    try:
        assert 1 <= len(load_unlabelled(path, (3, 28, 28)).images) <= 12
    except LabError as error:
        assert name in str(error) and "\n" not in str(error)


@pytest.mark.parametrize(
    "save",
    [
        lambda grey: encoded(np.dstack([grey] * 3)),
        lambda grey: encoded(Image.fromarray(grey).convert("LA")),
        lambda grey: encoded(Image.fromarray(grey).convert("P")),
        lambda grey: encoded(grey.astype(np.uint16) * 257),
        lambda grey: encoded(grey.astype(np.uint16) << 8, "tiff"),
        lambda grey: encoded((grey / 255).astype(np.float32), "tiff"),
    ],
)
def test_grey_is_the_same_picture_at_any_depth(save):
    grey = np.arange(256, dtype=np.uint8).reshape(8, 32)
    assert np.array_equal(decode(save(grey), "a"), grey)


def test_transparency_shows_white():
    ink = np.array([[[0, 0, 0, 255], [0, 0, 0, 0]]], np.uint8)
    assert decode(encoded(ink), "a").tolist() == [[0, 255]]


def test_zips_from_macos_and_powershell_keep_their_names(tmp_path):
    path = write(tmp_path / "a.zip", as_files(pictures(classes=("cafXX", "dog"), each=1), "{label}\\{at}.png"))
    path.write_bytes(path.read_bytes().replace(b"cafXX", "café".encode()))
    assert read(path) == {"café/0.png": "café", "dog/1.png": "dog"}


@pytest.mark.parametrize(
    "pattern", ["set/{split}/{label}", "{split}/images/{label}", "seg_{split}/seg_{split}/{label}", "{label}/{split}"]
)
def test_train_and_test_folders_are_the_split(tmp_path, pattern):
    files = {
        f"{pattern.format(split='train' if at % 4 else 'Test', label=label)}/{at}.png": encoded(picture)
        for at, (label, picture) in enumerate(TARGET)
    }
    pair = pair_of(write(tmp_path / "s", as_files(SOURCE)), write(tmp_path / "t", files))
    assert pair.classes == CLASSES and len(pair.target_images) == 9
    tested = {
        pair.classes[label]: image.tobytes() for label, image in zip(pair.test_labels, pair.test_images, strict=True)
    }
    assert tested == {label: picture.transpose(2, 0, 1).tobytes() for label, picture in TARGET[::4]}


def test_an_archive_of_several_domains_is_read_one_at_a_time(tmp_path):
    files = as_files(SOURCE, "all/shop/images/{label}/{at}.png") | as_files(TARGET, "all/web/images/{label}/{at}.png")
    path = write(tmp_path / "all.zip", files)
    with pytest.raises(LabError, match=r"several domains \(shop, web\).*all/shop"):
        read(path)
    assert pair_of(path / "all/shop", path / "all/web").classes == CLASSES
    assert uploads.parts(path) == ["all", "all/shop", "all/web"]


def test_skipped_files_are_named_with_their_reasons(tmp_path):
    whole = encoded(SOURCE[0][1])
    extra = {
        "dog/cut.png": whole[:200],
        "dog/text.jpg": b"404",
        "dog/a.heic": b"",
        ".DS_Store": b"",
        "loose.png": whole,
    }
    source = write(tmp_path / "s", as_files(SOURCE) | extra)
    (source / "fox").mkdir()
    reasons = {name: reason.partition(":")[0] for name, reason in open_domain(str(source)).skipped}
    assert reasons == {
        "dog/cut.png": "corrupt",
        "dog/text.jpg": "corrupt",
        "dog/a.heic": "this format is not read; convert it to PNG or JPEG",
        ".DS_Store": "a hidden or system file",
        "loose.png": "outside the class folders",
        "fox/": "an empty class",
    }
    notes = pair_of(source, write(tmp_path / "t", as_files(TARGET))).notes
    assert "Source: skipped dog/cut.png, dog/text.jpg (corrupt)" in notes
    with pytest.raises(LabError, match=r"only the target has fox.*fox/ \(an empty class\)"):
        pair_of(source, write(tmp_path / "fox", as_files(pictures(2, classes=(*CLASSES, "fox")))))


def test_list_columns_are_found_by_their_titles(tmp_path):
    text = ',Label,notes,Image,split\n0,3.0,"a, b",0.PNG,train\n1,,,1.png,test\n2,7,,gone.png,train\nTotal,2\n'
    path = write(tmp_path, as_files(SOURCE[:2], "images/{at}.png") | {"l.csv": text.encode()}) / "l.csv"
    domain = open_domain(str(path))
    assert {name.lower(): label for name, label in read(path).items()} == {"images/0.png": "3", "images/1.png": None}
    assert domain.is_test.tolist() == [False, True]
    assert domain.skipped == [("gone.png", "not found (line 4)"), ("line 5", "it names no image")]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (b"0.png,cat,7\n", "cannot tell which column"),
        (b"path,label\n0.png,cat, tabby\n", "line 2: more cells"),
        (b"0.png,cat\n0.png,NaN\n", r"line 2: the label of 0\.png is NaN"),
        (b"id,label\nnobody,cat\n", "names no image"),
        (b"gone.png,cat\n", r"gone\.png: not found \(line 1\)"),
        (b"0.png,caf\x81\n", "not text"),
        (b"path,label,split\n0.png,cat,holdout\n", "line 2: the split 'holdout'"),
    ],
)
def test_an_ambiguous_list_is_refused(tmp_path, text, message):
    with pytest.raises(LabError, match=message):
        read(write(tmp_path, {"0.png": encoded(SOURCE[0][1]), "l.csv": text}) / "l.csv")


def spoilt(x, row):
    x = x / 255
    x[row, 3, 3] = np.nan
    return x


class Unpickled:
    def __reduce__(self):
        return pytest.fail, ("an array was unpickled",)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda x, y: {"x": spoilt(x, 5), "y": y}, "x in .* NaN or infinite values, in images 5$"),
        (lambda x, y: {"x": x, "y": np.where(np.arange(12) == 7, np.nan, y)}, "y in .* NaN .* rows 7$"),
        (lambda x, y: {"x": x / 127.5 - 1, "y": y}, "run from -1 to 1"),
        (lambda x, y: {"x": x, "y": y[:5]}, r"shape \(5,\), but there are 12 images"),
        (lambda x, y: {"x": x, "y": np.array([Unpickled()] * 12)}, "never unpickled"),
        (lambda x, y: {"foo": x, "bar": y}, "holds foo, bar; name the arrays x and y"),
        (lambda x, y: {"x": x[0], "y": y}, "images are N×H×W"),
        (lambda x, y: {"x": x, "y": y + 5, "classes": ["a", "b"]}, "names 2 classes, but there is a label 6"),
    ],
)
def test_bad_arrays_are_refused_by_name(tmp_path, change, message):
    np.savez(tmp_path / "a.npz", **change(np.stack([picture for _, picture in SOURCE]), np.arange(12) % 2))
    with pytest.raises(LabError, match=message):
        read(tmp_path / "a.npz")


@pytest.mark.parametrize("suffix", [".zip", ".tar"])
@pytest.mark.parametrize("name", ["../outside.png", "a/../../outside.png", "..\\outside.png", "{root}/outside.png"])
def test_an_archive_cannot_write_outside(tmp_path, home, suffix, name):
    files = as_files(SOURCE) | {name.format(root=tmp_path): encoded(SOURCE[0][1])}
    with pytest.raises(LabError, match="points outside"):
        read(write(tmp_path / "in" / f"a{suffix}", files))
    assert not list(tmp_path.rglob("*.png"))


def test_a_tar_follows_its_own_hard_links_but_no_symbolic_one(tmp_path):
    write(tmp_path, {"private.png": encoded(TARGET[0][1])})
    path = write(tmp_path / "a.tar", as_files(SOURCE))
    with tarfile.open(path, "a") as archive:
        for name, kind, to in (
            ("soft", tarfile.SYMTYPE, tmp_path / "private.png"),
            ("hard", tarfile.LNKTYPE, "dog/4.png"),
        ):
            entry = tarfile.TarInfo(f"dog/{name}.png")
            entry.type, entry.linkname = kind, str(to)
            archive.addfile(entry)
    assert {"dog/soft.png", "dog/hard.png"} & set(read(path)) == {"dog/hard.png"}


def test_a_tar_that_breaks_off_is_not_taken_for_a_smaller_set(tmp_path):
    path = write(tmp_path / "a.tar", as_files(SOURCE))
    with tarfile.open(path) as archive:
        seam = archive.getmembers()[6].offset
    path.write_bytes(path.read_bytes()[:seam])
    with pytest.raises(LabError, match="damaged or incomplete"):
        read(path)


@pytest.mark.skipif(os.name == "nt", reason="links need a privilege on Windows")
def test_linked_folders_are_followed_once(tmp_path):
    real = write(tmp_path / "real", as_files(SOURCE))
    (tmp_path / "view").mkdir()
    for label in CLASSES:
        (tmp_path / "view" / label).symlink_to(real / label)
    (real / "dog" / "loop").symlink_to(tmp_path / "view")
    assert len(read(tmp_path / "view")) == 12


@pytest.mark.parametrize(
    ("limit", "value", "message"),
    [
        ("MAX_IMAGES", 11, "limit of 11 images"),
        ("MAX_PIXELS", 783, "limit of 783 pixels"),
        ("MAX_CLASSES", 2, "limit of 2 classes"),
        ("MAX_FILE_BYTES", 2**20, "dog/big.png in .* limit of 1 MB"),
        ("MAX_UNPACKED_BYTES", 2**20, r"a\.zip is past the limit of 1 MB"),
    ],
)
def test_input_past_a_limit_is_refused(tmp_path, monkeypatch, limit, value, message):
    monkeypatch.setattr(limits, limit, value)
    with pytest.raises(LabError, match=message):
        read(write(tmp_path / "a.zip", as_files(SOURCE) | {"dog/big.png": bytes(2**20 + 1)}))


def test_a_huge_array_is_refused_from_its_header(tmp_path):
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(header, {"descr": "|u1", "fortran_order": False, "shape": (10**6, 512, 512)})
    with zipfile.ZipFile(tmp_path / "a.npz", "w") as archive:
        archive.writestr("x.npy", header.getvalue())
    with pytest.raises(LabError, match="limit of 64 GB"):
        read(tmp_path / "a.npz")


def test_editing_a_file_or_a_label_is_noticed(tmp_path):
    def files(images):
        return {f"{at}.bmp": encoded(picture, "bmp") for at, (_, picture) in enumerate(images)}

    listed = "".join(f"{at}.bmp,{label}\n" for at, (label, _) in enumerate(SOURCE))
    source = write(tmp_path / "s", files(SOURCE) | {"l.csv": listed.encode()}) / "l.csv"
    target = write(tmp_path / "t", as_files(TARGET))
    pair_of(source, target)
    write(source.parent, files([("", np.full((28, 28, 3), 9, np.uint8))]))
    source.write_text(listed.replace(f"0.bmp,{CLASSES[0]}", "0.bmp,dog"), encoding="utf-8")
    pair = pair_of(source, target)
    row = pair.source_names.index("0.bmp")
    assert (pair.source_images[row] == 9).all() and pair.classes[pair.source_labels[row]] == "dog"


def test_prediction_reads_every_image_whatever_the_folders(tmp_path):
    white = encoded(np.full((50, 70, 3), 255, np.uint8))
    folder = write(tmp_path, {"a.png": white, "x/1/b.png": white, "x/2/c.png": white, "bad.png": b""})
    found = load_unlabelled(folder, (1, 28, 28))
    assert list(found.names) == ["a.png", "x/1/b.png", "x/2/c.png"] and found.notes == ["skipped bad.png (corrupt)"]
    assert np.array_equal(found.images, np.full((3, 1, 28, 28), 255))
    assert list(load_unlabelled(folder / "a.png", (3, 32, 32)).names) == ["a.png"]


def test_uploads_stay_in_their_folder_and_give_the_same_pair(tmp_path, home, clean):
    source = uploads.save_file("../../my set.ZIP", write(tmp_path / "s.zip", as_files(SOURCE)).read_bytes())
    target = uploads.save_folder(list(as_files(TARGET, "photos/{label}/{at}.png").items()))
    assert (source.name, target.name) == ("my set.zip", "photos.zip") and source.parent.parent == home / "uploads"
    assert contents(pair_of(source, target)) == clean
    uploads.remove(source)
    assert uploads.stored() == [target]
    with pytest.raises(LabError, match="not an upload"):
        uploads.remove(tmp_path / "s.zip")
