"""One equation as a choice of simpler ones, by undoing the function that holds an unknown."""

import math
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import sympy as sp
from sympy import Expr

from .budget import spend
from .enclosure import IV, enclosure
from .factors import (
    ONE,
    ZERO,
    Base,
    Product,
    applied,
    collected,
    expanded,
    factored,
    substituted,
    tidy,
)
from .polynomials import real_roots
from .signs import NONNEGATIVE, NONZERO, POSITIVE, Condition, Region
from .waves import Tangent, in_one_wave

_MOST_TURNS = 100  # periods that are listed one by one


class Branch(NamedTuple):
    """What stands for an equation in one case."""

    equations: tuple[Expr, ...] = ()
    conditions: tuple[Condition, ...] = ()


type Terms = Mapping[frozenset[tuple[Base, Expr]], Expr]


def inverted(equation: Expr, unknowns: set[Expr], region: Region) -> list[Branch] | None:
    """With the other symbols as coefficients. None if the equation has no form that is known."""
    for rewritten, others in _forms(equation, unknowns):
        terms = collected(rewritten, unknowns)
        for way in (_in_one_function, _in_two_powers, _in_logarithms):
            if (branches := way(terms, unknowns, region)) is not None:
                return [*branches, *others]
    return None


def _forms(equation: Expr, unknowns: set[Expr]) -> Iterator[tuple[Expr, list[Branch]]]:
    """Each with the cases that it leaves out."""
    yield equation, []
    if calls := [c for c in equation.atoms(sp.sinh, sp.cosh, sp.tanh) if c.has(*unknowns)]:
        yield numerator(substituted(equation, {c: c.rewrite(sp.exp) for c in calls})), []
    for form, lost in in_one_wave(equation, unknowns):
        yield form, [Branch((lost, equation))] if lost is not None else []


def numerator(expr: Expr) -> Expr:
    powers = factored(expr).powers
    return expanded(Product(ONE, {base: p for base, p in powers.items() if p > 0}).expr)


def _in_one_function(terms: Terms, unknowns: set[Expr], region: Region) -> list[Branch] | None:
    """A polynomial in one unknown, or in one function or power."""
    parts = {part for factors in terms for part, _ in factors}
    if len(parts) != 1:
        return None
    (part,) = parts
    powers = {dict(factors).get(part, ZERO): c for factors, c in terms.items()}
    step = sp.Rational(1, math.lcm(*(power.q for power in powers)))
    if part.unit is not ONE or step != 1:  # a power of a positive base
        step *= math.gcd(*(int(power / step) for power in powers))
    if min(powers) < 0 or (part.base not in unknowns and not _can_undo(part, step, unknowns)):
        return None
    by_degree = {int(power / step): c for power, c in powers.items()}
    top = max(by_degree)
    lead = Condition(by_degree[top], NONZERO)
    branches = []
    if 0 in region.signs(lead.expr):
        rest = sp.Add(*(c * part ** (n * step) for n, c in by_degree.items() if n != top))
        branches.append(Branch((lead.expr, rest)))
    for value in real_roots(by_degree, region):
        inner = region.given(lead, *value.conditions)
        for equations, conditions in (
            [] if inner.is_empty else _undone(part, step, value.expr, inner)
        ):
            branches.append(Branch(equations, (lead, *value.conditions, *conditions)))
    return branches


def _can_undo(part: Base, step: Expr, unknowns: set[Expr]) -> bool:
    if part.unit is not ONE or step != 1:
        return not (part.base.has(*unknowns) and part.unit.has(*unknowns))
    return part.base.func in (*_INVERSES, sp.sin, sp.cos, Tangent)


def _undone(part: Base, step: Expr, value: Expr, region: Region) -> list[Branch]:
    """The cases in which `part^step` has this value."""
    base, exponent = part.base, part.unit * step
    if exponent is ONE and base.is_Symbol:
        return [Branch((base - value,))]
    if exponent is not ONE:
        return _undone_power(base, exponent, value, region)
    if base.func not in _INVERSES:
        return _undone_wave(base, value, region)
    inverse, limits = _INVERSES[base.func]
    conditions = tuple(limits(value))
    if region.given(*conditions).is_empty:
        return []
    return [Branch((base.args[0] - inverse(value),), conditions)]


def _undone_power(base: Expr, exponent: Expr, value: Expr, region: Region) -> list[Branch]:
    signs, positive = region.signs(value), Condition(value, POSITIVE)
    branches = [Branch((base, value))] if 0 in signs and 0 in region.signs(base) else []
    if 1 not in signs:
        return branches
    if base.is_number:
        return [Branch((exponent * sp.log(base) - logarithm(value),), (positive,))]
    if all(symbol.is_Symbol and not symbol.is_Dummy for symbol in base.free_symbols):
        return [Branch((exponent * sp.log(base) - logarithm(value),), (positive,))]
    root = tidy(substituted(sp.Pow(_U, 1 / exponent), {_U: value}))
    branches.append(Branch((base - root,), (positive, Condition(exponent, NONZERO))))
    return branches + [Branch((exponent, value - 1))] * (0 in region.signs(exponent))


_U = sp.Dummy("u")


def logarithm(value: Expr) -> Expr:
    """Of a positive value, taken apart where that undoes a power."""
    number, powers = factored(value)
    if number < 0 or not all(part.base.is_positive for part in powers):
        return sp.log(value)
    plain = {part: p for part, p in powers.items() if part.unit is ONE and part.base is not sp.E}
    logs = (p * part.unit * sp.log(part.base) for part, p in powers.items() if part not in plain)
    return sp.Add(sp.log(Product(number, plain).expr), *logs)


def _within(low: Expr, high: Expr, ends: frozenset[int]) -> Callable[[Expr], list[Condition]]:
    return lambda v: [Condition(v - low, ends), Condition(high - v, ends)]


# The inverse of each function that has one, and the conditions on its values.
_INVERSES: dict[Any, tuple[Callable[[Expr], Expr], Callable[[Expr], list[Condition]]]] = {
    sp.log: (lambda v: substituted(sp.exp(_U), {_U: v}), lambda v: []),
    sp.sinh: (sp.asinh, lambda v: []),
    sp.asinh: (sp.sinh, lambda v: []),
    sp.atanh: (sp.tanh, lambda v: []),
    sp.tanh: (sp.atanh, _within(-ONE, ONE, POSITIVE)),
    sp.atan: (sp.tan, _within(-sp.pi / 2, sp.pi / 2, POSITIVE)),
    sp.asin: (sp.sin, _within(-sp.pi / 2, sp.pi / 2, NONNEGATIVE)),
    sp.acos: (sp.cos, _within(ZERO, sp.pi, NONNEGATIVE)),
    sp.acosh: (sp.cosh, lambda v: [Condition(v, NONNEGATIVE)]),
}


def _undone_wave(call: Expr, value: Expr, region: Region) -> list[Branch]:
    """Angles a whole turn apart. Half turns would leave (-1)^k in the second derivative."""
    conditions = () if isinstance(call, Tangent) else _within(-ONE, ONE, NONNEGATIVE)(value)
    if region.given(*conditions).is_empty:
        return []
    arc = applied({sp.sin: sp.asin, sp.cos: sp.acos, Tangent: sp.atan}[call.func], value)
    if isinstance(call, Tangent):
        angles = [arc, arc + sp.pi]
    elif isinstance(call, sp.sin):
        angles = [arc, sp.pi - arc]
    else:
        angles = [arc, -arc][: 1 if value == -1 else 2]
    u = call.args[0]
    return [
        Branch((u - angle - 2 * sp.pi * k,), tuple(conditions))
        for angle in dict.fromkeys(angles)
        for k in _turns((u - angle) / (2 * sp.pi), region)
    ]


def _turns(count: Expr, region: Region) -> list[Expr]:
    """The whole numbers that it can equal, or a symbol for any whole number."""
    span = enclosure(count, region.ranges)
    if not span.delta < _MOST_TURNS or not abs(span).b < IV.inf:
        return [sp.Dummy("k", integer=True)]
    return [sp.Integer(k) for k in range(int(span.a) - 1, int(span.b) + 2) if k in span]


def _in_two_powers(terms: Terms, unknowns: set[Expr], region: Region) -> list[Branch] | None:
    """a P + b Q, where P/Q is a power of one positive base, or a product of exponentials."""
    if len(terms) != 2:
        return None
    (first, a), (second, b) = terms.items()
    exponents: dict[Expr, Expr] = {}
    for sign, factors in ((1, first), (-1, second)):
        for part, power in factors:
            exponents[part.base] = exponents.get(part.base, ZERO) + sign * power * part.unit
    if any(region.signs(base) != POSITIVE for base in exponents):
        return None
    varying = [base for base in exponents if base.has(*unknowns)]
    inner = region.given(usable := Condition(a, NONZERO))
    value, branches = tidy(-b / a), [Branch((a, b))] * (0 in region.signs(a))
    if not varying:
        total = sp.Add(*(power * sp.log(base) for base, power in exponents.items()))
        if 1 not in inner.signs(value):
            return branches
        return [
            *branches,
            Branch((total - logarithm(value),), (usable, Condition(value, POSITIVE))),
        ]
    if len(exponents) > 1 or (exponent := tidy(exponents[varying[0]])).has(*unknowns):
        return None
    found = _undone_power(varying[0], exponent, value, inner)
    return branches + [Branch(each.equations, (usable, *each.conditions)) for each in found]


def _in_logarithms(terms: Terms, unknowns: set[Expr], region: Region) -> list[Branch] | None:
    """A sum of logarithms is the logarithm of a product."""
    logs = {factors: c for factors, c in terms.items() if factors}
    lead, product = next(iter(logs.values()), ZERO), ONE
    for factors, coefficient in logs.items():
        ((part, power), *others), count = factors, tidy(coefficient / lead)
        if (
            others
            or part.base.func is not sp.log
            or part.unit * power != 1
            or not count.is_Rational
        ):
            return None
        spend(abs(count.p) + count.q)
        product *= part.base.args[0] ** count
    if len(logs) < 2 or 0 in region.signs(lead):
        return None
    value = substituted(sp.exp(_U), {_U: tidy(-terms.get(frozenset(), ZERO) / lead)})
    return [Branch((product - value,))]
