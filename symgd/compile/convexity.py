"""Whether a problem is convex: by its structure, and for a quadratic by its Hessian."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from sympy import Expr

from ..arrays import Floats
from ..solve.objective import Box, Order
from ..solve.tolerances import SINGULAR
from ..symbolic.convexity import Form, constant, form_of
from ..symbolic.tree import Indexed, Sum, leaves, walk
from .composite import objective_of
from .kernel import constants
from .layout import Layout


@dataclass(frozen=True)
class Forms:
    free: Layout
    held: Layout
    values: Floats
    box: Box

    def __call__(self, expr: Expr) -> Form:
        form = self._by_rules(expr)
        if form.degree == 2 and not form.convex:
            return form._replace(convex=self._has_positive_hessian(expr))
        return form

    def degree(self, expr: Expr) -> float:
        return self._by_rules(expr).degree

    def _by_rules(self, expr: Expr) -> Form:
        sums = [node for node in walk([expr]) if isinstance(node, Sum)]
        # An index counts as positive if every sum over it starts at a number, 0 or more.
        doubtful = {
            node.args[1] for node in sums if not node.args[2].is_Integer or node.args[2] < 0
        }

        def known(part: Expr) -> Form:
            if not leaves(part):
                return constant(int(np.sign(np.nan_to_num(constants([part])[0]))) or 1)
            name = part.args[0].name if isinstance(part, Indexed) else part.name
            return self._by_name.get(name) or constant(int(part not in doubtful))

        return form_of(expr, known)

    @cached_property
    def _by_name(self) -> dict[str, Form]:
        def sign(low: Floats, high: Floats) -> int:
            return 1 if low.min() >= 0 else -1 if high.max() <= 0 else 0

        box, values = self.box, self.values
        return {
            **{
                name: Form(True, True, sign(box.low[at], box.high[at]), 1)
                for name, at in self.free.slices.items()
            },
            **{
                name: constant(sign(values[at], values[at]))
                for name, at in self.held.slices.items()
            },
        }

    def _has_positive_hessian(self, expr: Expr) -> bool:
        point = self.box.clip(np.zeros((1, self.free.size)))
        hessian = objective_of(expr, self.free, self.held, self.values)(
            point, Order.HESSIAN
        ).curvature
        diagonal = hessian.diagonal()[0]
        # Where the diagonal is 0, the whole row must be.
        stray = hessian.times(np.random.default_rng(0).random(point.shape))[0, diagonal == 0]
        if not (diagonal >= 0).all() or stray.any():
            return False
        factorise = hessian.factoriser(0, np.sqrt(np.where(diagonal > 0, diagonal, 1.0)))
        return factorise(SINGULAR * len(diagonal)) is not None
