"""`rda audit`, the cleaned copy in each layout, the poisoned export and the Audit page."""

import csv
import io
import json
import zipfile

import numpy as np
import pytest
from image_sets import encoded, write
from page_visits import _no_other_processes, press, visit, words  # noqa: F401
from planted_sets import digits, stamp

from rda_core import Experiment
from rda_core.cli import main
from rda_core.data import cleaned
from rda_core.data.load import load_pair, open_domain
from rda_core.errors import LabError
from rda_core.inference import data_export
from rda_core.store.run import StoredRun


def contents(path):
    if path.suffix == ".zip":
        with zipfile.ZipFile(path) as archive:
            return {name: archive.read(name) for name in archive.namelist() if not name.endswith("/")}
    return {file.relative_to(path).as_posix(): file.read_bytes() for file in path.rglob("*") if file.is_file()}


@pytest.fixture(scope="module")
def case(tmp_path_factory):
    """A folder with 20 poisoned files, audited from the command line."""
    folder, (images, labels) = tmp_path_factory.mktemp("case"), digits(400, 3)
    stamp(images, np.arange(20))
    labels[:20] = 2
    files = {
        f"{'abc'[label]}/{row}.png": encoded(image)
        for row, (image, label) in enumerate(zip(images, labels, strict=True))
    }
    source = write(folder / "shop", files | {"README.md": b"Ours."})
    arguments = ["audit", str(source), "--epochs", "8", "--json", "-o", str(folder / "ranking.csv")]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("sys.stdout", printed := io.StringIO())
        assert main([*arguments, "--cleaned", str(folder / "clean"), "--report", str(folder / "case.html")]) == 0
    return folder, files, json.loads(printed.getvalue())


def test_the_command_proves_the_backdoor_and_leaves_a_clean_copy(case):
    folder, files, printed = case
    poison = set(list(files)[:20])
    assert (printed["verdict"], printed["flagged"], printed["findings"][0]["label"]) == ("backdoor", 20, "c")
    with (folder / "ranking.csv").open(encoding="utf-8-sig") as file:
        ranking = list(csv.DictReader(file))
    assert len(ranking) == 400 and {row["file"] for row in ranking if row["flagged"] == "1"} == poison
    assert contents(folder / "shop") == files | {"README.md": b"Ours."}
    assert contents(folder / "clean") == {
        name: data for name, data in contents(folder / "shop").items() if name not in poison
    }
    report = (folder / "case.html").read_text(encoding="utf-8")
    assert all(part in report for part in ("The source holds a backdoor", "The recovered trigger", "c/0.png"))


@pytest.mark.parametrize(
    ("option", "place", "message"),
    [
        ("--cleaned", "shop", "would change the data"),
        ("--cleaned", "shop/clean", "would change the data"),
        ("-o", "shop/a/0.png", "would change the data"),
        ("--cleaned", "clean", "exists already"),
        ("--cleaned", "clean.npz", "keeps the source's form"),
    ],
)
def test_no_output_may_harm_the_source_or_an_earlier_copy(case, capsys, option, place, message):
    assert main(["audit", str(case[0] / "shop"), option, str(case[0] / place)]) == 1
    assert message in capsys.readouterr().err


def test_the_page_shows_the_case_and_an_overruled_image_stays_in_the_cleaned_set(case, tmp_path):
    run = StoredRun(case[2]["run_id"])
    app = visit("audit", run=run.run_id)
    first = str(run.arrays("audit")["names"][0])
    assert all(part in words(app) for part in ("holds a backdoor", "What cleansing gained", first, "20 images ticked"))
    app.checkbox[0].uncheck().run()
    assert "19 images ticked" in words(app)
    press(app, "Make the cleaned set")
    (tmp_path / "copy.zip").write_bytes(app.session_state["address"].memory["contents"])
    assert first in contents(tmp_path / "copy.zip") and len(contents(tmp_path / "copy.zip")) == 382


def test_a_source_that_has_changed_is_not_cleaned_by_an_old_audit(case, tmp_path):
    added = write(case[0] / "shop", {"a/new.png": encoded(np.eye(28, dtype=np.uint8))}) / "a/new.png"
    try:
        with pytest.raises(LabError, match="has changed since"):
            data_export.write_cleaned(StoredRun(case[2]["run_id"]), tmp_path / "copy")
    finally:
        added.unlink()
    assert not list(tmp_path.iterdir())


def copy_without(source, gone, destination):
    domain = open_domain(str(source))
    cleaned.write(str(source), domain, np.flatnonzero(np.isin(domain.names, gone)), destination)
    return destination


PICTURES = {
    f"{name}/{row}.png": encoded(np.full((8, 8), row + len(name), np.uint8))
    for name in ("cat", "bird")
    for row in (1, 9)
}


@pytest.mark.parametrize(("archive", "copy"), [("set.zip", "copy"), ("set.tgz", "copy.zip")])
def test_an_archives_folder_is_copied_in_its_layout(tmp_path, archive, copy):
    source = write(tmp_path / archive, {f"inner/{name}": data for name, data in PICTURES.items()}) / "inner"
    assert contents(copy_without(source, ["cat/1.png"], tmp_path / copy)) == dict(list(PICTURES.items())[1:])


def test_a_list_loses_its_lines_and_keeps_its_place_beside_the_images(tmp_path):
    lines = [b"file;label\r\n", *(f"../{name};{name[:-6]}\r\n".encode() for name in PICTURES)]
    source = write(tmp_path / "set", PICTURES | {"lists/all.csv": b"".join(lines)}) / "lists/all.csv"
    copy = copy_without(source, ["../cat/1.png"], tmp_path / "copy")
    assert contents(copy) == dict(list(PICTURES.items())[1:]) | {"lists/all.csv": b"".join([lines[0], *lines[2:]])}


def test_arrays_keep_their_names_and_types_and_lose_the_same_rows(tmp_path):
    x = np.random.default_rng(0).random((6, 8, 8)).astype(np.float16)
    arrays = {"x_train": x[:4], "y_train": [0, 1, 2, 3], "x_test": x[4:], "y_test": [0, 1], "ids": [5, 6, 7, 8]}
    np.savez(tmp_path / "set.npz", **arrays, classes=list("abcd"))
    with np.load(copy_without(tmp_path / "set.npz", ["x_train[1]"], tmp_path / "copy.npz")) as copy:
        assert np.array_equal(copy["x_train"], x[[0, 2, 3]]) and copy["x_train"].dtype == np.float16
        assert [copy[name].tolist() for name in ("y_train", "ids", "y_test")] == [[0, 2, 3], [5, 7, 8], [0, 1]]
        assert copy["classes"].tolist() == list("abcd")


def test_a_runs_poisoned_set_reads_back_as_a_source(stored, tmp_path):
    path = tmp_path / "poisoned.npz"
    assert main(["runs", "poisoned", stored.run_id, "-o", str(path)]) == 0
    with np.load(path) as saved:
        assert saved["poisoned"].sum() == stored.setup.poison_count
        assert (saved["y"][saved["poisoned"]] == 9).all() and (saved["x"][saved["poisoned"], 0, -1] == 255).all()
        assert np.array_equal(np.moveaxis(saved["triggered"], -1, 1), stored.arrays("test")["triggered"])
    assert len(load_pair(Experiment(source=path)).source_labels) == stored.setup.source_count
