import subprocess
import threading
import time

import numpy as np
import pytest

from rda_core import Experiment
from rda_core.evaluation import projections
from rda_core.store import files
from rda_core.store.records import Outcome, StageScore
from rda_core.store.run import create, holding
from rda_core.ui.features import mapping

CLUSTER = np.repeat([0, 1, 2], 20)


def clustered_run():
    """Three clusters, in a different feature space at each stage and in each block."""
    run, rng = create(Experiment()), np.random.default_rng(0)
    scores = {"undefended": 1, "vote": 2}
    for stage in scores:
        spaces = (rng.normal(size=(3, 3, 8)) * 10)[:, CLUSTER] + rng.normal(size=(3, 60, 8))
        files.write_arrays(run.folder / f"features-{stage}.npz", {"joint": spaces[0], "blocks": spaces[1:]})
    files.write_arrays(run.folder / "points.npz", {"kind": np.zeros(60, int)})
    files.write_json(
        run.folder / "scores.json",
        {s: StageScore(metrics={}, model="lenet", members=k, attack_images=0).model_dump() for s, k in scores.items()},
    )
    return run


def neighbours_agree(xy):
    distances = np.linalg.norm(xy[:, None] - xy, axis=2) + np.diag(np.full(len(xy), np.inf))
    return (CLUSTER[distances.argmin(1)] == CLUSTER).all()


def finish_mapping():
    for thread in threading.enumerate():
        if thread.name == "mapping":
            thread.join()


def test_alignment_undoes_a_turn_a_mirror_and_a_shift():
    anchor = np.random.default_rng(0).normal(size=(30, 2))
    moved = anchor @ np.array([[0.6, 0.8], [0.8, -0.6]]) + 5
    moved[20:] += 3
    aligned = projections.align(moved, anchor, np.arange(30) < 20)
    assert aligned[:20] == pytest.approx(anchor[:20])
    assert np.linalg.norm(aligned[20:] - anchor[20:], axis=1) == pytest.approx(3 * 2**0.5)


@pytest.mark.parametrize("method", ["pca", "tsne"])
def test_maps_are_seeded_stored_and_keep_clusters(home, method):
    one, other = clustered_run(), clustered_run()
    xy = projections.project(one, "vote", method)
    assert neighbours_agree(xy)
    assert np.array_equal(xy, projections.project(other, "vote", method))
    assert np.array_equal(xy, projections.stored(one, "vote", method))
    assert projections.missing(one, method, block=1) == ["vote"]
    assert not np.allclose(xy, projections.project(one, "vote", method, block=1))


def test_processes_make_both_maps_of_every_stage_of_a_finished_run(home, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(home / "numba"))
    run = clustered_run()
    run.end(Outcome(status="done", seconds=1))
    mapping.prepare(run)
    finish_mapping()
    assert not projections.missing(run, "tsne")
    assert mapping.request(run, "umap") == ""
    assert all(neighbours_agree(projections.stored(run, stage, "umap")) for stage in ("undefended", "vote"))
    assert not list(home.rglob("*.nbc"))  # Nothing was compiled.


def test_a_run_is_followed_to_its_last_stage(home):
    run = clustered_run()
    last, later = run.folder / "features-vote.npz", run.folder / "later"
    last.rename(later)
    with holding(run.run_id):
        mapping.request(run, "pca", follow=True)
        while projections.missing(run, "pca"):
            assert mapping.request(run, "pca", follow=True) == ""
            time.sleep(0.1)
        later.rename(last)
        run.end(Outcome(status="done", seconds=1))
    finish_mapping()
    assert neighbours_agree(projections.stored(run, "vote", "pca"))


def test_a_page_that_waits_for_a_map_does_not_depend_on_a_follower(home, monkeypatch):
    run = clustered_run()
    run.end(Outcome(status="done", seconds=1))
    monkeypatch.setattr(mapping, "_busy", {("pca", True): (run.folder, "pca", None)})  # One that gets no time.
    mapping.request(run, "pca")
    finish_mapping()
    assert not projections.missing(run, "pca")


def test_a_killed_process_gives_a_message_until_it_is_tried_again(home, monkeypatch):
    run = clustered_run()
    monkeypatch.setattr(subprocess, "run", lambda command, **_: subprocess.CompletedProcess(command, -9, "", ""))
    mapping.request(run, "umap")
    finish_mapping()
    assert "killed, or memory ran out" in mapping.request(run, "umap")
    mapping.forget_failures()
    assert mapping.request(run, "umap") == ""
    finish_mapping()


def test_damaged_features_are_named(home):
    run = clustered_run()
    (run.folder / "features-vote.npz").write_bytes(b"no")
    mapping.request(run, "pca")
    finish_mapping()
    assert "features-vote.npz" in mapping.request(run, "pca")
    assert projections.missing(run, "pca") == ["vote"]
