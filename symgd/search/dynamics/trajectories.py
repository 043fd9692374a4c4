"""The search for a fit of differential equations, in which every evaluation counts."""

from dataclasses import replace
from functools import cache, cached_property, partial

import numpy as np

from ...arrays import Floats
from ...compile.blocks import Grouped
from ...compile.fit import Fit
from ...predictors.states import system_in
from ...solve.loop import Method
from ...symbolic.algebra import number
from ...symbolic.problem import by_output
from ...symbolic.tree import substitute
from ..fits import FitSearch
from ..multistart import Pool
from .candidates import Candidates
from .descents import Descents
from .equations import Equations
from .experiment import Experiment
from .slopes import Slopes, usable_outputs

_SEARCHED = 6  # groups that are always searched in full
_LENDERS = 4  # earlier groups, whose answers are candidates


class TrajectorySearch(FitSearch):
    searched_rows = 2000  # they cost little beside the integration, and must show every swing

    @staticmethod
    def suits(fit: Fit) -> bool:
        """Unless the solution is only read at fixed times."""
        state = system_in(fit.model.prediction)
        return state is not None and state.system.time.name in fit.model.columns

    @cached_property
    def _groups(self) -> list[Descents]:
        predictions = [self._scalar(prediction) for _, prediction in self.sides]
        numbers = {v: number(value) for v, value in self.held_in(*predictions).items()}
        equations = Equations.of([substitute(p, numbers) for p in predictions], self.places)
        slopes, whole, found = cache(partial(Slopes.of, equations)), self.thinned, []
        left = by_output([left for left, _ in self.sides])
        for group in range(whole.groups):
            fit = whole.group(group) if isinstance(whole.source, Grouped) else whole
            columns = fit.sample(fit.source.rows)
            observed = np.nan_to_num(fit.value(left, self.first, columns))
            experiment = Experiment(equations, columns, observed)
            candidates = Candidates(fit, experiment, slopes(usable_outputs(experiment)), self.start)
            found.append(Descents(candidates, self.residual, self.linear))
        return found

    def by_least_squares(self, rng: np.random.Generator) -> Pool:
        found: list[tuple[Floats, Floats]] = []
        for k, group in enumerate(self._groups):
            given = np.array([self.first, *(points[0] for points, _ in found[-_LENDERS:])])
            # Of many groups, most are like those before them.
            if k < _SEARCHED or not group.follows(given[1:], self._groups[:_SEARCHED]):
                group.search(rng, given)
            found.append(group.best())
        points, costs = map(np.array, zip(*found, strict=True))
        descents = sum(len(group.ends) for group in self._groups)
        return Pool(points, points.copy(), costs, descents, [(points[0], costs[0])])

    def by_real_cost(self, rng: np.random.Generator, pool: Pool, method: Method | None) -> Pool:
        if self.fit.model.loss.is_squares:
            return pool
        found = [group.under_loss() for group in self._groups]
        points, costs = (np.array(part)[:, None] for part in zip(*found, strict=True))
        return replace(pool, points=points, starts=points.copy(), costs=costs, met=[])
