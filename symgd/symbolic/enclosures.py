"""The interval forms of the functions, which the table in `functions` names."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np
import sympy as sp
from sympy import Expr

from ..arrays import Floats, Mask
from .algebra import subtract
from .intervals import (
    EPS,
    LIBRARY_ERROR,
    TINY,
    Interval,
    add,
    clipped,
    entire_where,
    from_library,
    holds,
    holds_whole,
    hull,
    magnitude,
    multiply,
    negative,
    outwards,
    reciprocal,
)
from .tree import Call

type Pointwise = Callable[[Floats], Floats]
type Span = tuple[float, float]

LINE = (-np.inf, np.inf)
_PI = np.pi * (1 + EPS)  # rounded up


@dataclass(frozen=True)
class Enclosure:
    # It holds every value of the function on the part of the intervals that lies in its domain
    # and, at a jump on their edge, the values on both sides.
    range: Callable[..., Interval]
    # Where the intervals touch a jump or a pole, or leave the domain. A kink is none of those.
    breaks: Callable[..., Mask] | None = None
    # A formula in the arguments that is negative outside the domain, and positive within.
    domain: Callable[..., Expr] | None = None
    # An equal formula in other functions, which takes its place.
    formula: Callable[..., Expr] | None = None
    # For a family of functions of one argument, the form of the one with this whole order.
    of_order: Callable[[int], Enclosure] | None = None


def _anywhere(*args: Interval) -> Mask:
    return np.ones(args[0].shape[1:], bool)


UNKNOWN = Enclosure(lambda *args: entire_where(_anywhere(*args), args[0].copy()), _anywhere)


def written_as(formula: Callable[..., Expr]) -> Enclosure:
    return replace(UNKNOWN, formula=formula)


def monotone(
    function: Pointwise, on: Span = LINE, onto: Span = LINE, error: float = LIBRARY_ERROR
) -> Enclosure:
    """For one that only rises or only falls on its domain, whose finite ends are whole numbers."""

    def enclose(u: Interval) -> Interval:
        values = function(u if on == LINE else clipped(u, *on))
        ends = from_library(np.minimum(*values), np.maximum(*values), error)
        if onto[0] == 0:  # it may fade so fast that it underflows
            ends[1] += TINY
        return ends if onto == LINE else clipped(ends, *onto)

    def domain(u: Expr) -> Expr:
        above = subtract(u, sp.Integer(on[0]))
        return above if on[1] == np.inf else Call("min", above, subtract(sp.Integer(on[1]), u))

    if on == LINE:
        return Enclosure(enclose)
    return Enclosure(enclose, lambda u: (u[0] <= on[0]) | (clipped(u[1], *on) < u[1]), domain)


def even(half: Enclosure) -> Enclosure:
    """From the form for arguments that are not negative."""
    return Enclosure(lambda u: half.range(magnitude(u)))


def branched(branch: Enclosure, breaks: Callable[..., Mask], onto: Span = LINE) -> Enclosure:
    """From a form that holds between the poles or jumps."""

    def enclose(*args: Interval) -> Interval:
        ends = entire_where(breaks(*args), branch.range(*args))
        return ends if onto == LINE else clipped(ends, *onto)

    return Enclosure(enclose, breaks)


def _turns(u: Interval, period: float, start: float) -> Interval:
    """How many periods lie between this share of one and u."""
    turns = u / period - start
    slack = 4 * EPS * (abs(turns) + 1)
    turns[0] -= slack[0]
    turns[1] += slack[1]
    return turns


def _wave(function: Pointwise, crest: float) -> Enclosure:
    """For one of period 2π that has a crest at this share of it, and a trough halfway on."""

    def enclose(u: Interval) -> Interval:
        values, turns = function(u), _turns(u, 2 * np.pi, crest)
        low = np.where(holds_whole(turns - 0.5), -1.0, np.minimum(*values))
        high = np.where(holds_whole(turns), 1.0, np.maximum(*values))
        return clipped(from_library(low, high), -1.0, 1.0)

    return Enclosure(enclose)


def _exp(u: Interval) -> Interval:
    ends = outwards(*np.exp(u), error=LIBRARY_ERROR)
    ends[0] *= ends[0] > TINY
    ends[1] += TINY
    return ends


def _log(u: Interval) -> Interval:
    return outwards(*np.log(np.maximum(u, 0.0)), error=LIBRARY_ERROR)


def _corners(function: Callable[[Floats, Floats], Floats], u: Interval, v: Interval) -> Interval:
    """For one that is monotone in each argument, and underflows only where the first is not 0."""
    values = function(u[:, None], v)
    lost = TINY * (u != 0)[:, None]
    return from_library((values - lost).min((0, 1)), (values + lost).max((0, 1)))


def _even_power(u: Interval, r: Interval) -> Interval:
    return np.maximum(_corners(np.power, magnitude(u), r), 0.0)


def _odd_power(u: Interval, r: Interval) -> Interval:
    above, below = _even_power(np.maximum(u, 0.0), r), _even_power(np.minimum(u, 0.0), r)
    below = negative(below)
    return np.where(u[0] > 0, above, np.where(u[1] < 0, below, hull(above, below)))


def _power_breaks(u: Interval, r: Interval) -> Mask:
    return holds(u, 0.0) & (r[0] <= 0)


def _floor(u: Interval) -> Interval:
    return np.array([np.ceil(u[0]) - 1, np.floor(u[1])])


def _mod(a: Interval, b: Interval) -> Interval:
    whole_part = multiply(b, _floor(multiply(a, reciprocal(b))))
    return clipped(add(a, negative(whole_part)), np.minimum(b[0], 0.0), np.maximum(b[1], 0.0))


def _sign(u: Interval) -> Interval:
    return np.array([np.where(u[0] > 0, 1.0, -1.0), np.where(u[1] < 0, -1.0, 1.0)])


def _at_zero(u: Interval) -> Mask:
    return holds(u, 0.0)


def _less(u: Interval, v: Interval) -> Interval:
    """True is 1 and false is 0."""
    return np.array([u[1] < v[0], u[0] <= v[1]], float)


def _overlap(u: Interval, v: Interval) -> Mask:
    return (u[0] <= v[1]) & (v[0] <= u[1])


def _equal(u: Interval, v: Interval) -> Interval:
    overlap = _overlap(u, v)
    return np.array([0 * overlap, overlap], float)


def _where(condition: Interval, yes: Interval, no: Interval) -> Interval:
    return np.where(condition[0] > 0, yes, np.where(condition[1] > 0, hull(yes, no), no))


def _x_log_x(u: Interval) -> Interval:
    """u log|u|, which turns at ±1/e."""
    values = np.where(u == 0, 0.0, u * np.log(abs(u)))
    turn = np.exp(-1.0)
    near = outwards(*u, error=1e-9)
    low = np.where(holds(near, turn), np.minimum(values[0], -turn), np.minimum(*values))
    high = np.where(holds(near, -turn), np.maximum(values[1], turn), np.maximum(*values))
    return outwards(low - TINY * (low != 0), high + TINY * (high != 0), error=LIBRARY_ERROR)


EXP = Enclosure(_exp)
LOG = Enclosure(_log, lambda u: u[0] <= 0, lambda u: u)
SIN, COS = _wave(np.sin, 0.25), _wave(np.cos, 0.0)
TAN = branched(monotone(np.tan), lambda u: holds_whole(_turns(u, np.pi, 0.5)))
ACOT = branched(monotone(lambda u: np.atan(1 / u)), _at_zero, (-_PI / 2, _PI / 2))
ATAN2 = branched(
    Enclosure(lambda y, x: _corners(np.atan2, y, x)),
    lambda y, x: holds(y, 0.0) & (x[0] <= 0),
    (-_PI, _PI),
)
EVEN_POWER, ODD_POWER = Enclosure(_even_power, _power_breaks), Enclosure(_odd_power, _power_breaks)
FLOOR = Enclosure(_floor, holds_whole)
CEIL = Enclosure(lambda u: negative(_floor(negative(u))), holds_whole)
MOD = Enclosure(_mod, lambda a, b: holds(b, 0.0) | holds_whole(multiply(a, reciprocal(b))))
ABS = Enclosure(magnitude)
SIGN = Enclosure(_sign, _at_zero)
STEP = Enclosure(lambda u: (_sign(u) + 1) / 2, _at_zero)
MAX = Enclosure(lambda *args: reduce(np.maximum, args))
MIN = Enclosure(lambda *args: reduce(np.minimum, args))
LESS = Enclosure(_less, _overlap)
GREATER = Enclosure(lambda u, v: _less(v, u), _overlap)
EQUAL = Enclosure(_equal, _overlap)
WHERE = Enclosure(_where)
X_LOG_X = Enclosure(_x_log_x)
