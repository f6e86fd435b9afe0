"""The arithmetic in a lesson's text. A formula is read as a tree and worked out here; it is never run as code."""

import ast
import itertools
import operator
import re
from collections.abc import Callable
from typing import Any

from rda_core.analysis import text
from rda_core.errors import LabError
from rda_core.lessons import facts

type Lookup = Callable[[str], float]  # From a dotted name, such as "small.vote.attack_success", to its number.

_LONGEST = 400
_STRAY_BRACE = re.compile(r"\{\{.{0,40}|\{?[^\W\d]\w*\.[^\W\d][\w.:]*\s*\}+")
_PLACEHOLDER = re.compile(r"\{\{(.*?)(?::\s*(\w+)\s*)?\}\}", re.DOTALL)
_FUNCTIONS: frozendict[str, Callable[..., float]] = frozendict({"abs": abs, "min": min, "max": max})
_SIGNS: frozendict[type, Callable[..., Any]] = frozendict(
    {
        ast.Add: operator.add,
        ast.Sub: operator.sub,
        ast.Mult: operator.mul,
        ast.Div: lambda top, bottom: top / bottom if bottom else float("nan"),
        ast.USub: operator.neg,
        ast.Not: operator.not_,
        ast.And: all,
        ast.Or: any,
        ast.Lt: operator.lt,
        ast.LtE: operator.le,
        ast.Gt: operator.gt,
        ast.GtE: operator.ge,
        ast.Eq: operator.eq,
        ast.NotEq: operator.ne,
    }
)
_FORMS: frozendict[str, Callable[[float], str]] = frozendict(
    {
        "percent": lambda value: text.percent(value).replace(".0%", "%"),
        "points": lambda value: f"{value * 100:.1f} points",
        "number": lambda value: f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}",
    }
)


def evaluate(formula: str, lookup: Lookup) -> float:
    """The formula's value. Every name in it is looked up, even where the answer does not depend on it."""
    try:
        if len(formula) > _LONGEST:
            raise SyntaxError
        value: float = _work_out(ast.parse(" ".join(formula.split()), mode="eval").body, lookup)
        return value
    except LabError:
        raise
    except SyntaxError, ValueError, TypeError, KeyError, RecursionError, OverflowError:
        raise LabError(
            f"cannot read the formula {formula.strip()[:80]!r}; it may hold names, numbers, + - * /, comparisons, "
            "and, or, not, abs, min and max"
        ) from None


def _work_out(node: ast.expr, lookup: Lookup) -> Any:
    def each(*nodes: ast.expr) -> list[Any]:
        return [_work_out(part, lookup) for part in nodes]

    match node:
        case ast.Constant(int() | float() as number):
            return number
        case ast.Attribute() | ast.Name() if re.fullmatch(r"[\w.]+", name := ast.unparse(node)):
            return lookup(name)
        case ast.BinOp(left, sign, right):
            return _SIGNS[type(sign)](*each(left, right))
        case ast.UnaryOp(unary, operand):
            return _SIGNS[type(unary)](*each(operand))
        case ast.BoolOp(joint, parts):
            return _SIGNS[type(joint)](each(*parts))
        case ast.Compare(first, signs, others):
            pairs = itertools.pairwise(each(first, *others))
            return all([_SIGNS[type(test)](*pair) for test, pair in zip(signs, pairs, strict=True)])  # noqa: C419
        case ast.Call(ast.Name(function), arguments, []):
            return _FUNCTIONS[function](*each(*arguments))
    raise SyntaxError


def fill(template: str, lookup: Lookup) -> str:
    """Put each {{formula}} or {{formula:form}} in words. Raises LabError for a brace that is missing.

    Without a form, whole numbers and formulas on amounts such as epochs are numbers, and others are percentages.
    """
    if stray := _STRAY_BRACE.search(_PLACEHOLDER.sub("", template)):
        raise LabError(f"a brace is missing in {stray[0].strip()!r}; a number is written as {{{{RUN.METRIC}}}}")

    def written(found: re.Match[str]) -> str:
        value = evaluate(found[1], lookup)
        amount = any(map(facts.is_amount, re.findall(r"[^\W\d][\w.]*", found[1])))
        form = found[2] or ("number" if isinstance(value, int) or amount else "percent")
        if form not in _FORMS:
            raise LabError(f"unknown form {form!r} in {found[0][:80]}; choose from {', '.join(_FORMS)}")
        return _FORMS[form](value)

    return _PLACEHOLDER.sub(written, template)
