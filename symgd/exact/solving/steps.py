"""The steps of solving. Each replaces a case by cases that have exactly its real solutions."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace

import sympy as sp
from sympy import Expr

from .budget import TooHardError, share
from .case import Case
from .factors import ONE, length, substituted, tidy
from .groebner import triangular
from .inversion import Branch, inverted
from .monomials import by_logarithms, exponents_of
from .signs import NEGATIVE, NONNEGATIVE, NONZERO, Condition, Region, coefficients
from .waves import in_single_angles, waves_in

type Step = Callable[[Case, Region], Iterable[Iterable[Case]]]  # the ways to take it


def _linear(case: Case) -> Iterator[tuple[Expr, Expr, Expr, Expr]]:
    """Each equation that is linear in an unknown, with that, its coefficient and the rest."""
    for x in case.unknowns:
        for equation in case.equations:
            terms = None if equation.is_Mul or not equation.has(x) else coefficients(equation, x)
            if terms and max(terms) == 1:
                yield equation, x, terms[1], terms.get(0, sp.S.Zero)


def _eliminating(case: Case, region: Region, linear: tuple[Expr, ...]) -> Iterator[Case]:
    equation, x, slope, rest = linear
    may_vanish = 0 in region.signs(slope)
    usable = Branch((), (Condition(slope, NONZERO),) * may_vanish)
    yield case.replacing([equation], usable).with_values({x: tidy(-rest / slope)})
    if may_vanish:
        yield case.replacing([equation], Branch((slope, rest)))


def _substitute(case: Case, region: Region) -> Iterator[Iterable[Case]]:
    """Solve for an unknown whose coefficient is not 0, or holds only constants."""

    calls = [call for equation in case.equations for call in equation.atoms(sp.Function)]

    def merit(linear: tuple[Expr, ...]) -> tuple[bool, ...]:
        equation, x, slope, _ = linear
        is_enclosed = any(call.has(x) for call in calls)  # and best left so, as in log(x)
        return len(case.unknowns_in(equation)) > 1, is_enclosed, 0 in region.signs(slope)

    safe = (
        linear
        for linear in _linear(case)
        if not case.unknowns_in(linear[2]) or 0 not in region.signs(linear[2])
    )
    if best := min(safe, key=merit, default=None):
        yield _eliminating(case, region, best)


def _divide(case: Case, region: Region) -> Iterator[Iterable[Case]]:
    """Solve for an unknown whose coefficient may be 0, which is then a case of its own."""
    for linear in list(_linear(case))[:2]:
        yield _eliminating(case, region, linear)


def _split_product(case: Case, region: Region) -> Iterator[Iterable[Case]]:
    for equation in case.equations:
        if equation.is_Mul:
            yield (case.replacing([equation], Branch((part,))) for part in equation.args)


def _split_absolute(case: Case, region: Region) -> Iterator[Iterable[Case]]:
    """SymPy writes |u| for the root of u²."""
    for call in (c for equation in case.equations for c in equation.atoms(sp.Abs)):
        u = call.args[0]
        sides = [Branch((), (Condition(u, signs),)) for signs in (NONNEGATIVE, NEGATIVE)]
        cases = (case.replacing((), side) for side in sides)
        yield (
            replace(each, equations=tuple(substituted(e, {call: value}) for e in each.equations))
            for each, value in zip(cases, (u, -u), strict=True)
        )


def _split_squares(case: Case, region: Region) -> Iterator[Iterable[Case]]:
    """A sum of terms of one sign is 0 only where each is, and a quadratic where it is least."""
    for equation in case.equations:
        if not equation.is_Add or region.signs(equation) >= NONZERO:
            continue
        if not frozenset().union(*map(region.signs, equation.args)) >= NONZERO:
            yield [case.replacing([equation], Branch(equation.args))]
        for x in case.unknowns_in(equation):
            terms = coefficients(equation, x) or {0: ONE}
            if max(terms) == 2 and 0 not in region.signs(a := terms[2]):
                b, c = terms.get(1, sp.S.Zero), terms.get(0, sp.S.Zero)
                if 1 not in region.signs(b**2 - 4 * a * c):
                    yield [case.replacing([equation], Branch((2 * a * x + b, b**2 - 4 * a * c)))]


def _undoing(case: Case, region: Region, equation: Expr, unknowns: set[Expr]) -> list[list[Case]]:
    with suppress(TooHardError), share(0.5):
        if (branches := inverted(equation, unknowns, region)) is not None:
            return [[case.replacing([equation], branch) for branch in branches]]
    return []


def _invert(case: Case, region: Region) -> Iterator[Iterable[Case]]:
    """Undo a function, in an equation whose coefficients hold no unknown."""
    for equation in case.equations:
        yield from _undoing(case, region, equation, set(case.unknowns_in(equation)))


def _isolate(case: Case, region: Region) -> Iterator[Iterable[Case]]:
    """Undo a function of one unknown, in terms of the others. One equation alone is a curve."""
    for equation in case.equations if case.equations[1:] else ():
        for x in case.unknowns_in(equation):
            yield from _undoing(case, region, equation, {x})


def _take_ratio(case: Case, region: Region) -> Iterator[Iterable[Case]]:
    """x^r y = c x y^r says that x is a multiple of y, which eliminating either would hide."""
    for equation in case.equations:
        unknowns = case.unknowns_in(equation)
        if len(unknowns) == 2 and all(x.is_positive for x in unknowns):
            row = exponents_of(equation, unknowns)
            if row and tidy(sp.Add(*row)) == 0 and abs(row[0]) != 1:
                yield from _undoing(case, region, equation, {unknowns[0]})


def _take_logarithms(case: Case, region: Region) -> Iterator[Iterable[Case]]:
    unknowns = case.unknowns_in(*case.equations)
    if found := by_logarithms(case.equations, unknowns, region):
        values, conditions, determinant = found
        regular = case.replacing(case.equations, Branch((), conditions))
        special = [case.replacing((), Branch((determinant,)))] * (0 in region.signs(determinant))
        yield [regular.with_values(values), *special]


def _name_root(case: Case, region: Region) -> Iterator[Iterable[Case]]:
    """A root of an expression in the unknowns becomes an unknown, which leaves polynomials."""
    powers = sorted({p for e in case.equations for p in e.atoms(sp.Pow)}, key=sp.default_sort_key)
    roots = [p for p in powers if p.exp.is_Rational and p.exp.q > 1 and case.unknowns_in(p)]
    if roots:
        base = max(roots, key=length).base
        own = [root for root in roots if root.base == base]
        degree, w = math.lcm(*(root.exp.q for root in own)), sp.Dummy("w", real=True)
        named = {root: w ** (root.exp * degree) for root in own}
        equations = (w**degree - base, *(substituted(e, named) for e in case.equations))
        sign = Condition(w, region.signs(base) & NONNEGATIVE)
        named_case = case.replacing(case.equations, Branch(equations, (sign,)))
        yield [replace(named_case, unknowns=(w, *case.unknowns))]


def _triangulate(case: Case, region: Region) -> Iterator[Iterable[Case]]:
    """A Gröbner basis, in which each function of the unknowns counts as one more."""
    unknowns = case.unknowns_in(*case.equations)
    if len(case.equations) < 2:
        return
    equations = in_single_angles(case.equations, set(unknowns))
    angles = dict.fromkeys(call.args[0] for call in waves_in(equations, set(unknowns)))
    equations += [sp.sin(angle) ** 2 + sp.cos(angle) ** 2 - 1 for angle in angles]
    for order in (unknowns, unknowns[::-1]):
        with share(0.4):
            basis = triangular(equations, order)
        if circles := {sp.sin(angle): angle for angle in angles}:
            basis = [each for each in basis if not _is_identity(each, circles)]
        yield [replace(case, equations=tuple(basis), tried=case.tried | {_triangulate})]


def _is_identity(equation: Expr, circles: Mapping[Expr, Expr]) -> bool:
    return any(equation == sine**2 + sp.cos(angle) ** 2 - 1 for sine, angle in circles.items())


def _triangulate_polynomials(case: Case, region: Region) -> Iterator[Iterable[Case]]:
    pairs = ((e, x) for e in case.equations for x in case.unknowns_in(e))
    if _triangulate not in case.tried and all(coefficients(e, x) for e, x in pairs):
        yield from _triangulate(case, region)


def _drop_multiplier(case: Case, region: Region) -> Iterator[Iterable[Case]]:
    """The first unknown, if every equation is linear in it. That is so for a multiplier."""
    x = case.unknowns_in(*case.equations)[0]
    holding = [equation for equation in case.equations if equation.has(x)]
    linear = [each for each in _linear(case) if each[1] == x]
    if len(linear) == len(holding) > 1:
        yield _eliminating(case, region, linear[0])


# The first of these that applies is taken.
SURE: list[Step] = [
    _take_ratio,
    _substitute,
    _split_product,
    _split_absolute,
    _split_squares,
    _invert,
    _take_logarithms,
    _drop_multiplier,
]
# These may lead nowhere, and are tried in turn.
TENTATIVE: list[Step] = [_triangulate_polynomials, _divide, _name_root, _isolate, _triangulate]
