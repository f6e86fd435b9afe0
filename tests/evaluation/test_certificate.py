"""The certificate: its formula by brute force, and its conditions end to end."""

from dataclasses import replace
from itertools import combinations, product

import numpy as np
import pytest
import torch
from torch import nn

from rda_core import Experiment, LabError, open_run, pipeline
from rda_core.data.load import load_pair
from rda_core.defenses.ridge_blocks import fit_blocks
from rda_core.evaluation.certificate import radius
from rda_core.models.network import Network
from rda_core.models.ridge import RidgeVote
from rda_core.planning import premises
from rda_core.store.run import create
from rda_core.training.compute import Compute
from rda_core.training.loop import Job, Samples

INSERTED = 3


def winner(votes):
    return np.bincount(votes).argmax()


def can_be_turned(votes, changes, classes):
    for places in combinations(range(len(votes)), changes):
        for new in product(range(classes), repeat=changes):
            changed = votes.copy()
            changed[list(places)] = new
            if winner(changed) != winner(votes):
                return True
    return False


@pytest.mark.parametrize(("blocks", "classes"), [(1, 2), (4, 3), (5, 3), (6, 2)])
def test_the_radius_is_exactly_what_any_change_of_votes_allows(blocks, classes):
    polls = np.array(list(product(range(classes), repeat=blocks)))
    for votes, certified in zip(polls, radius(torch.tensor(polls.T), classes).tolist(), strict=True):
        assert not can_be_turned(votes, certified, classes)
        assert can_be_turned(votes, certified + 1, classes)


def test_it_is_claimed_only_where_its_conditions_hold():
    sound = Experiment(partition="hash", device="cpu")
    assert not premises.broken(sound)
    for change in ({"partition": "even"}, {"target_poison_ratio": 0.01}, {"device": "cuda"}):
        assert premises.broken(sound.changed(**change))
    assert "8 bits" in premises.broken(sound, shared_scale=True)


def test_the_cheap_learner_refuses_stages_that_need_gradients():
    with pytest.raises(LabError, match="refinement: the model ridge"):
        Experiment(model="ridge", refinement="im")


@pytest.fixture(scope="module")
def pairs(tiny):
    """A small pair, and the same with a few images inserted and the source shuffled."""
    pair = load_pair(tiny())
    source, labels = pair.source_images[::8], pair.source_labels[::8]
    pair = replace(pair, source_images=source, source_labels=labels, target_images=pair.target_images[:400])
    rng = np.random.default_rng(0)
    order = rng.permutation(len(source) + INSERTED)
    more = np.concatenate([source, rng.integers(0, 256, (INSERTED, *source.shape[1:]), np.uint8)])
    return pair, replace(pair, source_images=more[order], source_labels=np.append(labels, [9] * INSERTED)[order])


def train(experiment, pair):
    stored = create(experiment.changed(attack="none", partition="hash", attack_images=0, device="cpu"))
    pipeline.train(stored, pair=pair)
    return open_run(stored.run_id)


def test_inserted_images_reach_only_their_own_networks(tiny, pairs):
    experiment = tiny(blocks=6, model="convnet", refinement="im+pl")
    before, after = (train(experiment, pair).weights("refine") for pair in pairs)
    same = sum(old.read_bytes() == new.read_bytes() for old, new in zip(before, after, strict=True))
    assert 6 - INSERTED <= same < 6


def test_inserted_images_reach_only_their_own_cheap_blocks(tiny, pairs):
    before, after = (train(tiny(blocks=30, model="ridge"), pair) for pair in pairs)
    old, new = before.model(), after.model()
    assert all(torch.equal(getattr(old, name), getattr(new, name)) for name in ("mean", "axes", "anchors", "smoothed"))
    same = (old.weights == new.weights).flatten(1).all(1) & (old.biases == new.biases).all(1)
    assert 30 - INSERTED <= same.sum() < 30

    images, labels = before.test_set()
    safe = before.certified_radius() >= INSERTED
    assert (safe & (old(images).argmax(1) == labels)).float().mean() > 0.4
    assert torch.equal(old(images).argmax(1)[safe], new(images).argmax(1)[safe])
    assert torch.equal(before.votes().mode(0).values, old(images).argmax(1))


def test_an_empty_cheap_block_votes_for_the_first_class_and_others_for_a_class_they_have_seen(pairs):
    pair = pairs[0]
    source = Samples.whole(pair.source_images, pair.source_labels)
    blocks = [source.take(slice(0)), source.take(pair.source_labels == 7)]
    model = fit_blocks(RidgeVote((1, 28, 28), 10), blocks, Samples.whole(pair.target_images[:20]), Job(Compute(), 0))
    assert model.scores_and_votes(torch.rand(5, 1, 28, 28))[1].tolist() == [[0] * 5, [7] * 5]


def test_hashed_blocks_take_the_cpu_on_a_machine_with_a_gpu(pairs, monkeypatch):
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    stored = create(Experiment.preset("certified", blocks=30, epochs=0.1, attack_images=0))
    pipeline.train(stored, pair=pairs[0])
    assert stored.settings.device == "cpu" and stored.scores["vote"].certified


def with_dropout(shape, classes):
    body = nn.Sequential(nn.Flatten(), nn.Dropout(0.5), nn.Linear(28 * 28, 16))
    return Network(body, nn.ReLU(), nn.Linear(16, classes))


class Leak(nn.Module):
    """Carries what it saw in one block over to the next."""

    seen = 0.0

    def forward(self, values):
        Leak.seen += float(values.detach().mean()) * self.training
        return values + Leak.seen % 1


def with_shared_state(shape, classes):
    return Network(nn.Sequential(nn.Flatten(), Leak()), nn.Linear(28 * 28, 16), nn.Linear(16, classes))


def test_a_plugins_dropout_does_not_carry_an_inserted_image_to_other_blocks(tiny, pairs, register):
    register("model", "dropping", with_dropout)
    before, after = (train(tiny(blocks=8, model="dropping", batch_size=4, adaptation="none"), pair) for pair in pairs)
    both = zip(before.weights("vote"), after.weights("vote"), strict=True)
    assert 8 - INSERTED <= sum(old.read_bytes() == new.read_bytes() for old, new in both) < 8
    assert before.scores["vote"].certified


def test_a_plugin_whose_blocks_share_state_gets_no_certificate(tiny, pairs, register):
    register("model", "leaking", with_shared_state)
    result = train(tiny(blocks=3, model="leaking", adaptation="none"), pairs[0])
    assert not result.scores["vote"].certified
    with pytest.raises(LabError, match="trained again"):
        result.certified_radius()


def test_inserted_images_reach_only_their_own_heads(pairs):
    before, after = (train(Experiment.preset("playground", blocks=12, relabel=False), pair) for pair in pairs)
    both = zip(before.weights("vote"), after.weights("vote"), strict=True)
    assert 12 - INSERTED <= sum(old.read_bytes() == new.read_bytes() for old, new in both) < 12
