"""The Playground's controls and its sentence."""

import numpy as np
import pytest

from rda_core import Experiment
from rda_core.attacks.poison import poisoning
from rda_core.inference import image_edits
from rda_core.ui.playground import controls, panels, questions


@pytest.fixture(scope="module")
def offered(_away_from_the_users_files):
    return controls.offer(Experiment.preset("playground"))


@pytest.mark.parametrize(
    "view",
    [{"blocks": "5000"}, {"blocks": "two"}, {"epochs": "10000"}, {"robust_training": "curda"}, {"model": "resnet50"}],
)
def test_an_address_cannot_ask_for_more_than_the_controls_can(offered, view):
    assert offered.experiment(view | {"poison_ratio": "0.1"}) == Experiment.preset("playground", poison_ratio=0.1)


def test_a_dragged_and_painted_trigger_is_the_one_that_is_trained_on(offered):
    experiment = offered.experiment({"at": "3,20", "paint": "80108040"})
    shown = image_edits.painted(
        offered.patch("badnet").stamp(offered.sample[0], (3, 20)), image_edits.strokes("80108040")
    )
    settings = offered.resolved.changed(trigger_image=experiment.trigger_image, trigger_size=experiment.trigger_size)
    assert np.array_equal(poisoning.apply_trigger(settings, offered.sample)[0], shown)


def test_views_that_differ_in_the_block_number_share_the_undefended_model(offered):
    few, many = (questions.about(offered.experiment({"blocks": blocks})) for blocks in ("3", "50"))
    assert few.scores["undefended"].key == many.scores["undefended"].key
    assert few.feature_map.key == many.feature_map.key
    assert few.scores["vote"].key != many.scores["vote"].key


@pytest.mark.parametrize(
    ("before", "after", "tone", "word"),
    [
        (0.9, 0.03, "good", "stopped"),
        (0.9, 0.3, "mixed", "weakened"),
        (0.9, 0.8, "bad", "through"),
        (0.1, 0.02, "neutral", "barely"),
    ],
)
def test_the_sentence_follows_the_numbers(before, after, tone, word):
    rest = {"clean_accuracy": 0.9, "attack_success_untriggered": 0.01}
    found = panels.judge(
        {"Undefended": rest | {"attack_success": before}, "Vote": rest | {"attack_success": after}}, True
    )
    assert found[0] == tone and word in found[1] and f"{after:.0%} with “Vote”" in found[1]
