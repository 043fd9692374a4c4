"""How a formula behaves along a ray: beside a point with no derivative, and far away."""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

import sympy as sp
from sympy import Expr

from ...symbolic.tree import exact, is_call, walk
from ..solving.budget import TooHardError, share
from ..solving.factors import ONE, ZERO, Base, derivative, factored, substituted
from ..solving.signs import Condition, Region, Signs
from ..solving.waves import period, waves_in
from .exercise import Exercise
from .loci import Locus
from .pieces import Smoother, UndefinedError
from .series import Expansion

_T = sp.Dummy("t", positive=True)
_ANGLES = 12  # tried within a period


class Leading(NamedTuple):
    """`coefficient*t^power`, as t falls to 0."""

    coefficient: Expr
    power: Expr


def leading(expr: Expr, region: Region) -> Leading:
    coefficient, powers = factored(expr)
    total = ZERO
    for part, power in powers.items():
        base, exponent = (part.base, power) if part.unit is ONE else (part**ONE, power)
        first = _first_term(base, region)
        coefficient *= Base(first.coefficient) ** exponent
        total += first.power * exponent
    return Leading(coefficient, total if coefficient else sp.oo)


def _first_term(expr: Expr, region: Region) -> Leading:
    for order in (1, 4, 12, 40):
        expansion = Expansion(1, order, region)
        if series := expansion.pruned(expansion.of(expr, {_T: ZERO})):
            return Leading(series[min(series)], sp.Integer(min(series)[0]))
    raise TooHardError


class _Along(Smoother):
    def __init__(self, meanings: Mapping[Expr, Expr], region: Region) -> None:
        super().__init__(meanings)
        self._region = region

    def side(self, u: Expr, allowed: Signs) -> int:
        if (sign := self._region.sign(leading(u, self._region).coefficient)) is None:
            raise TooHardError
        if sign not in allowed:
            raise UndefinedError
        return sign

    def require(self, u: Expr, allowed: Signs) -> None:
        self.side(u, allowed)


def change_along(
    exercise: Exercise, locus: Locus, direction: Sequence[int], tree: Expr
) -> Leading | None:
    """Of the formula or an equality, with the distance from a point. None if it has no value."""
    nodes = walk([tree])
    roots = [2, *(3 for node in nodes if is_call(node, "cbrt"))]
    roots += [(exact(node.args[1]) or 1).denominator for node in nodes if len(node.args) == 2]
    if (degree := math.lcm(*roots)) > 30:
        raise TooHardError
    ray = {
        x: value + d * _T**degree
        for (x, value), d in zip(locus.place.items(), direction, strict=True)
    }
    meanings = {name: ray.get(meaning, meaning) for name, meaning in exercise.meanings.items()}
    try:
        there = (smooth := _Along(meanings, locus.region))(tree)
    except UndefinedError:
        return None
    if smooth.may_jump:
        value = locus.at(locus.piece.formula) if tree is exercise.formula else ZERO
        coefficient, power = leading(there - value, locus.region)
    else:  # the slope has a series where the formula may not, as for asin at 1
        coefficient, power = leading(_T * derivative(there, _T), locus.region)
        coefficient /= power
    return Leading(coefficient, power / degree)


def changes_sign_for_ever(slope: Expr, x: Expr, conditions: Sequence[Condition]) -> bool:
    """Whether, far out, it is continuous and has each sign once in every period of its waves."""
    waves = waves_in([slope], {x})
    if not waves or (length := period(waves, x)) is None:
        return False
    region = Region()

    def sign(expr: Expr, side: int) -> int | None:
        return region.sign(leading(substituted(expr, {x: side / _T}), region).coefficient)

    for side in (1, -1):
        with suppress(TooHardError), share(0.5):
            if all(sign(expr, side) in allowed for expr, allowed in conditions):
                angles = (length * k / _ANGLES for k in range(_ANGLES))
                held = ({wave: substituted(wave, {x: angle}) for wave in waves} for angle in angles)
                if {sign(substituted(slope, values), side) for values in held} >= {-1, 1}:
                    return True
    return False
