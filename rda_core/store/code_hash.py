"""A hash of some modules' code and of all that they import, so that the cache follows every edit that matters."""

import ast
import hashlib
import pickle
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from importlib import import_module
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

from rda_core import catalog

_ROOT = Path(__file__).parents[2]
# What these hold reaches a cache key as values, so rewording them changes nothing.
_DESCRIPTIVE = ("rda_core", "rda_core.catalog", "rda_core.config")


@cache
def of(*modules: str) -> str:
    """Hash these modules and their imports from RDA Lab or from beside a plugin. Comments and docstrings do not count.

    A process keeps the code that it loaded, so it also keeps the hash.
    """
    return hashlib.sha256("".join(_read(path)[0] for _, path in sorted(sources(*modules).items())).encode()).hexdigest()


def of_entry(entry: catalog.Entry) -> str:
    """Hash an entry's code. One that was registered as an object may come from a notebook's cell, and have no file."""
    module = entry.path.partition(":")[0]
    if entry.code is None:
        return of(module)
    parts: list[object] = []
    _describe(entry.code, module, parts, set())
    return hashlib.sha256(repr([of(module) if module in sys.modules else "", parts]).encode()).hexdigest()


def _describe(value: Any, module: str, parts: list[object], seen: set[int]) -> None:
    """Add what decides a value's behaviour to `parts`, following the functions and classes of one module."""
    inner: list[Any] = []
    if isinstance(value, FunctionType | type):
        parts.append((value.__module__, value.__qualname__))
        if value.__module__ == module and id(value) not in seen:
            seen.add(id(value))
            inner = _members(value)
    elif isinstance(value, CodeType):
        parts.append((value.co_code, value.co_names))
        inner = list(value.co_consts)
    elif isinstance(value, property | staticmethod | classmethod):
        inner = [value.fget if isinstance(value, property) else value.__func__]
    elif isinstance(value, list | tuple | dict):
        inner = list(value.items() if isinstance(value, dict) else value)
    elif hasattr(value, "state_dict"):
        inner = [type(value), value.state_dict()]
    elif hasattr(value, "tolist"):  # An array or a tensor.
        parts.append(value.tolist())
    elif isinstance(value, set | frozenset):
        parts.append(sorted(map(repr, value)))
    elif not isinstance(value, ModuleType):
        with suppress(pickle.PicklingError, TypeError, AttributeError):
            parts.append(pickle.dumps(value))
    for each in inner:
        _describe(each, module, parts, seen)


def _members(value: FunctionType | type) -> list[Any]:
    if isinstance(value, type):
        own = ((name, each) for name, each in vars(value).items() if callable(each) or not name.startswith("__"))
        return [*value.__bases__, *own]
    codes = [value.__code__]
    for code in codes:
        codes += [each for each in code.co_consts if isinstance(each, CodeType)]
    used = [value.__globals__[name] for code in codes for name in code.co_names if name in value.__globals__]
    return [
        value.__code__,
        value.__defaults__,
        value.__kwdefaults__,
        *(cell.cell_contents for cell in value.__closure__ or ()),
        *used,
    ]


def of_file(path: Path) -> str:
    """Hash one file's code, without what it imports."""
    return hashlib.sha256(_read(path)[0].encode()).hexdigest()


def sources(*modules: str) -> dict[str, Path]:
    """The files behind `of`, by module."""
    found: dict[str, Path] = {}
    waiting = [(name, Path(file)) for name in modules if (file := getattr(import_module(name), "__file__", None))]
    while waiting:
        name, path = waiting.pop()
        if name not in found and name not in _DESCRIPTIVE:
            found[name] = path
            waiting += _imported(name, path)
    return found


def _imported(module: str, path: Path) -> Iterator[tuple[str, Path]]:
    depth = module.count(".") + (path.name == "__init__.py")
    package = module.split(".")[:depth]
    for level, written in _read(path)[1]:
        parts = [*package[: depth - level + 1], *written] if level else list(written)
        root = _ROOT if parts[0] == "rda_core" else path.parents[depth]
        among_libraries = package[:1] == ["rda_core"] or root.name in ("site-packages", "dist-packages")
        if parts[0] in ("rda_core", module.partition(".")[0]) or not among_libraries:
            place = root.joinpath(*parts)
            files = (place.with_suffix(".py"), place / "__init__.py")
            yield from ((".".join(parts), file) for file in files if file.is_file())


@cache
def _read(path: Path) -> tuple[str, list[tuple[int, tuple[str, ...]]]]:
    """A file's syntax tree as text, and each name that it imports: the number of leading dots, and the parts."""
    tree = ast.parse(path.read_bytes())
    imports: list[tuple[int, tuple[str, ...]]] = []
    waiting: list[ast.AST] = [tree]
    while waiting:
        node = waiting.pop()
        if isinstance(node, ast.Import):
            imports += [(0, tuple(alias.name.split("."))) for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            base = tuple(node.module.split(".")) if node.module else ()
            imports += [(node.level, parts) for parts in (base, *((*base, each.name) for each in node.names)) if parts]
        elif isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef) and ast.get_docstring(node, clean=False):
            del node.body[0]
        waiting += [child for child in ast.iter_child_nodes(node) if not isinstance(child, ast.expr)]
    return ast.dump(tree), imports
