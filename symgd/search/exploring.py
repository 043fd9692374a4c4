"""Choose the search that suits a problem."""

from dataclasses import replace

import numpy as np

from ..arrays import Floats
from ..compile.compiled import Compiled
from ..compile.fit import Fit
from ..solve.loop import Method
from ..symbolic.predictor import predicted_in
from .fits import FitSearch
from .functions import Scatter, function_multistart
from .multistart import Pool, search


def explore(
    compiled: Compiled,
    start: Floats,
    seed: int,
    method: Method | None = None,
    briefly: bool = False,
) -> Pool:
    """Good points for each group. The start is NaN where none was given."""
    rng = np.random.default_rng(seed)
    if not isinstance(compiled, Fit):
        sizes = compiled.typed_sizes
        # A number is a position where it is subtracted, and a scale's inverse where it multiplies.
        scatter = Scatter(compiled.bounds, start, np.append(sizes, 1 / sizes))
        multistart = function_multistart(compiled.nlp, scatter, method)
        multistart = replace(multistart, most_rounds=1) if briefly else multistart
        pool = search(multistart, compiled.default_start(start)[None, None], rng)
        pool.has_start = not np.isnan(start).all()
        return pool
    if compiled.nlp.convex:  # there is one valley, so any start will do
        seeds = np.tile(compiled.bounds.clip(np.nan_to_num(start)), (compiled.groups, 1, 1))
        return Pool(seeds, seeds, np.zeros((compiled.groups, 1)))
    if compiled.model.each[0].distribution:
        from .distributions import DistributionSearch

        return DistributionSearch(compiled, start, explore).run(rng, method)
    return _search_for(compiled, start).run(rng, method)


def _search_for(fit: Fit, start: Floats) -> FitSearch:
    """A kind of model that knows more of its starts has a subclass, imported on first use."""
    predicted = predicted_in([fit.signal])
    if predicted:
        from .dynamics.trajectories import TrajectorySearch
        from .implicit_fits import ImplicitSearch

        if TrajectorySearch.suits(fit):
            return TrajectorySearch(fit, start)
        if ImplicitSearch.suits(fit):
            return ImplicitSearch(fit, start)
    if fit.problem.written.holds_complex:
        from .complex_fits import ComplexSearch

        return ComplexSearch(fit, start)
    if predicted:
        from .racing import RacedSearch

        return RacedSearch(fit, start)
    return FitSearch(fit, start)
