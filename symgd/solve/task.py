"""A problem as the solvers see it: an objective, and what is known of its structure."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from .constraints import Constraints
from .curvature import EPS
from .methods import LEVENBERG_MARQUARDT, NEWTON
from .objective import Array, Box, Objective
from .trust_region import TrustRegion


@dataclass(frozen=True)
class Task:
    objective: Objective
    box: Box
    constraints: Constraints | None = None
    # With corners, such as abs and max: the variables that reach them, and a smooth stand-in
    # whose corners are as wide as a given step from a given point.
    corner_variables: frozenset[int] = frozenset()
    smoothed: Callable[[Array, Array], Task] | None = None
    sharp: Objective | None = None  # for such a stand-in, the objective that it stands for
    penalised: bool = False  # whether the objective is an augmented Lagrangian

    is_fit: bool = False  # whether the objective has Gauss-Newton curvature
    linear: Array = field(default_factory=lambda: np.zeros(0, int))  # exact by least squares
    convex: bool = False
    dear: bool = False  # whether every evaluation counts
    near: float = EPS  # the share of its cost within which Newton steps can finish a fit
    sample: Task | None = None  # the same fit on far fewer rows
    bend: Callable[[Array, Array | None], Array] | None = None  # what Gauss-Newton leaves out
    centred: Callable[[], Objective | None] | None = (
        None  # on columns moved near zero, if any are far
    )
    precise: Callable[[], Objective] | None = None  # the objective in extended precision

    @property
    def quadratic(self) -> bool:
        return len(self.linear) == len(self.box.low)

    @property
    def cornered(self) -> bool:
        return self.smoothed is not None

    @cached_property
    def method(self) -> TrustRegion:
        if not self.is_fit:
            return replace(NEWTON, bold=True)
        return replace(LEVENBERG_MARQUARDT, radius=1e100 if self.quadratic else 1.0)

    @cached_property
    def approach(self) -> TrustRegion:
        """For a fit, the method that stops where Newton steps can take over."""
        return replace(self.method, near=self.near)

    def __reduce__(self) -> tuple:
        return Task, (
            None,
            self.box,
        )  # compiled code does not pickle, and a finished run needs none

    def under(self, lagrangian: Objective) -> Task:
        """The task without constraints whose minimum is this one's."""
        return Task(
            lagrangian, self.box, None, self.corner_variables, sharp=self.sharp, penalised=True
        )
