"""What is known of how good the best point can be. Costs are those that the solver minimises."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from ..arrays import Floats

SHARE = 1e-6  # of a cost, by which no point is better than a proven one
FLOOR = 1e-9  # the most that this margin is raised to for a cost near 0


@dataclass(frozen=True)
class Certificate:
    bound: float = -np.inf  # no feasible point has a lower cost
    is_proof: bool = False  # that the cost at hand is within the margin of it
    method: Literal["convexity", "intervals"] | None = None  # None if nothing was tried
    is_out_of_work: bool = False  # whether a larger budget might do more
    better: tuple[Floats, float] | None = None  # a point that came to light, and its cost
    is_asked: bool = False  # whether it had the larger budget already


def by_convexity(cost: float, noise: float) -> Certificate | None:
    """For a confirmed local minimum of a convex problem, unless rounding could hide a slope."""
    margin = max(SHARE * abs(cost), FLOOR)
    bound = cost - max(margin / 2, noise)
    return Certificate(bound, True, "convexity") if noise <= margin else None
