"""The objective of any formula, also one that holds long sums inside other functions."""

from dataclasses import dataclass

import numpy as np
import sympy as sp
from sympy import Expr

from ..arrays import Floats, Indices
from ..errors import InputError
from ..solve.curvature import Hessian
from ..solve.objective import Evaluation, Objective, Order
from ..symbolic import limits
from ..symbolic.structure import terms_of
from ..symbolic.tree import Sum, substitute, walk
from .layout import Layout, Span
from .terms import Terms


@dataclass(frozen=True)
class Composite:
    """A function of long sums, such as `sqrt(sum(x[i]^2, i = 1..999))`, by the chain rule."""

    outer: Objective  # of the point followed by the value of each sum
    sums: list[Objective]

    def __call__(self, points: Floats, order: Order, groups: Indices | None = None) -> Evaluation:
        size, inner = points.shape[1], [total(points, order) for total in self.sums]
        outer = self.outer(np.column_stack([points, *(local.cost for local in inner)]), order)
        if order == Order.COST:
            return Evaluation(points, outer.cost)
        weights, slopes = (
            outer.gradient[:, size:],
            np.stack([local.gradient for local in inner], axis=1),
        )
        gradient = outer.gradient[:, :size] + np.einsum("bk,bkn->bn", weights, slopes)
        noise = outer.noise + np.vecdot(
            abs(weights), np.column_stack([local.noise for local in inner])
        )
        here = Evaluation(points, outer.cost, gradient, noise)
        if order == Order.GRADIENT:
            return here
        hessian = outer.curvature.dense()
        hessian = hessian[:, :, :size] + hessian[:, :, size:] @ slopes
        hessian = hessian[:, :size] + slopes.mT @ hessian[:, size:]
        for weight, local in zip(weights.T, inner, strict=True):
            hessian += weight[:, None, None] * local.curvature.dense()
        here.curvature = Hessian(hessian)
        return here


def inner_sums(expr: Expr) -> list[Expr]:
    """The sums that stand inside a function, and so couple all their variables."""
    inside = [term.expr for term in terms_of(expr) if not term.ranges]
    return [node for node in walk(inside, lambda n: isinstance(n, Sum)) if isinstance(node, Sum)]


def objective_of(expr: Expr, free: Layout, held: Layout, values: Floats) -> Objective:
    sums = inner_sums(expr)
    if not sums:
        return Terms(expr, free + held, values)
    refuse_dense(free.size, "A sum inside a function")
    named = {total: sp.Symbol(f"`sum{k}") for k, total in enumerate(sums)}
    extended = free + Layout(tuple(Span(symbol.name) for symbol in named.values()))
    outer = Terms(substitute(expr, named), extended + held, values)
    return Composite(outer, [objective_of(total, free, held, values) for total in sums])


def refuse_dense(size: int, cause: str) -> None:
    if size > limits.DENSE:
        raise InputError(
            f"{cause} couples all {size:,} parameters, and the limit for that is {limits.DENSE:,}. "
            "Use fewer."
        )
