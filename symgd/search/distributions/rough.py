"""For a search, typed densities are normalised by one fixed rule, whose nodes follow the data.

Adaptive quadrature takes a hundred times as long, and longest on the wildest trials.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from sympy import Expr

from ...arrays import Floats
from ...compile.kernel import constants
from ...predictors.closures import UNKNOWN, in_chunks, slots, stacked
from ...predictors.integrals import Quadrature, is_infinite
from ...symbolic.calculus import differentiate
from ...symbolic.distributions import EVERYWHERE, Support
from ...symbolic.predictor import Compiler, Evaluate, Predicted, Predictor
from ...symbolic.tree import ZERO, leaves

_ORDER = 3  # nodes in each panel
_BULK = np.linspace(0, 1, 41)
_TAILS = 3.0 ** np.arange(-3, 9)  # shares of the range of the data, by which panels lie beyond it
_AROUND = 2.0 ** np.arange(-12, 3)  # the same, around 0
_AT_ONCE = 128


@dataclass(frozen=True)
class Rule:
    nodes: tuple[float, ...]
    weights: tuple[float, ...]

    @classmethod
    def following(cls, values: Floats, limits: Support, is_moved: bool) -> Rule:
        """Panels that hold equal shares of the values, none of them wide, and tails that widen.

        A variable that `is_moved` may be measured from a centre or an edge, or be a share of 1.
        """
        least, most = values.min(), values.max()
        span = most - least or abs(most) or 1.0
        inside = [np.quantile(values, _BULK), least + span * _BULK[::2]]
        if is_moved:
            inside += [_BULK] if limits == (0, 1) else [span * _AROUND, -span * _AROUND, [0.0]]
        cuts = np.concatenate([*inside, least - span * _TAILS, most + span * _TAILS])
        cuts = np.unique(cuts.clip(*limits))
        nodes, weights = np.polynomial.legendre.leggauss(_ORDER)
        halves = np.diff(cuts)[:, None] / 2
        return cls(
            *(tuple(a.ravel()) for a in (cuts[:-1, None] + halves * (nodes + 1), halves * weights))
        )


@dataclass(frozen=True)
class RoughIntegral(Predictor):
    """Its arguments fill the slots of its body. Any further one is where a censored row begins."""

    body: Expr
    exact: Quadrature
    grid: Rule
    tolerance = 1e-15
    expense = 1

    def partial(self, args: tuple[Expr, ...], k: int) -> Expr:
        body = differentiate(self.body, slots(len(args))[k])
        return ZERO if body is ZERO else Predicted(replace(self, body=body), *args)

    def written(self, args: tuple[Expr, ...]) -> Expr:
        return replace(self.exact, body=self.body).written((*args[: self.exact.count], ZERO, ZERO))

    def likeness(self, args: tuple[Expr, ...]) -> Expr:
        return self.exact.likeness((*args[: self.exact.count], ZERO, ZERO))

    @property
    def family(self) -> Hashable:
        return self.exact, self.grid

    def compiled(self, members: Sequence[Self], compile_: Compiler) -> Evaluate:
        bodies = compile_([m.body for m in members], [UNKNOWN, *slots(self.exact.count)])
        nodes, weights = np.array(self.grid.nodes), np.array(self.grid.weights)

        def solve(table: Floats) -> Floats:
            given, beginnings = np.split(table[..., None], [self.exact.count])
            values = stacked(bodies(nodes, *given), (table.shape[1], len(nodes)))
            for low in beginnings:
                values *= np.clip((nodes - low) / weights + 0.5, 0, 1)
            return np.where(np.isfinite(values), values, 0.0) @ weights

        return in_chunks(solve, _AT_ONCE)


def _value(limit: Expr) -> float:
    return float(limit) if is_infinite(limit) else constants([limit])[0]


def roughly(integral: Predicted, values: Floats, support: Support) -> Expr:
    exact = integral.predictor
    if not (isinstance(exact, Quadrature) and exact.count):
        return integral
    ends = zip(exact.limits(integral.args), support, strict=True)
    low, high = (default if leaves(end) else _value(end) for end, default in ends)
    rule = Rule.following(values, (low, high), (low, high) != support or support == EVERYWHERE)
    args = integral.args[: exact.count + bool(leaves(integral.args[exact.count]))]
    return Predicted(RoughIntegral(exact.body, exact, rule), *args)
