"""The objective of a formula: the sum of its terms."""

import numpy as np
from sympy import Expr

from ..arrays import Floats, Indices
from ..solve.curvature import curvature_of
from ..solve.linalg import scatter
from ..solve.objective import Evaluation, Order
from ..solve.tolerances import EPS
from .kernel import KernelChoice
from .layout import Layout
from .shapes import shapes_of

_CHUNK = 100_000  # terms times points in one call


class Terms:
    """Its layout may go on past the point, over some constants."""

    def __init__(self, expr: Expr, layout: Layout, values: Floats) -> None:
        self._shapes = shapes_of((expr,), layout, layout.size - len(values))
        self._constants, self._choice = values, KernelChoice()

    def __call__(self, points: Floats, order: Order, groups: Indices | None = None) -> Evaluation:
        inputs, chunk = (
            with_constants(points, self._constants),
            max(1, _CHUNK // self._shapes.terms),
        )
        parts = [self._totals(inputs[k : k + chunk], order) for k in range(0, len(points), chunk)]
        cost, *rest = map(np.concatenate, zip(*parts, strict=True)) if parts[1:] else parts[0]
        if order == Order.COST:
            return Evaluation(points, cost)
        here = Evaluation(points, cost, rest[1], EPS * rest[0])
        if order > Order.GRADIENT:
            here.curvature = curvature_of(self._shapes.hessian[0], rest[2])
        return here

    def _totals(self, inputs: Floats, order: Order) -> list[Floats]:
        shapes = self._shapes

        def evaluate(careful: bool) -> list[Floats]:
            parts = shapes(inputs, order, careful)
            totals = [part.sum(axis=1) for part in parts[:2]]
            if order >= Order.GRADIENT:
                totals.append(scatter(parts[2], shapes.slopes[1], shapes.size))
            if order > Order.GRADIENT:
                pattern, places = shapes.hessian
                totals.append(scatter(parts[3] * shapes.second[3], places, len(pattern.rows)))
            return totals

        return self._choice.run(evaluate)


def with_constants(points: Floats, constants: Floats) -> Floats:
    if not constants.size:
        return points
    return np.concatenate([points, np.tile(constants, (len(points), 1))], axis=1)
