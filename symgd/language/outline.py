"""What can be told of a formula before its data are seen, or when it has none."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

from sympy import Expr

from ..errors import InputError
from ..symbolic.printing import brief
from ..symbolic.products import paired_entries
from ..symbolic.tree import (
    Applied,
    Indexed,
    Sum,
    drawn_from,
    holds_drawn,
    is_call,
    names,
    walk,
)
from .differential import is_equation, states_of
from .euler import exponents_of_e
from .models import observed_side
from .origins import Origins, origins_in
from .parsing import Formula, Parsed, Vocabulary, parse
from .rates import name_of
from .specifying import defines, uses
from .vectors import is_shorthand, standing_alone, taken_whole
from .weighing import Weighing

_CONSTANTS = frozenset(["e", "pi"])
_COSTS = ("f", "cost", "loss")  # reports call a formula f
_CUSTOMARY = re.compile(r"[xXt](_?[1-9]\d*)?")  # the names of inputs


@dataclass(frozen=True)
class Outline:
    names: tuple[str, ...]  # any of them may be a column
    left: tuple[str, ...]  # those on the measured side, if it is clear which line that is
    exact: frozenset[str]  # those that another letter case does not match
    dotted: tuple[str, ...]  # those in `dot`, or in the sum that it stands for
    hidden: tuple[str, ...]  # names that its words would be split into, for want of other columns
    origins: Origins
    measured: tuple[str, ...]  # those on the left of any line that could be the measured one
    responses: tuple[tuple[str, ...], ...]  # those on the left of each line
    is_called_cost: bool
    states: tuple[str, ...] = ()
    differentials: frozenset[str] = frozenset()  # if they are columns, dP/dT is their quotient


def _draft(formula: Formula, known: frozenset[str] = frozenset()) -> Parsed:
    return parse(formula, (), Vocabulary(_CONSTANTS | known, draft=True))


@lru_cache(maxsize=128)
def outline_of(formula: Formula, differentials: frozenset[str] = frozenset()) -> Outline:
    """`differentials` are those that turned out to be columns or to have values."""
    draft = _draft(formula, differentials)
    return _differential_outline(draft) if draft.rates.time else _outline(draft)


def _differential_outline(draft: Parsed) -> Outline:
    """Any state may be measured, and an empty cell costs an input only that cell."""
    outline, states = _outline(draft), tuple(map(name_of, states_of(draft.lines)))
    ends = [observed_side(line) for line in _ends(draft.lines) if not is_equation(line)]
    lefts = [line.args[0] for line in draft.lines if defines(line) and line.args[0].is_Symbol]
    used = [*dict.fromkeys([*names(*ends), *states, draft.rates.time, *outline.names])]
    return replace(
        outline,
        names=tuple(used),
        left=(),
        exact=frozenset({*_CONSTANTS, *states, *names(*lefts)} - {*names(*ends)}),
        measured=tuple(names(*ends) or (state for state in states if "/" not in state)),
        responses=tuple((name,) for name in used if name != draft.rates.time),
        is_called_cost=False,
        states=states,
        differentials=draft.rates.words,
    )


def _outline(draft: Parsed) -> Outline:
    _refuse_other_than_model(draft.lines[-1])
    sides = [observed_side(line) for line in _ends(draft.lines)]
    is_clear = len(sides) == 1
    left = [name for name in names(*sides) if name not in _CONSTANTS or sides[0].is_Symbol]
    exponents, stands_plain = exponents_of_e(draft.lines)
    # An e that is only ever raised to a power is looked for last, so its gaps cost no rows.
    doubtful = ["e"] if exponents and not stands_plain and "e" not in draft.quoted else []
    lefts = [line.args[0] for line in draft.lines if is_call(line, "=")]
    lefts = [*dict.fromkeys([*sides, *(side for side in lefts if not isinstance(side, Applied))])]
    used = [*names(*lefts), *_free_names(draft), *sorted(draft.spellings)]
    nodes = walk(draft.lines)
    dotted = standing_alone(*(node for node in nodes if is_call(node, "dot")))
    dotted += [entry.args[0].name for node in nodes for entry in paired_entries(node)]
    return Outline(
        names=tuple(name for name in dict.fromkeys(used) if name not in doubtful),
        left=tuple(left if is_clear else ()),
        exact=frozenset({*_CONSTANTS, *names(*lefts)} - {*left}) - draft.quoted,
        dotted=tuple(dict.fromkeys(dotted)),
        hidden=tuple(dict.fromkeys([*draft.hidden, *doubtful])),
        origins=origins_in(draft.lines),
        measured=tuple(names(*sides)),
        responses=tuple(tuple(names(side)) for side in lefts),
        is_called_cost=draft.lines[-1].args[0].name in _COSTS
        if defines(draft.lines[-1])
        else False,
    )


@dataclass(frozen=True)
class Usage:
    """How a function and its constraints use their names, any of which may be data."""

    names: tuple[str, ...]
    ranks: dict[str, int]  # of those that have indices
    whole: frozenset[str]  # those in `dot`, `sum` or `norm`
    spellings: tuple[str, ...]  # all that its names in LaTeX could stand for


@lru_cache(maxsize=128)
def usage_of(
    formula: Formula,
    constraints: tuple[Formula, ...],
    declared: frozenset[str],
    ranks: tuple[tuple[str, int], ...] = (),
) -> Usage:
    draft = parse(formula, constraints, Vocabulary(declared, ranks=ranks, draft=True))
    roots = [*draft.lines, *draft.constraints]
    defined = {line.args[0].name for line in draft.lines if defines(line)}
    free = set().union(*map(uses, draft.lines), names(*draft.constraints)) - defined
    nodes = walk(roots)
    indices = {node.args[1].name for node in nodes if isinstance(node, Sum)}
    return Usage(
        tuple(name for name in names(*roots) if name in free),
        {node.args[0].name: len(node.args) - 1 for node in nodes if isinstance(node, Indexed)},
        frozenset(taken_whole(roots)),
        tuple(sorted(draft.spellings - defined - indices)),
    )


def _refuse_other_than_model(line: Expr) -> None:
    if not is_call(line, "="):
        raise InputError(
            f"A model has one '=' with the measured column on its left, as in y = m*x + c. "
            f"This is {brief(line)}."
        )


def _ends(lines: Sequence[Expr]) -> list[Expr]:
    """The equations that no other line uses. One of them is measured."""
    equations = [line for line in lines if is_call(line, "=")]
    used = set().union(*(uses(line) - {*names(observed_side(line))} for line in equations))
    ends = [
        line
        for line in equations
        if not (defines(line) and line.args[0].name in used) or drawn_from(line.args[1]) is not None
    ]
    return ends or equations[-1:]


def _free_names(draft: Parsed) -> list[str]:
    """Those that no line defines, each word followed by the pieces that it is sure to have."""
    defined = {line.args[0].name for line in draft.lines if defines(line)}
    inputs = names(*(line.args[0] for line in _ends(draft.lines)))  # the t of y(t) = ...
    free = set().union(*map(uses, draft.lines), inputs) - defined
    words = [name for name in names(*draft.lines) if name in free]
    pieces = (piece for word in words for piece in draft.pieces.get(word, ()))
    return [*words, *(piece for piece in pieces if piece in draft.hidden)]


def is_model(
    formula: Formula, wrt: Collection[str], declared: Collection[str], weighing: Weighing
) -> bool:
    """Whether, with no data, the formula is a model to be fitted rather than a function."""
    if isinstance(formula, str) and not re.search(r"[=~∼]|\\sim", formula):
        return False
    draft = _draft(formula)
    *others, line = draft.lines
    if draft.rates.time or holds_drawn(*draft.lines):
        return True
    if _is_function(line) or not is_call(line, "="):
        return False
    left, right = line.args
    if not left.is_Symbol or left.name in names(right) or weighing != Weighing():
        return True
    is_cost = left.name in _COSTS or (left.name in ("L", "J") and "y" in names(right))
    if is_cost or not all(map(_is_function, others)) or any(map(_CUSTOMARY.fullmatch, wrt)):
        return False
    held = {*_free_names(draft)} - draft.pieces.keys() - _CONSTANTS
    inputs = {*columns_by_custom(formula, wrt, declared)} - {left.name}
    return bool((inputs or right.is_Symbol) and held - {*"xyzt", *inputs, *declared})


def may_be_function(formula: Formula) -> bool | None:
    """Beside data: True if it is no equation, and None if only the data's names can tell."""
    lines = _draft(formula).lines
    if _draft(formula).rates.time or holds_drawn(*lines):
        return False
    if not is_call(lines[-1], "="):
        return True
    has_entries = any(isinstance(node, Indexed) or is_shorthand(node) for node in walk(lines))
    return (
        None if defines(lines[-1]) and (has_entries or lines[-1].args[0].name in _COSTS) else False
    )


def _is_function(line: Expr) -> bool:
    return defines(line) and isinstance(line.args[0], Applied)


def columns_by_custom(
    formula: Formula, wrt: Collection[str], declared: Collection[str]
) -> list[str]:
    """With no data to look at: the left side and x, t, x1, x2..., or all but the chosen names."""
    outline = outline_of(formula)
    left = [name for name in outline.measured if name in outline.left or name not in _CONSTANTS]
    if time := _draft(formula).rates.time:
        # With nothing else to go by, dose/duration is not the derivative of "ose".
        words, lines = _draft(formula).rates.words, _draft(formula).lines
        is_quotient = not lines[1:] and len(time) > 2 and left[0] not in names(lines[0].args[1])
        if not (words and is_quotient):
            return [*left, time]
        left = sorted(words)
    taken = {*wrt, *declared, *left, *_CONSTANTS}
    free = [name for name in _free_names(_draft(formula)) if name not in taken]
    inputs = [name for name in free if _CUSTOMARY.fullmatch(name)]
    inputs = inputs or [name for name in outline.hidden if name == "x"] or (free if wrt else [])
    return [*left, *inputs]
