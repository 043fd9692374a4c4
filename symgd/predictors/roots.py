"""The root of x = f(x), differentiated by the implicit function theorem."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Self

import numpy as np
import sympy as sp
from sympy import Expr

from ..arrays import Floats
from ..symbolic.algebra import add, divide, multiply, negative, number, subtract
from ..symbolic.calculus import differentiate
from ..symbolic.predictor import Compiler, Evaluate, Predicted, Predictor, predicted_in
from ..symbolic.rewrites import exponent_of
from ..symbolic.structure import addends, factors_of
from ..symbolic.tree import ONE, ZERO, Applied, Call, is_call, substitute
from .brackets import Gap, only_root
from .closures import UNKNOWN, closed, in_chunks, opened, slots, stacked
from .isolation import from_zero, nearest
from .landmarks import jumps_of, poles_and_edges, singular_parts, varies

_AT_ONCE = 4096  # equations


def root(right: Expr, unknown: Expr, label: str, observed: Expr | None) -> Expr:
    """The unknown that equals this right side: nearest the observation, or else 0."""
    (body,), args = closed([right], unknown)
    is_observed = observed is not None
    return Predicted(Root(body, label, len(args), is_observed), *args, *[observed] * is_observed)


@dataclass(frozen=True)
class Root(Predictor):
    """Its arguments are those that fill the slots, and then the observation if it has one."""

    body: Expr  # f
    label: str  # how it is shown
    count: int  # of slots
    is_observed: bool

    tolerance = 4 * sys.float_info.epsilon
    rule = "implicit differentiation"

    @cached_property
    def depth(self) -> int:
        """How many equations are solved one inside the other."""
        inner = (node.predictor for node in predicted_in([self.body]))
        return 1 + max((each.depth for each in inner if isinstance(each, Root)), default=0)

    @cached_property
    def expense(self) -> float:  # type: ignore[override]
        """Isolating one of several roots takes far longer than Newton's steps to the only one."""
        return 128 if _least_slope(self.body) is ZERO else Predictor.expense

    def right(self, args: tuple[Expr, ...], at: Expr) -> Expr:
        return opened(self.body, at, args[: self.count])

    def partial(self, args: tuple[Expr, ...], k: int) -> Expr:
        if k == self.count:
            return ZERO
        direct, feedback = (differentiate(self.body, by) for by in (slots(k + 1)[k], UNKNOWN))
        slope = divide(direct, subtract(ONE, feedback))
        return opened(slope, Predicted(self, *args), args[: self.count])

    def written(self, args: tuple[Expr, ...]) -> Expr:
        return sp.Symbol(self.label)

    def for_sympy(self, args: tuple[Expr, ...]) -> Expr:
        """A function, since SymPy would take a bare name for a constant."""
        return Applied(self.label, *args[: self.count])

    def observation(self, args: tuple[Expr, ...]) -> Expr | None:
        return args[-1] if self.is_observed else None

    def likeness(self, args: tuple[Expr, ...]) -> Expr:
        """The right side at the observation, or else after a step of iteration from 1."""
        return self.right(args, args[-1] if self.is_observed else self.right(args, ONE))

    def compiled(self, members: Sequence[Self], compile_: Compiler) -> Evaluate:
        return _compiled(self, compile_)


def _least_slope(body: Expr) -> Expr:
    """A bound on the slope of x - f(x) that is positive only if there is just one root."""
    is_broken = jumps_of(body) or any(map(varies, singular_parts(body)))
    if is_broken or any(map(varies, predicted_in([body]))):
        return ZERO
    least = [ONE]
    for term in addends(differentiate(body, UNKNOWN)):
        factors = factors_of(term)
        shapes, size = [*filter(varies, factors)], multiply(*(f for f in factors if not varies(f)))
        if not shapes:
            least.append(negative(size))
        elif all(is_call(shape, "sin", "cos") for shape in shapes):
            least.append(negative(Call("abs", size)))
        elif all(exponent_of(shape) is not None for shape in shapes):
            least.append(Call("where", Call("<=", size, ZERO), ZERO, number(-1e300)))
        else:
            return ZERO
    return add(*least)


@lru_cache(maxsize=64)
def _compiled(root: Root, compile_: Compiler) -> Evaluate:
    # Term by term, so that x = x + g(x) does not lose g to rounding.
    gap = Gap.of(add(UNKNOWN, *map(negative, addends(root.body))), root.count, compile_)
    marks = compile_(poles_and_edges(root.body), slots(root.count))
    least_slope = compile_([_least_slope(root.body)], slots(root.count))
    first_step = compile_([substitute(root.body, {UNKNOWN: ZERO})], slots(root.count))

    def solve(table: Floats) -> Floats:
        given, found = table[: root.count], np.full(table.shape[1], np.nan)
        edges = stacked(marks(*given), found.shape).T
        is_known = ~np.isnan(given).any(axis=0)
        is_seen = is_known & np.isfinite(table[-1]) & root.is_observed
        slope = stacked(least_slope(*given), found.shape)[0]
        if len(cases := np.flatnonzero(is_known & (slope > 0))):
            start = np.where(is_seen, table[-1], first_step(*given)[0])[cases]
            found[cases] = only_root(gap.on(given[:, cases]), start, slope[cases])
            is_known &= np.isnan(found)
            is_seen &= is_known
        if len(cases := np.flatnonzero(is_seen)):
            found[cases] = nearest(gap.on(given[:, cases]), edges[cases], table[-1, cases])
        if len(cases := np.flatnonzero(is_known & ~is_seen)):
            found[cases] = from_zero(gap.on(given[:, cases]), edges[cases])
        return found[None]

    return in_chunks(solve, _AT_ONCE)
