"""Which settings matter follows from the catalog's entries."""

import pytest

from rda_core import Experiment
from rda_core.planning import usage

STUDENT = {"student", "student_augment"}
CURDA = {"contrast_weight", "anchor_weight", "margin", "pseudo_threshold", "switch_generator", "switch_epoch"}
SOURCE_AT = {"source_epochs", "train_epsilon", "train_attack_steps", "warmup"}


@pytest.mark.parametrize(
    ("change", "appears"),
    [
        ({"relabel": True}, STUDENT | {"relabel_steps"}),
        ({"robust_training": "target-pgd"}, STUDENT | {"robust_steps", "train_epsilon"}),
        ({"refinement": "im"}, {"refine_epochs", "refine_rate", "im_weight"}),
        ({"refinement": "im+pl"}, {"refine_epochs", "refine_rate", "im_weight", "pl_weight"}),
        ({"robust_training": "source-at"}, SOURCE_AT),
        ({"robust_training": "curda"}, SOURCE_AT | CURDA | {"trades_weight"}),
        ({"adaptation": "cdan"}, {"reversal"}),
        ({"adaptation": "adda"}, {"source_epochs"}),
        ({"schedule": "halving"}, {"decay_epochs"}),
        ({"norm": "l2"}, {"epsilon_l2"}),
    ],
)
def test_a_choice_brings_exactly_its_own_settings(change, appears):
    plain = Experiment(adaptation="none")
    assert usage.unused(plain) - usage.unused(plain.changed(**change)) == appears


def test_the_audit_alone_brings_no_student():
    assert STUDENT | {"relabel_steps"} <= usage.unused(Experiment(audit=True))
