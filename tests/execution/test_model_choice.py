"""Photographs take DINOv2, as do colour images on which it scores better. Downloads 88 MB once."""

import httpx2
import numpy as np
import pytest
import torch
from PIL import Image
from sklearn.datasets import load_sample_images

from rda_core import Experiment, LabError, run
from rda_core.errors import Cancelled
from rda_core.execution import model_choice
from rda_core.inference import exporting, prediction
from rda_core.models import dinov2, pretrained
from rda_core.training import encoding
from rda_core.training.compute import Compute

QUICK = {"blocks": 2, "budget": 0.3, "robust_steps": 10, "attack_images": 1, "audit": False}


@pytest.fixture(scope="module")
def photographs(tmp_path_factory):
    """Crops of scikit-learn's two photographs, a class each. The target's are darker."""
    folder, rng = tmp_path_factory.mktemp("photographs"), np.random.default_rng(0)
    for side, light in (("source", 1.0), ("target", 0.7)):
        images, labels = [], np.arange(40) % 2
        for label in labels:
            top, left = rng.integers(60, 160), rng.integers(100, 300)
            crop = load_sample_images().images[label][top : top + 200, left : left + 200]
            images.append(np.asarray(Image.fromarray((crop * light).astype(np.uint8)).resize((64, 64))))
        np.savez(folder / f"{side}.npz", x=np.stack(images), y=labels)
    return {side: str(folder / f"{side}.npz") for side in ("source", "target")}


def test_the_default_run_on_photographs_takes_dinov2_and_a_robust_student_from_pixels(photographs, tmp_path):
    result = run(Experiment.preset("demo", **photographs, **QUICK))
    assert (result.settings.kind, result.settings.adaptation) == ("photo", "mcc")
    assert [score.model for score in result.scores.values()] == ["dinov2-small"] * 3 + ["convnet-32"]
    assert result.stages["relabel"]["clean_accuracy"] == 1
    assert result.weights("relabel")[0].stat().st_size < 1e6  # The encoder is not stored with each head.
    images, labels = result.test_set()
    assert torch.equal(result.model("relabel")(images).argmax(1), labels)
    assert len(prediction.predict(result, photographs["target"], "vote").rows) == 40
    exporting.export(result, tmp_path / "model.pt2", "relabel")
    assert torch.equal(torch.export.load(tmp_path / "model.pt2").module()(images).argmax(1), labels)


def test_the_cheap_learner_certifies_photographs(photographs):
    result = run(Experiment.preset("certified", **photographs, blocks=7, attack="none", budget=0.1, attack_images=0))
    assert result.scores["vote"].model == "ridge-dinov2"
    assert result.metrics["clean_accuracy"] == 1 and result.certified_radius().min() >= 1


def test_encoding_resumes_where_it_was_cancelled(home, monkeypatch):
    monkeypatch.setattr(encoding, "_ROUND", 1)
    encoder, missing = dinov2.small_encoder((3, 32, 32)), []
    images = np.random.default_rng(1).integers(256, size=(20, 3, 32, 32), dtype=np.uint8)

    def cancel(done, _):
        if done:
            raise Cancelled

    with pytest.raises(Cancelled):
        encoding.encoded(encoder, images, Compute(), cancel)
    features = encoding.encoded(encoder, images, Compute(), lambda _, count: missing.append(count))
    assert missing == [4]
    torch.testing.assert_close(
        torch.tensor(features[14:18]), encoder(Compute().pixels(images[14:18])), atol=1e-3, rtol=0
    )


def test_colour_images_that_the_usual_network_cannot_tell_apart_get_dinov2(photographs):
    result = run(Experiment(**photographs, kind="colour", attack="none", blocks=1, budget=0.02, attack_images=0))
    assert result.settings.model == "dinov2-small"
    assert "better label-free score" in result.setup.notes[-1]


@pytest.mark.slow
def test_coloured_digits_keep_the_convnet_although_dinov2_sorts_their_backgrounds(monkeypatch):
    monkeypatch.setattr(model_choice, "SOURCE_IMAGES", 100)
    monkeypatch.setattr(model_choice, "TARGET_IMAGES", 100)
    settings = {"attack": "none", "blocks": 1, "budget": 0.3, "attack_images": 0, "target_split": "validation"}
    result = run(Experiment(source="uci-digits", target="mnist-5k-colour", **settings))
    assert result.settings.model == "convnet" and "DINOv2 small" in result.setup.notes[-1]


@pytest.mark.parametrize("error", [httpx2.ProxyError("403"), httpx2.ReadTimeout("timed out"), OSError("no route")])
def test_a_failed_download_is_one_line_with_two_ways_on(error, monkeypatch):
    def fail(*_, **__):
        raise error

    monkeypatch.setattr(pretrained, "hf_hub_download", fail)
    said = []
    with pytest.raises(LabError, match=r"cannot download absent .*put the folder absent .*convnet") as raised:
        pretrained.weights_file("absent", 88, said.append)
    assert said == ["Downloading absent, once: 88 MB"] and "\n" not in str(raised.value)


def test_a_folder_of_weights_needs_no_download(tmp_path, monkeypatch):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine" / "model.safetensors").touch()
    monkeypatch.setenv("RDA_DATA", str(tmp_path))
    assert pretrained.weights_file("mine") == tmp_path / "mine" / "model.safetensors"
