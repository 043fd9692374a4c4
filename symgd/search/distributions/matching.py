"""Give some parameters the values at which a formula is about equal to a target."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
import sympy as sp
from sympy import Expr

from ...arrays import Floats, Indices
from ...compile.blocks import Columns, Grouped
from ...compile.fit import Fit
from ...compile.row_formula import slot_of
from ...compile.row_values import places_in, row_values, varies_by_row
from ...data.dataset import take
from ...symbolic.algebra import multiply
from ...symbolic.predictor import likeness
from ...symbolic.rewrites import as_sigmoid, exponent_of
from ...symbolic.structure import linear_parameters
from ...symbolic.tree import (
    ONE,
    Call,
    Plus,
    Power,
    RowProduct,
    Times,
    difference,
    exact,
    substitute,
    variables,
)
from ..projection import Projected
from ..scales import Scales
from ..sites import sites_of

_TARGET = sp.Symbol("`target")
_INVERSES: dict[str, Callable[[Floats], Floats]] = {
    "log": np.exp,
    "log10": lambda value: 10**value,
    "sqrt": np.square,
    "abs": np.asarray,
    "softplus": lambda value: value + np.log(-np.expm1(-value)),
}


class Matching:
    """Links and known parts are undone. What is left is drawn at its scale, or solved if linear."""

    def __init__(self, fit: Fit, formula: Expr, own: frozenset[int], solves: bool = True) -> None:
        self.fit, self.formula, self.own = fit, formula, own
        self.varies = varies_by_row(fit, formula)
        # Each is a function of the target, and of a known formula if it has one.
        self._steps: list[tuple[Callable[..., Floats], Expr | None]] = []
        self.core = formula
        while solves and (inner := self._undone(self.core)) is not None:
            self.core = inner
        moving = [v for v in variables(self.core) if places_in(fit, v) & own]
        linear = linear_parameters(self.core, moving) if solves else []
        self.linear = np.array(sorted(places_in(fit, *linear)), int)
        self.nonlinear = [variable for variable in moving if variable not in linear]
        self._solved = frozenset(v for v in linear if not isinstance(v, RowProduct))

    def _undone(self, node: Expr) -> Expr | None:
        step: Callable[..., Floats]
        inner, known = None, None
        if (inner := as_sigmoid(node)) is not None:
            step = lambda value: np.log(value / (1 - value))  # noqa: E731
        elif (inner := exponent_of(node)) is not None:
            step = np.log
        elif isinstance(node, Call) and node.name in _INVERSES:
            inner, step = node.args[0], _INVERSES[node.name]
        elif isinstance(node, Power) and (order := exact(multiply(node.args[1]))):
            inner, step = node.args[0], lambda value: value ** (1 / float(order))
        elif isinstance(node, Plus | Times):
            holding = [arg for arg in node.args if places_in(self.fit, arg) & self.own]
            if len(holding) != 1:
                return None
            inner, others = holding[0], [arg for arg in node.args if arg is not holding[0]]
            if not others:
                return inner
            known = node.func(*others) if others[1:] else others[0]
            step = np.subtract if isinstance(node, Plus) else np.divide
        if inner is not None:
            self._steps.append((step, known))
        return inner

    def __call__(
        self,
        rng: np.random.Generator,
        points: Floats,
        columns: Columns,
        rows: Indices,
        target: Floats,
        shrink: Floats | float = 0.0,
        guide: Floats | None = None,
    ) -> Floats:
        """`rows` and `target` are (points, rows).

        Before any link, the target moves towards its mean by the share `shrink`, which keeps it off
        the ends of its range. `guide` has values for the nonlinear parameters, or NaN.
        """
        target = np.broadcast_to(target, rows.shape)
        for step, known in self._steps:
            if known is None:
                target, shrink = step(_shrunk(target, shrink)), 0.0
            else:
                target = step(target, row_values(self.fit, known, points, columns, rows))
        target, points = _shrunk(target, shrink), points.copy()
        if self.nonlinear:
            points = self._drawn(rng, points, columns, rows, target)
            points = points if guide is None else np.where(np.isnan(guide), points, guide)
        if self.core in self._solved:
            points[:, self.linear] = target.mean(axis=1, keepdims=True)
        elif len(self.linear):
            own = take(rows.ravel(), columns) | {_TARGET.name: target.ravel()}
            fit = self.fit.on(Grouped(own, np.full(len(rows), rows.shape[1]), rows.size))
            objective = fit.rows(difference(_TARGET, self.core), moving=self.linear)
            projected = Projected(objective, objective, self.linear, fit.bounds)
            points = projected.solved(points, np.arange(len(points)))[0]
        return points

    @cached_property
    def _scalar(self) -> Expr:
        dots = (v for v in variables(self.core) if isinstance(v, RowProduct))
        return likeness(substitute(self.core, dict.fromkeys(dots, ONE)))

    def _drawn(
        self,
        rng: np.random.Generator,
        points: Floats,
        columns: Columns,
        rows: Indices,
        target: Floats,
    ) -> Floats:
        fit, present = self.fit, variables(self._scalar)
        places = {v: slot_of(v, fit.layout).places.start for v in present if places_in(fit, v)}
        nonlinear = tuple(variable for variable in self.nonlinear if variable in places)
        known = {
            variable: row_values(fit, variable, points, columns, rows).ravel()
            for variable in present
            if variable not in places
        }
        linear = self._solved.intersection(places)
        sites = sites_of(self._scalar, _TARGET, nonlinear, linear)
        sizes = np.full(len(rows), rows.shape[1])
        scales = Scales(sites, [], places, known | {_TARGET: target.ravel()}, target.ravel(), sizes)
        points = scales.draw(rng, points, np.ones(points.shape, bool), np.arange(len(points)))
        for dot in (v for v in self.nonlinear if isinstance(v, RowProduct)):
            matrix, where = columns[dot.matrix.name], slot_of(dot, fit.layout).places
            spread = np.sqrt(np.mean(np.square(matrix), axis=0) * matrix.shape[1])
            points[:, where] = rng.normal(size=points[:, where].shape) / np.where(spread, spread, 1)
        return points


def _shrunk(target: Floats, share: Floats | float) -> Floats:
    """An entry that has no value takes the mean."""
    finite = np.isfinite(target)
    total = np.where(finite, target, 0.0).sum(axis=1, keepdims=True)
    mean = total / finite.sum(axis=1, keepdims=True)
    return np.where(finite, target + share * (mean - target), mean)
