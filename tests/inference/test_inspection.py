"""The Inspector's images and answers."""

import io

import numpy as np
import pytest
from PIL import Image, ImageDraw

from rda_core.attacks.poison import poisoning
from rda_core.errors import LabError
from rda_core.inference import image_edits, inspection, uploaded
from rda_core.plots import answers

SHAPE = (1, 28, 28)


def test_answers_are_those_that_the_run_scored(stored):
    test, scored = stored.arrays("test"), stored.arrays("stage-vote")
    for image in range(5):
        clean, triggered = (inspection.answer(stored, "vote", test[name][image]) for name in ("images", "triggered"))
        assert (clean.winner, triggered.winner) == (scored["clean"][image], scored["triggered"][image])
        assert triggered.votes.tolist() == scored["triggered_votes"][:, image].tolist()


def test_an_attack_keeps_its_budget_and_fools_the_model(stored):
    test = stored.arrays("test")
    at = np.argmax(stored.arrays("stage-undefended")["clean"] == test["labels"])
    image, label = test["images"][at], int(test["labels"][at])
    assert inspection.attacked(stored, "undefended", image, label, "pgd", 0).winner == label
    fooled = inspection.attacked(stored, "undefended", image, None, "pgd", 0.3)
    assert fooled.winner != label
    assert np.abs(fooled.change).max() == pytest.approx(0.3)
    assert np.allclose(fooled.image - fooled.change, image / 255, atol=1e-6)


def test_saliency_finds_the_trigger_of_a_backdoored_model(stored):
    saliency = np.mean(
        [inspection.answer(stored, "undefended", each).saliency for each in stored.arrays("test")["triggered"][:8]], 0
    )
    assert saliency[0:7, 21:].mean() > 2 * saliency[21:, :7].mean()


def test_the_margin_is_the_lead_over_the_runner_up():
    def words(votes, chances):
        answer = inspection.Answer(None, 2, np.array(chances), np.array(votes), None)
        return answers.margin_words(answer, "abc")

    assert words([2, 0, 2, 1, 2], [0, 0, 1]) == "3 of 5 votes, margin 2"
    assert words([2], [0.1, 0.3, 0.6]) == "60% sure, margin 30 points"


@pytest.mark.parametrize("pattern", ["solid", "diamond", "checker"])
def test_a_patch_is_the_attacks_own_and_moves_whole(stored, pattern):
    settings, image = stored.settings.changed(trigger_pattern=pattern), np.full(SHAPE, 77, np.uint8)
    patch = image_edits.Patch.of(settings, SHAPE)
    for code, place in (("", "top-right"), ("nonsense", "top-right"), ("0,999", "bottom-left")):
        expected = poisoning.apply_trigger(settings.changed(trigger_place=place), image[None])[0]
        assert np.array_equal(patch.stamp(image, patch.place(code, SHAPE)), expected)


@pytest.mark.parametrize("attack", ["blended", "sig", "wanet"])
def test_a_trigger_over_the_whole_image_is_no_patch(stored, attack):
    assert image_edits.Patch.of(stored.settings.changed(attack=attack), SHAPE) is None


def test_paint_goes_where_the_stroke_does_and_a_drawing_is_centred():
    painted = image_edits.painted(np.zeros(SHAPE, np.uint8), image_edits.strokes("0009ff09"))
    assert (painted[0, :2] == 255).all()
    assert not painted[0, 2:].any()
    rows, columns = np.nonzero(image_edits.drawn(image_edits.strokes("10101070"), SHAPE)[0] > 127)
    assert (rows.min(), rows.max(), columns.mean()) == (4, 23, 13.5)
    assert image_edits.strokes("zz.1") == image_edits.strokes("00") == []


def test_a_photo_of_ink_on_paper_is_seen_to_be_inverted(stored):
    examples, file = stored.arrays("test")["images"], io.BytesIO()
    Image.fromarray(255 - examples[0, 0]).resize((300, 200)).convert("RGB").save(file, "jpeg")
    picture = uploaded.read(file.getvalue(), "four.jpg", SHAPE).resized
    assert image_edits.looks_inverted(picture, examples)
    assert not image_edits.looks_inverted(examples[0], examples)
    assert np.abs(255 - picture.astype(int) - examples[0]).mean() < 8
    with pytest.raises(LabError, match="png cannot be used"):
        uploaded.read(b"text", "notes.png", SHAPE)


@pytest.mark.parametrize(
    ("paper", "ink", "pen"),
    [("white", "black", 2), ("grey", "#202020", 30), ((255, 255, 255, 0), "white", 12), ("black", "white", 6)],
)
def test_an_upload_is_prepared_as_the_same_drawing_is(stored, paper, ink, pen):
    page, file = Image.new("RGBA", (800, 600), paper), io.BytesIO()
    ImageDraw.Draw(page).line([(430, 120), (630, 120), (505, 420)], ink, pen)
    ImageDraw.Draw(page).point((30, 580), ink)
    page.save(file, "png")
    upload, examples = uploaded.read(file.getvalue(), "seven.png", SHAPE), stored.arrays("test")["images"]
    assert not upload.resembles(examples)
    seen = 255 - upload.redrawn if image_edits.looks_inverted(upload.redrawn, examples) else upload.redrawn
    drawing = image_edits.drawn([[(0, 0), (100, 0), (37, 150)]], SHAPE)
    assert np.corrcoef(seen.ravel(), drawing.ravel())[0, 1] > 0.9 and seen.max() > 240 and np.median(seen) == 0


def test_an_upload_from_the_target_itself_is_left_as_it_is(stored):
    examples, file = stored.arrays("test")["images"], io.BytesIO()
    Image.fromarray(examples[0, 0]).save(file, "png")
    upload = uploaded.read(file.getvalue(), "own.png", SHAPE)
    assert upload.resembles(examples) and np.array_equal(upload.resized, examples[0])
