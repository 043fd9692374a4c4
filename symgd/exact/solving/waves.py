"""Sines and cosines: in one angle, in one function of it, and their periods."""

from collections.abc import Iterator, Sequence
from functools import reduce

import sympy as sp
from sympy import Expr

from .budget import TooHardError, spend
from .factors import ZERO, Base, collected, expanded, substituted, tidy

_MOST_MULTIPLE = 12


class Tangent(sp.Function):
    """tan as the indeterminate of a polynomial. Elsewhere it is a sine over a cosine."""


def waves_in(exprs: Sequence[Expr], unknowns: set[Expr]) -> list[Expr]:
    calls = {call for expr in exprs for call in expr.atoms(sp.sin, sp.cos) if call.has(*unknowns)}
    return sorted(calls, key=sp.default_sort_key)


def in_single_angles(exprs: Sequence[Expr], unknowns: set[Expr]) -> list[Expr]:
    """By the addition formulas, so that sin(2x) and cos(x + y) hold only the angles x and y."""
    angles = {}
    for call in waves_in(exprs, unknowns):
        phase, angle = expanded(call.args[0]).as_independent(*unknowns, as_Add=True)
        angles[call] = phase, [term.as_coeff_Mul() for term in sp.Add.make_args(angle)]
    steps: dict[Expr, Expr] = {}
    for count, unit in (term for _, terms in angles.values() for term in terms):
        steps[unit] = sp.gcd(steps.get(unit, ZERO), count)
    forms = {}
    for call, (phase, terms) in angles.items():
        cosine, sine = sp.cos(phase), sp.sin(phase)
        for count, unit in terms:
            if (times := abs(count / steps[unit])) > _MOST_MULTIPLE:
                raise TooHardError
            c, s = sp.cos(steps[unit] * unit), sp.sign(count) * sp.sin(steps[unit] * unit)
            for _ in range(times):
                cosine, sine = expanded(cosine * c - sine * s), expanded(sine * c + cosine * s)
        forms[call] = sine if isinstance(call, sp.sin) else cosine
    return [expanded(substituted(expr, forms)) for expr in exprs]


def in_one_wave(equation: Expr, unknowns: set[Expr]) -> Iterator[tuple[Expr, Expr | None]]:
    """A polynomial in sines and cosines as one in a single function, simplest first.

    A tangent has poles, so it comes with the cosine that is 0 there.
    """
    if not waves_in([equation], unknowns):
        return
    (equation,) = in_single_angles([equation], unknowns)
    angles = {call.args[0] for call in waves_in([equation], unknowns)}
    if len(angles) != 1:
        return
    (angle,) = angles
    s, c, terms = sp.sin(angle), sp.cos(angle), []
    for factors, coefficient in collected(equation, unknowns).items():
        powers = dict(factors)
        i, j = powers.pop(Base(s), ZERO), powers.pop(Base(c), ZERO)
        if powers or not (i.is_Integer and j.is_Integer) or min(i, j) < 0:
            return
        terms.append((coefficient, i, j))
    degree = max(i + j for _, i, j in terms)
    spend(degree**2)
    if all(i % 2 == 0 for _, i, _ in terms):
        yield expanded(sp.Add(*(a * (1 - c**2) ** (i // 2) * c**j for a, i, j in terms))), None
    elif all(j % 2 == 0 for _, _, j in terms):
        yield expanded(sp.Add(*(a * (1 - s**2) ** (j // 2) * s**i for a, i, j in terms))), None
    elif all((degree - i - j) % 2 == 0 for _, i, j in terms):
        t = Tangent(angle)
        parts = (a * t**i * (1 + t**2) ** ((degree - i - j) // 2) for a, i, j in terms)
        yield expanded(sp.Add(*parts)), c
    else:  # Weierstrass's substitution
        t = Tangent(angle / 2)
        parts = (
            a * (2 * t) ** i * (1 - t**2) ** j * (1 + t**2) ** (degree - i - j) for a, i, j in terms
        )
        yield expanded(sp.Add(*parts)), sp.cos(angle / 2)


def period(exprs: Sequence[Expr], x: Expr) -> Expr | None:
    """One that they all have in x, if x stands only in angles, and linearly."""
    calls = waves_in(exprs, {x})
    rates = {call: rate for call in calls if (rate := sp.diff(call.args[0], x)).is_number}
    hidden = dict.fromkeys(rates, sp.Dummy(positive=True))
    if not rates or any(_holds(expr, x, hidden) for expr in exprs):
        return None
    first = abs(next(iter(rates.values())))
    ratios = [tidy(rate / first) for rate in rates.values()]
    if not all(ratio.is_Rational for ratio in ratios):
        return None
    return 2 * sp.pi / (first * reduce(sp.gcd, ratios, ZERO))


def _holds(expr: Expr, x: Expr, hidden: dict[Expr, Expr]) -> bool:
    return expr == x or (expr not in hidden and any(_holds(a, x, hidden) for a in expr.args))
