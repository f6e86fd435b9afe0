"""Files that could be misread without a word: deep pixel values, and labels that disagree with their folders."""

import struct
import zlib

import numpy as np
import pytest
from image_sets import as_files, contents, encoded, pair_of, pictures, write

from rda_core.data.load import load_unlabelled
from rda_core.data.readers.decode import decode
from rda_core.errors import LabError

PETS = ("cat", "dog", "fox")
DIM_AND_BRIGHT = np.stack([np.arange(256).reshape(16, 16) // dimming for dimming in (1, 5, 40, 200)]).astype(np.uint8)


def colour_png(values):
    """48-bit colour, which Pillow cannot write."""
    header = struct.pack(">IIBBBBB", values.shape[1], len(values), 16, 2, 0, 0, 0)
    rows = zlib.compress(b"".join(b"\0" + row.astype(">u2").tobytes() for row in values))
    chunks = (b"IHDR" + header, b"IDAT" + rows, b"IEND")
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk)) for chunk in chunks
    )


def colour_tiff(values, compression):
    data = values.astype("<u2").tobytes()
    data = zlib.compress(data) if compression == 8 else data
    tags = {256: 16, 257: 16, 258: 16, 259: compression, 262: 2, 273: 8, 277: 3, 278: 16, 279: len(data)}
    entries = b"".join(struct.pack("<HHII", tag, 4, 1, value) for tag, value in tags.items())
    return b"II*\0" + struct.pack("<I", 8 + len(data)) + data + struct.pack("<H", len(tags)) + entries + bytes(4)


def read(path):
    return load_unlabelled(path, (1, 16, 16)).images[:, 0]


@pytest.mark.parametrize("bits", [8, 10, 12, 14, 16])
@pytest.mark.parametrize("form", ["png", "tiff", "npz"])
def test_a_deep_set_is_read_on_one_scale(tmp_path, bits, form):
    deep = DIM_AND_BRIGHT.astype(np.uint16) << (bits - 8)
    if form == "npz":
        np.savez(path := tmp_path / "a.npz", x=deep)
    else:
        path = write(tmp_path, {f"{at}.{form}": encoded(image, form) for at, image in enumerate(deep)})
    assert np.array_equal(read(path), DIM_AND_BRIGHT)


@pytest.mark.parametrize("save", [colour_png, lambda x: colour_tiff(x, 1), lambda x: colour_tiff(x, 8)])
def test_twelve_bit_colour_is_not_black(save):
    colour = np.dstack(DIM_AND_BRIGHT[:3])
    assert np.array_equal(decode(save(colour.astype(np.uint16) << 4), "a"), colour)


def test_one_stray_image_does_not_blacken_the_others(tmp_path):
    x = DIM_AND_BRIGHT / 255
    np.savez(tmp_path / "a.npz", x=[*x, DIM_AND_BRIGHT[0]])
    np.savez(tmp_path / "b.npz", x_train=DIM_AND_BRIGHT, x_test=x[:1])
    for name in ("a.npz", "b.npz"):
        assert np.array_equal(read(tmp_path / name), DIM_AND_BRIGHT[[0, 1, 2, 3, 0]])


@pytest.mark.parametrize(
    ("change", "edits"),
    [(lambda x: x, 12), (lambda x: x / 255, 12), (lambda x: x * np.uint16(16), 1), (lambda x: x.astype(int), 1)],
)
def test_the_pair_says_how_many_edits_could_change_the_sources_scale(tmp_path, change, edits):
    np.savez(tmp_path / "s.npz", x=change(np.stack([picture for _, picture in pictures()])), y=np.arange(12) % 2)
    np.savez(tmp_path / "t.npz", x=DIM_AND_BRIGHT)
    assert pair_of(tmp_path / "s.npz", tmp_path / "t.npz").scale_edits == edits


@pytest.fixture
def listed(tmp_path):
    def make(seed, labels, pattern="{label}/{at}.png", row="{path} {label}", titles="", classes=PETS, flipped=()):
        images = pictures(seed, each=5, classes=classes)
        files = as_files(images, pattern)
        rows = [
            row.format(path=path, label=labels[(at // 5 + (at in flipped)) % len(labels)], name=images[at][0])
            for at, path in enumerate(files)
        ]
        return write(tmp_path / f"list{seed}", files | {"l.csv": "\n".join([titles, *rows]).encode()}) / "l.csv"

    return make


@pytest.fixture
def by_folders(tmp_path):
    return lambda seed, classes=PETS: write(tmp_path / f"{seed}", as_files(pictures(seed, each=5, classes=classes)))


@pytest.mark.parametrize(
    "form",
    [
        {},
        {"pattern": "{label}/images/{at}.png"},
        {"pattern": "all/{label}.{at}.png"},
        {"pattern": "{at}.png", "row": "{path},{label},{name}", "titles": "path,label,class_name"},
    ],
)
def test_lists_that_number_their_classes_differently_pair_by_name(listed, by_folders, form):
    pair = pair_of(listed(0, "012", **form), listed(1, "120", **form))
    assert contents(pair) == contents(pair_of(by_folders(0), by_folders(1)))
    assert "cat is labelled 0 in the source and 1 in the target" in pair.notes[0]


def test_a_few_wrong_labels_do_not_hide_the_names(listed):
    pair = pair_of(listed(0, "012", flipped=[0]), listed(1, "120"))
    assert pair.classes == PETS and np.bincount(pair.source_labels).tolist() == [4, 6, 5]


def test_numbers_stay_where_nothing_contradicts_them(listed):
    pair = pair_of(listed(0, "012"), listed(1, "012", classes=("cat", "Hund", "Fuchs")))
    assert (pair.classes, pair.notes) == (("0", "1", "2"), ())


def test_a_class_that_one_list_lacks_is_not_taken_for_the_next(listed):
    source, target = listed(0, "012"), listed(1, "01", classes=("cat", "fox"))
    assert pair_of(source, target, class_sets="shared").classes == ("cat", "fox")


@pytest.mark.parametrize("classes", [PETS, tuple("012")])
def test_two_equally_good_signs_stop_the_run_and_either_can_be_chosen(listed, by_folders, classes):
    first, second, third = classes
    source, target = listed(0, (second, first, third), classes=classes), by_folders(1, classes)
    following = f"{first}={second}, {second}={first}, {third}={third}"
    with pytest.raises(LabError, match=f'labels disagree .* "{following}" to follow those, or to "{first}={first}"'):
        pair_of(source, target)
    right = contents(pair_of(by_folders(0, classes), target))
    assert contents(pair_of(source, target, rename_classes=following)) == right
    assert contents(pair_of(source, target, rename_classes=f"{first}={first}")) != right


def test_arrays_with_a_name_for_each_image_pair_by_it(tmp_path, by_folders):
    names, x = zip(*pictures(0, each=5, classes=PETS), strict=True)
    np.savez(tmp_path / "s.npz", x=x, y=np.arange(15) // 5, label_names=names)
    assert contents(pair_of(tmp_path / "s.npz", by_folders(1))) == contents(pair_of(by_folders(0), by_folders(1)))
