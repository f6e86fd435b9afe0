"""Reading classes and splits from the way that image files are arranged in folders."""

import re
from collections import defaultdict
from dataclasses import dataclass, field

from rda_core.data.readers.containers import is_system_file
from rda_core.data.readers.decode import is_image, why_not_image
from rda_core.data.readers.listing import EMPTY_CLASS, SYSTEM_FILE, Item, Listing, split_named
from rda_core.errors import LabError


@dataclass
class _Node:
    """A folder."""

    path: str
    images: list[str] = field(default_factory=list)
    folders: dict[str, _Node] = field(default_factory=dict)
    count: int = 0  # Images here and below.

    @property
    def filled(self) -> dict[str, _Node]:
        return {name: node for name, node in self.folders.items() if node.count}

    def everything(self) -> list[str]:
        return [*self.images, *(name for node in self.folders.values() for name in node.everything())]


def images_among(names: list[str], prefix: str = "") -> Listing:
    """Every image file, wherever it lies, without labels."""
    listing = Listing()
    for name in names:
        if is_system_file(name.removeprefix(prefix)):
            listing.skipped.append((name, SYSTEM_FILE))
        elif is_image(name):
            listing.items.append(Item(name))
        elif not name.endswith("/"):
            listing.skipped.append((name, why_not_image(name)))
    return listing


def arrange(names: list[str], prefix: str, where: str) -> Listing:
    """Read each image's class and split from its folders.

    The layout is `[wrapping folders/][train or test/][class/]image`, where each part in brackets may be missing.
    """
    found = images_among(names, prefix)
    folders = [name for name in names if name.endswith("/") and not is_system_file(name.removeprefix(prefix))]
    listing = Listing(skipped=found.skipped)
    root = _unwrapped(_tree([*folders, *(item.name for item in found.items)], prefix), listing)
    if not (splits := _splits(root)):
        _read_classes(root, "", listing, where)
        return listing
    strays = [name for folder, node in root.folders.items() if folder not in splits for name in node.everything()]
    listing.skipped += [(name, "outside the train and test folders") for name in (*root.images, *strays)]
    for folder in sorted(splits, key=lambda folder: splits[folder] != "train"):
        classes = frozenset(item.label for item in listing.items)
        _read_classes(_unwrapped(root.folders[folder], listing, classes), splits[folder], listing, where, classes)
    return listing


def _tree(names: list[str], prefix: str) -> _Node:
    root = _Node(prefix)
    for name in names:
        *folders, file = name.removeprefix(prefix).split("/")
        node = root
        for folder in folders:
            node.count += bool(file)
            if folder not in node.folders:
                node.folders[folder] = _Node(f"{node.path}{folder}/")
            node = node.folders[folder]
        if file:
            node.count += 1
            node.images.append(name)
    return root


def _unwrapped(node: _Node, listing: Listing, classes: frozenset[str] = frozenset()) -> _Node:
    """Go down through folders that only wrap one other folder."""
    while len(node.filled) == 1:
        ((name, inner),) = node.filled.items()
        if name in classes or inner.count <= len(node.images):
            break
        listing.skipped += [(image, f"outside the folder {name}") for image in node.images]
        listing.skipped += [(other.path, "an empty folder") for other in node.folders.values() if not other.count]
        node = inner
    return node


def _splits(node: _Node) -> dict[str, str]:
    """The folders that are splits. "train" alone is not enough, as it is also a class, and so is "test_tube"."""
    exact = {name: split for name in node.filled if (split := split_named(name))}
    loose = {
        name: split for name in node.filled for word in re.split(r"[\W\d_]+", name) if (split := split_named(word))
    }
    splits = loose if len(loose) == len(node.filled) else exact
    return splits if "train" in splits.values() and len(set(splits.values())) > 1 else {}


def _read_classes(node: _Node, split: str, listing: Listing, where: str, known: frozenset[str] = frozenset()) -> None:
    if len(node.images) > node.count / 2:
        listing.items += [Item(name, split=split) for name in node.everything()]
        return
    _refuse_several_domains(node, where)
    listing.skipped += [(name, "outside the class folders") for name in node.images]
    for label, folder in node.folders.items():
        if not folder.count and label not in known:
            listing.skipped.append((folder.path, EMPTY_CLASS))
        own_splits = {} if split else _splits(folder)
        for name in folder.everything():
            below = name.removeprefix(folder.path).partition("/")[0]
            listing.items.append(Item(name, label, own_splits.get(below, split)))


def _refuse_several_domains(node: _Node, where: str) -> None:
    """Raise LabError if the folders all hold the same subfolders, which makes them domains and not classes."""
    by_contents = defaultdict(list)
    for name, folder in node.filled.items():
        inner = _unwrapped(folder, Listing())
        by_contents[frozenset() if inner.images or _splits(inner) else frozenset(inner.filled)].append(name)
    if len(by_contents) == 1 and len(node.filled) > 1 and len(next(iter(by_contents))) > 1:
        first = next(iter(node.filled.values())).path.rstrip("/")
        raise LabError(
            f"{where} seems to hold several domains ({', '.join(list(node.filled)[:5])}), as each has the same "
            f"subfolders; name one, such as {first}, or give an image list"
        )
