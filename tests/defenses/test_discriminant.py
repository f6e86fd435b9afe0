"""The discriminant that teaches a head with few images of each class."""

import pytest
import torch
from torch.nn import functional as F

from rda_core.defenses.discriminant import Discriminant
from rda_core.defenses.labelling import Labelling
from rda_core.defenses.relabel import RelabelRecipe, teach
from rda_core.defenses.teachers import LabelledTarget
from rda_core.models.encoder import Encoder
from rda_core.models.heads import head_on
from rda_core.training.compute import Compute, seeded
from rda_core.training.loop import Job, Samples

WIDTH = 96


class Given(Encoder):
    width = WIDTH


def test_a_class_scores_its_direction_in_units_of_the_spread():
    # The means are 10 ∓ 3 and the spread is 1, so 11 scores ∓1, or ∓1/2 at the temperature.
    found = Discriminant.of(torch.tensor([[6.0], [8.0], [12.0], [14.0]]), torch.tensor([0, 0, 2, 2]), 3)
    assert found.probabilities(torch.tensor([[11.0]]))[0].tolist() == pytest.approx([0.2689, 0, 0.7311], abs=1e-3)
    assert found.share == 300 / 304


@pytest.mark.parametrize("labels", [[0, 1], [1, 1], [0, 1, 2], [0, 0, 0, 1]])
@pytest.mark.parametrize("spread", [0, 1])
def test_lone_images_and_copies_give_probabilities(labels, spread):
    generator, labels = torch.Generator().manual_seed(0), torch.tensor(labels)
    features = spread * torch.randn(len(labels), WIDTH, generator=generator)
    drawn, wanted = Discriminant.of(features, labels, 3).mixed_in(features, F.one_hot(labels, 3).float(), generator)
    assert drawn.isfinite().all() and torch.allclose(wanted.sum(1), torch.ones(len(labels)))


def accuracy_of_student(monkeypatch, costly, centres, classes, shares, images):
    """Of a head that is taught noisy points around `centres`, a tenth of them under a random label."""
    generator = torch.Generator().manual_seed(0)
    which = torch.multinomial(shares, images + 2000, replacement=True, generator=generator)
    features, labels = centres[which] + torch.randn(len(which), WIDTH, generator=generator), which % classes
    taught = labels[:images].clone()
    taught[::10] = taught[::10].roll(1)
    labelling = Labelling(F.one_hot(taught, classes).float(), {}, (), 1, "none", 0)
    target = LabelledTarget(Samples.whole(features[:images].numpy()), features[:images], taught, labelling)
    recipe = RelabelRecipe(
        student_augment="none", batch_size=64, budget=1, audit=False, trusted=None, relabel_steps=300
    )
    monkeypatch.setattr(Given, "costly", costly)
    monkeypatch.setattr(Job, "encoded", lambda job, model, samples: samples)
    with seeded(0):
        student = head_on(Given(), 128, classes, 0.3)
    answers = teach(student, target, recipe, Job(Compute(), 0))(features[images:]).argmax(1)
    return float((answers == labels[images:]).float().mean())


def test_it_helps_with_few_images_a_class_and_costs_little_with_many_of_many_kinds(monkeypatch):
    centres = 0.5 * torch.randn(20, WIDTH, generator=torch.Generator().manual_seed(1))
    few = [accuracy_of_student(monkeypatch, on, centres, 20, torch.ones(20), 300) for on in (False, True)]
    skewed = torch.tensor([10.0, 1.0] * 10)
    many = [accuracy_of_student(monkeypatch, on, centres, 2, skewed, 3000) for on in (False, True)]
    assert few[1] > few[0] + 0.04
    assert many[1] > many[0] - 0.02
