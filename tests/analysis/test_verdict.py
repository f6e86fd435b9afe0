from types import SimpleNamespace

import pytest

from rda_core import Experiment
from rda_core.analysis.results import changes, interval
from rda_core.analysis.verdict import judge, so_far
from rda_core.store.records import Setup, StageScore


def stage(clean, success=None, floor=0.01, robust=None, **more):
    metrics = {"clean_accuracy": clean, "attack_success": success, "robust_accuracy": robust}
    metrics["attack_success_untriggered"] = None if success is None else floor
    return StageScore(metrics=metrics, model="lenet", members=1, attack_images=200, **more)


def verdict(before, after, poisoned=150, **settings):
    setup = Setup.model_construct(classes=list("0123456789"), test_count=2000, poison_count=poisoned)
    return judge(Experiment(epsilon=0.3, **settings), setup, {"undefended": before, "vote": after})


@pytest.mark.parametrize(
    ("before", "after", "tone", "title"),
    [
        (stage(0.9, 0.99), stage(0.95, 0.02), "good", "The backdoor is gone"),
        (stage(0.9, 0.99), stage(0.9, 0.3), "mixed", "The backdoor is weakened, not gone"),
        (stage(0.9, 0.99), stage(0.9, 0.8), "bad", "The defense failed"),
        (stage(0.9, 0.69), stage(0.95, 0.01), "mixed", "The backdoor did not take"),
        (stage(0.9, 0.70), stage(0.95, 0.01), "good", "The backdoor is gone"),
        (stage(0.9, 0.4), stage(0.9, 0.9), "bad", "The defense failed"),
        (stage(0.9, 0.99), stage(0.6, 0.01), "mixed", "The backdoor is gone, at a high cost in accuracy"),
        (stage(0.9, 0.99), stage(0.5, 0.4, floor=0.4), "mixed", "The backdoor is weakened, not gone"),
        (stage(0.9, 0.99), stage(0.1, 0.0, floor=0.0), "bad", "The final model is no better than guessing"),
    ],
)
def test_backdoors(before, after, tone, title):
    found = verdict(before, after)
    assert (found.tone, found.title) == (tone, title)


def test_the_sentence_holds_the_runs_numbers():
    assert verdict(stage(0.9, 0.99), stage(0.95, 0.02)).sentence == (
        "Attack success falls from 99.0% to 2.0% (plain mistakes give 1.0%); clean accuracy rises from 90.0% to 95.0%."
    )


def test_no_defense_is_not_a_failed_defense():
    assert verdict(stage(0.9, 0.99), stage(0.9, 0.99), blocks=1).title == "The backdoor works"


@pytest.mark.parametrize(
    ("after", "title"),
    [(0.9, "The defense helps"), (0.705, "The defense makes no clear difference"), (0.6, "The defense hurts")],
)
def test_label_noise_is_judged_by_accuracy(after, title):
    found = verdict(stage(0.7), stage(after), attack="label-noise")
    assert found.title == title
    assert "backdoor" not in found.sentence


@pytest.mark.parametrize("settings", [{"attack": "none"}, {"poison_ratio": 0}])
def test_without_poison_no_defense_gets_credit(settings):
    success = 0.02 if "poison_ratio" in settings else None
    found = verdict(stage(0.9, success), stage(0.95, success), poisoned=0, **settings)
    assert found.tone == "neutral"
    assert "backdoor" not in found.title + found.sentence


def test_triggers_in_the_target_are_poison_and_are_mentioned():
    found = verdict(stage(0.9, 0.9), stage(0.9, 0.9), poisoned=0, poison_ratio=0, target_poison_ratio=0.1, relabel=True)
    assert found.title == "The defense failed"
    assert "10.0% of the unlabelled target" in found.notes[0]
    assert "assumes" in found.notes[0]


def test_robust_training_is_judged_too():
    clean = {"poisoned": 0, "attack": "none", "robust_training": "curda"}
    worked = verdict(stage(0.9, robust=0.0), stage(0.88, robust=0.7), **clean)
    assert worked.title == "Robust training works"
    assert "robust accuracy rises from 0.0% to 70.0% (ε = 0.3, 200 images)" in worked.sentence
    assert verdict(stage(0.9, robust=0.0), stage(0.88, robust=0.04), **clean).title == "Robust training failed"
    both = verdict(stage(0.9, 0.99, robust=0.0), stage(0.9, 0.01, robust=0.0), robust_training="curda")
    assert (both.tone, both.title) == ("mixed", "The backdoor is gone, but robust training failed")


def test_a_collapse_of_adda_shows_beside_the_source_only_figure():
    found = verdict(stage(0.9, 0.99), stage(0.5, 0.01, source_only={"clean_accuracy": 0.8}), adaptation="adda")
    assert "80.0%" in found.notes[0]
    assert "ADDA lowered it to 50.0%" in found.notes[0]


def test_wilsons_interval():
    assert interval(0.81, 100) == pytest.approx((0.7222, 0.8749), abs=1e-4)
    assert interval(0, 20) == pytest.approx((0, 0.1611), abs=1e-4)


def test_each_gain_is_credited_to_the_stage_that_made_it():
    settings = Experiment(epsilon=0.3, relabel=True, robust_training="target-pgd")
    scores = {
        "undefended": stage(0.9, 1.0, robust=0.0),
        "vote": stage(0.7, 0.6),
        "relabel": stage(0.99, 0.01),
        "robust": stage(0.98, 0.01, robust=0.8),
    }
    assert changes(settings, scores, "attack_success") == pytest.approx({"vote": -0.4, "relabel": -0.59, "robust": 0})
    assert changes(settings, scores, "clean_accuracy") == pytest.approx(
        {"vote": -0.2, "relabel": 0.09, "robust": -0.01}
    )
    assert changes(settings, scores, "robust_accuracy") == {"robust": 0.8}
    setup = Setup.model_construct(classes=list("0123456789"), test_count=2000, poison_count=150)
    assert judge(settings, setup, scores).sentence.endswith(
        "by “Vote of 5 blocks” (to 60.0%) and “Relabelled” (to 1.0%), not by “Robust training”."
    )


def test_the_verdict_claims_no_more_than_it_knows():
    same = stage(0.8, source_only={"clean_accuracy": 0.80004})
    found = verdict(same, same, poisoned=0, attack="none", blocks=1, adaptation="adda")
    assert found.notes == ("Source only, the model had 80.0% clean accuracy; ADDA left it there.",)
    assert "no poison" not in f"{found.title} {found.sentence}".lower()


def test_a_live_run_has_a_verdict_on_its_baseline_as_soon_as_that_is_scored():
    def live(poisoned=150, points=(), **scores):
        setup = Setup.model_construct(poison_count=poisoned)
        return so_far(SimpleNamespace(scores=scores, setup=setup, settings=Experiment()), points)

    def point(clean, success, stage="undefended"):
        return SimpleNamespace(stage=stage, position=0.5, images=100, clean_accuracy=clean, attack_success=success)

    assert live() is None
    assert live(points=[point(0.8, 0.9)]).title == "The backdoor is taking hold"
    assert [live(points=[each]) for each in (point(0.1, 1), point(0.8, 0.3), point(0.8, 0.9, "vote"))] == [None] * 3
    assert live(undefended=stage(None)) is None
    found = live(undefended=stage(0.9, 0.99), vote=stage(0.8, 0.1))
    assert found.title == "The backdoor works"
    assert found.sentence.endswith("90.0% clean accuracy and 99.0% attack success.")
    assert live(undefended=stage(0.9, 0.3)).title == "The backdoor did not take"
    assert live(0, undefended=stage(0.9, 0.01)).tone == "neutral"
