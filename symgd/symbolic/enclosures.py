"""The interval forms of the functions, which the table in `functions` names."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce

import numpy as np
from sympy import Expr

from ..arrays import Floats, Mask
from .intervals import (
    EPS,
    LIBRARY_ERROR,
    TINY,
    Interval,
    entire_where,
    holds,
    magnitude,
    outwards,
)


@dataclass(frozen=True)
class Enclosure:
    # It holds every value of the function on the part of the intervals that lies in its domain
    # and, at a jump on their edge, the values on both sides.
    range: Callable[..., Interval]
    # Where the intervals touch a jump or a pole, or leave the domain. A kink is none of those.
    breaks: Callable[..., Mask] | None = None
    # A formula in the arguments that is negative outside the domain, and positive within.
    domain: Callable[..., Expr] | None = None


def _anywhere(*args: Interval) -> Mask:
    return np.ones(args[0].shape[1:], bool)


UNKNOWN = Enclosure(lambda *args: entire_where(_anywhere(*args), args[0].copy()), _anywhere)


def _exp(u: Interval) -> Interval:
    ends = outwards(*np.exp(u), LIBRARY_ERROR)
    ends[0] *= ends[0] > TINY
    ends[1] += TINY
    return ends


def _log(u: Interval) -> Interval:
    return outwards(*np.log(np.maximum(u, 0.0)), LIBRARY_ERROR)


def _wave(function: Callable[[Floats], Floats], crest: float) -> Callable[[Interval], Interval]:
    """For one of period 2π that has a crest at this share of it, and a trough halfway on."""

    def enclose(u: Interval) -> Interval:
        values, turns = function(u), u / (2 * np.pi) - crest
        slack = 4 * EPS * (abs(turns) + 1)
        first, last = turns[0] - slack[0], turns[1] + slack[1]
        low = np.where(np.floor(last - 0.5) + 0.5 >= first, -1.0, np.minimum(*values))
        high = np.where(np.floor(last) >= first, 1.0, np.maximum(*values))
        return np.minimum(np.maximum(outwards(low, high, LIBRARY_ERROR), -1.0), 1.0)

    return enclose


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
    either = np.array([np.minimum(yes[0], no[0]), np.maximum(yes[1], no[1])])
    return np.where(condition[0] > 0, yes, np.where(condition[1] > 0, either, no))


def _x_log_x(u: Interval) -> Interval:
    """u log|u|, which turns at ±1/e."""
    values = np.where(u == 0, 0.0, u * np.log(abs(u)))
    turn = np.exp(-1.0)
    near = outwards(*u, 1e-9)
    low = np.where(holds(near, turn), np.minimum(values[0], -turn), np.minimum(*values))
    high = np.where(holds(near, -turn), np.maximum(values[1], turn), np.maximum(*values))
    return outwards(low - TINY * (low != 0), high + TINY * (high != 0), LIBRARY_ERROR)


EXP = Enclosure(_exp)
LOG = Enclosure(_log, lambda u: u[0] <= 0, lambda u: u)
SIN, COS = Enclosure(_wave(np.sin, 0.25)), Enclosure(_wave(np.cos, 0.0))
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
