"""The incomplete gamma and beta functions, with derivatives of any order in their shapes.

In t, the logarithm or the log-odds of the usual variable, both integrate exp(h(t)) for a concave h
that is linear in the shapes. So a derivative in a shape is the same integral with one more factor.
Only the tail that leads away from the mode is integrated, and relative to its height at the start,
so nothing underflows however far out it is.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, Self

import numpy as np
from sympy import Expr

from ..arrays import Floats
from ..symbolic.algebra import add, multiply, negative, number, subtract
from ..symbolic.predictor import Compiler, Evaluate, Predicted, Predictor
from ..symbolic.tree import MINUS_ONE, ONE, ZERO, Applied, Call

_NODES = 48
_DEPTH = 45.0  # the integrand is followed until it has fallen by this many factors of e
_SPAN = 12.0  # that place is within as many factors of e of the integrand's width at the start
_HALVINGS = 9
_CHUNK = 1024  # values at a time, which keeps the nodes in the cache


def log_tails(shapes: Sequence[Expr], at: Expr) -> tuple[Expr, Expr]:
    """The logarithms of the regularised function at t = `at`, and of its complement."""
    gammas = [negative(Call("loggamma", shape)) for shape in shapes]
    if shapes[1:]:
        a, b = shapes
        mode = subtract(Call("log", a), Call("log", b))
        ends = multiply(a, Call("softplus", negative(at))), multiply(b, Call("softplus", at))
        height = add(Call("loggamma", add(a, b)), *gammas, *map(negative, ends))
    else:
        mode = Call("log", shapes[0])
        height = add(multiply(shapes[0], at), negative(Call("exp", at)), *gammas)
    is_above = Call("past seam", at, mode)
    side = Call("where", is_above, ONE, MINUS_ONE)
    outer = add(height, Call("log", Predicted(Tail((0,) * len(shapes)), side, at, *shapes)))
    inner = Call("log1p", negative(Call("exp", outer)))
    return Call("where", is_above, inner, outer), Call("where", is_above, outer, inner)


@dataclass(frozen=True)
class Tail(Predictor):
    """The integral of exp(h(t) - h(start)) on one side of the start, differentiated in the shapes.

    Its arguments are the side, 1 or -1, the start, and the shapes.
    """

    orders: tuple[int, ...]
    tolerance = 1e-13

    def _with_order(self, k: int, change: int, args: tuple[Expr, ...]) -> Expr:
        orders = (order + change * (j == k) for j, order in enumerate(self.orders))
        return Predicted(Tail(tuple(orders)), *args)

    def partial(self, args: tuple[Expr, ...], k: int) -> Expr:
        if k != 1:
            return self._with_order(k - 2, 1, args) if k else ZERO
        side, start, *shapes = args
        if shapes[1:]:
            slopes = [Call("sigmoid", negative(start)), negative(Call("sigmoid", start))]
            slope = add(*map(multiply, shapes, slopes, strict=True))
        else:
            slopes, slope = [ONE], subtract(shapes[0], Call("exp", start))
        lower = [
            multiply(number(order), slopes[j], self._with_order(j, -1, args))
            for j, order in enumerate(self.orders)
            if order
        ]
        return negative(add(multiply(slope, Predicted(self, *args)), *(lower or [side])))

    def written(self, args: tuple[Expr, ...]) -> Expr:
        name = "beta" if self.orders[1:] else "gamma"
        suffix = "".join(map(str, self.orders)) if any(self.orders) else ""
        return Applied(f"{name}_tail{suffix}", *args[1:])

    def likeness(self, args: tuple[Expr, ...]) -> Expr:
        return Call("exp", negative(add(*args[1:])))

    @property
    def family(self) -> Hashable:
        return Tail

    def compiled(self, members: Sequence[Self], compile_: Compiler) -> Evaluate:
        orders = [member.orders for member in members]

        def evaluate(*args: Any) -> list[Any]:
            table = np.array(np.broadcast_arrays(*args), float)
            flat = table.reshape(len(args), -1, 1)
            starts = range(0, max(flat.shape[1], 1), _CHUNK)
            with np.errstate(all="ignore"):
                chunks = [_moments(orders, *flat[:, k : k + _CHUNK]) for k in starts]
            return list(np.concatenate(chunks, axis=1).reshape(len(orders), *table.shape[1:]))

        return evaluate


@cache
def _rule() -> tuple[Floats, Floats]:
    nodes, weights = np.polynomial.legendre.leggauss(_NODES)
    return (nodes + 1) / 2, weights / 2


def _softplus_change(start: Floats, step: Floats) -> Floats:
    """softplus(start + step) - softplus(start), to all its digits."""
    ahead, behind = -np.logaddexp(0, -start), -np.logaddexp(0, start)
    near = np.log1p(np.exp(ahead) * np.expm1(step))
    return np.where(abs(step) < 1, near, np.logaddexp(ahead + step, behind))


def _changes(start: Floats, shapes: Sequence[Floats], step: Floats) -> tuple[Floats, list[Floats]]:
    """How much h changes over a step, and the factor of each shape in that change."""
    if not shapes[1:]:
        return shapes[0] * step - np.exp(start) * np.expm1(step), [step]
    factors = [-_softplus_change(-start, -step), -_softplus_change(start, step)]
    return shapes[0] * factors[0] + shapes[1] * factors[1], factors


def _moments(orders: Sequence[tuple[int, ...]], *args: Floats) -> Floats:
    side, start, *shapes = args
    if shapes[1:]:
        above, below = 1 / (1 + np.exp(-start)), 1 / (1 + np.exp(start))
        slope, bend = shapes[0] * below - shapes[1] * above, sum(shapes) * above * below
    else:
        slope, bend = shapes[0] - np.exp(start), np.exp(start)
    reach = np.exp(_SPAN) / (abs(slope) + np.sqrt(bend))
    for halving in range(_HALVINGS):
        nearer = reach * np.exp(-_SPAN / 2**halving)
        reach = np.where(_changes(start, shapes, side * nearer)[0] > -_DEPTH, reach, nearer)
    # A long tail bends within a unit or so of its start, so the nodes crowd there.
    nodes, weights = _rule()
    length = np.log1p(reach)
    distance = np.expm1(length * nodes)
    change, factors = _changes(start, shapes, side * distance)
    integrand = np.exp(change) * (1 + distance) * length
    moments = []
    for member in orders:
        product = integrand
        for factor, order in zip(factors, member, strict=True):
            product = product * factor**order if order else product
        moments.append(product @ weights)
    return np.array(moments)
