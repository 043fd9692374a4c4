"""Candidate starts for one experiment, which take no integration."""

from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from sympy import Expr

from ...arrays import Floats, Mask
from ...compile.fit import Fit
from ...compile.meter import Meter
from ...solve.objective import Objective
from ...symbolic.tree import leaves
from ..multistart import within_bounds
from .balance import Balance
from .experiment import Experiment
from .proportional import descend_in_proportion
from .slopes import Slopes, curves_at

_DRAWN, _MATCHED, _BEST_MATCHED = 24, 24, 8
_SMALL = 0.01  # of its drawn size: below this, a parameter is on its way to the other sign


class Starts(NamedTuple):
    points: Floats
    small: Floats  # the size of each parameter below which its sign is open
    is_matched: Mask


class Candidates:
    def __init__(self, fit: Fit, experiment: Experiment, slopes: Slopes, start: Floats) -> None:
        self.fit, self.experiment, self.slopes, self.start = fit, experiment, slopes, start
        self.equations, self.box = experiment.equations, fit.bounds
        self.balance = Balance(experiment)

    def given(self, points: Floats) -> Starts:
        return Starts(points, _SMALL * self.box.size(points), np.zeros(len(points), bool))

    def drawn(self, rng: np.random.Generator, round_: int) -> Starts:
        """Half of them keep the values that the user gave. Later rounds look more widely."""
        equations, plain, any_sign = self.equations, _DRAWN * min(1 + round_, 3), round_ > 0
        count = plain + _MATCHED * bool(self.slopes.matched)
        base = np.tile(self.fit.default_start(self.start), (count, 1))
        redraw = np.isnan(self.start) | (rng.random((count, 1)) < 0.5)
        redraw |= not np.isnan(self.start).any()  # a whole start is a candidate of its own
        points, sizes = self.balance.draw(rng, base, redraw)
        flips = (rng.random(points.shape) < 0.3) & (rng.random((count, 1)) < 0.4 * any_sign)
        points = within_bounds(rng, np.where(flips & redraw, -points, points), self.box)
        small = _SMALL * self.box.size(points)
        small[:, [equations.places[v] for v in self.balance.logarithms]] = 1.0
        for k, value in enumerate(equations.initial.values()):
            if value in equations.places and self.experiment.has_any_sign:
                small[:, equations.places[value]] = sizes[:, k]
        chosen = redraw & (rng.random((count, 1)) < 0.7)
        points = np.where(chosen, self._begun_on_curves(points), points)
        kept, is_matched = np.ones(count, bool), np.arange(count) >= plain
        if is_matched.any():
            own = small[is_matched]
            ends, costs = descend_in_proportion(
                self._on_slopes, self.box, points[is_matched], own, steps=15, near=1e-3
            )
            points[is_matched] = ends = self._begun_on_curves(ends)
            small[is_matched] = np.clip(10 * abs(ends), 1e-5 * own, own)
            kept[is_matched] = costs.argsort().argsort() < _BEST_MATCHED
        return Starts(points[kept], small[kept], is_matched[kept])

    def _begun_on_curves(self, points: Floats) -> Floats:
        """With the initial values that the earliest rows show."""
        equations, points = self.equations, points.copy()
        for state, formula in self.slopes.states.items():
            value = equations.initial[state]
            if value in equations.places and value not in leaves(formula):
                place = equations.places[value]
                found = equations.value(formula, points, self._earliest)
                # Noise may put a small positive value below 0.
                found = found if self.experiment.has_any_sign else abs(found)
                points[:, place] = np.where(np.isfinite(found), found, points[:, place])
        return self.box.clip(points)

    @cached_property
    def _earliest(self) -> dict[Expr, Floats]:
        return curves_at(self.experiment, self.experiment.times.min(keepdims=True))[0]

    @cached_property
    def _on_slopes(self) -> Objective:
        fit = replace(self.fit.on(self.slopes.rows(self.experiment)), meter=Meter())
        return fit.metered(fit.rows(self.slopes.residual))
