"""Roots and integrals are dearest far from a fit, so after a few steps only the leaders go on."""

from collections.abc import Collection
from dataclasses import replace
from functools import cached_property

import numpy as np
from sympy import Expr

from ..arrays import Floats, Indices
from ..compile.fit import Fit
from ..compile.stand_ins import name_of
from ..solve.nlp import NLP, Residuals
from ..symbolic.functions import FUNCTIONS
from ..symbolic.predictor import Predicted, predicted_in
from ..symbolic.tree import Call, Plus, Sum, is_call, leaves, rewrite, variables, walk
from .fits import FitSearch
from .functions import descend_batch
from .multistart import Multistart

_FIRST_STEPS = 8  # that every descent takes
_LEADERS = 4  # descents of each group that then go on, at most
_BEHIND = 30  # times the least cost, above which a descent stops after the first steps
_CLOSE = 2  # times the least cost, above which an end is dropped
_ROUNDS = 6


def _only_where_needed(expr: Expr, columns: Collection[str]) -> Expr:
    """With nothing solved for at parameters that leave another part undefined, as sqrt(1 - e)."""

    def is_opaque(node: Expr) -> bool:
        return isinstance(node, Predicted | Sum) or is_call(node, "where")

    parts = [
        node
        for node in walk([expr], is_opaque)
        if isinstance(node, Call) and node.name in FUNCTIONS and FUNCTIONS[node.name].edges
        if leaves(node) and all(name_of(v) not in columns for v in variables(node))
        if not predicted_in([node])
    ]

    def change(node: Expr) -> Expr:
        if not (parts and isinstance(node, Predicted) and node.args):
            return node
        total = Plus(*(Call("abs", part) for part in parts))
        first = Call("where", Call("=", total, total), node.args[0], total)
        return node.func(first, *node.args[1:])

    return rewrite(expr, change)


class RacedSearch(FitSearch):
    def __init__(self, fit: Fit, start: Floats) -> None:
        super().__init__(fit, start)
        self.residual = _only_where_needed(self.residual, fit.model.columns)

    @cached_property
    def multistart(self) -> Multistart:
        plain, nlp = super().multistart, NLP(self.projected, self.fit.bounds, fit=Residuals())

        def descend(points: Floats, groups: Indices) -> tuple[Floats, Floats]:
            ends, costs = descend_batch(nlp, points, groups, _FIRST_STEPS)
            table = np.nan_to_num(costs, nan=np.inf).reshape(len(np.unique(groups)), -1)
            leads = (table <= _BEHIND * table.min(axis=1, keepdims=True)).ravel()
            leads &= (table.argsort(axis=1).argsort(axis=1) < _LEADERS).ravel()
            ends[leads], costs[leads] = plain.descend(ends[leads], groups[leads])
            table = np.where(leads & ~np.isnan(costs), costs, np.inf).reshape(table.shape)
            is_close = table <= _CLOSE * table.min(axis=1, keepdims=True)
            return ends, np.where(is_close, table, np.inf).ravel()

        return replace(plain, descend=descend, most_rounds=_ROUNDS)
