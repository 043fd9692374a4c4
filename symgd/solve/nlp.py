"""A nonlinear programme: an objective, bounds, constraints, and what is known of their form."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from ..arrays import Floats, Indices, Mask
from .constraints import Linearization
from .methods import LEVENBERG_MARQUARDT, NEWTON
from .methods.trust_region import TrustRegion
from .objective import Box, Evaluation, Objective, Order
from .tolerances import EPS, INEXACT

Constraints = Callable[[Floats, Order], Linearization]


@dataclass(frozen=True)
class Residuals:
    """What the mean loss of a model offers, beyond an objective with Gauss-Newton curvature."""

    linear: Indices = field(default_factory=lambda: np.zeros(0, int))  # exact by least squares
    near: float = EPS  # the share of its cost within which Newton steps can finish it
    # The term of the Hessian that Gauss-Newton leaves out, at points of some groups.
    second_order: Callable[[Floats, Indices | None], Floats] | None = None
    centred: Callable[[], Objective | None] = lambda: None  # on far columns moved near zero
    telling: bool = True  # false for a typed likelihood, whose curvature may all be in its model
    precise: Callable[[], Objective] | None = None  # in extended precision
    # Its Gauss-Newton curvature is the outer product of the scores. That is flat wherever a formula
    # is redundant, but far out or on few rows it is no guide, so steps take the exact Hessian.
    by_scores: bool = False


@dataclass(frozen=True)
class Kinks:
    """Where a formula is not smooth, as at those of abs and max."""

    variables: frozenset[int] = frozenset()  # those that can reach one
    # For a point and a step from it, the problem with each kink rounded off over that step.
    smoothed: Callable[[Floats, Floats], NLP] | None = None
    unsmoothed: Objective | None = None  # the way back from such a problem


@dataclass(frozen=True)
class NLP:
    objective: Objective
    box: Box
    constraints: Constraints | None = None
    convex: bool = False  # every local minimum is global
    quadratic: bool = False  # also, the cost is at most quadratic and the constraints are linear
    fit: Residuals | None = None
    kinks: Kinks = Kinks()
    # For a point and a step from it, the problem held on the edges of the formula's domain, and
    # on the jumps, that lie within that step. They are its last constraints.
    on_edges: Callable[[Floats, Floats], NLP | None] | None = None
    expensive: bool = False  # whether every evaluation counts
    sample: NLP | None = None  # the same fit on far fewer rows
    arrays: tuple[slice, ...] = ()  # runs of variables that are one array, and so of one kind
    # For points of some groups, the parameters of a mixture's components that hold too few rows.
    collapsed: Callable[[Floats, Indices | None], Mask] | None = None
    # Where each row sets an edge to the domain, the problem with a barrier of this weight on them.
    barrier: Callable[[float], NLP] | None = None
    precision: float = EPS  # of a model's values, as a share of their size

    @property
    def inexact(self) -> bool:
        return self.precision > INEXACT

    @property
    def nonsmooth(self) -> bool:
        return self.kinks.smoothed is not None

    @property
    def by_gauss_newton(self) -> bool:
        """Whether that curvature can be trusted to show which directions are flat."""
        return self.fit is not None and self.fit.telling and self.constraints is None

    @cached_property
    def method(self) -> TrustRegion:
        """The default. Under constraints, it gives the interior-point method its curvature."""
        # Second derivatives of a numerical solution are slow, and have fewer digits still.
        is_tied = self.inexact and self.fit is None and self.constraints is None
        if not (self.by_gauss_newton or is_tied):
            return replace(NEWTON, use_negative_curvature=True)
        return replace(LEVENBERG_MARQUARDT, radius=1e100 if self.quadratic else 1.0)

    @cached_property
    def approach(self) -> TrustRegion:
        """The same, but for a fit it stops where Newton steps can take over."""
        if self.fit is None or self.constraints is not None:
            return self.method
        order = Order.HESSIAN if self.fit.by_scores else Order.GAUSS_NEWTON
        return replace(self.method, order=order, near=self.fit.near)

    def is_spurious(self, points: Floats, groups: Indices | None = None) -> Mask:
        """Whether each point is no answer, however low its cost."""
        if self.collapsed is None:
            return np.zeros(len(points), bool)
        return self.collapsed(points, groups).any(axis=1)

    def evaluate(self, points: Floats, order: Order, groups: Indices | None = None) -> Evaluation:
        """With the constraints. Where one of those has no value, the cost has none."""
        here = self.objective(points, order, groups)
        if self.constraints is not None:
            here.constraints = self.constraints(points, order)
            defined = np.isfinite(here.constraints.values).all(axis=1)
            here.cost = np.where(defined, here.cost, np.nan)
        return here
