"""What the shape of a formula says: which parameters are linear, and which terms are alike."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import sympy as sp
from sympy import Expr

from ..errors import InputError
from . import limits
from .algebra import add, multiply, power
from .functions import FUNCTIONS
from .printing import brief
from .tree import (
    ONE,
    ZERO,
    Call,
    Indexed,
    Plus,
    Power,
    Range,
    Sum,
    Times,
    exact,
    fold,
    is_call,
    leaves,
    rewrite,
    substitute,
    walk,
)


def is_linear(expr: Expr, chosen: Iterable[Expr]) -> bool:
    """Whether the expression is a constant plus a multiple of each chosen variable."""
    chosen = frozenset(chosen)

    def degree(node: Expr, args: list[int]) -> int:
        if node in chosen:
            return 1
        if isinstance(node, Plus | Sum):
            return max(args)
        if isinstance(node, Times) or is_call(node, "dot"):
            return sum(args)
        if is_call(node, "where") and not args[0]:
            return max(args)
        return 2 if any(args) else 0

    return fold([expr], degree)[expr] <= 1


def linear_parameters(expr: Expr, parameters: Iterable[Expr]) -> list[Expr]:
    """Parameters that enter linearly all together, so that least squares gives them exactly."""
    found: list[Expr] = []
    for parameter in parameters:
        if is_linear(expr, [*found, parameter]):
            found.append(parameter)
    return found


@dataclass(frozen=True)
class Term:
    """A term of the cost, summed over its ranges if it has any."""

    expr: Expr
    ranges: tuple[Range, ...] = ()


def terms_of(expr: Expr, factor: Expr = ONE, ranges: tuple[Range, ...] = ()) -> Iterator[Term]:
    """Split a formula at its top-level sums, also those that a factor multiplies."""
    if isinstance(expr, Sum):
        yield from terms_of(expr.args[0], factor, (*ranges, expr.args[1:]))
        return
    if isinstance(expr, Plus) and (not ranges or has_sum(expr)):
        for term in expr.args:
            yield from terms_of(term, factor, ranges)
        return
    if isinstance(expr, Times):
        inner = [arg for arg in expr.args if has_sum(arg)] or [a for a in expr.args if leaves(a)]
        if (
            len(inner) == 1
            and isinstance(inner[0], Sum | Plus | Times)
            and (has_sum(inner[0]) or not ranges)
        ):
            rest = [arg for arg in expr.args if arg is not inner[0]]
            if len(rest) == len(expr.args) - 1:
                yield from terms_of(inner[0], multiply(factor, *rest), ranges)
                return
    yield Term(expr if factor is ONE else Times(factor, expr), ranges)


def has_sum(expr: Expr) -> bool:
    return any(isinstance(node, Sum) for node in walk([expr]))


def tidied(index: Expr) -> Expr:
    """An index with its arithmetic done."""

    def change(node: Expr) -> Expr:
        if isinstance(node, Power):
            return power(*node.args)
        if isinstance(node, Plus | Times):
            return add(*node.args) if isinstance(node, Plus) else multiply(*node.args)
        return node

    return rewrite(index, change)


def whole(expr: Expr) -> int:
    value = exact(tidied(expr))
    if value is None or value.denominator != 1:
        raise InputError(
            f"An index or the limit of a sum is {brief(expr)}. Make it a whole number."
        )
    return int(value)


def written_out(expr: Expr) -> Expr:
    """Replace every sum by its terms."""
    budget = limits.WRITTEN_OUT

    def expand(node: Expr) -> Expr:
        totals = [n for n in walk([node], lambda n: isinstance(n, Sum)) if isinstance(n, Sum)]
        return substitute(node, {total: terms(total) for total in totals})

    def terms(total: Sum) -> Expr:
        nonlocal budget
        term, index, first, last = total.args
        count = whole(last) - whole(first) + 1
        budget -= max(count, 0)
        if budget < 0:
            raise InputError(
                f"A sum in a model, or inside a function within another sum, has at most "
                f"{limits.WRITTEN_OUT:,} terms. Shorten it; for many columns use dot(w, x)."
            )
        values = range(whole(first), whole(last) + 1)
        parts = [expand(substitute(term, {index: sp.Integer(k)})) for k in values]
        return Plus(*parts) if parts[1:] else parts[0] if parts else ZERO

    def tidy(node: Expr) -> Expr:
        return Indexed(*map(tidied, node.args)) if isinstance(node, Indexed) else node

    return rewrite(expand(expr), tidy)


def shape_of(term: Expr) -> tuple[Expr, list[Expr], list[Expr]]:
    """A term with its variables and numbers as blanks, then those variables and numbers.

    Terms of one shape are differentiated once and evaluated together, as arrays. Whole
    exponents and signs belong to the shape.
    """
    found: dict[Expr, Expr] = {}
    numbers: list[Expr] = []

    def blank(node: Expr) -> Expr:
        if node in leaves(node):
            return found.setdefault(node, sp.Symbol(f"`v{len(found)}"))
        if not leaves(node):
            numbers.append(node)
            return sp.Symbol(f"`n{len(numbers) - 1}")
        if isinstance(node, Power) and (exact(node.args[1]) is not None or node.args[0] is sp.E):
            return Power(*(blank(arg) if leaves(arg) else arg for arg in node.args))
        if isinstance(node, Call) and (count := FUNCTIONS[node.name].orders):
            orders = (blank(arg) if leaves(arg) else arg for arg in node.args[:count])
            return node.func(*orders, *map(blank, node.args[count:]))
        sign = node.args[:1] if isinstance(node, Times) and node.args[0] == -1 else ()
        return node.func(*sign, *map(blank, node.args[len(sign) :]))

    return blank(term), list(found), numbers
