"""A plugin's stage, metric and settings reach every interface with no other edit."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from page_visits import _no_other_processes, visit  # noqa: F401

from benchmarks.dashboard import RDA
from rda_core import Experiment, LabError, catalog, open_run, run
from rda_core.cli import main
from rda_core.execution.sweeping import drive
from rda_core.planning import reproduce, usage
from rda_core.store import sweeps

QUICK = {"blocks": 2, "epochs": 1, "relabel": False, "attack_images": 0}
MANUAL = (Path(__file__).parents[1] / "docs" / "plugins.md").read_text(encoding="utf-8")


@pytest.fixture
def pruning(register, tmp_path, monkeypatch):
    """The manual's fine-pruning plugin, loaded."""
    (code,) = re.findall(r"```python\n(# my_pruning.py.*?)```", MANUAL, re.DOTALL)
    assert len(code.splitlines()) < 50
    (tmp_path / "my_pruning.py").write_text(code, encoding="utf-8")
    monkeypatch.syspath_prepend(tmp_path)
    __import__("my_pruning")
    yield Experiment.preset("playground", **QUICK, fine_prune=True)
    del sys.modules["my_pruning"]


def test_it_prunes_what_its_own_setting_says_and_that_setting_is_in_the_cache_key(pruning):
    for share, pruned in ((0.25, 8), (0.5, 16)):
        result = run(pruning.changed(pruned_share=share, blocks=1))
        assert list(result.stages) == ["undefended", "vote", "fine-prune"]
        assert (result.model().head.weight == 0).all(0).sum() == pruned
        assert result.metrics["clean_accuracy"] > 0.6


def test_it_prunes_each_head_of_a_stack(pruning):
    for member in run(pruning.changed(pruned_share=0.25)).model().feature_spaces():
        assert (member.head.weight == 0).all(0).sum() == 8


def test_its_settings_are_checked_and_show_only_while_it_runs(pruning):
    assert "pruned_share" in usage.unused(pruning.changed(fine_prune=False)) - usage.unused(pruning)
    assert pruning.changed(pruned_share="0.5").pruned_share == 0.5
    assert "--fine-prune" in reproduce.command(pruning)
    with pytest.raises(LabError, match="pruned_share: should be a valid number"):
        pruning.changed(pruned_share="most")
    with pytest.raises(LabError, match="did you mean pruned_share"):
        pruning.changed(pruned_shar=0.1)


def test_it_shows_in_the_form_the_pages_sweeps_and_reports_and_opens_without_the_plugin(pruning, tmp_path):
    result = run(pruning)
    for page, query in (("curves", {}), ("features", {"map": "pca"})):
        charts = visit(page, run=result.run_id, **query).get("plotly_chart")
        assert any("Fine-pruned" in chart.proto.spec for chart in charts), page
    assert main(["report", result.run_id, "-o", str(tmp_path / "report.html")]) == 0
    assert "Fine-pruned" in (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "fine_prune" in Experiment.groups()["Defense"]

    sweep = sweeps.record(pruning, {"fine_prune": [False, True]})
    drive(sweep)
    assert [row["fine_prune"] for row in sweep.rows() if row["stage"] == "fine-prune"] == [True]

    del catalog.entries("stage")["fine-prune"]
    stored = open_run(result.run_id)
    assert stored.metrics == result.stages["fine-prune"]
    assert torch.equal(stored.model()(stored.test_set()[0]).argmax(1), stored.votes("fine-prune").mode(0).values)
    assert not visit("curves", run=result.run_id).error


def test_it_has_flags(pruning, tmp_path):
    flags = "--preset playground --epochs 1 --no-relabel --attack-images 0 --fine-prune --pruned-share 0.5 --json"
    environment = os.environ | {"RDA_PLUGINS": "my_pruning", "PYTHONPATH": os.pathsep.join(sys.path)}
    printed = json.loads(subprocess.check_output([*RDA, "run", *flags.split()], env=environment))
    assert "fine-prune" in printed["stages"] and printed["config"]["pruned_share"] == 0.5


def worst_class(predictions):
    labels = predictions.test.labels
    return min((predictions.clean[labels == label] == label).mean() for label in set(labels))


def test_a_metric_is_measured_at_every_stage_and_shown(register, capsys):
    register("metric", "worst_class", worst_class, title="Worst class")
    result = run(Experiment.preset("playground", **QUICK))
    assert all(0 <= each["worst_class"] < each["clean_accuracy"] for each in result.stages.values())
    assert "Worst class" in " ".join(
        element.proto.body for element in visit("experiment", run=result.run_id).get("html")
    )
