"""Each quicker route gives what the plain one does."""

import pytest
import timm
import torch
from torch import nn
from torch.nn import functional as F

from rda_core.models.convnet import Contrast
from rda_core.models.folding import folded
from rda_core.models.fourier import FourierConv, Pool
from rda_core.models.resnet import resnet18
from rda_core.models.weights import ModelSpec
from rda_core.training.optimizer import Optimizer


@pytest.mark.parametrize("count", [1, 32, 37])
@pytest.mark.parametrize(("kernel", "side"), [(5, 12), (3, 12), (5, 14), (5, 13)])
def test_the_fourier_convolution_has_the_values_and_gradients_of_the_plain_one(count, kernel, side):
    torch.manual_seed(count)
    layer = FourierConv(3, 7, kernel).double().to(memory_format=torch.channels_last)
    maps = torch.randn(count, 3, side, side, dtype=torch.float64, requires_grad=True)
    ours, plain = Pool(2)(layer(maps)), F.max_pool2d(F.conv2d(maps, layer.weight, layer.bias), 2)
    torch.testing.assert_close(ours, plain)
    leaves, outer = [maps, *layer.parameters()], torch.randn_like(plain)
    torch.testing.assert_close(torch.autograd.grad(ours, leaves, outer), torch.autograd.grad(plain, leaves, outer))


@pytest.mark.parametrize("kind", ["adam", "sgd", "nesterov"])
def test_the_optimizer_moves_as_pytorchs_own_does_even_when_a_gradient_comes_late(kind):
    ours, theirs = ([torch.ones(4, requires_grad=True) for _ in range(2)] for _ in range(2))
    optimizer = Optimizer(ours, kind, 0.5, 0.1)
    plain = (
        torch.optim.AdamW(theirs, 0.05, betas=(0.5, 0.999), weight_decay=0.1)
        if kind == "adam"
        else torch.optim.SGD(theirs, 0.05, momentum=0.5, weight_decay=0.1, nesterov=kind == "nesterov")
    )
    for step in range(6):
        plain.zero_grad()
        for weights in (ours, theirs):
            sum((weight * torch.arange(4)).sin().sum() for weight in weights[: 1 + (step > 2)]).backward()
        optimizer.step(0.05)
        plain.step()
    torch.testing.assert_close(ours, theirs)


@pytest.mark.parametrize("name", ["convnet", "convnet-wide"])
def test_a_folded_model_gives_the_same_scores_and_gradients_and_leaves_the_original_whole(name):
    torch.manual_seed(0)
    model, images = ModelSpec(name, (1, 28, 28), 10).fresh(0).double(), torch.rand(8, 1, 28, 28, dtype=torch.float64)
    model.train()(images)  # Moves BatchNorm's statistics.
    quick, images = folded(model.eval()), images.requires_grad_()
    norms = [sum(isinstance(layer, nn.BatchNorm1d | nn.BatchNorm2d) for layer in m.modules()) for m in (model, quick)]
    assert norms == [5, 0]
    torch.testing.assert_close(quick(images), model(images))
    torch.testing.assert_close(*(torch.autograd.grad(m(images)[:, 0].sum(), images) for m in (quick, model)))


def test_a_tone_curve_that_is_off_is_the_limit_of_a_gentle_one():
    off, gentle, images = Contrast(), Contrast(), torch.linspace(0, 1, 9)
    gentle.steepness.fill_(1e-4)
    torch.testing.assert_close(off(images), gentle(images))
    torch.testing.assert_close(off.inverse(images), gentle.inverse(images))


def test_a_resnet_on_small_images_has_the_values_and_gradients_of_the_plain_one():
    ours, plain = (
        resnet18((3, 32, 32), 2).body[1].double().eval(),
        timm.create_model("resnet18", num_classes=0).double().eval(),
    )
    for weight in ours.parameters():
        nn.init.normal_(weight, std=0.1)
    plain.load_state_dict(ours.state_dict())
    images = torch.rand(2, 3, 32, 32, dtype=torch.float64)
    found = [torch.autograd.grad(each(images).square().sum(), list(each.parameters())) for each in (ours, plain)]
    assert found[0][-3].any()
    torch.testing.assert_close(*found)
