"""An audit's outcome as plain arrays, with the pictures that show each finding."""

import json

import numpy as np
import torch

from rda_core.detection.evidence import as_bytes
from rda_core.detection.proof import Finding, Outcome
from rda_core.detection.wrong_labels import WRONG
from rda_core.store.files import Arrays

SHOWN_HOSTS = 8


def to_arrays(outcome: Outcome) -> Arrays:
    """Arrays that hold all of the outcome but the models.

    For the N images: `suspicion`, `flagged`, `finding` (whose mark it has, or -1), `doubt`, `wrong` and `judged`.
    For the F findings: `triggers` (F, C, H, W); `before` and `after` (F, SHOWN_HOSTS, C, H, W), hosts without and with
    the trigger; and `answers` (F, SHOWN_HOSTS, 3), each host's label and the two models' answers with the trigger.
    `summary` is JSON: the verdict, any obstacle, and the fields of each `store.records.Finding`.
    """
    carried = torch.full((len(outcome.flagged),), -1)
    for number, finding in reversed(list(enumerate(outcome.findings))):
        carried[finding.carriers] = number
    per_image = {
        "suspicion": outcome.suspicion,
        "flagged": outcome.flagged,
        "finding": carried,
        "doubt": outcome.labels.doubt,
        "wrong": (outcome.labels.doubt > WRONG) & (carried < 0),
        "judged": outcome.labels.suggested,
    }
    summary = {
        "verdict": outcome.verdict,
        "obstacle": outcome.obstacle,
        "findings": list(map(_facts, outcome.findings)),
    }
    pictures = list(map(_pictures, outcome.findings))
    stacked = {name: np.stack([each[name] for each in pictures]) for name in pictures[0]} if pictures else {}
    return (
        {name: each.numpy() for name, each in per_image.items()} | stacked | {"summary": np.array(json.dumps(summary))}
    )


def _facts(finding: Finding) -> dict[str, object]:
    """Classes are given by their indices."""
    test, twin = finding.test, finding.twin_answers
    labels = finding.lead.evidence.labels[finding.carriers]
    return {
        "confirmed": finding.confirmed,
        "trigger": test.trigger.kind,
        "sharp": finding.lead.group.sharp,
        "images": len(labels),
        "label": finding.lead.label,
        "with_label": int((labels == finding.lead.label).sum()),
        "turns": {victim: goal for victim, goal in enumerate(test.goals.tolist()) if goal >= 0},
        "tested": int(test.victims.sum()) or len(test.hosts.rows),
        "turned": test.share(test.answers),
        "twin_turned": None if twin is None else test.share(twin),
        "strength": test.strength,
        "rehearsed": finding.rehearsed,
    }


def _pictures(finding: Finding) -> Arrays:
    """The hosts are spread evenly over the victims, not picked for having turned."""
    test = finding.test
    rows = (test.victims if test.victims.any() else ~test.victims).nonzero()[:, 0]
    rows = rows[torch.linspace(0, len(rows) - 1, SHOWN_HOSTS).long()]
    twin = torch.full_like(test.answers, -1) if finding.twin_answers is None else finding.twin_answers
    return {
        "triggers": as_bytes(test.trigger.picture(torch.full_like(test.hosts.images[:1], 0.5)))[0],
        "before": as_bytes(test.hosts.images[rows]),
        "after": as_bytes(test.stamped[rows]),
        "answers": torch.stack([test.hosts.labels, test.answers, twin], 1)[rows].numpy(),
    }
