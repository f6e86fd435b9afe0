"""The figures hold the stored run's numbers."""

import shutil

import numpy as np
import pytest
from scipy.spatial import procrustes
from sklearn.decomposition import PCA

from rda_core.analysis import outcomes, results, tally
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
    stage, labels = stored.arrays("stage-vote"), stored.arrays("test")["labels"]
    mistakes = votes.sample(stored, "vote", "mistakes")
    truth, winner, _, *blocks = votes.vote_map(stored, "vote", mistakes, by_class=True).data[0].z
    assert np.array_equal(blocks, stage["votes"][:, mistakes]) and np.array_equal(truth, labels[mistakes])
    assert ((truth != winner) | (truth != stage["triggered"][mistakes])).all()

    shown = votes.sample(stored, "vote")
    untouched, triggered = (
        trace.z[2:] for trace in votes.vote_map(stored, "vote", shown).select_traces({"type": "heatmap"})
    )
    cast = stage["triggered_votes"][:, shown]
    assert np.array_equal(untouched, stage["votes"][:, shown] != labels[shown])
    assert np.array_equal(triggered, (cast != labels[shown]) * (1 + (cast == 9) * (stage["votes"][:, shown] != 9)))


@pytest.fixture
def copy(stored, home):
    return StoredRun(shutil.copytree(stored.folder, home / "runs" / new_id()).name)


def test_the_featured_image_has_hijacked_blocks_outvoted_and_a_tie_is_explained(copy):
    labels = copy.arrays("test")["labels"]
    tied, outvoted, lost = np.flatnonzero(labels == 4)[:3]
    clean = np.tile(labels, (4, 1))
    cast = clean.copy()
    cast[:2, tied], cast[:1, outvoted], cast[:3, lost] = 9, 9, 9
    winners = np.where(np.arange(len(labels)) == lost, 9, labels)
    arrays = {"votes": clean, "clean": labels, "triggered_votes": cast, "triggered": winners}
    files.write_arrays(copy.folder / "stage-vote.npz", arrays)
    assert outcomes.featured(copy, "vote") == outvoted
    assert outvoted in votes.sample(copy, "vote", including=outvoted)
    assert "3 blocks say 4, and outvote the 1 that" in outcomes.story(copy, "vote", outvoted)
    assert "4 and 9 tie at 2 votes, and the earlier class, 4, wins" in outcomes.story(copy, "vote", tied)
    assert "3 of 4 blocks are hijacked" in outcomes.story(copy, "vote", lost)


def test_curves_set_the_baseline_apart_count_real_epochs_and_colour_by_metric(stored):
    points = stored.curve()
    made = curves.overview(stored, points)
    clean = [trace for trace in made.data if trace.name == "Clean accuracy"]
    assert [(trace.xaxis, trace.x[-2]) for trace in clean] == [("x", 3), ("x2", 3), ("x3", 1)]
    assert len(clean[1].x[:-1]) == 8 and "Baseline" in made.layout.annotations[0].text
    one = curves.by_block(stored, points, "attack_success", block=1)
    assert one.layout.yaxis.title.text == "Attack success"
    assert {trace.line.color for trace in one.data if trace.name != "Each block"} == {style.RED}
    by_epsilon = curves.against_epsilon(stored).data
    assert len({trace.line.color for trace in by_epsilon}) == 1
    assert curves.epsilon_table(stored).rows[0] == ("Undefended", *by_epsilon[0].y)


def test_a_feature_map_names_the_targets_clusters_and_the_triggered_one(stored):
    panel, points = features.Panel.of(stored, "undefended", "pca"), stored.arrays("points")
    shown = np.isin(points["kind"], [0, 2, 3])
    made = features.maps([panel], "pca", shown_kinds=["source", "target", "triggered target"])
    xy = np.zeros((len(shown), 2))
    for trace in (trace for trace in made.data if trace.customdata):
        xy[[point for _, point in trace.customdata]] = np.transpose([trace.x, trace.y])
    notes = {note.text: (note.x, note.y) for note in made.layout.annotations}
    for label in range(10):
        assert notes[str(label)] in map(tuple, xy[(points["kind"] == 2) & (points["label"] == label)])
    assert any(text.startswith("The triggered cluster") and text.endswith("read as 9") for text in notes)

    plane = PCA(2).fit_transform(stored.arrays("features-undefended")["joint"][shown].astype(float))
    assert procrustes(plane, xy[shown])[2] < 1e-6  # The hidden points have no say.
    low, high = made.layout.xaxis.range
    assert 1 < (high - low) / np.ptp(xy[shown, 0]) < 1.2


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


def test_thousands_of_blocks_give_small_figures_and_the_poison_is_marked_in_edits(stored, copy):
    many = copy
    arrays, rng = stored.arrays("stage-vote"), np.random.default_rng(0)
    cast = rng.integers(0, 10, (2500, len(arrays["clean"])), np.int16)
    radius = rng.integers(0, 1250, len(arrays["clean"]))
    files.write_arrays(
        many.folder / "stage-vote.npz", arrays | {"votes": cast, "triggered_votes": cast, "radius": radius}
    )
    files.write_arrays(many.folder / "blocks.npz", {"poisoned": rng.poisson(0.2, 2500)})

    for made in (
        votes.vote_map(many, "vote", votes.sample(many, "vote")),
        votes.block_classes(many, "vote"),
        votes.poison_against_success(many, "vote"),
        votes.margins(many, "vote"),
    ):
        assert len(made.to_json()) < 100_000
    assert sum(bars.y.sum() for bars in made.data) == 2 * len(radius)

    mark, edits = certificate.curve(many, "vote").data[1], 2 * many.setup.poison_count
    assert mark.x == (edits, edits)
    assert mark.y[1] == pytest.approx(((arrays["clean"] == many.arrays("test")["labels"]) & (radius >= edits)).mean())
