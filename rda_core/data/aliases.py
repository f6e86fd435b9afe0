"""Second signs of a class, such as the folder beside a list's number, and which sign pairs two domains."""

import itertools
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from rda_core.data import classes
from rda_core.data.domain import UNLABELLED, Domain
from rda_core.data.pair import Labels
from rda_core.errors import LabError

type Names = tuple[str, ...]  # One for each of a domain's classes.

_PURITY = 0.6  # Of a name's images, the share that must carry one label. The rest may be noise or poison.
_COVER = 1 / 3  # Of a class's images, the share that must bear the name.


def find(signs: Iterable[Sequence[str]], labels: Labels, names: Names) -> tuple[Names, ...]:
    """The other spellings of the classes `names`, from those `signs` (a word for each image) that follow the labels."""
    sizes = Counter(labels.tolist())
    found = []
    for sign in signs:
        together = Counter(pair for pair in zip(labels.tolist(), sign, strict=True) if pair[0] != UNLABELLED)
        totals: Counter[str] = Counter()
        for (_, word), count in together.items():
            totals[word] += count
        own = {
            label: classes.tidy(word)
            for (label, word), count in reversed(together.most_common())
            if word and count >= _PURITY * totals[word] and count >= _COVER * sizes[label]
        }
        spelling = tuple(own[label] for label in sorted(own))
        if len(classes.in_order(spelling)) == len(names) > 1:
            found.append(spelling)
    return tuple(other for other in dict.fromkeys(found) if _links(other, names) != set(enumerate(range(len(names)))))


def _links(source: Sequence[str], target: Sequence[str]) -> set[tuple[int, int]]:
    """The (source class, target class) pairs that have one name."""
    return {(ours, theirs) for ours, theirs in enumerate(classes.indices(source, target).tolist()) if theirs >= 0}


@dataclass(frozen=True)
class Pairing:
    source: Names
    target: Names

    @property
    def links(self) -> set[tuple[int, int]]:
        return _links(self.source, self.target)

    @property
    def strength(self) -> tuple[bool, bool]:
        """How far this pairing is to be trusted.

        Names outrank numbers, and a full match outranks a partial one.
        """
        named = not all(self.source[ours].removeprefix("-").isdecimal() for ours, _ in self.links)
        return named, len(self.links) == len(self.source) == len(self.target)

    def contradicts(self, other: Pairing) -> bool:
        """Whether the two give some class different partners."""
        both = self.links | other.links
        return len({ours for ours, _ in both}) < len(both) or len({theirs for _, theirs in both}) < len(both)


def pair(source: Domain, target: Domain, renames: dict[str, str]) -> tuple[Pairing, str]:
    """The spellings by which two domains' classes are matched, and a note if those overrule their labels.

    Raises LabError where two equally good signs disagree. `renames` settle it: they name the spelling that is meant.
    """
    labels, *others = (
        Pairing(*names)
        for names in itertools.product((source.classes, *source.aliases), (target.classes, *target.aliases))
    )
    if renames:
        fitting = [
            each
            for each in (labels, *others)
            if any((classes.indices(renames, side) >= 0).all() for side in (each.source, each.target))
        ]
        if labels in fitting or not fitting:
            return labels, ""
        return max(fitting, key=lambda each: len(_links(*classes.renamed(each.source, each.target, renames)))), ""
    best = max((each for each in others if each.links), key=lambda each: (each.strength, len(each.links)), default=None)
    if best is None or not labels.links:
        return best or labels, ""
    if not best.contradicts(labels) or labels.strength > best.strength:
        return labels, ""
    ours, theirs = min(best.links - labels.links)
    here, there = source.classes[ours], target.classes[theirs]
    clash = f"{best.source[ours]} is labelled {here} in the source and {there} in the target"
    if best.strength > labels.strength:
        return best, f"Paired the classes by the names in their files, not by their labels: {clash}"
    moved = ", ".join(f"{source.classes[ours]}={target.classes[theirs]}" for ours, theirs in sorted(best.links))
    raise LabError(
        f"the labels disagree with the folders, file names or columns beside them: {clash}. Set rename_classes to "
        f'"{moved}" to follow those, or to "{source.classes[0]}={source.classes[0]}" to follow the labels'
    )
