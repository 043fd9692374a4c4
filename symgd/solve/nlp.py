"""A problem as the solvers see it: an objective, and what is known of its structure."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from ..arrays import Floats, Indices
from .constraints import Constraints
from .methods import LEVENBERG_MARQUARDT, NEWTON
from .methods.trust_region import TrustRegion
from .objective import Box, Objective
from .tolerances import EPS


@dataclass(frozen=True)
class NLP:
    objective: Objective
    box: Box
    constraints: Constraints | None = None
    # With corners, such as abs and max: the variables that reach them, and a smooth stand-in
    # whose corners are as wide as a given step from a given point.
    corner_variables: frozenset[int] = frozenset()
    smoothed: Callable[[Floats, Floats], NLP] | None = None
    sharp: Objective | None = None  # for such a stand-in, the objective that it stands for
    penalised: bool = False  # whether the objective is an augmented Lagrangian

    is_fit: bool = False  # whether the objective has Gauss-Newton curvature
    linear: Indices = field(default_factory=lambda: np.zeros(0, int))  # exact by least squares
    convex: bool = False
    expensive: bool = False  # whether every evaluation counts
    near: float = EPS  # the share of its cost within which Newton steps can finish a fit
    sample: NLP | None = None  # the same fit on far fewer rows
    bend: Callable[[Floats, Floats | None], Floats] | None = None  # what Gauss-Newton leaves out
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
            return replace(NEWTON, use_negative_curvature=True)
        return replace(LEVENBERG_MARQUARDT, radius=1e100 if self.quadratic else 1.0)

    @cached_property
    def approach(self) -> TrustRegion:
        """For a fit, the method that stops where Newton steps can take over."""
        return replace(self.method, near=self.near)

    def __reduce__(self) -> tuple:
        return NLP, (
            None,
            self.box,
        )  # compiled code does not pickle, and a finished run needs none

    def under(self, lagrangian: Objective) -> NLP:
        """The nlp without constraints whose minimum is this one's."""
        return NLP(
            lagrangian, self.box, None, self.corner_variables, sharp=self.sharp, penalised=True
        )
