"""A stored audit in words and tables: the verdict, the proof of each finding, and the ranking."""

from collections.abc import Collection
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rda_core import catalog
from rda_core.analysis import arrays, text
from rda_core.analysis.tables import Cell, Table
from rda_core.analysis.verdict import Tone, Verdict
from rda_core.store.records import Audit, Finding
from rda_core.store.run import StoredRun

_HEADLINES: frozendict[str, tuple[Tone, str]] = frozendict(
    {
        "backdoor": ("bad", "The source holds a backdoor"),
        "suspicious": ("mixed", "Suspicious, but not proven"),
        "nothing-found": ("neutral", "The audit found no backdoor"),
        "cannot-tell": ("mixed", "The audit cannot tell"),
    }
)
_TRIGGERS = frozendict({"overlay": "pattern", "texture": "kind of texture"})
_LISTS = frozendict(
    {
        "carriers": ("With the mark", "These carry the mark above."),
        "wrong": (
            "Wrong labels",
            "These have no trigger, but the model and look-alike images agree against the label.",
        ),
        "others": ("Next in the ranking", "Hard or odd images. A ranking has a first place even on clean data."),
    }
)
GAIN_READING = "The cleansed model is trained like the undefended one, without the images that the audit flagged."
_LISTED = 4  # Classes that are named in a sentence.


def verdict(run: StoredRun, audit: Audit) -> Verdict:
    tone, title = _HEADLINES[audit.verdict]
    if len(audit.backdoors) > 1:
        title = f"The source holds {len(audit.backdoors)} backdoors"
    notes = []
    if audit.target_flagged and not audits_itself(run):
        notes.append(f"A trigger is also on {text.count(audit.target_flagged, 'target image')}, which no student sees.")
    if audit.wrong_labels:
        notes.append(f"Plain wrong labels are likely on {text.count(audit.wrong_labels, 'image')}, listed apart.")
    if audit.average_precision is not None:
        caught = f"It flagged {text.percent(audit.recall)} of them" if audit.flagged else "It flagged none"
        others = round(audit.flagged * (1 - (audit.precision or 0)))
        notes.append(
            f"This run corrupted {text.count(arrays.setup(run).poison_count, 'image')}, which the audit was not told. "
            f"{caught}, and {text.count(others, 'other image')}. "
            f"Average precision of its ranking: {text.percent(audit.average_precision)}."
        )
    return Verdict(tone, title, sentence(audit), tuple(notes))


def sentence(audit: Audit) -> str:
    if audit.untested:
        return audit.untested
    if audit.findings:
        return " ".join(f"{carriers(each)} {proof(each)}" for each in audit.backdoors or audit.findings)
    if audit.obstacle:
        return f"No backdoor was found, but {audit.obstacle}."
    return "No group of images shares a trigger that turns other images. That does not prove the source clean."


def finding_heading(audit: Audit, number: int) -> tuple[str, str]:
    """A title for the evidence of one finding, and how to read it."""
    finding = audit.findings[number]
    if len(audit.findings) == 1:
        reading = "If the mark is a trigger, it turns other images too, but only in a model that saw its carriers."
        return "The evidence", reading
    return (
        f"{'Backdoor' if finding.confirmed else 'Unproven mark'} {number + 1}",
        f"{carriers(finding)} {proof(finding)}",
    )


def list_title(run: StoredRun, audit: Audit, name: str) -> str:
    """The title of one of `plots.audit.lists`, with the number of images that belong in it."""
    counts = {"carriers": max(audit.flagged, int((column(run, "finding", -1) >= 0).sum())), "wrong": audit.wrong_labels}
    return _LISTS[name][0] + (f" ({counts[name]:,})" if name in counts else "")


def list_reading(run: StoredRun, name: str) -> str:
    return _LISTS[name][1] + " A frame marks one that this run corrupted." * bool(arrays.setup(run).poison_count)


def target_reading(audit: Audit) -> str:
    return f"Some of the {text.count(audit.target_flagged, 'image')} with a trigger. No student sees them."


def carriers(finding: Finding) -> str:
    """Which images carry a finding's trigger."""
    share = "all" if finding.with_label == finding.images else f"{finding.with_label:,} of them"
    several = len(set(finding.turns.values())) > 1
    labels = "under several labels" if several else f"{share} labelled {finding.label}"
    shared = (
        f"carry the same {trigger_name(finding)}" if finding.sharp or finding.confirmed else "are alike to the model"
    )
    return f"{text.count(finding.images, 'image')}, {labels}, {shared}."


def trigger_name(finding: Finding) -> str:
    return _TRIGGERS.get(finding.trigger, finding.trigger)


def proof(finding: Finding) -> str:
    """How the transplant test went."""
    hosts = f"Put on {text.count(finding.tested, 'other image')}"
    if finding.strength > 1 and finding.trigger == "overlay":
        hosts += f" at {finding.strength:g} times its strength"
    if not finding.turns and not finding.sharp:
        return "Yet they look like many classes. No trigger could be recovered from them, so look at them yourself."
    if not finding.turns:
        return f"{hosts}, it turns no class: this model has not learnt it, though a longer training might."
    model = " in a model that trained on the carriers for longer" * finding.rehearsed
    turned = f"{hosts}, it turns {text.percent(finding.turned)} of them{model} ({changes(finding)})"
    if finding.twin_turned is None:
        return f"{turned}, but a real feature of a class could do that too."
    twin = f"{text.percent(finding.twin_turned)} in a twin trained without the carriers"
    return f"{turned}, against {twin}." if finding.confirmed else f"{turned}, but it also misleads the twin: {twin}."


def changes(finding: Finding) -> str:
    """Which classes turn into which."""
    victims, goals = list(finding.turns), set(finding.turns.values())
    if len(goals) == 1:
        return f"{', '.join(victims) if len(victims) <= _LISTED else f'{len(victims)} classes'} → {goals.pop()}"
    pairs = [f"{victim} → {goal}" for victim, goal in finding.turns.items()]
    return ", ".join(pairs[:_LISTED]) + f" and {len(pairs) - _LISTED} more" * (len(pairs) > _LISTED)


def audits_itself(run: StoredRun) -> bool:
    """Whether the source also stands in for the target."""
    return run.config.source == run.config.target and not run.config.target_poison_ratio


def flags(run: StoredRun, audit: Audit, overruled: Collection[int] = ()) -> NDArray[np.bool_]:
    """Which images to leave out, in the order of the ranking. The user has reversed the `overruled` ranks."""
    ranks = np.arange(len(arrays.get(run, "audit", "index")))
    return np.asarray((ranks < audit.flagged) ^ np.isin(ranks, list(overruled)))


def names(run: StoredRun) -> list[str]:
    """What to call each image, in the order of the ranking: its file's name, or else its number in the source."""
    files = arrays.optional(run, "audit", "names")
    return [f"image {row}" for row in arrays.get(run, "audit", "index")] if files is None else list(map(str, files))


def column(run: StoredRun, name: str, absent: Any) -> NDArray[Any]:
    """A column of the ranking, or `absent` in each row if the run is from before that column."""
    stored = arrays.optional(run, "audit", name)
    return np.full(len(arrays.get(run, "audit", "index")), absent) if stored is None else stored


def ranking(run: StoredRun, audit: Audit, overruled: Collection[int] = ()) -> Table:
    """Every source image, most suspicious first."""
    setup = arrays.setup(run)
    index, suspicion, label, judged, poisoned = (
        arrays.get(run, "audit", name).tolist() for name in ("index", "suspicion", "label", "judged", "poisoned")
    )
    columns: dict[str, list[Cell]] = {
        "rank": list(range(1, len(index) + 1)),
        "index": index,
        "file": list(names(run)),
        "label": [setup.classes[at] for at in label],
        "looks_like": [setup.classes[at] for at in judged],
        "suspicion": suspicion,
        "flagged": flags(run, audit, overruled).astype(int).tolist(),
        "finding": [at + 1 or None for at in column(run, "finding", -1).tolist()],
        "wrong_label": column(run, "wrong", False).astype(int).tolist(),
        "label_doubt": column(run, "doubt", None).tolist(),
    }
    columns |= {name: arrays.get(run, "audit", f"baseline-{name}").tolist() for name in audit.baselines}
    if setup.poison_count:
        columns["poisoned"] = list(map(int, poisoned))
    return Table(list(columns), list(zip(*columns.values(), strict=True)), {"suspicion": "{:.3f}".format})


def detector_scores(run: StoredRun, audit: Audit) -> dict[str, tuple[NDArray[Any], float | None]]:
    """By title, each detector's scores in the order of our ranking, and its average precision."""
    return {"Our audit": (arrays.get(run, "audit", "suspicion"), audit.average_precision)} | {
        catalog.title("detector", name): (arrays.get(run, "audit", f"baseline-{name}"), precision)
        for name, precision in audit.baselines.items()
    }


def gain(run: StoredRun, audit: Audit) -> Table | None:
    """The undefended model beside the cleansed one; None if nothing was cleansed."""
    if not audit.backdoors or "cleanse" not in run.scores:
        return None
    before, after = (run.scores[stage].metrics for stage in ("undefended", "cleanse"))
    count = arrays.setup(run).source_count
    rows: list[list[Cell]] = [["Source images", count, count - audit.flagged]]
    for number, finding in enumerate(audit.backdoors, 1):
        which = f" {number}" * (len(audit.backdoors) > 1)
        turned = None if finding.rehearsed else finding.turned
        rows.append([f"Turned by the recovered trigger{which}", turned, finding.twin_turned])
    shown = (name for name in ("attack_success", "clean_accuracy") if before.get(name) is not None)
    rows += [[f"{catalog.metric(name).title} on the target", before[name], after.get(name)] for name in shown]
    return Table(["", "Undefended", "Cleansed"], rows)
