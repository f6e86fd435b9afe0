"""The defense never leaves a run below the undefended model, and says whom it trusted."""

import numpy as np
import pytest

from rda_core import run
from rda_core.analysis import results, trust
from rda_core.analysis.verdict import verdict
from rda_core.plots import report
from rda_core.store.records import StageScore


@pytest.fixture(scope="module")
def weak_vote(tiny):
    """Each of its blocks takes eight steps."""
    settings = tiny(model="convnet", adaptation="none", blocks=24, epochs=2, relabel=True, relabel_steps=150)
    return settings.changed(attack_images=0)


@pytest.fixture(scope="module")
def relabelled(weak_vote):
    return run(weak_vote)


def test_an_undertrained_vote_does_not_drag_the_student_down(relabelled):
    undefended, vote, student = relabelled.stages.values()
    assert vote["clean_accuracy"] < undefended["clean_accuracy"] - 0.2
    assert student["clean_accuracy"] > max(0.93, undefended["clean_accuracy"])
    assert student["attack_success"] < student["attack_success_untriggered"] + 0.03
    scores = [score.label_free_score for score in relabelled.scores.values()]
    assert scores[1] < scores[0] < scores[2] and relabelled.summary()["label_free_scores"]["relabel"] == scores[2]


def test_the_run_and_its_report_name_the_teacher_and_the_trust(relabelled):
    teacher, line = results.stage_notes(relabelled)[0], verdict(relabelled).notes[0]
    assert teacher.startswith("Teacher: Undefended") and "Vote of 24 blocks 0." in teacher
    assert line.startswith("How far to trust this: high")
    page = "".join(map(str, report.of_run(relabelled).parts))
    assert "Teacher: Undefended" in page and "How far to trust this: high" in page


def test_target_labels_change_neither_the_choice_nor_the_score(weak_vote, relabelled):
    blind = run(weak_vote.changed(class_sets="unlabelled"))
    assert blind.metrics["clean_accuracy"] is None
    assert verdict(blind).notes[0].startswith("How far to trust this: high")
    assert blind.scores["relabel"].label_free_score == pytest.approx(
        relabelled.scores["relabel"].label_free_score, abs=0.03
    )


def test_a_student_that_learnt_nothing_gives_way_and_robust_training_starts_afresh(weak_vote):
    result = run(weak_vote.changed(relabel_steps=1, robust_training="target-pgd", robust_steps=60))
    assert np.array_equal(result.arrays("stage-relabel")["clean"], result.arrays("stage-undefended")["clean"])
    assert "keeps Undefended in its place" in result.scores["relabel"].notes[1]
    assert result.scores["robust"].notes[0].startswith("Teacher: Undefended")
    assert result.stages["relabel"]["attack_success"] > 0.7 > 0.2 > result.metrics["attack_success"]


def rated(score, source_only=None):
    return StageScore(
        metrics={}, model="mlp", members=1, attack_images=0, label_free_score=score, source_only_score=source_only
    )


@pytest.mark.parametrize(("score", "level"), [(0.95, "high"), (0.7, "moderate"), (0.2, "low")])
def test_the_line_has_three_levels_and_owns_up_to_a_better_baseline(tiny, score, level):
    (line,) = trust.lines(tiny(), {"undefended": rated(0.8), "vote": rated(score)})
    assert f"trust this: {level}." in line and ("undefended model scores better" in line) == (score < 0.8)


def test_an_adaptation_that_collapses_is_named(tiny):
    scores = {"undefended": rated(0.9, source_only=0.8), "vote": rated(0.1, source_only=0.8)}
    _, line = trust.lines(tiny(adaptation="adda"), scores)
    assert "ADDA ended below its own source-only model" in line and "0.10 against 0.80" in line


def test_a_run_from_before_the_score_has_no_line(tiny):
    assert trust.lines(tiny(), {"undefended": rated(None), "vote": rated(None)}) == []
