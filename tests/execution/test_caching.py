"""The stage cache follows everything that a result depends on, and nothing else."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import torch

import rda_core
from rda_core import Experiment, catalog, run
from rda_core.analysis.results import stage_notes
from rda_core.models.lenet import lenet5
from rda_core.store import code_hash

QUICK = Experiment.preset("playground", blocks=3, epochs=1, relabel=False, attack_images=0)


def test_the_hash_covers_what_a_stage_imports_and_no_page():
    modules = code_hash.sources("rda_core.execution.stage_scoring", "rda_core.defenses.vote")
    assert {"rda_core.attacks.evasion.suite", "rda_core.evaluation.metrics", "rda_core.training.augmentation"} < set(
        modules
    )
    assert not [name for name in modules if name.startswith(("rda_core.ui", "rda_core.plots", "rda_core.catalog"))]


def test_an_edit_changes_the_hash_of_what_depends_on_it_unless_it_only_rewords(tmp_path, monkeypatch):
    package = shutil.copytree(
        Path(rda_core.__file__).parent, tmp_path / "rda_core", ignore=shutil.ignore_patterns("*.pyc")
    )
    monkeypatch.setattr(code_hash, "_ROOT", tmp_path)
    for name in ("defenses.vote", "execution.stage_scoring"):
        module = __import__(f"rda_core.{name}", fromlist=["_"])
        monkeypatch.setattr(module, "__file__", str(package / f"{name.replace('.', '/')}.py"))

    def after(file, old, new):
        text = (package / file).read_text(encoding="utf-8")
        assert old in text
        (package / file).write_text(text.replace(old, new, 1), encoding="utf-8")
        code_hash._read.cache_clear()
        return [code_hash.of.__wrapped__(f"rda_core.{name}") for name in ("defenses.vote", "execution.stage_scoring")]

    training, scoring = after("catalog.py", "The classic network", "A classic network")
    assert after("training/loop.py", '"""The one training loop', '# A remark.\n"""The only training loop') == [
        training,
        scoring,
    ]
    same, changed = after("attacks/evasion/suite.py", "= 100, 50,", "= 10, 50,")
    assert same == training and changed != scoring
    assert after("training/augmentation.py", "BLUR = 1.2", "BLUR = 1.3")[0] != training


def test_an_installed_copy_does_not_hash_the_libraries_beside_it(tmp_path):
    site = tmp_path / "site-packages"
    shutil.copytree(Path(rda_core.__file__).parent, site / "rda_core", ignore=shutil.ignore_patterns("*.pyc"))
    (site / "mine.py").write_text("import rda_core.store.files\nlazy import numpy\n")
    (site / "numpy.py").touch()
    code = "from rda_core.store import code_hash; print(*code_hash.sources('mine'))"
    environment = os.environ | {"PYTHONPATH": str(site)}
    found = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, env=environment, text=True)
    assert sorted(found.split()) == ["mine", "rda_core.store.files"]


def test_a_plugins_hash_follows_the_modules_beside_it(tmp_path):
    (tmp_path / "mine.py").write_text("import os\nfrom helper import RATE\n")
    code = "from rda_core.store import code_hash; print(code_hash.of('mine'))"
    path = os.pathsep.join([str(tmp_path), str(Path(rda_core.__file__).parents[1])])
    hashes = set()
    for rate in (1, 22):
        (tmp_path / "helper.py").write_text(f"RATE = {rate}\n")
        hashes.add(subprocess.check_output([sys.executable, "-c", code], env=os.environ | {"PYTHONPATH": path}))
    assert len(hashes) == 2


def from_file(shape, classes):
    network = lenet5(shape, classes)
    network.load_state_dict(torch.load(os.environ["STARTING_WEIGHTS"]))
    return network


def test_a_network_is_retrained_when_the_file_that_it_starts_from_is_replaced(register, tmp_path, monkeypatch):
    register("model", "from-file", from_file)
    monkeypatch.setenv("STARTING_WEIGHTS", str(tmp_path / "start.pt"))
    experiment, reused = QUICK.changed(model="from-file", augment="none", blocks=1, epochs=0.05), []
    for seed in (0, 0, 1):
        torch.manual_seed(seed)
        torch.save(lenet5((1, 28, 28), 10).state_dict(), tmp_path / "start.pt")
        reused.append(run(experiment).scores["undefended"].reused)
    assert reused == [[], ["weights", "scores"], []]


@pytest.mark.parametrize("change", [{"student": "resnet18"}, {"epsilon": 0.05}, {"refine_rate": 0.5}])
def test_a_setting_that_the_blocks_do_not_read_retrains_nothing_and_the_run_says_so(change):
    first, second = run(QUICK), run(QUICK.changed(**change))
    assert catalog.model("resnet18").large
    assert second.weights("vote")[0].samefile(first.weights("vote")[0])
    assert "weights" in second.scores["vote"].reused
    assert "Reused from the cache: Undefended (weights" in stage_notes(second)[-1]
