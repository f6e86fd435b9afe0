"""What a finished run showed, in one sentence computed from its numbers."""

import html
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from rda_core import catalog
from rda_core.analysis import arrays, results, stages, tally, trust
from rda_core.analysis.text import count, percent
from rda_core.config import Experiment
from rda_core.store.records import CurvePoint, Metrics, Setup, StageScore
from rda_core.store.run import StoredRun

type Tone = Literal["good", "neutral", "mixed", "bad"]
BACKDOOR_TAKES = 0.7  # The undefended attack success from which a defense has something to beat.
_AT_THE_FLOOR = 0.03  # Attack success this close to the untriggered floor is plain mistakes.
_HIGHEST_FLOOR = 0.15  # Above this, the floor itself is the problem: the model favours the attacker's class.
_COSTLY = 0.1  # A loss of clean accuracy that spoils a good result.
_ROBUST_GAIN = 0.1
_MOSTLY_RIGHT = 0.7


@dataclass(frozen=True)
class Verdict:
    """A finding in plain text: a title of a few words, a sentence, and what else a careful reader should know."""

    tone: Tone
    title: str
    sentence: str
    notes: tuple[str, ...] = ()

    def to_html(self, style: str = "rda-verdict") -> str:
        notes = "".join(f'<p class="note">{html.escape(note)}</p>' for note in self.notes)
        words = f"<h2>{html.escape(self.title)}</h2><p>{html.escape(self.sentence)}</p>{notes}"
        return f'<div class="{style} {self.tone}" role="status">{words}</div>'


def verdict(run: StoredRun) -> Verdict:
    """The verdict on a run that is done."""
    setup, scores = arrays.setup(run), results.finished_scores(run)
    found = judge(run.settings, setup, scores) if setup.labelled else _without_labels(run, setup, list(scores)[-1])
    trade = filter(None, [results.robustness_trade(run.settings, scores)])
    return replace(found, notes=(*trust.lines(run.settings, scores), *trade, *found.notes))


def so_far(run: StoredRun, points: Sequence[CurvePoint]) -> Verdict | None:
    """What the undefended model shows while the run trains: its scores, or before them a backdoor on its curve."""
    first = next(iter(run.scores.values()), None)
    if first is None:
        return _on_the_probe(run, [point for point in points if point.stage == run.settings.stages[0]])
    if (clean := first.metrics.get("clean_accuracy")) is None:
        return None
    success, poisoned = first.metrics.get("attack_success"), arrays.setup(run).poison_count > 0
    sentence = f"So far: the undefended model has {percent(clean)} clean accuracy"
    if success is None or not poisoned:
        return Verdict("neutral", "The baseline is in", f"{sentence}.")
    sentence += f" and {percent(success)} attack success."
    if success < BACKDOOR_TAKES:
        return Verdict("mixed", "The backdoor did not take", sentence)
    return Verdict("bad", "The backdoor works", sentence)


def _on_the_probe(run: StoredRun, points: Sequence[CurvePoint]) -> Verdict | None:
    """A half-trained model may give every image the attacker's class, so it must also be mostly right."""
    if not points or not arrays.setup(run).poison_count:
        return None
    latest = max(points, key=lambda point: point.position)
    if (latest.attack_success or 0) < BACKDOOR_TAKES or (latest.clean_accuracy or 0) < _MOSTLY_RIGHT:
        return None
    return Verdict(
        "bad",
        "The backdoor is taking hold",
        f"So far: on {count(latest.images, 'probe image')}, the undefended model has {percent(latest.clean_accuracy)} "
        f"clean accuracy and {percent(latest.attack_success)} attack success.",
    )


def judge(settings: Experiment, setup: Setup, scores: dict[str, StageScore]) -> Verdict:
    """The verdict on a labelled target."""
    last = list(scores.values())[-1]
    before, after = next(iter(scores.values())).metrics, last.metrics
    was, now = _value(before, "clean_accuracy"), _value(after, "clean_accuracy")
    accuracy = f"clean accuracy {_moved(was, now, setup.test_count)}"
    poisoned = setup.poison_count > 0 or settings.target_poison_ratio > 0
    defended = len(scores) > 2 or settings.blocks > 1 or settings.robust_training != "none"
    robust = _robustness(settings, before, last)

    tone: Tone
    credit = ""
    if after.get("attack_success") is not None and poisoned:
        tone, title, finding = _backdoor(before, after, defended)
        clauses = [finding, accuracy]
        credit = _credit(settings, scores) if defended and _value(before, "attack_success") >= BACKDOOR_TAKES else ""
    else:
        change = _direction(was, now, setup.test_count)
        tone, title = _on_accuracy(change, poisoned)
        clauses = [
            f"{_condition(settings, setup, after)} {accuracy} {'with the' if defended else 'as there is no'} defense"
        ]
        if robust and not poisoned:
            tone, title = ("good", "Robust training works") if robust[0] else ("bad", "Robust training failed")
    if robust:
        clauses.append(robust[1])
        if tone == "good" and not robust[0]:
            tone, title = "mixed", f"{title}, but robust training failed"
    if tone == "good" and was - now >= _COSTLY:
        tone, title = "mixed", f"{title}, at a high cost in accuracy"
    if now < min(1.5 / len(setup.classes), 0.55):
        tone, title = "bad", "The final model is no better than guessing"
    return Verdict(tone, title, "; ".join(clauses) + "." + credit, tuple(_notes(settings, scores, defended)))


def _backdoor(before: Metrics, after: Metrics, defended: bool) -> tuple[Tone, str, str]:
    was, now = _value(before, "attack_success"), _value(after, "attack_success")
    floor = _value(after, "attack_success_untriggered")
    if was < BACKDOOR_TAKES <= now:
        return "bad", "The defense failed", f"Attack success rises from {percent(was)} undefended to {percent(now)}"
    if was < BACKDOOR_TAKES:
        return (
            "mixed",
            "The backdoor did not take",
            f"Undefended, the trigger works on only {percent(was)} of images, under the {BACKDOOR_TAKES:.0%} that "
            f"counts as a backdoor, so the defense gets no credit for its {percent(now)}",
        )
    if not defended:
        return (
            "bad",
            "The backdoor works",
            f"With no defense switched on, the trigger works on {percent(now)} of images",
        )
    fall = f"Attack success falls from {percent(was)} to {percent(now)}"
    if now <= floor + _AT_THE_FLOOR and floor <= _HIGHEST_FLOOR:
        return "good", "The backdoor is gone", f"{fall} (plain mistakes give {percent(floor)})"
    if now <= was / 2:
        return "mixed", "The backdoor is weakened, not gone", f"{fall} (plain mistakes give {percent(floor)})"
    return (
        "bad",
        "The defense failed",
        f"The trigger still works on {percent(now)} of images ({percent(was)} undefended)",
    )


def _credit(settings: Experiment, scores: dict[str, StageScore]) -> str:
    """A sentence on which stages brought attack success down, and which did not."""
    falls = {stage: -change for stage, change in results.changes(settings, scores, "attack_success").items()}
    helped = [
        f"“{stages.title(stage, settings)}” (to {percent(scores[stage].metrics['attack_success'])})"
        for stage, fall in falls.items()
        if fall > _AT_THE_FLOOR
    ]
    if len(falls) < 2 or not helped:
        return ""
    idle = [f"“{stages.title(stage, settings)}”" for stage, fall in falls.items() if fall <= _AT_THE_FLOOR]
    return f" Attack success was brought down by {' and '.join(helped)}" + (
        f", not by {' or '.join(idle)}." if idle else "."
    )


def _on_accuracy(change: int, poisoned: bool) -> tuple[Tone, str]:
    if not poisoned:
        return "neutral", "No attack added: a reference run"
    outcomes: dict[int, tuple[Tone, str]] = {
        1: ("good", "The defense helps"),
        0: ("neutral", "The defense makes no clear difference"),
        -1: ("bad", "The defense hurts"),
    }
    return outcomes[change]


def _condition(settings: Experiment, setup: Setup, after: Metrics) -> str:
    if setup.poison_count:
        return (
            f"With {count(setup.poison_count, 'source image')} corrupted ({catalog.title('attack', settings.attack)}),"
        )
    if after.get("attack_success") is not None:
        return f"With no poison added, the trigger alone misleads {percent(after['attack_success'])} of images, and"
    return "With the source as it is,"


def _robustness(settings: Experiment, before: Metrics, last: StageScore) -> tuple[bool, str] | None:
    """Whether robust training worked, and the clause that says so; None if it was not both asked for and measured."""
    was, now = before.get("robust_accuracy"), last.metrics.get("robust_accuracy")
    if settings.robust_training == "none" or was is None or now is None or results.budget(settings) == 0:
        return None
    worked = now - was >= _ROBUST_GAIN or now >= 0.9 * _value(last.metrics, "clean_accuracy")
    return worked, (
        f"robust accuracy {_moved(was, now, last.attack_images)} "
        f"({results.budget_words(settings)}, {count(last.attack_images, 'image')})"
    )


def _notes(settings: Experiment, scores: dict[str, StageScore], defended: bool) -> list[str]:
    notes = []
    if settings.target_poison_ratio > 0:
        trusting = settings.relabel or settings.robust_training == "target-pgd" or settings.partition == "hash"
        notes.append(
            f"The trigger is also on {percent(settings.target_poison_ratio)} of the unlabelled target images."
            + (" This defense assumes that they are clean." if trusting else "")
        )
    for stage, score in scores.items():
        alone, adapted = (score.source_only or {}).get("clean_accuracy"), score.metrics.get("clean_accuracy")
        first = stage == next(iter(scores))
        if alone is not None and adapted is not None and settings.adaptation != "none" and (defended or first):
            model = f"{'un' * first}defended model" if defended else "model"
            moved = f"{'raised' if adapted > alone else 'lowered'} it to {percent(adapted)}"
            notes.append(
                f"Source only, the {model} had {percent(alone)} clean accuracy; "
                f"{catalog.title('adaptation', settings.adaptation)} "
                f"{'left it there' if percent(alone) == percent(adapted) else moved}."
            )
    if settings.robust_training != "none" and list(scores.values())[-1].metrics.get("robust_accuracy") is None:
        notes.append("No test image was attacked, so the effect of robust training is unmeasured.")
    return notes


def _without_labels(run: StoredRun, setup: Setup, last: str) -> Verdict:
    same = (tally.of(run, run.config.stages[0]).winner == tally.of(run, last).winner).mean()
    vote = tally.of(run, results.voting(run)[0])
    blocks = f", and {percent(vote.agreement)} of the blocks' votes go to the winner" if len(vote.votes) > 1 else ""
    return Verdict(
        "neutral",
        "No labels, so no accuracy",
        f"The final and the undefended model give the same label to {percent(same)} of "
        f"{count(setup.test_count, 'test image')}{blocks}.",
        ("Models can agree and still be wrong. Label a few target images to measure accuracy.",),
    )


def _value(metrics: Metrics, name: str) -> float:
    return metrics.get(name) or 0.0


def _direction(was: float, now: float, images: int) -> int:
    """Whether a share clearly rose (1) or fell (-1): each lies outside the other's confidence interval. Else 0."""
    (low, high), (other_low, other_high) = results.interval(was, images), results.interval(now, images)
    return int(now > high and was < other_low) - int(now < low and was > other_high)


def _moved(was: float, now: float, images: int) -> str:
    verb = {1: "rises", 0: "goes", -1: "falls"}[_direction(was, now, images)]
    return (
        f"stays at {percent(now)}" if percent(was) == percent(now) else f"{verb} from {percent(was)} to {percent(now)}"
    )
