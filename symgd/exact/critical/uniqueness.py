"""A strictly convex or concave formula has at most one stationary point on a convex set."""

from contextlib import suppress

from sympy import Expr

from ..solving.budget import TooHardError
from ..solving.factors import derivative
from ..solving.signs import NONZERO, Region
from .exercise import Exercise
from .kinds import Kind, kind_by_signs, leading_minors
from .loci import Locus


def is_only_one(exercise: Exercise, locus: Locus) -> bool:
    piece, variables = locus.piece, exercise.variables

    def is_linear(expr: Expr) -> bool:
        return not any(derivative(expr, x).has(*variables) for x in variables)

    with suppress(TooHardError):
        region = Region(piece.all_conditions)
        is_convex = all(is_linear(e) and not signs >= NONZERO for e, signs in region.conditions)
        if (
            locus.is_point
            and not locus.provisos
            and is_convex
            and all(map(is_linear, piece.equalities))
        ):
            slopes = [derivative(piece.formula, x) for x in variables]
            minors = leading_minors([[derivative(s, x) for x in variables] for s in slopes], 0)
            return kind_by_signs(list(map(region.sign, minors))) in (Kind.MINIMUM, Kind.MAXIMUM)
    return False
