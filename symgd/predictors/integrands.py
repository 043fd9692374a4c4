"""Integrands compiled, so that they keep their digits by the ends of a range and far out."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import sympy as sp
from sympy import Expr

from ..arrays import Floats
from ..symbolic.algebra import number
from ..symbolic.calculus import differentiate
from ..symbolic.overflow import at_risk, checked, extended
from ..symbolic.predictor import Compiler, Evaluate, predicted_in
from ..symbolic.rewrites import guarded, stabilised
from ..symbolic.series import with_limits
from ..symbolic.tree import (
    HALF,
    ZERO,
    Call,
    Numeral,
    Plus,
    Times,
    difference,
    is_call,
    substitute,
    walk,
)
from .closures import UNKNOWN, slots, stacked
from .landmarks import varies, zero_of_line

_END, _OFFSET = sp.Symbol("`end"), sp.Symbol("`offset")
_ROUNDING = Numeral("1e-15")
_GAUSS = [number(0.5 + side / 12**0.5) for side in (-1, 1)]


@dataclass(frozen=True)
class CompiledIntegrands:
    """The first is a value and the rest are its derivatives. Each form is compiled when needed."""

    exprs: tuple[Expr, ...]
    count: int  # of slots
    compile_: Compiler

    def __call__(self, args: Floats, end: Floats, offset: Floats, careful: bool) -> Floats:
        """As (integrands, cases, nodes), for arguments as (slots, cases).

        Without care, a value that an overflow may have spoilt is infinite.
        """
        given = [end + offset, end, offset, *args[..., None]]
        table = stacked((self._careful if careful else self._plain)(*given), offset.shape)
        values = table[:-1]
        if careful and not np.isfinite(table.sum()):
            cases, nodes = np.nonzero(~np.isfinite(table).all(axis=0))
            lost = [np.broadcast_to(each, offset.shape)[cases, nodes] for each in given]
            again = stacked(self._extended(*lost), cases.shape)
            values[:, cases, nodes] = np.where(np.isfinite(again), again, values[:, cases, nodes])
        if careful or not np.isnan(table[-1].sum()):
            return values
        return np.where(np.isnan(table[-1]), np.inf, values)

    def _compiled(self, exprs: Sequence[Expr]) -> Evaluate:
        return self.compile_(
            exprs, [UNKNOWN, _END, _OFFSET, *slots(self.count)], [UNKNOWN, _OFFSET]
        )

    @cached_property
    def _stable(self) -> list[Expr]:
        return [*map(stabilised, self.exprs)]

    @cached_property
    def _check(self) -> Expr:
        """0, or NaN where a factor is so large that a product may be lost."""
        return checked(ZERO, [part for part in at_risk(self._stable[0]) if varies(part)])

    @cached_property
    def _plain(self) -> Evaluate:
        return self._compiled([*self._stable, self._check])

    @cached_property
    def _careful(self) -> Evaluate:
        exprs, sums = [*map(with_limits, self._stable), self._check], _anchored_sums(self._stable)
        return self._compiled([substitute(expr, sums) for expr in exprs])

    @cached_property
    def _extended(self) -> Evaluate:
        return self._compiled(guarded(extended(self._stable)))


def _anchored_sums(exprs: Sequence[Expr]) -> dict[Expr, Expr]:
    """A sum that vanishes at the end, such as 1 - u^2 at 1, as its slope times the offset.

    The offset is exact where `end + offset` has long been rounded to the end itself.
    """
    done: dict[Expr, Expr] = {}
    for node in walk(exprs):
        if not (isinstance(node, Plus) and varies(node)) or predicted_in([node]):
            continue
        if any(is_call(part, "log", "log1p") and varies(part) for part in walk([node])):
            continue  # it is an exponent, far more often than a divisor, and dear to anchor
        slope, direct = differentiate(node, UNKNOWN), substitute(node, done)
        parts = [Call("abs", part) for part in (*node.args, Times(UNKNOWN, slope))]
        noise = Times(_ROUNDING, substitute(Plus(*parts), {UNKNOWN: _END}))
        at_end = substitute(node, {UNKNOWN: _END})
        vanishes = Call("<=", difference(Call("abs", at_end), noise), ZERO)  # not if both are inf
        if zero_of_line(node) is not None:
            done[node] = Plus(Call("where", vanishes, ZERO, at_end), Times(slope, _OFFSET))
            continue
        slopes = [substitute(slope, {UNKNOWN: Plus(_END, Times(x, _OFFSET))}) for x in _GAUSS]
        rise = Times(HALF, _OFFSET, Plus(*slopes))
        agrees = Call("<", Call("abs", difference(rise, direct)), noise)
        done[node] = Call("where", Call("and", vanishes, agrees), rise, direct)
    return done
