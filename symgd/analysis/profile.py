"""Confidence intervals by profile: move one parameter, refit the others, and watch the cost."""

from dataclasses import replace

import numpy as np

from ..arrays import Floats
from ..errors import InputError
from ..search.functions import descend_batch
from ..solve.objective import Box, Order
from .uncertainty import Uncertainty

_ROUNDS = 90
_ENDLESS = 1e8  # standard errors, beyond which an interval counts as open


def profile_intervals(uncertainty: Uncertainty, level: float) -> Floats:
    """The (low, high) of each parameter. Both ends of all of them are sought as one batch."""
    fit, centre = uncertainty.fit, uncertainty.point
    loss, size = fit.model.loss, len(centre)
    if not loss.is_proper or uncertainty.pooled:
        raise InputError(
            "Profile intervals need the squares, poisson or logistic loss or a distribution, and "
            "no shared parameters. Use the intervals from the standard errors."
        )
    nlp = fit.nlp
    lowest = nlp.objective(centre[None], Order.COST).cost[0]

    place, side = np.repeat(np.arange(size), 2), np.tile([-1.0, 1.0], size)
    goal = uncertainty.quantile(level, np.eye(size))[place]
    per_cost = fit.source.rows * (1 if loss.is_squares else 2) / uncertainty.variances[place]
    room = abs(np.where(side < 0, fit.bounds.low[place], fit.bounds.high[place]) - centre[place])
    unit = np.where(
        np.isnan(uncertainty.errors), 1e-3 * fit.bounds.size(centre), uncertainty.errors
    )[place]
    # Distances known to lie inside and outside the interval, and their scores in standard errors.
    inside, inner = np.zeros((2, 2 * size))
    outside, outer = np.full((2, 2 * size), np.inf)
    distance, points = np.minimum(goal * unit, room), np.tile(centre, (2 * size, 1))
    going = np.flatnonzero((distance > 0) & np.isfinite(per_cost))
    for round_ in range(_ROUNDS):
        if not len(going):
            break
        low, high = (np.tile(end, (len(going), 1)) for end in (fit.bounds.low, fit.bounds.high))
        pinned = np.arange(len(going)), place[going]
        low[pinned] = high[pinned] = (centre[place] + side * distance)[going]
        ends, costs = descend_batch(
            replace(nlp, box=Box(low, high)), points[going], None, 200, warm=True
        )
        score = np.nan_to_num(
            np.sqrt(np.maximum(costs - lowest, 0.0) * per_cost[going]), nan=np.inf
        )
        short = score < goal[going]
        within, beyond = going[short], going[~short]
        inside[within], inner[within], points[within] = distance[within], score[short], ends[short]
        outside[beyond], outer[beyond] = distance[beyond], score[~short]
        outside[inside >= outside] = np.inf
        open_ended = (inside >= room) | (inside > _ENDLESS * unit)
        distance[open_ended] = room[open_ended]
        going = going[
            (abs(score - goal[going]) > 1e-6)
            & ~open_ended[going]
            & (outside - inside > 1e-9 * inside)[going]
        ]
        share = np.where(
            (outer < 3 * goal) & (round_ % 4 < 3), (goal - inner) / (outer - inner), 0.5
        )
        onward = np.minimum(inside * np.clip(1.02 * goal / inner, 1.1 ** (round_ + 1), 4.0), room)
        distance[going] = np.where(
            np.isfinite(outside), inside + share * (outside - inside), onward
        )[going]
        # A start may have had no value only since the others were behind, so try it from nearer.
        again = np.intersect1d(going, within[np.isinf(outer[within]) & (outside[within] < np.inf)])
        distance[again] = outside[again]
    ends = centre[place] + side * distance
    return (ends if np.isfinite(uncertainty.variance) else ends * np.nan).reshape(size, 2)
