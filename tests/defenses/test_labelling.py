"""Choosing teachers and correcting their labels, on clusters whose truth is known."""

import pytest
import torch
from torch.nn import functional as F

from rda_core.defenses.labelling import correct, label_free_score, label_target, margin_of_error, most_confident
from rda_core.defenses.neighbours import Graph


def clusters(sizes, spread=0.2):
    labels = torch.arange(len(sizes)).repeat_interleave(torch.tensor(sizes))
    noise = torch.randn(len(labels), 8, generator=torch.Generator().manual_seed(0))
    return labels, Graph.of(F.normalize(F.one_hot(labels, 8) + spread * noise))


def teacher(labels, wrong_every=None, offset=0, sureness=2.0):
    """Right but for every n-th image, where it is less sure."""
    classes = int(labels.max()) + 1
    wrong = (torch.arange(len(labels)) % (wrong_every or len(labels) + 1) == offset) & bool(wrong_every)
    answers = F.one_hot(torch.where(wrong, (labels + 1) % classes, labels), classes)
    return (answers * torch.where(wrong, sureness / 2, sureness)[:, None]).softmax(1)


def accuracy(probabilities, labels):
    return float((probabilities.argmax(1) == labels).float().mean())


def test_the_score_is_agreement_beyond_chance():
    ring = Graph(torch.empty(0), torch.empty(0), torch.tensor([[1], [2], [3], [0]]))
    assert label_free_score(torch.tensor([0, 0, 1, 1]), ring) == pytest.approx(0, abs=1e-5)
    assert label_free_score(torch.tensor([0, 0, 0, 1]), ring) == pytest.approx(1 - 0.5 / 0.375, abs=1e-5)
    labels, graph = clusters([60, 60, 60], spread=0.1)
    assert label_free_score(labels, graph) == pytest.approx(1, abs=1e-5)
    assert label_free_score(torch.zeros_like(labels), graph) == 0


@pytest.mark.parametrize("order", [1, -1])
def test_a_poor_teacher_is_left_out_wherever_it_stands(order):
    labels, graph = clusters([80, 80, 80])
    guessing = (5 * torch.randn(240, 3, generator=torch.Generator().manual_seed(1))).softmax(1)
    constant = F.one_hot(torch.zeros_like(labels), 3).float()
    teachers = [("good", teacher(labels, 10)), ("guessing", guessing), ("constant", constant)]
    labelling = label_target(dict(teachers[::order]), graph)
    assert labelling.teachers == ("good",) and labelling.score == labelling.scores["good"] > 0.6
    assert accuracy(labelling.probabilities, labels) > 0.99
    assert labelling.changed == pytest.approx(0.1, abs=0.01)


@pytest.mark.parametrize(("wrong_every", "chosen"), [(13, "first"), (30, "second")])
def test_the_first_teacher_gives_way_only_to_a_lead_of_two_standard_errors(wrong_every, chosen):
    labels, graph = clusters([80, 80, 80])
    labelling = label_target({"first": teacher(labels, 10), "second": teacher(labels, wrong_every)}, graph)
    first, second = labelling.scores.values()
    assert second > first + margin_of_error(first, 240) and labelling.teachers[0] == chosen


def test_teachers_with_different_mistakes_are_mixed():
    labels, graph = clusters([80, 80, 80])
    labelling = label_target({"a": teacher(labels, 5), "b": teacher(labels, 5, offset=1)}, graph)
    assert set(labelling.teachers) == {"a", "b"} and labelling.score > max(labelling.scores.values()) + 0.3


def test_a_teacher_that_is_better_than_the_graph_is_left_alone():
    labels, graph = clusters([80, 80, 80], spread=0.5)
    probabilities = teacher(labels, sureness=9)
    assert accuracy(graph.diffuse(probabilities, 0.9), labels) < 0.95
    assert correct(probabilities, graph) == ("none", probabilities)


def test_a_class_that_the_teacher_neglects_comes_back():
    labels, graph = clusters([60, 60, 60])
    probabilities = torch.tensor([[0.9, 0.05, 0.05], [0.05, 0.9, 0.05], [0.05, 0.55, 0.4]])[labels]
    probabilities[120::4] = torch.tensor([0.55, 0.05, 0.4])
    correction, corrected = correct(probabilities, graph)
    assert correction == "equalized" and accuracy(corrected, labels) > 0.95


@pytest.mark.parametrize("sizes", [[200, 20, 200], [100, 100, 0]])
def test_rare_and_absent_classes_are_not_inflated(sizes):
    labels, graph = clusters(sizes)
    noise = torch.randn(len(labels), 3, generator=torch.Generator().manual_seed(1))
    assert accuracy(correct((3 * F.one_hot(labels, 3) + noise).softmax(1), graph)[1], labels) > 0.97


def test_a_strong_runner_up_does_not_take_over_a_large_class():
    labels, graph = clusters([150, 130, 60, 60, 60])
    probabilities = 0.58 * F.one_hot(labels) + 0.42 * F.one_hot((labels + 1) % 5)
    slips = torch.arange(len(labels)) % 7 == 0
    probabilities[slips] = probabilities[slips].roll(1, 1)
    right = correct(probabilities, graph)[1].argmax(1) == labels
    assert all(right[labels == label].float().mean() > 0.8 for label in range(5))


@pytest.mark.parametrize("images", [1, 2, 7])
def test_a_handful_of_images_gets_labels(images):
    labels, graph = clusters([images])
    labelling = label_target({"only": F.one_hot(labels, 31).float()}, graph)
    assert labelling.probabilities.argmax(1).tolist() == labels.tolist()


def test_every_class_keeps_its_surest_images():
    probabilities = torch.tensor([[0.99, 0.01], [0.98, 0.02], [0.45, 0.55], [0.4, 0.6]])
    assert most_confident(probabilities, 0.5).tolist() == [0, 3]
