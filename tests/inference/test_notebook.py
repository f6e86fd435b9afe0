"""The engine from a notebook: arrays in, plugins from cells, and tables and figures out."""

import sys
from pathlib import Path
from types import ModuleType

import nbformat
import numpy as np
import pytest
import torch
from nbclient import NotebookClient
from PIL import Image
from torch.utils.data import TensorDataset
from torchvision.datasets import ImageFolder

from rda_core import Experiment, LabError, catalog, run
from rda_core.data.load import load_pair

ROOT = Path(__file__).parents[2]
QUICK = Experiment.preset("playground", blocks=2, epochs=1, relabel=False, attack_images=0)


@pytest.mark.slow
def test_the_example_runs_from_arrays_to_a_figure(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    book = NotebookClient(nbformat.read(ROOT / "docs" / "example.ipynb", 4), timeout=600).execute()
    shown = [output.data for cell in book.cells for output in cell.get("outputs", ()) if "data" in output]
    pages = " ".join(each.get("text/html", "") for each in shown)
    assert "Relabelled" in pages and "Attack success" in pages and "linear" in pages
    assert any("application/vnd.plotly.v1+json" in each for each in shown)


@pytest.fixture(scope="module")
def images():
    return np.random.default_rng(0).integers(256, size=(30, 20, 20, 3), dtype=np.uint8), np.arange(30) % 3


def test_arrays_tensors_and_datasets_give_the_same_pair(images, tmp_path):
    pixels, labels = images
    floats = torch.tensor(pixels).permute(0, 3, 1, 2) / 255
    for index, label in enumerate(labels):
        (tmp_path / str(label)).mkdir(exist_ok=True)
        Image.fromarray(pixels[index]).save(tmp_path / str(label) / f"{index}.png")
    forms = [
        (floats, torch.tensor(labels)),
        (list(pixels), list(map(str, labels))),
        TensorDataset(floats, torch.tensor(labels)),
        ImageFolder(tmp_path),
    ]
    first = load_pair(Experiment(source=images, target=pixels))
    assert first.test_labels is None and len(first.source_images) == 30
    for source in forms:
        pair = load_pair(Experiment(source=source, target=floats))
        assert pair.classes == first.classes
        assert all(
            np.array_equal(getattr(pair, part), getattr(first, part))
            for part in ("source_images", "source_labels", "test_images")
        )


def test_a_dataset_may_hold_images_of_several_sizes(images):
    dataset = [
        (Image.fromarray(picture[: 12 + index % 8]), label)
        for index, (picture, label) in enumerate(zip(*images, strict=True))
    ]
    assert np.bincount(load_pair(Experiment(source=dataset, target=images[0])).source_labels).tolist() == [10] * 3


def test_what_is_not_images_is_named(images):
    with pytest.raises(LabError, match=r"^source: there are 30 images and 5 labels"):
        Experiment(source=(images[0], images[1][:5]))
    with pytest.raises(LabError, match=r"^target: give a name, a path"):
        Experiment(target=["a.png", "b.png"])


CELL = """
from rda_core import catalog
from rda_core.adaptation.base import Adaptation
def pull(features):
    return {} * features.square().mean()
class Shrinking(Adaptation):
    def loss(self, outputs, step):
        return super().loss(outputs, step) + self.task.settings["weight"] * pull(outputs.source.features)
catalog.register("adaptation", "shrinking", "", Shrinking, settings={{"weight": (1.0, "")}})
"""


def test_a_method_from_a_cell_retrains_exactly_when_it_or_its_setting_is_edited(register, monkeypatch):
    monkeypatch.setitem(sys.modules, "cell", cell := ModuleType("cell"))
    found = []
    for factor, weight in ((0, 1), (0, 1), (5, 1), (5, 0)):
        exec(CELL.format(factor), vars(cell))
        result = run(QUICK.changed(adaptation="shrinking", weight=weight))
        found.append(("weights" in result.scores["vote"].reused, result.weights("vote")[0].read_bytes()))
    assert [reused for reused, _ in found] == [False, True, False, False]
    assert found[0][1] == found[3][1] != found[2][1]


def test_a_plugin_cannot_take_a_built_in_name(register):
    with pytest.raises(LabError, match="built-in"):
        catalog.register("attack", "badnet", "", object)
    with pytest.raises(LabError, match="'seed' belongs"):
        catalog.register("attack", "mine", "", object, settings={"seed": (1, "")})


def test_a_result_gives_its_table_and_figures():
    result = run(QUICK)
    assert result.to_frame().loc["vote", "clean_accuracy"] == result.metrics["clean_accuracy"]
    assert f"{result.metrics['clean_accuracy']:.1%}" in result._repr_html_()
    assert all(
        result.figure(name).data and result.figure(name).layout.title.text
        for name in ("stages", "curves", "votes", "features")
    )
    with pytest.raises(LabError, match="did not measure"):
        result.figure("certificate")
