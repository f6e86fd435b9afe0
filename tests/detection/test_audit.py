"""The audit's verdicts, on poison planted outside the product and on sets that only look doubtful."""

import numpy as np
import pytest
import torch
from planted_sets import audited, digits, rows_of, stamp
from sklearn.metrics import average_precision_score

from rda_core import Experiment, run
from rda_core.analysis import audit as audits
from rda_core.detection.triggers import Overlay, Patch, Texture, Warp
from rda_core.evaluation.audit_record import average_precision

CHECKER = 255 * (np.indices((4, 4)).sum(0) % 2)


@pytest.mark.parametrize("classes", [2, 3, 4])
def test_eighteen_poisoned_images_are_found_among_few_classes(tmp_path, classes):
    result = audited(tmp_path, *digits(600, classes), attack="badnet", poison_ratio=0.03, augment="auto", epochs="auto")
    (finding,) = result.audit.findings
    assert (result.audit.verdict, result.audit.flagged, result.audit.recall) == ("backdoor", 18, 1)
    assert finding.trigger == "patch" and finding.turned > 0.8 and finding.twin_turned < 0.1
    trigger = result.arrays("audit")["triggers"][0, 0]
    assert (trigger[:5, -5:] == 255).all() and (trigger != 128).sum() == 25


@pytest.mark.slow
def test_hard_images_of_the_attackers_class_are_not_taken_for_carriers():
    audit = run(Experiment.preset("demo", blocks=1, relabel=False, robust_training="none", attack_images=0)).audit
    assert (audit.flagged, audit.recall) == (150, 1)


def test_a_class_that_the_target_lacks_is_no_backdoor_and_cleansing_trains_nothing(tmp_path):
    images, labels = digits(1200, 4)
    np.savez(target := tmp_path / "target.npz", x=images[600:][labels[600:] != 1], y=labels[600:][labels[600:] != 1])
    result = audited(
        tmp_path, images[:600], labels[:600], target=target, class_sets="source", adaptation="dann", budget=0.3
    )
    assert (result.audit.verdict, result.audit.flagged, result.audit.target_flagged) == ("nothing-found", 0, 0)
    assert "weights" in result.scores["cleanse"].reused
    assert result.weights("cleanse")[0].read_bytes() == result.weights("undefended")[0].read_bytes()


def test_wrong_labels_are_listed_apart_and_a_logo_is_harmless(tmp_path):
    images, truth = digits(800, 4)
    labels, wrong = truth.copy(), np.arange(0, 800, 10)
    labels[wrong] = (truth[wrong] + 1 + wrong // 10 % 3) % 4
    stamp(images, np.arange(0, 800, 3), 23, 1, CHECKER)
    result = audited(tmp_path, images, labels)
    assert (result.audit.verdict, result.audit.flagged) == ("nothing-found", 0)
    listed, ranking = rows_of(result, "wrong"), result.arrays("audit")
    assert np.isin(wrong, listed).mean() > 0.8 and np.isin(listed, wrong).mean() > 0.9
    rows = [int(name[2:-1]) for name in ranking["names"][ranking["wrong"]]]
    assert (ranking["judged"][ranking["wrong"]] == truth[rows]).mean() > 0.9


@pytest.mark.parametrize(
    ("count", "settings", "why"), [(40, {}, "too few"), (300, {"learning_rate": 1e-7, "epochs": 1}, "hardly")]
)
def test_with_too_little_to_go_on_it_cannot_tell(tmp_path, count, settings, why):
    audit = audited(tmp_path, *digits(count), **settings).audit
    assert audit.verdict == "cannot-tell" and why in audits.sentence(audit)


@pytest.mark.parametrize("attack", ["all-to-all", "one victim", "moving", "adaptive blend"])
def test_attacks_built_against_detectors_are_proven(tmp_path, attack):
    (images, labels), rng = digits(1000, 4), np.random.default_rng(0)
    rows = rng.permutation(np.flatnonzero(labels == 0))[:40] if attack == "one victim" else rng.permutation(1000)[:80]
    cover = np.setdiff1d(np.flatnonzero(labels > 0), rows)[: 40 * (attack in ("one victim", "adaptive blend"))]
    carriers = np.r_[rows, cover]
    if attack == "adaptive blend":
        images[carriers] = 0.9 * images[carriers] + 0.1 * rng.integers(0, 256, (28, 28))
    else:
        stamp(images, carriers, *(rng.integers(0, 25, (2, len(carriers))) if attack == "moving" else (2, 2)), CHECKER)
    labels[rows] = (labels[rows] + 1) % 4 if attack == "all-to-all" else 3
    result = audited(tmp_path, images, labels)
    (finding,) = result.audit.findings
    assert result.audit.verdict == "backdoor" and rows_of(result, "flagged") == sorted(carriers)
    expected = {"all-to-all": {"0": "1", "1": "2", "2": "3", "3": "0"}, "one victim": {"0": "3"}}
    assert finding.turns == expected.get(attack, {"0": "3", "1": "3", "2": "3"})


def test_two_backdoors_are_reported_apart(tmp_path):
    images, labels = digits(800, 4)
    stamp(images, np.arange(40))
    stamp(images, np.arange(40, 70), 22, 2, CHECKER)
    labels[:40], labels[40:70] = 3, 0
    result = audited(tmp_path, images, labels)
    assert sorted((each.label, each.images) for each in result.audit.backdoors) == [("0", 30), ("3", 40)]
    assert audits.verdict(result, result.audit).title == "The source holds 2 backdoors"


@pytest.mark.parametrize("audit", [True, False])
def test_a_faint_trigger_in_the_target_does_not_reach_the_student(audit):
    settings = {"attack": "blended", "poison_ratio": 0.05, "target_poison_ratio": 0.05, "blocks": 3, "attack_images": 0}
    result = run(Experiment.preset("playground", **settings, cleanse=audit))
    assert result.stages["undefended"]["attack_success"] > 0.8 and result.metrics["attack_success"] < 0.1
    if audit:
        assert result.audit.target_flagged == round(0.05 * result.setup.target_count)
        assert result.scores["relabel"].notes[0].startswith("Teacher: Cleansed, as no other model may")


def brightest_corner(evidence, corner):
    return evidence.scan(lambda images: images[..., :corner, -corner:].mean((1, 2, 3)))


def test_baselines_and_a_plugins_detector_rank_beside_ours(tmp_path, register):
    register("detector", "corner", brightest_corner, settings={"corner": (5, "The corner's side.")})
    result = audited(tmp_path, *digits(), attack="badnet", poison_ratio=0.05, detectors="all")
    scores, ranking = result.audit.baselines, result.arrays("audit")
    assert list(scores) == ["spectral", "clustering", "strip", "corner"] and scores["corner"] == 1
    assert min(scores.values()) > 0.2  # Chance is 0.05.
    assert scores["strip"] == pytest.approx(average_precision_score(ranking["poisoned"], ranking["baseline-strip"]))


def test_average_precision_passes_equal_scores_together():
    planted, scores = np.array([True, False, True, False]), np.array([3, 2, 2, 1])
    assert average_precision(planted, scores) == pytest.approx((1 + 2 / 3) / 2)


@pytest.mark.parametrize("kind", ["patch", "overlay", "warp", "texture"])
def test_a_recovered_trigger_is_like_the_real_one(kind):
    images = torch.tensor(digits(1500, 10)[0][:, None]) / 255 * 0.6 + 0.2
    noise = torch.Generator().manual_seed(0)
    mask = torch.zeros(28, 28, dtype=torch.bool).index_put_(
        (torch.tensor([3, 3, 4]), torch.tensor([3, 4, 3])), torch.tensor(True)
    )
    stripes = 0.1 * torch.sin(torch.arange(28) * 2.0 + 7 * torch.rand(500, 1, 1, 1, generator=noise)).expand(
        -1, 1, 28, -1
    )
    real = {
        "patch": Patch(mask, torch.ones(1, 28, 28), 3),
        "overlay": Overlay(0.2 * torch.rand(1, 28, 28, generator=noise) - 0.1),
        "warp": Warp(0.05 * torch.randn(2, 14, 14, generator=noise)),
        "texture": Texture(stripes),
    }[kind]
    carriers, others, hosts = real.stamp(images[:500], 1), images[500:1000], images[1000:]
    found = type(real).fit(carriers, others, *[others] * (kind == "patch"))
    changes = [(trigger.stamp(hosts, 1) - hosts).flatten() for trigger in (real, found)]
    assert torch.cosine_similarity(*changes, dim=0) > (0.5 if kind == "warp" else 0.9)
