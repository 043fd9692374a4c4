"""What can be told of a model before its data are seen, or when it has none."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from functools import lru_cache

from sympy import Expr

from ..symbolic.tree import Applied, is_call, names, walk
from .models import Weighing, exponents_of_e, observed_side, refuse_other_than_model
from .origins import Origins, origins_in
from .parsing import Formula, Parsed, Vocabulary, parse
from .specifying import defines, uses

_CUSTOMARY = re.compile(r"[xXt](_?[1-9]\d*)?")  # the names of inputs


@dataclass(frozen=True)
class Outline:
    names: tuple[str, ...]  # any of them may be a column
    left: tuple[str, ...]  # those on the measured side, if it is clear which line that is
    exact: frozenset[str]  # those that another letter case does not match
    dotted: tuple[str, ...]  # those in `dot`
    hidden: tuple[str, ...]  # names that its words would be split into, for want of other columns
    origins: Origins


def _draft(formula: Formula) -> Parsed:
    return parse(formula, (), Vocabulary(frozenset(["e", "pi"]), draft=True))


@lru_cache(maxsize=128)
def outline_of(formula: Formula) -> Outline:
    draft = _draft(formula)
    lines = draft.lines
    refuse_other_than_model(lines[-1])
    needed = set().union(*(uses(line) - {*names(line.args[0])} for line in lines if line.args))
    inner = {line.args[0].name for line in lines if defines(line)} & needed
    ends = [line for line in lines if is_call(line, "=")]
    ends = [line for line in ends if not (defines(line) and line.args[0].name in inner)] or ends[
        -1:
    ]
    sides = [observed_side(line) for line in ends]
    left = [n for n in names(*sides) if n not in ("pi", "e") or sides[0].is_Symbol]
    order = names(*sides, *(line.args[1] if defines(line) else line for line in lines))
    free = set().union(*map(uses, lines), names(*sides)) - (inner - {*left})
    used = [name for name in order if name in free]
    exponents, plain = exponents_of_e(lines)
    is_euler = bool(exponents) and not plain and "e" not in draft.quoted
    pieces = [
        piece for word in used for piece in draft.pieces.get(word, ()) if piece in draft.hidden
    ]
    return Outline(
        tuple(
            dict.fromkeys(n for n in (*used, *pieces, *draft.spellings) if n != "e" or not is_euler)
        ),
        () if ends[1:] else tuple(left),
        frozenset(["e", "pi", *(left if ends[1:] else ())])
        - draft.quoted
        - {*left[:1] * (not ends[1:])},
        tuple(name for node in walk(lines) if is_call(node, "dot") for name in names(node)),
        tuple(dict.fromkeys([*draft.hidden, *["e"] * is_euler])),
        origins_in(lines),
    )


def is_model(
    formula: Formula, wrt: Collection[str], declared: Collection[str], weighing: Weighing
) -> bool:
    """Whether, with no data, the formula is a model to be fitted rather than a function."""
    if isinstance(formula, str) and "=" not in formula:
        return False
    draft = _draft(formula)
    *others, line = [line for line in draft.lines if not _is_function(line)] or [None]
    if line is not draft.lines[-1] or not is_call(line, "="):
        return False
    left, right = line.args
    if not left.is_Symbol or left.name in names(right) or weighing != Weighing():
        return True
    if others or any(map(_CUSTOMARY.fullmatch, wrt)):
        return False
    pieces = (piece for name in names(right) for piece in draft.pieces.get(name, [name]))
    held = {name for name in pieces if name in (*draft.hidden, *names(right))} - {"e", "pi"}
    inputs = {*columns_by_custom(formula, wrt, declared)} - {left.name}
    return bool((inputs or right.is_Symbol) and held - {*"xyzt", *inputs, *declared})


def _is_function(line: Expr) -> bool:
    return defines(line) and isinstance(line.args[0], Applied)


def columns_by_custom(
    formula: Formula, wrt: Collection[str], declared: Collection[str]
) -> list[str]:
    """With no data to look at: the left side and x, t, x1, x2..., or all but the chosen names."""
    outline = outline_of(formula)
    spellings = _draft(formula).spellings - {*names(*_draft(formula).lines)}
    taken = {*wrt, *declared, *outline.left, *spellings, "pi", "e"}
    free = [name for name in outline.names if name not in taken]
    inputs = [name for name in free if _CUSTOMARY.fullmatch(name)]
    inputs = inputs or [name for name in outline.hidden if name == "x"] or (free if wrt else [])
    return [*outline.left, *inputs]
