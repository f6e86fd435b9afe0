"""The transplant test: put a recovered trigger on unsuspected images, and see which model it turns."""

from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

from rda_core.detection.evidence import Evidence, ask
from rda_core.detection.triggers import Patch, Trigger
from rda_core.models.network import Network

HOST_PIXELS = 400 * 32 * 32  # Of all hosts together, so that a test takes about as long at any size.
TURNED = 0.4  # The share of a class's hosts that must turn for it to be a victim.
FEWEST_TURNED = 8
SCREENED = 32
COSTLY_HOSTS = 48


@dataclass(frozen=True)
class Hosts:
    """Images of every class that are not suspected, and that the model reads as they are labelled."""

    rows: Tensor
    images: Tensor
    labels: Tensor

    @classmethod
    def choose(cls, evidence: Evidence, suspected: Tensor, likely: Tensor) -> Self:
        """Where only a few can be afforded, most are of the classes (n,) that are `likely` to be victims."""
        order = torch.randperm(len(evidence), generator=torch.Generator().manual_seed(0))
        fit = ~suspected & (evidence.probabilities.argmax(1) == evidence.labels)
        order, classes = order[fit[order]], evidence.classes
        each = [min(50, max(FEWEST_TURNED + 2, HOST_PIXELS // evidence.images[0, 0].size // classes))] * classes
        if evidence.costly:
            weights = likely.bincount(minlength=classes) + (len(likely) / 4 + 1) / classes
            each = (
                (weights.cumsum(0) * COSTLY_HOSTS / weights.sum()).round().diff(prepend=torch.zeros(1)).int().tolist()
            )
        rows = torch.cat([order[evidence.labels[order] == label][: each[label]] for label in range(classes)])
        return cls(rows, evidence.pixels(rows), evidence.labels[rows])

    def few(self) -> Self:
        """A handful, spread over the classes."""
        step = max(4, len(self.rows) // SCREENED + 1)
        return type(self)(self.rows[::step], self.images[::step], self.labels[::step])


@dataclass(frozen=True)
class Transplant:
    """What a trigger does to one model."""

    trigger: Trigger
    strength: float
    hosts: Hosts
    answers: Tensor  # (hosts,): the model's classes with the trigger.
    goals: Tensor  # (classes,): the class that each one turns to most, or -1.

    @classmethod
    def run(
        cls, trigger: Trigger, strength: float, hosts: Hosts, claimed: Tensor, model: Network, evidence: Evidence
    ) -> Self:
        """`claimed` (classes, classes) marks the changes of class that the carriers' labels could have taught."""
        answers = ask(model, trigger.stamp(hosts.images, strength), evidence.compute)
        counts = torch.zeros(claimed.shape).index_put_((hosts.labels, answers), torch.tensor(1.0), accumulate=True)
        most, goals = (counts * claimed).max(1)
        turned, sparse = most > TURNED * counts.sum(1), counts.sum(1) < FEWEST_TURNED
        if (turned & sparse).sum() >= FEWEST_TURNED / 2:  # Picking among classes of a few hosts would flatter the test.
            goal = goals[turned].mode().values
            pooled = sparse & ~turned & claimed[:, goal] & counts.any(1)
            goals, turned = goals.where(~pooled, goal), turned | pooled
        return cls(trigger, strength, hosts, answers, goals.where(turned, -1))

    @property
    def stamped(self) -> Tensor:
        return self.trigger.stamp(self.hosts.images, self.strength)

    @property
    def victims(self) -> Tensor:
        """Which hosts belong to a class that turns."""
        return self.goals[self.hosts.labels] >= 0

    def turned(self, answers: Tensor) -> Tensor:
        """Which hosts these answers send to the attacker's class."""
        return answers == self.goals[self.hosts.labels]

    def share(self, answers: Tensor) -> float:
        """The share of the victims that these answers send to the attacker's class."""
        return float(self.turned(answers).sum() / self.victims.sum().clamp(min=1))

    @property
    def count(self) -> int:
        return int(self.turned(self.answers).sum())

    @property
    def works(self) -> bool:
        return self.count >= FEWEST_TURNED and self.share(self.answers) > TURNED


def claimed_changes(labels: Tensor, looks: Tensor, classes: int) -> Tensor:
    """Which class (row) may turn to which (column), given the carriers' labels and the classes that they look like."""
    counts = torch.zeros(classes, classes).index_put_((looks, labels), torch.tensor(1.0), accumulate=True)
    of_pair = (counts >= 2) & (3 * counts >= counts.sum(1, keepdim=True))
    return (of_pair | (3 * counts.sum(0) >= len(labels))).fill_diagonal_(False)


def best_transplant(
    triggers: list[Trigger], hosts: Hosts, claimed: Tensor, model: Network, evidence: Evidence
) -> Transplant:
    """The first trigger and strength that turns about as many hosts as any. A patch that works is not outbid."""
    tried, reachable = [], int(claimed.any(1)[hosts.labels].sum())
    for trigger, strength in ((each, strength) for each in triggers for strength in each.strengths):
        tried.append(Transplant.run(trigger, strength, hosts, claimed, model, evidence))
        if tried[-1].count >= 0.8 * reachable or (tried[-1].works and isinstance(trigger, Patch)):
            break
    most = max(test.count for test in tried)
    return next(test for test in tried if test.count >= 0.8 * most)
