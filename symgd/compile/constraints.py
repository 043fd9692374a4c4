"""Constraints made numeric. Their terms are stacked by shape, as those of a cost are summed."""

from dataclasses import dataclass

import numpy as np
from sympy import Expr

from ..arrays import Floats, Indices, Mask
from ..solve.constraints import Linearization, Sparsity
from ..solve.linalg import scatter
from ..solve.objective import Box, Order
from ..solve.tolerances import EPS, NEGLIGIBLE, STEEPEST
from ..symbolic.tree import ZERO
from .composite import inner_sums, objective_of
from .kernel import KernelChoice
from .layout import Layout
from .shapes import shapes_of
from .terms import with_constants


class Stack:
    """Each expression is to be zero where it is `equal`, and otherwise at most zero."""

    def __init__(
        self, exprs: tuple[Expr, ...], equal: Mask, free: Layout, held: Layout, values: Floats
    ) -> None:
        size = free.size
        # A sum inside a function couples all its variables, so such a constraint has dense parts.
        dense = [k for k, expr in enumerate(exprs) if inner_sums(expr)]
        sparse = tuple(ZERO if k in dense else expr for k, expr in enumerate(exprs))
        shapes = self._shapes = shapes_of(sparse, free + held, size)
        self.families = np.repeat(np.arange(len(exprs)), shapes.counts)  # the formula of each row
        self._dense = {
            int(self.families.searchsorted(k)): objective_of(exprs[k], free, held, values)
            for k in dense
        }
        self._constants, self._choice = values, KernelChoice()
        keys = [
            shapes.slopes[0] * size + shapes.slopes[1],
            *(k * size + np.arange(size) for k in self._dense),
        ]
        entries, self._places = np.unique(np.concatenate(keys), return_inverse=True)
        second = [shapes.second[:3]]
        for k in self._dense:
            rows, columns = np.triu_indices(size)
            second.append((np.full(len(rows), k), rows, columns))
        owners, rows, columns = map(np.concatenate, zip(*second, strict=True))
        self.sparsity = Sparsity(
            equal[self.families], size, entries // size, entries % size, (owners, rows, columns)
        )

    def __call__(self, points: Floats, order: Order) -> Linearization:
        shapes, where, inputs = self._shapes, self.sparsity, with_constants(points, self._constants)
        parts = self._choice.run(lambda careful: shapes(inputs, order, careful))
        dense = {k: objective(points, order) for k, objective in self._dense.items()}
        values = scatter(parts[0], shapes.owners, len(where.equal))
        noise = jacobian = second = values[:, :0]
        for k, here in dense.items():
            values[:, k] = here.cost
        if order >= Order.GRADIENT:
            noise = EPS * scatter(parts[1], shapes.owners, len(where.equal))
            for k, here in dense.items():
                noise[:, k] = here.noise
            slopes = np.hstack([parts[2], *(here.gradient for here in dense.values())])
            jacobian = scatter(slopes, self._places, len(where.rows))
        if order > Order.GRADIENT:
            triangles = (here.curvature.sparse().data for here in dense.values())
            second = np.hstack([parts[3] * shapes.second[3], *triangles])
        if not np.isfinite(noise.sum() + jacobian.sum() + second.sum()):  # see `clamp_nonfinite`
            noise, second = (np.where(np.isfinite(part), part, 0.0) for part in (noise, second))
            jacobian = np.nan_to_num(jacobian, posinf=STEEPEST, neginf=-STEEPEST)
        return Linearization(where, values, noise, jacobian, second)


@dataclass(frozen=True)
class Presolved:
    """Linear constraints on one variable, as the bounds that they are."""

    box: Box
    families: Indices  # the formulas that are left,
    general: Indices  # and their rows
    rows: Indices  # each of the others,
    variables: Indices  # its variable,
    slopes: Floats  # and that variable's factor

    @classmethod
    def of(cls, stack: Stack, linear: Mask, box: Box) -> Presolved:
        where = stack.sparsity
        found = stack(np.zeros((1, where.size)), Order.GRADIENT)
        nonzero = found.jacobian[0] != 0
        counts = np.bincount(where.rows[nonzero], minlength=len(where.equal))
        single = (linear & (np.bincount(stack.families, counts != 1) == 0))[stack.families]
        entries = nonzero & single[where.rows]
        rows, variables, slopes = (
            where.rows[entries],
            where.columns[entries],
            found.jacobian[0, entries],
        )
        ends, equal = -found.values[0, rows] / slopes + 0.0, where.equal[rows]
        low, high = box.low.copy(), box.high.copy()
        np.maximum.at(low, variables, np.where(equal | (slopes < 0), ends, -np.inf))
        np.minimum.at(high, variables, np.where(equal | (slopes > 0), ends, np.inf))
        meet = abs(high - low) < NEGLIGIBLE * EPS * np.minimum(abs(low), abs(high))
        low[meet] = high[meet] = box.clip(low)[meet]
        # Those that contradict each other stay constraints, which the report can then name.
        fits = low <= high
        is_general = ~single
        is_general[rows] = ~fits[variables]
        left = np.bincount(stack.families, is_general) > 0
        general, kept = np.flatnonzero(left[stack.families]), ~left[stack.families[rows]]
        tighter = Box.of(np.where(fits, low, box.low), np.where(fits, high, box.high))
        return cls(
            tighter, np.flatnonzero(left), general, rows[kept], variables[kept], slopes[kept]
        )

    def multipliers(
        self, general: Floats, forces: Floats, active: Mask, equal: Mask
    ) -> tuple[Floats, Floats]:
        """Those of all the constraints, and what is left of the Lagrangian's gradient."""
        multipliers, forces = np.zeros(len(active)), forces.copy()
        multipliers[self.general] = general
        for row, variable, slope in zip(self.rows, self.variables, self.slopes, strict=True):
            if active[row] and (equal[row] or forces[variable] * slope < 0):
                multipliers[row], forces[variable] = -forces[variable] / slope, 0.0
        return multipliers, forces
