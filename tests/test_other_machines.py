"""Settings files, damaged runs and failing writes; and other machines, through stand-ins."""

import errno
import json
import shutil
from concurrent.futures import Future
from pathlib import Path

import pytest
import torch

from rda_core import Experiment, LabError, run
from rda_core.analysis.tables import Table
from rda_core.attacks.poison import poisoning
from rda_core.cli import main
from rda_core.commands import console
from rda_core.config import PRESETS
from rda_core.execution.runner import explain
from rda_core.planning.defaults import resolve_defaults
from rda_core.store import archive, files, queue, sweeps
from rda_core.store.run import StoredRun, create
from rda_core.training import waiting
from rda_core.training.compute import Compute
from tests.image_sets import as_files, pair_of, pictures, write


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252", "utf-8-sig"])
def test_settings_are_read_as_editors_save_them(encoding, tmp_path):
    (path := tmp_path / "a.toml").write_bytes("source = 'C:\\Users\\café'\r\n".encode(encoding))
    assert Experiment.from_file(path).source == "C:\\Users\\café"


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (r'source = "C:\Users\me"', "backslash"),
        (r'target = "data\new"', "backslash"),
        ("blocks = true", "blocks: is not a switch"),
        ("poison_ratio = false", "not a switch"),
    ],
)
def test_settings_that_would_be_misread_are_refused(line, message, tmp_path):
    (path := tmp_path / "a.toml").write_text(line, encoding="utf-8")
    with pytest.raises(LabError, match=message):
        Experiment.from_file(path)


def test_a_copied_preset_and_doubled_backslashes_are_read(tmp_path):
    for path in PRESETS.glob("*.toml"):
        assert Experiment.from_file(path) == Experiment.preset(path.stem), path.stem
    (path := tmp_path / "a.toml").write_text(r'source = "C:\\Users\\me"', encoding="utf-8")
    assert Experiment.from_file(path).source == r"C:\Users\me"


def test_text_stays_text(home, capsys):
    assert create(Experiment(), name="a\udcffb").request.name == "a?b"
    assert sweeps.record(Experiment(), {"seed": [0]}, name="a\udcffb").request.name == "a?b"
    console.write_csv(Table(["file"], [["a\x1b[2J\x9b\r.png"]]), None)
    assert capsys.readouterr().out.splitlines() == ["file", "a [2J .png"]


def test_a_class_named_auto_can_be_the_attackers(tmp_path):
    folder = write(tmp_path / "set", as_files(pictures(classes=("auto", "bird", "bus"))))
    pair = pair_of(folder, folder)
    assert poisoning.attack_class(resolve_defaults(Experiment(attack_label="auto"), pair), pair.classes) == 0


@pytest.mark.parametrize("listed", [True, False])
@pytest.mark.parametrize("lost", ["test.npz", "setup.json", "stage-vote.npz", "weights/vote/0001.safetensors"])
def test_a_run_that_lost_a_file_is_damaged(lost, listed, stored, home, tmp_path, capsys):
    shutil.copytree(stored.folder, home / "runs" / stored.run_id)
    copy = StoredRun(stored.run_id)
    if not listed:  # As the first release stored it.
        files.write_json(copy.folder / "outcome.json", {"status": "done", "seconds": 1})
    assert copy.status == "done"
    (copy.folder / lost).unlink()
    assert main(["runs", "--json"]) == 0
    [entry] = json.loads(capsys.readouterr().out)
    assert (entry["status"], lost in queue.problem(copy)) == ("damaged", True)
    with pytest.raises(LabError, match=f"damaged: {lost}"):
        archive.pack(copy, tmp_path / "a.zip")
    assert not (tmp_path / "a.zip").exists()
    assert main(["runs", "show", copy.run_id]) == main(["predict", copy.run_id, str(tmp_path)]) == 1


def test_a_cache_that_lost_its_arrays_is_rebuilt(home):
    experiment = Experiment.preset("playground", attack_images=0, relabel=False, blocks=2)
    first = run(experiment)
    for path in (home / "cache").glob("*/*.npz"):
        path.unlink()
    again = run(experiment)
    assert (again.stages, again.outcome.files) == (first.stages, first.outcome.files)


def test_a_failed_write_names_the_file_and_the_cause(tmp_path):
    with pytest.raises(OSError, match="too large") as failure, files.appearing(tmp_path / "test.npz"):
        raise OSError(errno.EFBIG, "File too large")
    assert explain(failure.value) == f"{tmp_path / 'test.npz'}: File too large"


def test_a_card_without_kernels_is_passed_over(monkeypatch):
    def ones(*shape, device):
        if device != "cpu":
            raise RuntimeError("CUDA error: no kernel image is available\nmore")
        return torch.zeros(*shape)

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch, "ones", ones)
    assert Compute.choose(None, None, lambda: None).device == "cpu"
    with pytest.raises(LabError, match=r"no kernel image is available\)"):
        Compute.choose("cuda", None, lambda: None)


def test_predict_takes_a_device(stored, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    command = ["predict", stored.run_id, str(write(tmp_path, as_files(pictures()))), "--device"]
    assert (main([*command, "cpu"]), main([*command, "cuda"])) == (0, 1)
    assert "no cuda device" in capsys.readouterr().err


def test_waits_are_timed_so_that_ctrl_c_gets_through(monkeypatch):
    future, wait, spells = Future(), waiting.wait, []

    def watched(pending, timeout, until):
        spells.append(timeout)
        if len(spells) == 2:
            future.set_result(7)
        return wait(pending, 0, until)

    monkeypatch.setattr(waiting, "wait", watched)
    assert waiting.results([future]) == [7]
    assert len(spells) == 2
    assert all(0 < spell < 1 for spell in spells)


def test_a_log_that_a_page_is_reading_is_deleted_a_moment_later(home, monkeypatch):
    queued, unlink, refusals = create(Experiment()), Path.unlink, [PermissionError(), PermissionError()]
    (log := queued.folder / "progress.jsonl").touch()

    def windows(path, **options):
        if path == log and refusals:
            raise refusals.pop()
        unlink(path, **options)

    monkeypatch.setattr(Path, "unlink", windows)
    queued.begin()
    assert not log.exists()
