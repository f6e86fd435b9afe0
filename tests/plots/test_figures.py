"""The figures hold the stored run's numbers."""

import shutil

import numpy as np
import pytest

from rda_core.analysis import results, tally
from rda_core.plots import certificate, curves, features, headline, predictions, style, votes
from rda_core.store import files
from rda_core.store.run import StoredRun, new_id


def test_votes_are_counted_by_image_and_by_block():
    counted = tally.count(np.array([[0, 1], [0, 2], [0, 1], [2, 2]]), np.array([0, 1]), classes=3)
    assert counted.by_image.tolist() == [[3, 0, 1], [0, 2, 2]]
    assert counted.by_block.tolist() == [[1, 1, 0], [1, 0, 1], [1, 1, 0], [0, 0, 2]]
    assert counted.margin.tolist() == [2, 0]
    assert counted.agreement == 5 / 8


def test_only_right_answers_count_as_certified():
    shares = certificate.certified_share(np.array([0, 2, 2, 9]), np.array([True, True, False, True]), most=3)
    assert shares.tolist() == [0.75, 0.5, 0.5, 0.25]


def test_a_lone_models_block_success_is_its_attack_success(stored):
    assert votes.block_success(stored, "undefended") == pytest.approx([stored.stages["undefended"]["attack_success"]])


def test_each_interval_rests_on_its_own_images(stored):
    labels = stored.arrays("test")["labels"]
    sizes = {row[1]: row[-1] for row in results.interval_table(stored).rows}
    assert sizes["Clean accuracy"] == len(labels)
    assert sizes["Attack success"] == (labels != 9).sum()
    assert sizes["Robust accuracy"] == 16


def test_the_vote_map_shows_the_stored_votes(stored):
    mistakes = votes.sample(stored, tally.of(stored, "vote"), "Mistakes")
    truth, winner, _, *blocks = votes.vote_map(stored, "vote", mistakes).data[0].z
    assert np.array_equal(blocks, stored.arrays("stage-vote")["votes"][:, mistakes])
    assert np.array_equal(truth, stored.arrays("test")["labels"][mistakes])
    assert (truth != winner).all()


def test_a_feature_map_holds_only_the_chosen_points(stored):
    panels = [features.Panel.of(stored, stage, "pca") for stage in ("undefended", "refine")]
    made = features.maps(panels, "pca", shown_kinds=["source", "adversarial target"], classes=[4, 9])
    drawn = [tuple(point) for trace in made.data for point in trace.customdata or ()]
    points = stored.arrays("points")
    wanted = np.flatnonzero(np.isin(points["kind"], [0, 4]) & np.isin(points["label"], [4, 9]))
    assert sorted(drawn) == [(panel, point) for panel in (0, 1) for point in wanted]


def test_every_figure_has_axis_titles_and_says_how_to_read_it(stored):
    points = stored.curve()
    for made in (
        headline.stage_bars(stored),
        curves.overview(stored, points),
        curves.by_block(stored, points, "attack_success", block=1),
        curves.against_epsilon(stored),
        votes.image_votes(stored, "vote", 0),
        votes.block_classes(stored, "vote", triggered=True),
        votes.poison_against_success(stored, "refine"),
        votes.margins(stored, "vote"),
        predictions.confidence(stored),
        predictions.balance(stored),
    ):
        assert all([*style.caption(made), made.layout.xaxis.title.text, made.layout.yaxis.title.text, made.data])


def test_thousands_of_blocks_give_small_figures_and_the_poison_is_marked_in_edits(stored, home):
    many = StoredRun(shutil.copytree(stored.folder, home / "runs" / new_id()).name)
    arrays, rng = stored.arrays("stage-vote"), np.random.default_rng(0)
    cast = rng.integers(0, 10, (2500, len(arrays["clean"])), np.int16)
    radius = rng.integers(0, 1250, len(arrays["clean"]))
    files.write_arrays(
        many.folder / "stage-vote.npz", arrays | {"votes": cast, "triggered_votes": cast, "radius": radius}
    )
    files.write_arrays(many.folder / "blocks.npz", {"poisoned": rng.poisson(0.2, 2500)})

    for made in (
        votes.vote_map(many, "vote", votes.sample(many, tally.of(many, "vote"), votes.SAMPLES[0])),
        votes.block_classes(many, "vote"),
        votes.poison_against_success(many, "vote"),
        votes.margins(many, "vote"),
    ):
        assert len(made.to_json()) < 100_000
    assert sum(bars.y.sum() for bars in made.data) == len(radius)

    mark, edits = certificate.curve(many, "vote").data[1], 2 * many.setup.poison_count
    assert mark.x == (edits, edits)
    assert mark.y[1] == pytest.approx(((arrays["clean"] == many.arrays("test")["labels"]) & (radius >= edits)).mean())
