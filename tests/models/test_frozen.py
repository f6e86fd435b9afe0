"""Frozen encoders, their cache, and heads that train as one stack."""

import numpy as np
import pytest
import torch
from torch.nn import functional as F

from rda_core import Experiment, catalog, open_run, run
from rda_core.adaptation.base import StepOutputs, Task
from rda_core.attacks.evasion.gradient import perturb
from rda_core.inference import exporting
from rda_core.models.edges import Edges
from rda_core.models.ensemble import Ensemble
from rda_core.models.heads import HeadVote, stack
from rda_core.models.layers import Shrink
from rda_core.models.network import Outputs
from rda_core.models.weights import ModelSpec
from rda_core.training.compute import Compute
from rda_core.training.encoding import encoded
from rda_core.training.loop import Step

BLOCKS = 3


@pytest.fixture
def heads():
    made = ModelSpec("edges", (1, 28, 28), 4, stacked=BLOCKS).fresh(0)
    made.train()(torch.randn(5 * BLOCKS, Edges.width, generator=torch.Generator().manual_seed(0)))  # Moves the means.
    return made.eval()


def test_a_stack_gives_each_block_its_own_rows_and_votes_like_separate_networks(heads):
    images, members = torch.rand(4 * BLOCKS, 1, 28, 28), [heads.member(block) for block in range(BLOCKS)]
    for block, member in enumerate(members):
        torch.testing.assert_close(heads(images)[block::BLOCKS], member(images[block::BLOCKS]))
    torch.testing.assert_close(HeadVote(heads)(images), Ensemble(members)(images))


@pytest.mark.parametrize("name", ["none", "cdan", "adda", "mmd", "mcc"])
def test_a_batched_loss_is_each_blocks_own(heads, name):
    torch.manual_seed(0)
    task = Task(heads, None, None, None, Edges.width, 32, 4, 6, discriminator_width=8)
    methods = [catalog.load("adaptation", name)(task).eval() for _ in range(BLOCKS)]
    source, target = (heads.outputs(torch.randn(6 * BLOCKS, Edges.width)) for _ in range(2))
    labels, step = torch.randint(4, (6 * BLOCKS,)), Step(3, 10, 5)

    def rows(block):
        own = (Outputs(*(layer[block::BLOCKS] for layer in each)) for each in (source, target))
        return StepOutputs(next(own), labels[block::BLOCKS], next(own), labels[block::BLOCKS])

    apart = torch.stack([method.loss(rows(block), step) for block, method in enumerate(methods)])
    together = stack(methods)
    together.step = step
    torch.testing.assert_close(heads.per_block(together, StepOutputs(source, labels, target, labels)), apart)


def test_only_new_images_are_encoded_and_their_company_changes_no_bit():
    images, counts = np.random.default_rng(7).integers(256, size=(150, 1, 28, 28), dtype=np.uint8), []
    first = encoded(Edges(), images, Compute(), lambda done, missing: counts.append(missing))
    changed = images[::-1].copy()
    changed[:3, :, 0, 0] += 1
    second = encoded(Edges(), changed, Compute(), lambda done, missing: counts.append(missing))
    assert counts == [150, 3]
    assert np.array_equal(first[::-1][3:], second[3:])
    with torch.no_grad():
        batch = Compute().pixels(images[:128])
        assert np.array_equal(Edges()(batch.flip(0)).flip(0), first[:128])


@pytest.fixture(scope="module")
def result(_away_from_the_users_files):
    return run(Experiment.preset("playground"))


def test_the_preset_shows_the_papers_effect_and_relabelling_removes_the_backdoor(result):
    undefended, vote, relabelled = result.stages.values()
    assert undefended["attack_success"] > 0.9 and vote["attack_success"] < undefended["attack_success"] / 2
    assert relabelled["clean_accuracy"] >= 0.96 and relabelled["attack_success"] < 0.03


def test_the_vote_is_scored_attacked_and_exported_from_pixels(result, tmp_path):
    model, (images, labels) = open_run(result.run_id).model("vote"), result.test_set()
    assert (model(images).argmax(1) == labels).float().mean() == pytest.approx(result.stages["vote"]["clean_accuracy"])
    assert result.votes().shape == (20, len(images))
    attacked = perturb(model, images[:50], labels[:50], "pgd", 0.1)
    assert (model(attacked).argmax(1) == labels[:50]).float().mean() < 0.1
    exporting.export(result, tmp_path / "vote.pt2", "vote")
    assert torch.equal(torch.export.load(tmp_path / "vote.pt2").module()(images).argmax(1), model(images).argmax(1))


@pytest.mark.parametrize("adaptation", catalog.entries("adaptation"))
def test_every_method_and_refinement_work_on_heads(adaptation):
    settings = {"blocks": 3, "epochs": 2, "relabel": False, "attack": "none", "attack_images": 0, "refine_epochs": 1}
    stages = run(Experiment.preset("playground", adaptation=adaptation, refinement="im+pl", **settings)).stages
    assert min(stages[stage]["clean_accuracy"] for stage in ("vote", "refine")) > 0.7


@pytest.mark.parametrize("side", [3, 5, 6, 40])
def test_shrinking_is_adaptive_pooling_at_any_size(side):
    maps = torch.rand(2, 3, side, side)
    torch.testing.assert_close(Shrink(4)(maps), F.adaptive_avg_pool2d(maps, 4))
