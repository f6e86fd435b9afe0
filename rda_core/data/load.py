"""From an experiment's settings to the images that it trains and is scored on."""

import difflib
import errno
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path, PurePosixPath

import numpy as np

from rda_core import catalog
from rda_core.config import Experiment
from rda_core.data import aliases, cache, classes, limits, splits
from rda_core.data.domain import UNLABELLED, Domain, Rows, Say, quiet
from rda_core.data.kinds import Kind
from rda_core.data.pair import Images, Labels, Pair
from rda_core.data.readers.containers import is_archive
from rda_core.data.readers.image_files import read_files
from rda_core.data.readers.listing import EMPTY_CLASS, SYSTEM_FILE
from rda_core.data.readers.lists import is_list
from rda_core.data.readers.npz import read_npz
from rda_core.errors import LabError


def path_of(name: str) -> Path:
    """The absolute path for typed text, less the quotes that Windows' "Copy as path" adds."""
    return Path(name.strip().strip('"')).expanduser().absolute()


def open_domain(name: str, say: Say = quiet) -> Domain:
    """A built-in domain, or the one at a path."""
    if name in catalog.entries("domain"):
        domain: Domain = catalog.load("domain", name).open(say)
        return domain
    return _open_path(name, say, labelled=True)


def _open_path(name: str, say: Say, labelled: bool) -> Domain:
    try:
        path = path_of(name)
        if name.strip(' "') and (path.exists() or any(map(is_archive, path.parents))):
            is_npz = path.suffix.lower() == ".npz" and path.is_file()
            return read_npz(path, say, labelled) if is_npz else read_files(path, say, labelled)
    except (OSError, RuntimeError) as error:
        if isinstance(error, OSError) and error.errno == errno.ENOSPC:  # The cache's disk, not the data.
            raise
        raise LabError(f"cannot read {name}: {error}") from None
    close = difflib.get_close_matches(name.lower(), catalog.entries("domain"), n=1)
    hint = f"did you mean {close[0]}?" if close else "`rda data` lists the built-in ones"
    raise LabError(f"{name!r} is neither a built-in domain nor a file or folder; {hint}")


def skipped_notes(domain: Domain) -> list[str]:
    """One line for each reason that files were skipped. System files go unmentioned."""
    by_reason = defaultdict(list)
    for name, reason in domain.skipped:
        if reason != SYSTEM_FILE:
            by_reason[reason.partition(":")[0].partition(" (")[0]].append(name)
    reasons = sorted(by_reason, key=lambda reason: reason != EMPTY_CLASS)
    return [f"skipped {classes.some(by_reason[reason], 5)} ({reason})" for reason in reasons]


@dataclass(frozen=True)
class Plan:
    """Which images of two domains an experiment uses, before any is resized."""

    classes: tuple[str, ...]
    source_rows: Rows
    source_labels: Labels
    target_rows: Rows
    test_rows: Rows
    test_labels: Labels | None
    kind: Kind
    shape: tuple[int, int, int]
    notes: list[str]


def pair_up(experiment: Experiment, source: Domain, target: Domain) -> Plan:
    """Match the classes and split the target. Raises LabError if the two cannot be trained as a pair."""
    if len(source.classes) < 2:
        listed = next((name for name, _ in source.skipped if is_list(name)), None)
        cure = f"if {listed} holds them, name that file" if listed else "give class folders, an image list or an .npz"
        raise LabError(f"source: {experiment.source} needs labels of two classes or more; {cure}")
    if (experiment.image_size or target.side) < min(target.side, limits.MIN_SIDE):
        raise LabError(f"image_size: should be at least {limits.MIN_SIDE}, not {experiment.image_size}")
    target = _with_lone_class(target, source, experiment.rename_classes)
    if experiment.class_sets == "unlabelled":
        target = replace(target, classes=(), labels=np.full_like(target.labels, UNLABELLED), aliases=())
    target = replace(target, kind=experiment.kind or target.kind)
    match = _match(experiment, source, target)
    source_labels, target_labels = np.append(match.source, UNLABELLED), np.append(match.target, UNLABELLED)
    source_labels, target_labels = source_labels[source.labels], target_labels[target.labels]

    train, test = splits.target_rows(target, experiment.target_split)
    unseen = [np.delete(digests, train) for digests in (target.digests, target.originals) if digests is not None]
    usable = (target_labels != UNLABELLED) | (target.labels == UNLABELLED)
    train, test = train[usable[train]], test[usable[test]]
    if scored := (target_labels[test] != UNLABELLED).any():
        test = test[target_labels[test] != UNLABELLED]
    if not len(train) or not len(test):
        raise LabError(f"target: {experiment.target} has too few different images, or groups, to hold some out")

    rows = splits.source_rows(source)
    unlabelled = int((source.labels[rows] == UNLABELLED).sum())
    rows = rows[source_labels[rows] != UNLABELLED]
    leaked = (
        np.any([np.isin(own[rows], unseen) for own in (source.digests, source.originals) if own is not None], 0)
        & scored
    )
    rows = rows[~leaked]
    empty = [
        name
        for name, count in zip(
            match.classes, np.bincount(source_labels[rows], minlength=len(match.classes)), strict=True
        )
        if not count
    ]
    if len(match.classes) - len(empty) < 2:
        raise LabError(f"source: no training image is left of the classes {classes.some(empty)}")

    remarks = [
        match.note,
        *(f"Source: {note}" for note in source.scale.notes()),
        *(f"Target: {note}" for note in target.scale.notes()),
        f"Source: left out {unlabelled:,} images without a label" if unlabelled else "",
        f"Source: left out {leaked.sum():,} images that the target holds out for testing" if leaked.any() else "",
        f"Source: there is no training image of {classes.some(empty)}" if empty else "",
        "" if scored else "Target: the test images have no labels, so no accuracy will be shown",
    ]
    test_labels, shape = target_labels[test] if scored else None, target.shape(experiment.image_size)
    notes = list(filter(None, remarks))
    return Plan(match.classes, rows, source_labels[rows], train, test, test_labels, target.kind, shape, notes)


def _with_lone_class(target: Domain, source: Domain, renames: str) -> Domain:
    """A target's only folder is a class if the source has one of that name, and otherwise just wraps its images."""
    folders = list({PurePosixPath(name).parent.name for name in (() if target.classes else target.names or ())})
    known = [*source.classes, *chain(*source.aliases), *chain(*classes.read_renames(renames).items())]
    if len(folders) != 1 or classes.indices(folders, known)[0] == UNLABELLED:
        return target
    return replace(target, classes=classes.in_order(folders), labels=np.zeros_like(target.labels))


def _match(experiment: Experiment, source: Domain, target: Domain) -> classes.Match:
    class_sets, renames = experiment.class_sets, classes.read_renames(experiment.rename_classes)
    if {experiment.source, experiment.target} == {"cifar10", "stl10"}:
        class_sets, renames = "shared" if class_sets == "equal" else class_sets, renames or {"automobile": "car"}
    pairing, note = aliases.pair(source, target, renames)
    match = classes.match(pairing.source, pairing.target, class_sets, renames)
    return replace(match, note=". ".join(filter(None, (note, match.note))))


def load_pair(experiment: Experiment, say: Say = quiet) -> Pair:
    """Read an experiment's source and target at one shape. `say` is given each line of progress and each note."""
    source, target = open_domain(experiment.source, say), open_domain(experiment.target, say)
    skipped = [
        *(f"Source: {note}" for note in skipped_notes(source)),
        *(f"Target: {note}" for note in skipped_notes(target)),
    ]
    try:
        plan = pair_up(experiment, source, target)
    except LabError as error:  # An empty class, say, explains why the classes differ.
        raise LabError(". ".join([str(error), *skipped[:3]])) from None
    for note in (*skipped, *plan.notes):
        say(note)
    return Pair(
        classes=plan.classes,
        source_images=cache.prepared(source, plan.source_rows, plan.shape, say),
        source_labels=plan.source_labels,
        target_images=cache.prepared(target, plan.target_rows, plan.shape, say),
        test_images=cache.prepared(target, plan.test_rows, plan.shape, say),
        test_labels=plan.test_labels,
        kind=plan.kind,
        source_names=None if source.names is None else [source.names[row] for row in plan.source_rows],
        notes=(*skipped, *plan.notes),
        contrast=target.contrast,
        scale_edits=source.scale.edits,
    )


@dataclass(frozen=True)
class Unlabelled:
    images: Images
    names: Sequence[str]
    notes: list[str]  # What was skipped.


def load_unlabelled(path: str | Path, shape: tuple[int, int, int], say: Say = quiet) -> Unlabelled:
    """Every image of a folder, an archive, a list or an `.npz`, or one image file, prepared as for training."""
    domain = _open_path(str(path), say, labelled=False)
    assert domain.names is not None
    return Unlabelled(cache.prepared(domain, np.arange(len(domain)), shape, say), domain.names, skipped_notes(domain))
