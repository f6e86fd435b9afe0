"""Scoring other people's models, and checking a run against its weights."""

import json
import shutil

import pytest
import torch
from torch import nn

from rda_core import Experiment, LabError, compare, evaluate, run
from rda_core.cli import main
from rda_core.planning import reproduce
from rda_core.store import archive, files
from rda_core.store.run import StoredRun, create

QUICK = Experiment.preset("playground", blocks=2, epochs=1, relabel=False, attack_images=12, epsilon=0.01)


@pytest.fixture(scope="module")
def result(_away_from_the_users_files):
    return run(QUICK)


def test_a_runs_model_gets_the_runs_figures_even_inside_another_module(result):
    wrapped = nn.Sequential(nn.Dropout(0.9), result.model()).train()
    found = evaluate(wrapped, QUICK)
    assert found.metrics == result.metrics and 0 < found.metrics["robust_accuracy"] < 1
    assert wrapped.training
    assert compare(run=result, mine=found).loc["mine", "model"].equals(result.to_frame().loc["vote"])


class AlwaysNine(nn.Module):
    def forward(self, images):
        return torch.eye(10)[[9] * len(images)]


def test_a_model_without_gradients_gets_no_robust_accuracy(result):
    metrics = evaluate(AlwaysNine(), QUICK).metrics
    assert metrics["clean_accuracy"] == pytest.approx((result.test_set()[1] == 9).float().mean().item())
    assert (metrics["attack_success"], metrics["robust_accuracy"]) == (1, None)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (nn.Conv2d(3, 4, 3), "cannot take images of 1×28×28"),
        (nn.Sequential(nn.Flatten(), nn.Linear(784, 3)), "10 classes"),
    ],
)
def test_a_model_that_does_not_fit_is_refused(model, message):
    with pytest.raises(LabError, match=message):
        evaluate(model, QUICK)


def test_an_exported_program_is_scored_from_the_command_line(result, tmp_path, capsys):
    torch.manual_seed(0)
    model, path = nn.Sequential(nn.Flatten(), nn.Linear(784, 10)), tmp_path / "model.pt2"
    torch.export.save(
        torch.export.export(model, (torch.zeros(2, 1, 28, 28),), dynamic_shapes=({0: torch.export.Dim.DYNAMIC},)), path
    )
    assert main(["evaluate", str(path), "--like", result.run_id, "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["metrics"] == evaluate(model, QUICK).metrics
    path.write_text("no program")
    assert main(["evaluate", str(path)]) == 1
    assert "is not a program" in capsys.readouterr().err


def forged(result, folder, change):
    copy = StoredRun.at(shutil.copytree(result.folder, folder / "copy"), result.run_id)
    change(copy.folder)
    archive.pack(copy, path := folder / f"{change.__name__}.zip")
    shutil.rmtree(copy.folder)
    return path


def better_score(folder):
    scores = files.read_json(folder / "scores.json")
    scores["vote"]["metrics"]["clean_accuracy"] = 0.999
    files.write_json(folder / "scores.json", scores)


def other_labels(folder):
    test = files.read_arrays(folder / "test.npz")
    test["labels"][0] = (test["labels"][0] + 1) % 10
    files.write_arrays(folder / "test.npz", test)


def test_verify_passes_an_honest_hand_in_and_names_what_the_others_changed(result, tmp_path, capsys):
    archive.pack(result, tmp_path / "honest.zip")
    for change in (better_score, other_labels):
        forged(result, tmp_path, change)
    assert main(["runs", "verify", result.run_id]) == 0
    assert main(["runs", "verify", str(tmp_path)]) == 1
    printed = capsys.readouterr().out
    assert "honest.zip: verified" in printed
    assert f"clean accuracy: stored 99.9%, measured {result.metrics['clean_accuracy']:.1%}" in printed
    assert "other_labels.zip: NOT VERIFIED" in printed


def test_an_archive_with_a_known_id_and_other_contents_is_kept_beside_the_old_run(result, tmp_path):
    path = forged(result, tmp_path, better_score)
    imported = archive.unpack(path)
    assert (
        imported.run_id != result.run_id
        and imported.metrics["clean_accuracy"] == 0.999 > result.metrics["clean_accuracy"]
    )
    assert archive.unpack(path).run_id == imported.run_id
    shutil.rmtree(imported.folder)


def test_printed_settings_are_resolved_and_name_versions_and_plugins(result, tmp_path, monkeypatch):
    (tmp_path / "run.toml").write_text(text := reproduce.of_run(result)["toml"], encoding="utf-8")
    assert '"auto"' not in text and f"torch {torch.__version__.partition('+')[0]}" in text
    assert run(Experiment.from_file(tmp_path / "run.toml")).stages == result.stages
    monkeypatch.setenv("RDA_PLUGINS", "my_lab,$(date)")
    monkeypatch.setenv("RDA_HOME", str(tmp_path))
    forms = reproduce.of_run(create(QUICK), powershell=False)
    assert forms["command"].startswith("RDA_PLUGINS=my_lab rda run") and "import my_lab\n" in forms["python"]
