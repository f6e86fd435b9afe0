"""The settings that combine with every trigger."""

import io

import numpy as np
import pytest
from PIL import Image

from rda_core import Experiment
from rda_core.attacks.poison.poisoning import apply_trigger, goals, poison
from rda_core.data import trigger_image
from rda_core.data.pair import Pair
from rda_core.errors import LabError
from rda_core.evaluation import metrics
from rda_core.planning import reproduce
from rda_core.planning.defaults import resolve_defaults
from rda_core.ui.experiment.draft import Draft

TRIGGERS = ["badnet", "blended", "sig", "wanet"]
IMAGES, LABELS = np.random.default_rng(0).integers(0, 200, (700, 1, 16, 16), np.uint8), np.arange(700) % 4
PAIR = Pair(("a", "b", "c", "d"), IMAGES[:600], LABELS[:600], IMAGES[600:650], IMAGES[650:], LABELS[650:], "grey")


def resolved(**settings):
    return resolve_defaults(Experiment(**{"poison_ratio": 0.1, "attack_label": "b"} | settings), PAIR)


def logo(size=(3, 2)):
    """White, but for one clear and one half-clear pixel."""
    picture = Image.new("RGBA", size, "white")
    picture.putpixel((0, 0), (0, 0, 0, 0))
    picture.putpixel((1, 0), (200, 200, 200, 102))
    return picture


@pytest.mark.parametrize("attack", TRIGGERS)
def test_all_to_all_gives_each_class_the_next(attack):
    poisoned = poison(resolved(attack=attack, attack_map="all-to-all"), PAIR)
    assert poisoned.mask.sum() == 60
    assert np.array_equal(poisoned.source_labels, (PAIR.source_labels + poisoned.mask) % 4)


@pytest.mark.parametrize("attack", TRIGGERS)
def test_victims_are_poisoned_and_the_other_classes_give_cover(attack):
    settings = resolved(attack=attack, victim_classes=["a", 2], cover_ratio=0.05)
    poisoned, victim = poison(settings, PAIR), PAIR.source_labels % 2 == 0
    assert goals(settings, PAIR.classes).tolist() == [1, -1, 1, -1]
    assert (poisoned.mask[victim].sum(), poisoned.mask[~victim].sum()) == (60, 30)
    assert np.array_equal(poisoned.source_labels, np.where(poisoned.mask & victim, 1, PAIR.source_labels))
    assert np.array_equal(poisoned.source_images[poisoned.mask], apply_trigger(settings, IMAGES[:600][poisoned.mask]))


@pytest.mark.parametrize("attack", TRIGGERS)
def test_the_trigger_is_weaker_in_training_alone(attack):
    full, weak = (resolved(attack=attack, train_opacity=opacity) for opacity in (1, 0.25))
    sizes = [np.abs(poison(each, PAIR).source_images - PAIR.source_images.astype(int)).sum() for each in (full, weak)]
    assert sizes[1] / sizes[0] == pytest.approx(0.25, abs=0.15 if attack == "wanet" else 0.01)
    assert np.array_equal(apply_trigger(full, IMAGES), apply_trigger(weak, IMAGES))


@pytest.mark.parametrize("attack", TRIGGERS)
def test_a_random_place_is_new_in_each_image_and_depends_on_it_alone(attack):
    moving, fixed = (resolved(attack=attack, trigger_place=place) for place in ("random", "top-left"))
    triggered = apply_trigger(moving, IMAGES[:100])
    assert (triggered != apply_trigger(fixed, IMAGES[:100])).any((1, 2, 3)).mean() > 0.7
    assert np.array_equal(apply_trigger(moving, IMAGES[7:8])[0], triggered[7])
    assert attack != "badnet" or ((triggered == 255).sum((1, 2, 3)) == 25).all()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"victim_classes": "e"}, "victim_classes: 'e' is neither"),
        ({"victim_classes": "b"}, "other than the attacker's"),
        ({"attack_map": "all-to-all", "attack": "clbd"}, "changes labels"),
        ({"trigger_image": __file__}, "trigger_image: cannot read .* no PNG"),
        ({"trigger_image": Image.new("RGBA", (2, 2))}, "wholly transparent"),
        ({"trigger_image": trigger_image.PREFIX + "AAAA"}, "trigger_image: cannot read"),
        ({"detectors": "spectral, magic"}, "detectors: unknown name 'magic'"),
    ],
)
def test_settings_that_cannot_work_say_why(settings, message):
    with pytest.raises(LabError, match=message):
        poison(resolved(**settings), PAIR)


def test_success_counts_the_victims_that_reach_their_own_goal():
    test = metrics.TestSet(None, np.array([0, 0, 1, 2, 2]), None, 1, np.array([1, -1, 0]))
    found = metrics.Predictions(test, clean=np.array([0, 1, 1, 2, 2]), triggered=np.array([1, 1, 1, 0, 1]))
    assert (metrics.attack_success(found), metrics.attack_success_untriggered(found)) == (3 / 4, 1 / 4)


def test_the_users_image_is_laid_on_with_its_transparency_and_outlives_its_file(tmp_path):
    logo().save(path := tmp_path / "logo.png")
    settings, grey = resolved(trigger_image=str(path)), np.full((1, 3, 16, 16), 100, np.uint8)
    path.unlink()
    (tmp_path / "run.toml").write_text(reproduce.toml(settings), encoding="utf-8")
    expected = grey.copy()
    expected[..., :2, -3:] = [[100, 140, 255], [255, 255, 255]]
    assert np.array_equal(apply_trigger(Experiment.from_file(tmp_path / "run.toml"), grey), expected)
    blended = apply_trigger(settings.changed(attack="blended"), grey)[0, 0]
    assert (blended[0, 0], blended[-1, -1]) == (100, 131)


def test_a_link_or_an_imported_run_cannot_name_a_trigger_file(tmp_path):
    logo().save(path := tmp_path / "secret.png")
    draft = Draft.from_address({"trigger_image": str(path)})
    assert not draft.values["trigger_image"] and "a link cannot carry it" in draft.problems()["trigger_image"]
    assert Experiment.stored({"trigger_image": str(path)}, ()).trigger_image == ""

    uploaded = Draft(changes={"trigger_image": trigger_image.embed(io.BytesIO(path.read_bytes()))})
    assert len(uploaded.address()["trigger_image"]) == 16
    assert Draft.from_address(uploaded.address()).experiment() == uploaded.experiment()
