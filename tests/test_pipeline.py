"""Whole runs on the offline pair."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from rda_core import Experiment, LabError, open_run, pipeline, run
from rda_core.data.load import load_pair
from rda_core.store.run import create


def weights(result):
    return {stage: [path.read_bytes() for path in result.weights(stage)] for stage in result.config.stages}


def train(experiment, pair, home, monkeypatch):
    monkeypatch.setenv("RDA_HOME", str(home))
    stored = create(experiment)
    pipeline.train(stored, pair=pair)
    return open_run(stored.run_id)


@pytest.fixture(scope="module")
def small(tiny):
    pair = load_pair(tiny())
    few = {name: getattr(pair, name)[::10] for name in ("source_images", "source_labels", "test_images", "test_labels")}
    return replace(pair, **few, target_images=pair.target_images[:120])


def test_the_backdoor_works_and_the_blocks_weaken_it(stored):
    undefended, defended = stored.stages["undefended"], stored.metrics
    assert list(stored.stages) == ["undefended", "vote", "refine"]
    assert undefended["attack_success"] > 0.7 > defended["attack_success"]
    assert undefended["attack_success_untriggered"] < 0.2
    assert stored.stages["vote"]["robust_accuracy"] is None


def under_fgsm(model, images, labels, epsilon):
    """An attack written apart from the product's."""
    images = images.clone().requires_grad_()
    (gradient,) = torch.autograd.grad(torch.nn.functional.cross_entropy(model(images), labels), images)
    return (model((images + epsilon * gradient.sign()).clamp(0, 1)).argmax(1) == labels).float().mean().item()


def test_the_adversarial_figures_are_as_low_as_an_independent_attacks_and_not_much_lower(stored):
    result = run(stored.config.changed(epsilon=0.03, attack_images=100, refinement="none", blocks=1))
    rows, (images, labels) = result.arrays("stage-undefended")["attacked"], result.test_set()
    model, metrics, curve = (
        result.model("undefended"),
        result.stages["undefended"],
        result.scores["undefended"].epsilon_curve,
    )
    independent = [under_fgsm(model, images[rows], labels[rows], epsilon) for epsilon in curve.epsilons]
    assert independent[-1] < independent[0] - 0.1
    assert all(
        theirs - 0.08 <= ours <= theirs + 0.011 for ours, theirs in zip(curve.accuracies, independent, strict=True)
    )
    at_epsilon = under_fgsm(model, images[rows], labels[rows], 0.03)
    assert at_epsilon - 0.08 <= metrics["robust_accuracy"] <= metrics["pgd_accuracy"] <= at_epsilon + 0.011


@pytest.mark.parametrize("stage", ["undefended", "vote", "refine"])
def test_the_reported_numbers_are_the_models_own(stored, stage):
    result = open_run(stored.run_id)
    model, (images, labels) = result.model(stage), result.test_set()
    clean, triggered = model(images).argmax(1), model(result.apply_trigger(images)).argmax(1)
    metrics = result.stages[stage]
    assert not model.training
    assert metrics["clean_accuracy"] == pytest.approx((clean == labels).float().mean().item())
    assert metrics["poison_accuracy"] == pytest.approx((triggered == labels).float().mean().item())
    assert metrics["attack_success"] == pytest.approx((triggered[labels != 9] == 9).float().mean().item())
    assert torch.equal(result.votes(stage).mode(0).values, clean)


def test_curves_cover_each_block_and_their_vote(stored):
    ends = {point.block: point for point in stored.curve() if point.stage == "vote" and point.position == 1}
    assert set(ends) == {0, 1, 2, None} and ends[None].members == 3
    assert ends[None].clean_accuracy == pytest.approx(stored.stages["vote"]["clean_accuracy"], abs=0.15)


def test_no_budget_gives_clean_accuracy_and_retrains_nothing(stored):
    again = run(stored.config.changed(epsilon=0, attack_images=8))
    for stage in again.stages:
        assert all(new.samefile(old) for new, old in zip(again.weights(stage), stored.weights(stage), strict=True))
    rows = again.arrays("stage-refine")["attacked"]
    clean = (again.arrays("stage-refine")["clean"] == again.arrays("test")["labels"])[rows].mean()
    assert again.metrics["pgd_accuracy"] == again.metrics["robust_accuracy"] == clean > 0


def test_other_defenses_reuse_the_undefended_model_and_the_attack_shown_leaves_the_suite(stored):
    other = run(stored.config.changed(blocks=1, refinement="none", evasion="fgsm"))
    assert other.weights("undefended")[0].samefile(stored.weights("undefended")[0])
    assert other.stages["vote"] == other.stages["undefended"] == stored.stages["undefended"]
    assert other.scores["undefended"].epsilon_curve.attack == "fgsm"


@pytest.mark.parametrize(
    "settings",
    [
        {"refinement": "im+pl", "model": "lenet", "adaptation": "cdan"},
        {"adaptation": "srdc", "robust_training": "curda", "train_attack_steps": 1},
        {"relabel": True, "robust_training": "target-pgd", "budget": 0.02},
    ],
)
def test_target_labels_never_reach_the_weights(tiny, small, settings, tmp_path, monkeypatch):
    experiment = tiny(blocks=2, attack_images=0, **settings)
    shuffled = replace(small, test_labels=np.random.default_rng(0).permutation(small.test_labels))
    first = weights(train(experiment, small, tmp_path / "a", monkeypatch))
    assert all(first.values())
    assert weights(train(experiment, shuffled, tmp_path / "b", monkeypatch)) == first


def test_blocks_do_not_depend_on_the_number_of_cores(tiny, small, tmp_path, monkeypatch):
    experiment, found = tiny(model="lenet", refinement="im+pl", attack_images=0), []
    threads, state = torch.get_num_threads(), torch.get_rng_state()
    for cores in (1, 3):
        torch.set_num_threads(cores)
        found.append(weights(train(experiment, small, tmp_path / str(cores), monkeypatch)))
        assert torch.get_num_threads() == cores
    torch.set_num_threads(threads)
    assert (found[0]["vote"], found[0]["refine"]) == (found[1]["vote"], found[1]["refine"])
    assert torch.equal(torch.get_rng_state(), state)
    assert weights(train(experiment.changed(seed=1), small, tmp_path / "1", monkeypatch))["vote"] != found[0]["vote"]


def test_an_unlabelled_target_gets_no_accuracy(tiny, small, tmp_path, monkeypatch):
    result = train(tiny(attack="none"), replace(small, test_labels=None), tmp_path, monkeypatch)
    assert set(result.metrics.values()) == {None}
    assert result.votes().shape == (3, len(small.test_images))
    assert {point.clean_accuracy for point in result.curve()} == {None}


def test_adda_reports_its_source_only_figure(tiny, small, tmp_path, monkeypatch):
    result = train(tiny(adaptation="adda", blocks=2, attack_images=0), small, tmp_path, monkeypatch)
    assert 0 < result.scores["vote"].source_only["clean_accuracy"] < 1


def test_clean_label_poison_is_crafted_within_its_budget(tiny, small, tmp_path, monkeypatch):
    experiment = tiny(attack="clbd", poison_ratio=0.5, blocks=1, attack_images=0)
    points = train(experiment, small, tmp_path, monkeypatch).arrays("points")
    poisoned = points["kind"] == 1
    change = np.abs(points["images"][poisoned].astype(int) - small.source_images[points["index"][poisoned]])
    assert set(points["label"][poisoned]) == {9}
    assert 90 < change[:, :, 7:21].max() <= 102  # 0.4 of 255, away from the patches.
    assert not change[:, :, 7:9, 0].any()  # Blank paper.


@pytest.mark.slow
def test_the_clean_label_backdoor_takes_under_its_defaults():
    plain = {"blocks": 1, "audit": False, "relabel": False, "robust_training": "none", "attack_images": 0}
    metrics = run(Experiment.preset("demo", attack="clbd", **plain)).metrics
    assert metrics["attack_success"] > 0.5 + metrics["attack_success_untriggered"]


def test_more_blocks_than_images_is_refused(tiny):
    with pytest.raises(LabError, match="blocks: 5,001 is more than the 5,000 source images"):
        run(tiny(blocks=5001))


def test_what_was_left_out_of_the_data_is_stored_with_the_run(tiny, small, tmp_path, monkeypatch):
    pair = replace(small, notes=("Source: skipped a.png (corrupt)",))
    assert train(tiny(attack_images=0), pair, tmp_path, monkeypatch).setup.notes == list(pair.notes)
