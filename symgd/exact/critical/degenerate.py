"""The kind of a point at which the second derivatives do not decide, from its Taylor series.

By the splitting lemma, a function is a sum of squares plus a residue in the directions in which
it is flat. Applied to the Lagrangian, this also removes the constraints: each takes one square of
each sign with it.
"""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from fractions import Fraction
from itertools import combinations, islice, product

import sympy as sp
from sympy import Expr

from ..solving.budget import TooHardError, spend
from ..solving.factors import ONE, ZERO, tidy
from ..solving.signs import NEGATIVE, NONZERO, POSITIVE, Region, Signs
from .series import Expansion, Series

_ORDERS = (2, 4, 6, 8, 16, 32, 128, 1000)
_SLOPES = [sp.Rational(text) for text in "0 1 -1 2 -2 1/2 -1/2 3 -3 3/2 -3/2".split()]  # noqa: SIM905
_CURVES = 1500


def signs_nearby(
    function: Expr, place: Mapping[Expr, Expr], constraints: int, region: Region
) -> tuple[Signs, int] | None:
    """The signs that the change of the function takes close by, and the degree that shows it."""
    with suppress(TooHardError):
        for order in _ORDERS:
            expansion = Expansion(len(place), order, region)
            series = {d: c for d, c in expansion.of(function, place).items() if sum(d) > 1}
            squares, residue, flat = _split(expansion, expansion.pruned(series))
            signs = {sign for sign in (-1, 1) if squares.count(sign) > constraints}
            if signs == NONZERO or not flat:
                return frozenset(signs), 2
            for found, degree in _of_residue(residue, flat, expansion):
                return frozenset(signs | found), degree
            for sign, degree in _along_curves(residue, flat, expansion):
                if (signs := signs | {sign}) == NONZERO:
                    return NONZERO, degree
    return None


def _split(expansion: Expansion, series: Series) -> tuple[list[int], Series, list[int]]:
    """The sign of each square, the residue, and the variables that it is in."""
    squares, flat, unit = [], list(range(expansion.count)), expansion.unit
    while any(sum(degrees) == 2 for degrees in series):
        signs = {k: expansion.region.sign(series[unit(k, k)]) for k in flat if unit(k, k) in series}
        if not signs:  # x y has squares in x and y - x
            i, j = next(pair for pair in combinations(flat, 2) if unit(*pair) in series)
            series = expansion.pruned(expansion.inserted(series, j, {unit(i): ONE, unit(j): ONE}))
            continue
        if (k := next((k for k, sign in signs.items() if sign), None)) is None:
            raise TooHardError
        # The floor of the valley across k, where the slope in k is 0. Each round gains a degree.
        scale = {expansion.origin: tidy(-1 / (2 * series[unit(k, k)]))}
        pull = {d: c for d, c in expansion.slope(series, k).items() if d != unit(k)}
        floor: Series = {}
        for _ in range(expansion.order // 2 + 1):
            floor = expansion.times(expansion.inserted(pull, k, floor), scale)
        series = expansion.pruned(expansion.inserted(series, k, floor))
        squares.append(1 if signs[k] == 1 else -1)
        flat.remove(k)
    return squares, series, flat


def _of_residue(
    residue: Series, flat: list[int], expansion: Expansion
) -> Iterator[tuple[Signs, int]]:
    """Its signs, if its lowest terms have odd degree or one sign."""
    if not residue:
        return
    region, least = expansion.region, min(map(sum, residue))
    lowest = {d: c for d, c in residue.items() if sum(d) == least}
    if least % 2 and any(map(region.sign, lowest.values())):
        yield NONZERO, least
    # Weighted so that the lowest pure powers have the degree 1, all else is higher or is even.
    pure = {k: min((d for d in residue if d[k] == sum(d)), default=None) for k in flat}
    if powers := {k: d[k] for k, d in pure.items() if d is not None and None not in pure.values()}:
        weights = {d: sum(Fraction(d[k], n) for k, n in powers.items()) for d in residue}
        leading = [d for d, weight in weights.items() if weight <= 1]
        signs = frozenset().union(*(region.signs(residue[d]) for d in leading))
        if signs in (POSITIVE, NEGATIVE) and not any(n % 2 for d in leading for n in d):
            yield signs, max(powers.values())
    if len(flat) == 2 and expansion.unit(*[flat[0]] * least) in lowest:
        t = sp.Dummy("t", real=True)
        signs = region.signs(sp.Add(*(c * t ** d[flat[0]] for d, c in lowest.items())))
        if signs in (POSITIVE, NEGATIVE):
            yield signs, least


def _along_curves(
    residue: Series, flat: list[int], expansion: Expansion
) -> Iterator[tuple[int, int]]:
    """Its sign along curves (a t^i, b t^j, ...), where the terms at hand settle that."""
    if not residue:
        return
    all_weights = [w for w in product((1, 2, 3), repeat=len(flat)) if min(w) == 1 or 3 in w]
    curves = product(product(_SLOPES[: 11 if len(flat) < 3 else 3], repeat=len(flat)), all_weights)
    for slopes, weights in islice(curves, _CURVES):
        spend(0.1 * len(residue))
        terms: dict[int, Expr] = {}
        for degrees, coefficient in residue.items():
            own = [degrees[k] for k in flat]
            power = sum(n * weight for n, weight in zip(own, weights, strict=True))
            if power < (expansion.order + 1) * min(weights):
                factors = (slope**n for slope, n in zip(slopes, own, strict=True))
                terms[power] = terms.get(power, ZERO) + coefficient * sp.Mul(*factors)
        signs = (expansion.region.sign(terms[power]) for power in sorted(terms))
        if sign := next((sign for sign in signs if sign != 0), None):
            yield sign, max(map(sum, residue))
