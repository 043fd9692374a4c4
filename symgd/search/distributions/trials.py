"""The objective of a search, most of whose trials are wild and deserve little work."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ...arrays import Floats, Indices
from ...compile.fit import Fit
from ...compile.kernel import KernelChoice
from ...solve.objective import Objective, Order
from ...symbolic.overflow import at_risk
from ...symbolic.predictor import predicted_in
from ...symbolic.tree import Plus, substitute
from .drawing import Draws
from .rough import roughly


@dataclass
class _Hasty(KernelChoice):
    """A trial that leaves the domain gets no second look, once any has stayed within it."""

    has_worked: bool = False

    def run[Totals: Sequence[Any]](self, evaluate: Callable[[bool], Totals]) -> Totals:
        if self.careful:
            return evaluate(True)
        first = evaluate(False)
        defined = np.isfinite(first[0])
        self.has_worked |= bool(defined.any())
        parts = (part for part in first if part is not None)
        if self.has_worked and all(np.isfinite(part[defined]).all() for part in parts):
            return first
        return super().run(lambda careful: evaluate(True) if careful else first)


def trial_objective(fit: Fit, each: Sequence[Draws]) -> Objective:
    signal = fit.signal
    for draws in each:
        stated = draws.distribution
        if stated.typed_densities:
            own = predicted_in([fit.row(arg) for c in stated.components for arg in c.args])
            totals = [n for n in predicted_in([fit.row(stated.log_likelihood)]) if n not in own]
            values, support = draws.values, stated.support
            signal = substitute(signal, {n: roughly(n, values, support) for n in totals})
    rows = fit.rows(signal, fit.loss, fit.model.loss.weight(fit.loss))
    # Where factors may overflow, a quick value that is undefined may only be in doubt.
    components = (c for draws in each for c in draws.distribution.components)
    written = (c.log_density if c.name == "typed" else Plus(*c.args) for c in components)
    in_doubt = any(at_risk(fit.row(expr)) for expr in written)
    return fit.metered(rows if in_doubt else replace(rows, choice=_Hasty()))


def true_costs(fit: Fit, each: Sequence[Draws], points: Floats, groups: Indices) -> Floats:
    """A spike between the nodes of a rough rule would pass for a better fit than any."""
    hopeless = np.any([draws.are_hopeless(points, groups) for draws in each], axis=0)
    return fit.nlp.objective(np.where(hopeless[:, None], np.nan, points), Order.COST, groups).cost
