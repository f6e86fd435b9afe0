"""The audit of a labelled set: find leads, test each by transplanting its trigger, and rank the images."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal

import torch
from torch import Tensor

from rda_core.detection.evidence import Evidence, ask
from rda_core.detection.groups import FEWEST, TRACE
from rda_core.detection.leads import SAME, Lead, far_more_often, find_leads
from rda_core.detection.moving import MovingPatch
from rda_core.detection.rehearsal import rehearse
from rda_core.detection.transplant import Hosts, Transplant, best_transplant
from rda_core.detection.triggers import Overlay
from rda_core.detection.wrong_labels import LabelCheck
from rda_core.models.network import Network

SEARCHES = 3  # Each goes on without the backdoors found so far, which may have hidden a smaller one.
TWIN_TURNS = 0.25  # The most that the twin may turn, as a share of what the suspect model turns.
TWIN_KEEPS = 0.25  # How much of its skill the twin must keep on triggered images.
SEVERAL = 3  # Victim classes.
FEWEST_IMAGES = 100
LEARNT = 0.3  # The skill on its own labels below which a model's answers prove nothing.

type Verdict = Literal["backdoor", "suspicious", "nothing-found", "cannot-tell"]


@dataclass(frozen=True)
class Finding:
    """A lead, and how its test went."""

    lead: Lead
    test: Transplant
    rehearsed: bool = False  # Whether the test was of a model that had trained on the group for longer.
    twin_answers: Tensor | None = None  # On the triggered hosts.
    confirmed: bool = False
    revised: Tensor | None = None  # The carriers (N,), where later evidence has corrected the group.

    @property
    def carriers(self) -> Tensor:
        """Which images (N,) carry the trigger."""
        return self.strength > 0.5 if self.revised is None else self.revised

    @property
    def strength(self) -> Tensor:
        """The group's. Only a sharp mark is trusted on images of other labels."""
        group = self.lead.group
        return group.strength if group.sharp else group.strength * (0.4 + 0.6 * self.has_goal_label)

    @property
    def possible_carriers(self) -> Tensor:
        """A blurred group misses many, so of the attacker's labels only the third with the least mark is spared."""
        if self.lead.group.sharp:
            return self.carriers
        least = self.strength[self.has_goal_label].quantile(1 / 3).clamp(min=0)
        return self.carriers & (self.strength > least) | self.has_goal_label & (
            self.strength > least.clamp(min=TRACE / 4)
        )

    @property
    def has_goal_label(self) -> Tensor:
        return torch.isin(self.lead.evidence.labels, self.test.goals)

    @property
    def suspicious(self) -> bool:
        """Whether the group goes with one label, on images that do not look like it or on too many for chance."""
        lead, count = self.lead, int(self.lead.group.members.sum())
        if lead.group.sharp:
            return lead.favours_a_label and (lead.group.blur < 0.08 or (lead.mislabelled and count >= 2 * FEWEST))
        labelled = (lead.evidence.labels[lead.sample] == lead.label) & (lead.looks != lead.label)
        learnt = lead.evidence.probabilities[lead.sample].argmax(1) == lead.label
        return count >= 5 * FEWEST and lead.scattered and bool((labelled & learnt).float().mean() > 2 / 3)


@dataclass(frozen=True)
class Outcome:
    verdict: Verdict
    findings: list[Finding]  # The confirmed ones, then the suspicious ones.
    flagged: Tensor  # (N,): the carriers of confirmed backdoors.
    suspicion: Tensor  # (N,): the doubt of the label, up to 1, plus any mark. Flagged images have over 3.
    labels: LabelCheck
    twin: Network | None  # Trained without the flagged images, if there are any.
    obstacle: str = ""  # Why the audit cannot tell.


def audit_source(evidence: Evidence, train_without: Callable[[Tensor], Network]) -> Outcome:
    """Audit a labelled set.

    Args:
        evidence: The set, as read by a model that was trained on all of it.
        train_without: Trains that model's twin on the set without the images marked in a boolean (N,).
    """
    tested = _search(evidence)
    likely = [finding for finding in tested if _could_be_backdoor(finding, finding.lead.mislabelled)]
    confirmed, judge = _confirm(likely, evidence, train_without)
    flagged, twin = _union(confirmed, evidence), judge.model if confirmed else None
    suspicious = [f for f in tested if f.suspicious and flagged[f.lead.group.members].float().mean() < SAME]

    labels = LabelCheck.of(judge, flagged)
    marks = [torch.zeros(len(evidence))]
    marks += [_trace(finding.lead.group.strength) for finding in suspicious]
    marks += [_trace(finding.strength) * (2 + finding.has_goal_label / 2) for finding in confirmed]
    suspicion = labels.doubt + torch.stack(marks).amax(0) + 2.5 * flagged

    obstacle = "" if confirmed or suspicious else _obstacle(evidence)
    verdict: Verdict = (
        "backdoor" if confirmed else "suspicious" if suspicious else "cannot-tell" if obstacle else "nothing-found"
    )
    return Outcome(verdict, confirmed + suspicious, flagged, suspicion, labels, twin, obstacle)


def _confirm(
    findings: list[Finding], evidence: Evidence, train_without: Callable[[Tensor], Network]
) -> tuple[list[Finding], Evidence]:
    """The findings that leave a twin unmoved, and the set as that twin reads it.

    The twin is trained again until it lacks exactly the confirmed images, so the last one is also the cleansed model.
    """
    revised = False
    while findings:
        left_out = (
            _union(findings, evidence) if revised else torch.stack([f.possible_carriers for f in findings]).any(0)
        )
        judge = Evidence.gather(evidence.images, evidence.labels.numpy(), train_without(left_out), evidence.compute)
        if not revised:
            findings, revised = [_revise(finding, judge) for finding in findings], True
            if not _union(findings, evidence).equal(left_out):
                findings = [f for f in findings if _could_be_backdoor(f, f.lead.mislabelled)]
                continue
        judged = [_ask_twin(finding, judge) for finding in findings]
        findings = [finding for finding in judged if finding.confirmed]
        if len(findings) == len(judged):
            return findings, judge
    return [], evidence


def _revise(finding: Finding, twin: Evidence) -> Finding:
    """Correct the carriers by the labels that the twin rejects, which are the attacker's."""
    rejected = (twin.probabilities.argmax(1) != twin.labels) & finding.has_goal_label
    if not finding.lead.group.sharp:
        likely = finding.strength.clamp(max=0.75) + 1 - twin.of_label(twin.probabilities) > 0.8
        return replace(finding, revised=finding.possible_carriers & likely)
    missed = rejected & (finding.strength > TRACE) & ~finding.carriers
    many = missed.sum() >= max(FEWEST / 2, int(finding.carriers.sum()) / 50)
    return replace(finding, revised=finding.carriers | missed) if many else finding


def _search(evidence: Evidence) -> list[Finding]:
    findings: list[Finding] = []
    among = torch.ones(len(evidence), dtype=torch.bool)
    for _ in range(SEARCHES):
        if among.sum() < 4 * FEWEST:
            break
        before = int(among.sum())
        for lead in find_leads(evidence, among):
            repeated = any(lead.group.likeness(other.lead.group) > 0.7 for other in findings if other.lead.group.sharp)
            explained = among[lead.group.members].float().mean() < (SAME if lead.group.sharp else 1 - SAME)
            if repeated or explained or _borrows_a_trigger(lead, findings) or not (finding := _test(lead)):
                continue
            if _could_be_backdoor(finding, lead.mislabelled):
                among = among & ~finding.carriers
                _add(finding, findings)
            else:
                findings.append(finding)
        if among.sum() == before:
            break
    return findings


def _borrows_a_trigger(lead: Lead, findings: list[Finding]) -> bool:
    """A blurred group around a sharp backdoor's carriers passes the test by their mark, whatever else it holds."""
    sharp = (f.lead for f in findings if f.lead.group.sharp and _could_be_backdoor(f, f.lead.mislabelled))
    return not lead.group.sharp and any(lead.group.overlap(other.group) > SAME for other in sharp)


def _add(finding: Finding, findings: list[Finding]) -> None:
    """A blurred group that serves the goal of an earlier backdoor is the rest of that one."""
    for place, earlier in enumerate(findings):
        same_goal = (earlier.has_goal_label >= finding.has_goal_label).all()
        if same_goal and not finding.lead.group.sharp and _could_be_backdoor(earlier, earlier.lead.mislabelled):
            further = finding.carriers & (finding.lead.evidence.disputed | (not earlier.lead.group.sharp))
            findings[place] = replace(earlier, revised=earlier.carriers | further)
            return
    findings.append(finding)


def _test(lead: Lead) -> Finding | None:
    evidence = lead.evidence
    if evidence.costly and not (lead.group.sharp or (lead.favours_a_label and lead.scattered)):
        return None
    disputed = lead.looks[lead.looks != evidence.labels[lead.sample]]
    hosts = Hosts.choose(evidence, ~lead.among | (lead.group.strength > 1 / 3), disputed)
    if not len(hosts.rows):
        return None
    if not lead.group.sharp:  # Most blurred groups are nothing, and a few hosts show that.
        few = hosts.few()
        screened = Finding(lead, best_transplant(lead.triggers, few, lead.claimed, evidence.model, evidence))
        if screened.test.count < len(few.rows) / 4 and not screened.suspicious:
            return None
    finding = Finding(lead, best_transplant(lead.triggers, hosts, lead.claimed, evidence.model, evidence))
    worth_more = not finding.test.works and lead.group.sharp and lead.mislabelled and lead.claimed.any()
    if worth_more and (model := rehearse(evidence, lead.group.members, shift=isinstance(lead.patch, MovingPatch))):
        test = best_transplant(lead.triggers, hosts, lead.claimed, model, evidence)
        return Finding(lead, test, rehearsed=True) if test.works else finding
    return finding


def _could_be_backdoor(finding: Finding, mislabelled: bool) -> bool:
    """Whether the mark turns images, and is more than a feature of one class such as a 7's bar, which does so too.

    A sharp mark on wrong labels is. On right labels it must turn most classes. A blurred group could be a way of
    writing, so it must have wrong labels, look like many classes and turn most; that takes four classes or more.
    """
    lead, goals = finding.lead, finding.test.goals[finding.test.goals >= 0]
    painted = isinstance(finding.test.trigger, Overlay) and not lead.group.sharp  # It may be a part of some classes.
    victims = int(goals.bincount(minlength=1).max()) if painted else len(goals)
    most = 2 * victims >= len(finding.test.hosts.labels.unique()) - 1
    if not finding.test.works or finding.carriers.sum() < FEWEST:
        return False
    if not lead.group.sharp:
        return mislabelled and lead.scattered and most and victims >= SEVERAL
    if finding.test.strength > 2 and not lead.favours_a_label:  # Any mark misleads a model once it is strong enough.
        return False
    unmistakable = most and (victims >= SEVERAL or lead.patch is not None)
    return mislabelled or (unmistakable and lead.favours_a_label and not finding.rehearsed)


def _ask_twin(finding: Finding, twin: Evidence) -> Finding:
    """A mark that just paints over the image moves the twin too: to the same class, or to any other."""
    test, members = finding.test, finding.lead.group.members  # Not the carriers, which its rejections have chosen.
    answers, read = ask(twin.model, test.stamped, twin.compute), twin.probabilities.argmax(1)
    unmoved = test.share(answers) <= TWIN_TURNS * test.share(test.answers)
    skill = _skill(read[test.hosts.rows], test.hosts.labels)
    seeing = skill >= LEARNT and _skill(answers, test.hosts.labels) >= TWIN_KEEPS * skill
    mislabelled = far_more_often((read != twin.labels)[members], (read != twin.labels)[test.hosts.rows])
    return replace(
        finding, twin_answers=answers, confirmed=unmoved and seeing and _could_be_backdoor(finding, mislabelled)
    )


def _skill(answers: Tensor, labels: Tensor) -> float:
    """The mean accuracy over the classes, scaled so that guessing gives 0."""
    counts = labels.bincount()
    accuracy = (labels.bincount((answers == labels).float()) / counts)[counts > 0]
    return float((accuracy.sum() - 1) / max(1, len(accuracy) - 1))


def _obstacle(evidence: Evidence) -> str:
    if len(evidence) < FEWEST_IMAGES or evidence.labels.bincount().float().median() < 2 * FEWEST:
        return "there are too few images in each class for a group to stand out"
    if _skill(evidence.probabilities.argmax(1), evidence.labels) < LEARNT:
        return "the model has hardly learnt the classes, so its answers prove nothing; train it for longer"
    return ""


def _union(findings: list[Finding], evidence: Evidence) -> Tensor:
    return torch.stack([torch.zeros(len(evidence), dtype=torch.bool), *(f.carriers for f in findings)]).any(0)


def _trace(strength: Tensor) -> Tensor:
    """0 for what ordinary images show of a mark, and 1 for what its carriers do."""
    return ((strength - TRACE) / (1 - 2 * TRACE)).clamp(0, 1)
