"""MCC's and MMD's losses against values worked out by hand."""

import math

import pytest
import torch

from rda_core.adaptation.mcc import class_confusion
from rda_core.adaptation.mmd import squared_discrepancy


def test_class_confusion():
    # The rows are (1/2, 1/2), of weight 1 + 1/2, and (1, 0), of weight 2. PᵀWP is ((19, 3), (3, 3))/8.
    assert class_confusion(torch.tensor([[0.0, 0.0], [1000.0, 0.0]])) == pytest.approx((3 / 22 + 1 / 2) / 2)
    # At the temperature 2.5, a lead of 2.5·ln 3 is (3/4, 1/4), and one image confuses by (1/4 + 3/4)/2.
    assert class_confusion(torch.tensor([[2.5 * math.log(3), 0.0], [0.0, 2.5 * math.log(3)]])) == pytest.approx(3 / 8)


def test_squared_discrepancy():
    across = sum(math.exp(-1 / width) for width in (0.25, 0.5, 1, 2, 4)) / 5  # The one distance is also the mean.
    assert squared_discrepancy(torch.tensor([[0.0, 0.0]]), torch.tensor([[3.0, 4.0]])) == pytest.approx(2 - 2 * across)
    same = torch.rand(6, 3)
    assert squared_discrepancy(same, same.flip(0)) == pytest.approx(0, abs=1e-5)
