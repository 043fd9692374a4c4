"""What the shape of a formula says: which parameters are linear, and which terms are alike."""

from collections.abc import Collection, Iterable, Iterator, Mapping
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
        if isinstance(node, Times):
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


def addends(expr: Expr, factor: Expr = ONE) -> Iterator[Expr]:
    """Split a formula at its top-level plus signs, also those that a number multiplies."""
    varying = [arg for arg in expr.args if leaves(arg)] if isinstance(expr, Times) else []
    if isinstance(expr, Plus):
        for term in expr.args:
            yield from addends(term, factor)
    elif len(varying) == 1 and isinstance(varying[0], Plus | Times):
        yield from addends(varying[0], multiply(factor, *(a for a in expr.args if not leaves(a))))
    else:
        yield expr if factor is ONE else Times(factor, expr)


def terms_of(expr: Expr, factor: Expr = ONE, ranges: tuple[Range, ...] = ()) -> Iterator[Term]:
    """Split a formula at its top-level sums, also those that a factor multiplies.

    What stands beside them stays together, as it is written.
    """
    if isinstance(expr, Sum) and expr.args[1] not in walk([factor]):
        yield from terms_of(expr.args[0], factor, (*ranges, expr.args[1:]))
        return
    summed = [arg for arg in expr.args if has_sum(arg)] if isinstance(expr, Plus | Times) else []
    if isinstance(expr, Times) and len(summed) == 1:
        rest = [arg for arg in expr.args if arg is not summed[0]]
        found = list(terms_of(summed[0], _times(factor, *rest), ranges))
        if any(term.ranges != ranges for term in found):
            yield from found
            return
    elif isinstance(expr, Plus) and summed:
        beside = []
        for arg in expr.args:
            found = list(terms_of(arg, factor, ranges)) if arg in summed else []
            if any(term.ranges != ranges for term in found):
                yield from found
            else:
                beside.append(arg)
        if not beside:
            return
        expr = Plus(*beside) if beside[1:] else beside[0]
    yield Term(_times(factor, expr), ranges)


def _times(*factors: Expr) -> Expr:
    kept = [factor for factor in factors if factor is not ONE]
    return Times(*kept) if kept[1:] else kept[0] if kept else ONE


def factors_of(expr: Expr) -> list[Expr]:
    return [f for arg in expr.args for f in factors_of(arg)] if isinstance(expr, Times) else [expr]


def monomials(expr: Expr, moving: Collection[Expr]) -> list[tuple[Expr, list[Expr]]]:
    """Each term as a factor and the one or two variables that it multiplies, if all are such.

    A difference of bare variables is not taken apart, which would cost its digits.
    """
    found = []
    for term in expr.args if isinstance(expr, Plus) else [expr]:
        factors = factors_of(term)
        chosen = [factor for factor in factors if not leaves(factor).isdisjoint(moving)]
        factor = _times(*(factor for factor in factors if factor not in chosen))
        if not (0 < len(chosen) <= 2 and all(variable in moving for variable in chosen)):
            return []
        found.append((factor, chosen))
    return found if len(found) == 1 or any(leaves(factor) for factor, _ in found) else []


def chosen(expr: Expr, condition: Expr, holds: bool) -> Expr:
    """With each `where` on this condition replaced by its branch, and what that makes 0 dropped."""
    done: dict[Expr, Expr] = {}
    for node in walk([expr], lambda node: isinstance(node, Sum | Indexed)):
        args = [done.get(arg, arg) for arg in node.args]
        vanished = [
            new is ZERO and old is not ZERO for new, old in zip(args, node.args, strict=True)
        ]
        if isinstance(node, Sum | Indexed) or not args:
            done[node] = node
        elif is_call(node, "where") and node.args[0] is condition:
            done[node] = args[1 if holds else 2]
        elif isinstance(node, Times) and any(vanished):
            done[node] = ZERO
        elif isinstance(node, Plus) and any(vanished):
            kept = [arg for arg in args if arg is not ZERO]
            done[node] = Plus(*kept) if kept[1:] else kept[0] if kept else ZERO
        else:
            done[node] = node.func(*args)
    return done[expr]


def at_indices(expr: Expr, values: Mapping[Expr, Expr]) -> Expr:
    """With values for some indices, except within a sum that binds one of them anew."""
    sums = {}
    for node in walk([expr], lambda node: isinstance(node, Sum)):
        if isinstance(node, Sum):
            term, index, *ends = node.args
            others = {other: value for other, value in values.items() if other != index}
            sums[node] = Sum(
                at_indices(term, others), index, *(at_indices(e, values) for e in ends)
            )
    return _with_tidy_indices(substitute(expr, {**values, **sums}))


def _with_tidy_indices(expr: Expr) -> Expr:
    return rewrite(expr, lambda n: n.func(*map(tidied, n.args)) if isinstance(n, Indexed) else n)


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
                f"A sum in a model has at most {limits.WRITTEN_OUT:,} terms. "
                "Shorten it; for many columns use dot(w, x)."
            )
        values = range(whole(first), whole(last) + 1)
        parts = [expand(substitute(term, {index: sp.Integer(k)})) for k in values]
        return Plus(*parts) if parts[1:] else parts[0] if parts else ZERO

    return _with_tidy_indices(expand(expr))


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
