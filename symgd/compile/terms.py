"""The objective of a formula: the sum of its terms."""

from functools import cached_property

import numpy as np

from ..arrays import Floats, Indices
from ..solve.curvature import Curvature, curvature_of
from ..solve.objective import Evaluation, Order
from ..solve.pattern import Pattern
from ..solve.tolerances import EPS
from .entries import NO_NUMBERS, Total
from .formulas import Formulas, with_anchors
from .kernel import KernelChoice

_CHUNK = 100_000  # terms times points in one call


class Cost:
    """One formula, with its derivatives added up into a gradient and a Hessian."""

    def __init__(self, formulas: Formulas) -> None:
        self.formulas = formulas

    @cached_property
    def gradient(self) -> Total:
        (_, places), constant = self.formulas.slopes
        return Total(places, self.formulas.size, constant)

    @cached_property
    def hessian(self) -> tuple[Pattern, Total]:
        (_, rows, columns), constant = self.formulas.second
        pattern, places = Pattern.of(rows, columns, self.formulas.size)
        return pattern, Total(places, len(pattern.rows), constant)

    @cached_property
    def constant_curvature(self) -> Curvature | None:
        pattern, total = self.hessian
        return (
            None if self.formulas.second.varying else curvature_of(pattern, total(np.zeros((1, 0))))
        )


class Terms:
    def __init__(self, cost: Cost, anchors: Floats = NO_NUMBERS) -> None:
        self._cost, self._anchors, self._choice = cost, anchors, KernelChoice()

    def __call__(self, points: Floats, order: Order, groups: Indices | None = None) -> Evaluation:
        inputs, formulas = with_anchors(points, self._anchors), self._cost.formulas
        constant = self._cost.constant_curvature if order > Order.GRADIENT else None
        needed = Order.GRADIENT if constant else order
        entries = formulas.second.varying if needed > Order.GRADIENT else 0
        chunk = max(1, _CHUNK // max(formulas.terms, entries // 8, 1))
        parts = [self._totals(inputs[k : k + chunk], needed) for k in range(0, len(points), chunk)]
        cost, *rest = map(np.concatenate, zip(*parts, strict=True)) if parts[1:] else parts[0]
        if order == Order.COST:
            return Evaluation(points, cost[:, 0])
        here = Evaluation(points, cost[:, 0], rest[1], EPS * rest[0][:, 0])
        if constant:
            here.curvature = constant[np.zeros(len(points), int)]
        elif order > Order.GRADIENT:
            here.curvature = curvature_of(self._cost.hessian[0], rest[2])
        return here

    def _totals(self, inputs: Floats, order: Order) -> list[Floats]:
        cost = self._cost

        def evaluate(careful: bool) -> list[Floats]:
            parts = cost.formulas(inputs, order, careful)
            if order == Order.COST:
                return parts
            totals = [parts[0], parts[1], cost.gradient(parts[2])]
            return totals if order == Order.GRADIENT else [*totals, cost.hessian[1](parts[3])]

        return self._choice.run(evaluate)
