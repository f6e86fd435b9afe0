"""`rda data`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from cyclopts import Parameter
from PIL import Image

from rda_core import catalog
from rda_core.commands import console
from rda_core.commands.console import out, plain
from rda_core.config import Experiment
from rda_core.data import inventory, load, pixels
from rda_core.data.domain import Domain
from rda_core.data.readers.listing import SYSTEM_FILE
from rda_core.errors import LabError
from rda_core.store.files import appearing

_SKIPPED_SHOWN = 20
_ACROSS, _TILE = 10, 96


def data(
    source: str | None = None,
    target: str | None = None,
    *,
    target_split: str = "standard",
    class_sets: str = "equal",
    rename_classes: Annotated[str, Parameter(show_default=False)] = "",
    samples: Path | None = None,
    json: Annotated[bool, Parameter(negative=(), show_default=False)] = False,
) -> None:
    """List the built-in domains, or show what is read from one domain or from a pair. Nothing is trained.

    Parameters
    ----------
    source
        A built-in name, or the path of a folder, a zip or tar, an .npz or an image list.
    target
        A second one, to see how the two pair up.
    target_split
        As for `rda run`: standard, half or validation.
    class_sets
        As for `rda run`: equal, shared, source or unlabelled.
    rename_classes
        As for `rda run`, such as "automobile=car, puppy=dog".
    samples
        A PNG file to write sample images to.
    json
        Print JSON, with every skipped file.
    """
    named = {role: name for role, name in (("source", source), ("target", target)) if name is not None}
    if not named:
        if samples:
            raise LabError("--samples needs a domain, as in `rda data mnist-5k --samples digits.png`")
        _list_built_in(json)
        return
    domains = {role: load.open_domain(name, console.note) for role, name in named.items()}
    if samples:
        _write_samples(list(domains.values()), samples)
    if not json:
        for role, name in named.items():
            _print_domain(name, domains[role])
    report: dict[str, Any] = {role: _facts(named[role], domain) for role, domain in domains.items()}
    if len(named) == 2:
        settings = Experiment(**named, target_split=target_split, class_sets=class_sets, rename_classes=rename_classes)
        plan = load.pair_up(settings, domains["source"], domains["target"])
        report["pair"] = _pair_facts(plan)
        if not json:
            _print_pair(plan)
    if json:
        console.print_json(report)


def _list_built_in(json: bool) -> None:
    stocks = inventory.everything()
    if json:
        console.print_json([asdict(stock) for stock in stocks])
        return
    console.table(("Domain", "State", "What it is"), [(s.name, s.state, s.description) for s in stocks], left=3)
    for heading, field in (("How to get the rest", "how_to_get"), ("Credits", "credit")):
        texts = dict.fromkeys(filter(None, (getattr(stock, field) for stock in stocks)))
        if texts:
            out.print(f"\n{heading}", style="bold")
        for text in texts:
            out.print(f"{', '.join(stock.name for stock in stocks if getattr(stock, field) == text)}: {plain(text)}")
    out.print("\nFor class counts, run `rda data NAME`. For your own images, `rda data SOURCE_PATH TARGET_PATH`.")


def _facts(name: str, domain: Domain) -> dict[str, Any]:
    return {
        "name": name,
        "images": len(domain),
        "own_test_images": int(domain.is_test.sum()),
        "kind": domain.kind,
        "classes": dict(inventory.class_counts(domain)[: len(domain.classes)]),
        "skipped": [{"file": file, "reason": reason} for file, reason in domain.skipped],
    }


def _pair_facts(plan: load.Plan) -> dict[str, Any]:
    return {
        "classes": {name: {"source": ours, "test": theirs} for name, ours, theirs in inventory.pair_counts(plan)},
        "kind": plan.kind,
        "shape": plan.shape,
        "source_images": len(plan.source_rows),
        "target_images": len(plan.target_rows),
        "test_images": len(plan.test_rows),
        "notes": plan.notes,
    }


def _print_domain(name: str, domain: Domain) -> None:
    out.print(plain(name), style="bold")
    out.print(inventory.summary(domain))
    if name in catalog.entries("domain"):
        out.print(inventory.stock(name).credit)
    if domain.classes:
        console.table(("Class", "Images"), [(label, f"{count:,}") for label, count in inventory.class_counts(domain)])
    skipped = sorted(domain.skipped, key=lambda file: file[1] == SYSTEM_FILE)
    for file, reason in skipped[:_SKIPPED_SHOWN]:
        out.print(plain(f"Skipped {file}: {reason}"))
    if len(skipped) > _SKIPPED_SHOWN:
        out.print(f"Skipped {len(skipped) - _SKIPPED_SHOWN:,} more; --json lists them all.")
    out.print()


def _print_pair(plan: load.Plan) -> None:
    out.print("As a pair", style="bold")
    out.print(inventory.pair_summary(plan))
    rows = [
        (name, f"{ours:,}", "" if theirs is None else f"{theirs:,}")
        for name, ours, theirs in inventory.pair_counts(plan)
    ]
    console.table(("Class", "Source", "Test"), rows)
    for note in plan.notes:
        out.print(plain(note))


def _write_samples(domains: list[Domain], path: Path) -> None:
    """Two rows for each domain."""
    sheet = Image.new("RGB", (_ACROSS * _TILE, 2 * len(domains) * _TILE), "white")
    for row, domain in enumerate(domains):
        for at, image in enumerate(inventory.samples(domain, 2 * _ACROSS)[0]):
            tile = pixels.fit(np.squeeze(image.transpose(1, 2, 0)), (3, _TILE, _TILE)).transpose(1, 2, 0)
            sheet.paste(Image.fromarray(tile), (at % _ACROSS * _TILE, (2 * row + at // _ACROSS) * _TILE))
    with appearing(path) as scratch:
        sheet.save(scratch, "PNG")
    console.note(f"Wrote {path}")
