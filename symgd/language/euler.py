"""Tell Euler's number from a column e."""

from collections.abc import Sequence
from dataclasses import replace

import sympy as sp
from sympy import Expr

from ..errors import InputError
from ..symbolic.functions import is_comparison
from ..symbolic.tree import Power, leaves, names, walk
from .parsing import Formula, Parsed, Vocabulary, parse
from .specifying import defines
from .weighing import Weighing

_E = sp.Symbol("e")


def exponents_of_e(lines: Sequence[Expr]) -> tuple[list[Expr], bool]:
    """The powers of the name e that vary, and whether it also stands in any other way."""
    nodes = walk(lines)
    powers = {n for n in nodes if isinstance(n, Power) and n.args[0] == _E and leaves(n.args[1])}
    plain = any(_E in node.args[node in powers :] for node in nodes)
    return [node.args[1] for node in nodes if node in powers], plain


def with_e_settled(
    formula: Formula,
    constraints: tuple[Formula, ...],
    vocabulary: Vocabulary,
    columns: frozenset[str],
    weighing: Weighing,
) -> Parsed:
    """Beside a column e, a*e^(k*x) still grows exponentially, but K*e^n is a power of the data."""
    if "e" not in columns | vocabulary.headers or "e" in vocabulary.declared - columns:
        return parse(formula, constraints, vocabulary)
    as_column = parse(
        formula, constraints, replace(vocabulary, declared=vocabulary.declared | {"e"})
    )
    exponents, plain = exponents_of_e(as_column.lines)
    if not exponents or "e" in as_column.quoted:
        return as_column
    others = columns - {"e"}
    defined = {line.args[0].name for line in as_column.lines[:-1] if defines(line)}
    rights = names(*(line.args[1] for line in as_column.lines if is_comparison(line)))
    is_euler = "e" in weighing.columns or not (others | defined).isdisjoint(names(*exponents))
    if not is_euler and others.isdisjoint(rights) and "e" in columns:
        return as_column
    if plain or not is_euler:
        raise InputError(
            "e could be Euler's number or the column e. "
            "Write exp(...) for the one, or `e` in backticks for the other."
        )
    parsed = parse(formula, constraints, replace(vocabulary, declared=vocabulary.declared - {"e"}))
    return replace(parsed, notes=(*parsed.notes, "e is read as Euler's number, not as the column."))
