"""Whether a region is bounded, so that a continuous formula has its extremes in it."""

from collections.abc import Sequence
from itertools import product

import sympy as sp
from sympy import Expr

from ..solving.enclosure import IV, enclosure
from ..solving.factors import derivative, expanded, substituted
from ..solving.signs import NONZERO, POSITIVE, Region, coefficients
from .kinds import leading_minors
from .pieces import Piece

type End = tuple[Expr, int]  # a variable, and the side on which it has no known limit


def is_bounded(piece: Piece, variables: Sequence[Expr]) -> bool:
    region = Region(piece.all_conditions)
    # Each of these is at most 0.
    capped = [sign * g for g in piece.equalities for sign in (1, -1)]
    for expr, allowed in piece.all_conditions:
        capped += [sign * expr for sign in NONZERO - allowed]
    own = [expanded(expr) for expr in capped if expr.has(*variables)]
    capped = list(own)
    for g, x in product(piece.equalities, variables):  # a plane may close a paraboloid
        if (terms := coefficients(expanded(g), x)) and max(terms) == 1 and terms[1].is_number:
            value = -terms.get(0, sp.S.Zero) / terms[1]
            capped += [expanded(substituted(expr, {x: value})) for expr in own if expr.has(x)]
    ends = {(x, side) for x in variables for side in (1, -1)}
    while closed := {end for g in capped for end in _closed_by(g, ends, variables, region)}:
        ends -= closed
    return not ends


def _closed_by(expr: Expr, ends: set[End], variables: Sequence[Expr], region: Region) -> set[End]:
    """The open ends towards which it grows without limit, whatever the other variables do."""
    held = [x for x in variables if expr.has(x)]
    if not any(x in held for x, _ in ends):
        return set()
    curvature = [[derivative(derivative(expr, x), y) for y in held] for x in held]
    is_quadratic = not any(entry.has(*held) for row in curvature for entry in row)
    if is_quadratic and all(region.signs(m) == POSITIVE for m in leading_minors(curvature, 0)):
        return {end for end in ends if end[0] in held}
    groups: dict[tuple[Expr, ...], Expr] = {}
    for term in sp.Add.make_args(expr):
        own = tuple(x for x in held if term.has(x))
        groups[own] = groups.get(own, sp.S.Zero) + term
    rising, falling = set[End](), []
    for own, part in groups.items():
        its = {end for end in ends if end[0] in own}
        up = {end for end in its if len(own) == 1 and _rises(part, end, region)}
        is_polynomial = all(coefficients(part, x) for x in own)
        has_floor = -1 not in region.signs(part) or enclosure(part, region.ranges).a > -IV.inf
        rising |= up
        falling += [] if has_floor or (is_polynomial and up == its) else [own]
    # What can fall without limit leaves only its own variable to be judged.
    return {end for end in rising if all(own == (end[0],) for own in falling)}


def _rises(part: Expr, end: End, region: Region) -> bool:
    x, side = end
    terms = coefficients(part, x)
    return terms is not None and region.sign(terms[max(terms)]) == side ** max(terms)
