import csv
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from rda_core import catalog, open_run
from rda_core.cli import main
from rda_core.planning.reproduce import command
from rda_core.store.run import all_runs

DOCS = Path(__file__).parents[2] / "docs"


def example(page, first_line):
    """The code block of a docs page that starts with this line."""
    blocks = re.findall(r"```\w+\n(.*?)```", (DOCS / page).read_text(encoding="utf-8"), re.DOTALL)
    return next(block for block in blocks if block.startswith(first_line))


@pytest.fixture(scope="module")
def folder(stored, tmp_path_factory):
    """The run's first 40 test images as files."""
    folder = tmp_path_factory.mktemp("images")
    for index, image in enumerate(stored.arrays("test")["images"][:40]):
        Image.fromarray(image[0]).save(folder / f"{index:02}.png")
    return folder


@pytest.mark.parametrize(
    ("line", "named"),
    [
        ("run --poison-ratio 3", "poison_ratio"),
        ("run --seed -1", "seed"),
        ("run --blocks 9000", "blocks"),
        ("run --adaptation magic", "adaptation"),
        ("run --blocs 3", "--blocks"),
        ("run --preset nothing", "preset"),
        ("run --source nowhere", "nowhere"),
        ("run missing.toml", "missing.toml"),
        ("sweep --vary blocks=2,9000", "blocks"),
        ("sweep --vary seed=0 --vary seed=1", "twice"),
        ("runs show ../..", "no run"),
        ("predict last .", "no run"),
        ("runs import missing.zip", "missing.zip"),
        ("rum", "run"),
    ],
)
def test_a_mistake_gets_one_line_that_names_it(line, named, home, capsys):
    assert main(line.split()) in (1, 2)
    printed = capsys.readouterr()
    assert (printed.out, len(printed.err.splitlines()), all_runs()) == ("", 1, [])
    assert named in printed.err


def test_json_is_alone_on_standard_output(stored, capsys):
    assert main([*command(stored.config, powershell=False).split()[1:], "--json"]) == 0
    printed = json.loads(capsys.readouterr().out)
    assert list(printed) == ["run_id", "config", "metrics", "stages", "label_free_scores", "notes", "reused", "audit"]
    assert (printed["metrics"], printed["stages"]) == (stored.metrics, stored.stages)
    assert main(["runs", "delete", printed["run_id"]]) == 1  # Not without consent.
    assert main(["runs", "delete", printed["run_id"][-6:], "--yes"]) == 0


def test_looking_needs_no_torch_and_no_unicode_console(stored):
    lines = [["--help"], ["run", "--help"], ["runs"], ["runs", "show", stored.run_id], ["runs", "disk"]]
    code = f"import sys; from rda_core.cli import main; sys.exit(any(map(main, {lines})) or 'torch' in sys.modules)"
    done = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, env=os.environ | {"PYTHONIOENCODING": "cp1252"}
    )
    assert done.returncode == 0, done.stderr
    for expected in ("--poison-ratio", f"{stored.metrics['clean_accuracy']:.1%}", "95% interval", "539"):
        assert expected in done.stdout.decode("cp1252")


def test_a_long_run_is_warned_of(home, capsys):
    assert main(["sweep", "--epochs", "10000", "--budget", "100", "--vary", "seed=0", "--dry-run"]) == 0
    assert "Warning: that is long" in capsys.readouterr().err
    assert all_runs() == []


def test_predict_gives_the_runs_own_predictions(stored, folder, tmp_path):
    shutil.copytree(folder, tmp_path / "new")
    shutil.copy(folder / "00.png", tmp_path / "new" / "=1+1 é.PNG")
    assert main(["predict", stored.run_id, str(tmp_path / "new"), "-o", str(tmp_path / "labels.csv")]) == 0
    rows = {row["file"]: row for row in csv.DictReader((tmp_path / "labels.csv").read_text("utf-8-sig").splitlines())}
    assert rows.pop("'=1+1 é.PNG")["label"] == rows["00.png"]["label"]
    scored = stored.arrays("stage-refine")
    assert len(rows) == 40
    for index, row in ((int(name[:2]), row) for name, row in rows.items()):
        *_, second, first = sorted(np.bincount(scored["votes"][:, index], minlength=10))
        assert (row["label"], int(row["vote_margin"])) == (stored.setup.classes[scored["clean"][index]], first - second)
        assert float(row["confidence"]) == pytest.approx(scored["confidence"][index], abs=1e-4)


def test_an_exported_ensemble_works_as_the_docs_say_without_this_package(stored, folder, tmp_path):
    assert main(["export", stored.run_id, "-o", str(tmp_path / "model.pt2")]) == 0
    shutil.copy(folder / "00.png", tmp_path / "digit.png")
    np.save(tmp_path / "test.npy", stored.test_set()[0].numpy())
    code = (
        "import sys; sys.modules['rda_core'] = None\n"
        + example("cli.md", "import json")
        + "print(model(torch.from_numpy(numpy.load('test.npy'))).argmax(1).tolist())"
    )
    done = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True)
    predictions = stored.arrays("stage-refine")["clean"].tolist()
    assert done.stdout.splitlines() == [stored.setup.classes[predictions[0]], str(predictions)], done.stderr


def test_the_plugins_in_the_docs_work_as_written(home, tmp_path, monkeypatch, capsys):
    for name in ("my_lab.py", "my_coral.py"):
        (tmp_path / name).write_text(example("plugins.md", f"# {name}"), encoding="utf-8")
    exports, line = example("plugins.md", "export").splitlines()
    assert exports == "export PYTHONPATH=. RDA_PLUGINS=my_lab"
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("RDA_PLUGINS", "my_lab")
    monkeypatch.setattr(catalog, "_TABLES", {kind: dict(table) for kind, table in catalog._TABLES.items()})
    catalog._import_plugins.cache_clear()
    shorter = (
        "--model lenet5 --epochs 3 --augment none --blocks 1 --refinement none --no-relabel --robust-training none"
    )
    assert main([*line.split()[1:], *shorter.split(), "--attack-images", "0", "--json"]) == 0
    result = open_run(json.loads(capsys.readouterr().out)["run_id"])
    assert result.apply_trigger(result.test_set()[0])[:, :, 0].min() == 1
    assert result.metrics["attack_success"] > 0.7 > result.metrics["attack_success_untriggered"]
