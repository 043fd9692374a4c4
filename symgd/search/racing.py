"""Roots and integrals are dearest far from a fit, so after a few steps only the leaders go on."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from ..arrays import Floats, Indices
from ..solve.nlp import NLP, Residuals
from .fits import FitSearch
from .functions import descend_batch
from .multistart import Multistart

_HEAT, _LEADERS = 8, 4  # steps that all take, and how many of each group then go on
_BEHIND, _FINALISTS = 30, 2  # times the least cost: after the heat, and at the end
_ROUNDS = 6


class RacedSearch(FitSearch):
    @cached_property
    def multistart(self) -> Multistart:
        plain, nlp = super().multistart, NLP(self.projected, self.fit.bounds, fit=Residuals())

        def descend(points: Floats, groups: Indices) -> tuple[Floats, Floats]:
            ends, costs = descend_batch(nlp, points, groups, _HEAT)
            table = np.nan_to_num(costs, nan=np.inf).reshape(len(np.unique(groups)), -1)
            leads = (table <= _BEHIND * table.min(axis=1, keepdims=True)).ravel()
            leads &= (table.argsort(axis=1).argsort(axis=1) < _LEADERS).ravel()
            ends[leads], costs[leads] = plain.descend(ends[leads], groups[leads])
            table = np.where(leads & ~np.isnan(costs), costs, np.inf).reshape(table.shape)
            is_close = table <= _FINALISTS * table.min(axis=1, keepdims=True)
            return ends, np.where(is_close, table, np.inf).ravel()

        return replace(plain, descend=descend, most_rounds=_ROUNDS)
