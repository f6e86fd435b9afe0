import io
import json
import shutil
import sys
import zipfile

import numpy as np
import pytest

from benchmarks.kill_worker import numbers
from rda_core import LabError, open_run
from rda_core.cli import main
from rda_core.store import archive


@pytest.fixture(scope="module")
def members(stored):
    packed = io.BytesIO()
    archive.pack(stored, packed)
    with zipfile.ZipFile(packed) as zipped:
        return {name.partition("/")[2]: zipped.read(name) for name in zipped.namelist()}


def zipped(members, root="run"):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as made:
        for name, content in members.items():
            made.writestr(f"{root}/{name}", content)
    return packed


def with_settings(members, **changes):
    request, setup = json.loads(members["run.json"]), json.loads(members["setup.json"])
    request["config"] |= changes
    setup["settings"] |= changes
    return members | {"run.json": json.dumps(request), "setup.json": json.dumps(setup)}


def test_a_run_travels_whole(stored, tmp_path, monkeypatch, capsys):
    file = str(tmp_path / "my run é.zip")
    assert main(["runs", "archive", stored.run_id, "-o", file]) == 0
    monkeypatch.setenv("RDA_HOME", str(tmp_path / "elsewhere"))
    capsys.readouterr()
    assert main(["runs", "import", file]) == main(["runs", "import", file]) == 0
    assert capsys.readouterr().out.split() == [stored.run_id] * 2
    arrived = open_run(stored.run_id)
    assert arrived.folder.is_relative_to(tmp_path)
    assert numbers(arrived) == numbers(stored)
    images, labels = arrived.test_set()
    accuracy = (arrived.model()(images).argmax(1) == labels).float().mean().item()
    assert accuracy == pytest.approx(stored.metrics["clean_accuracy"])


def test_another_run_with_the_same_id_is_kept(members, home):
    first = archive.unpack(zipped(members))
    request = json.loads(members["run.json"]) | {"created": 1.0}
    second = archive.unpack(zipped(members | {"run.json": json.dumps(request)}))
    assert (first.run_id != second.run_id, first.status, second.status) == (True, "done", "done")


def test_only_data_files_inside_the_runs_folder_are_written(members, home, tmp_path):
    strays = ["../../../out.json", "/abs.json", "..\\..\\out.json", "C:out.json", "plugin.py", "model.pkl", "NUL.json"]
    run = archive.unpack(zipped(members | dict.fromkeys([*strays, ".DS_Store", "cancel"], "{}")))
    written = {path for path in tmp_path.rglob("*") if path.is_file() and path.suffix != ".lock"}
    assert written == {run.folder / name for name in members}


def test_an_imported_run_cannot_name_code(members, home, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "stranger.py").write_text("Attack = None")
    run = open_run(archive.unpack(zipped(with_settings(members, attack="stranger:Attack"))).run_id)
    assert main(["runs", "show", run.run_id]) == 0
    with pytest.raises(LabError, match="RDA_PLUGINS"):
        run.apply_trigger(run.test_set()[0])
    assert "stranger" not in sys.modules


def test_pickled_arrays_are_never_loaded(members, home):
    pickled = io.BytesIO()
    np.savez(pickled, images=np.array([{}], dtype=object))
    with pytest.raises(LabError, match=r"test\.npz"):
        open_run(archive.unpack(zipped(members | {"test.npz": pickled.getvalue()})).run_id).test_set()


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda members: io.BytesIO(zipped(members).getvalue()[:-500]), "not a whole run archive"),
        (lambda members: zipped({"a.json": "{}"}), "not a run archive"),
        (lambda members: zipped(members, root=".."), "not a run archive"),
        (lambda members: zipped({"run.json": members["run.json"]}), "whole finished run"),
        (lambda members: zipped(members | {"scores.json": "[]"}), "scores.json"),
        (lambda members: zipped(with_settings(members, blocks="5")), "settings are damaged"),
        (lambda members: zipped({"run.json": members["run.json"].replace(b'"format":1', b'"format":99')}), "newer"),
    ],
)
def test_a_bad_archive_is_refused_and_leaves_nothing(make, message, members, home):
    with pytest.raises(LabError, match=message):
        archive.unpack(make(members))
    assert list((home / "runs").iterdir()) == []


def test_an_archive_past_the_limit_is_refused(members, home, monkeypatch):
    monkeypatch.setattr(archive, "MAX_BYTES", 1000)
    with pytest.raises(LabError, match="unpacks to"):
        archive.unpack(zipped(members))


def test_a_damaged_run_is_listed_as_such_beside_the_others(stored, home, capsys):
    for name in ("whole", "no-request", "no-scores"):
        shutil.copytree(stored.folder, home / "runs" / name)
    (home / "runs/no-request/run.json").unlink()
    (home / "runs/no-scores/scores.json").write_bytes(b"\0\0\0")
    assert main(["runs", "--json"]) == 0
    listed = {run["run_id"]: run["status"] for run in json.loads(capsys.readouterr().out)}
    assert listed == {"whole": "done", "no-request": "damaged", "no-scores": "damaged"}
    assert main(["runs"]) == main(["runs", "delete", "no-request", "--yes"]) == 0
    assert main(["runs", "show", "no-scores"]) == 1
    assert "scores.json is missing or unreadable" in capsys.readouterr().err
