"""A verdict for each group of a shared fit, so that a group with no best fit spoils no other."""

from dataclasses import replace

import numpy as np

from ..compile.fit import Fit
from ..diagnose.solution import Solution
from ..diagnose.verdict import OPTIMUM, Cause, Verdict, indices
from ..driver.driver import solve_local
from ..search.best import Outcome
from ..solve.loop import Limits
from ..solve.objective import Order
from ..solve.path import Path
from .groups import solve_groups
from .shared import Ties, tied


def by_group(fit: Fit, ties: Ties, joint: Solution, limits: Limits) -> list[Solution]:
    troubled: dict[int, Solution] = {}
    if not joint.verdict.success and joint.steps < limits.max_steps:
        joint, troubled = _without_troubled(fit, ties, joint, limits) or (joint, {})
    ends = fit.nlp.objective(joint.point[ties.places], Order.GRADIENT, np.arange(fit.groups))
    solutions = []
    for k, places in enumerate(ties.places):
        affected = indices(np.isin(places, joint.diagnosis.affected))
        diagnosis = replace(joint.diagnosis, affected=affected or indices(ties.shared))
        if k in troubled:
            diagnosis = troubled[k].diagnosis
        elif joint.verdict is Verdict.NOT_UNIQUE and not affected:
            diagnosis = OPTIMUM
        elif joint.verdict is Verdict.OPTIMUM:
            diagnosis = joint.diagnosis
        path = Path.through(joint.path.steps[-1:], ends[[k]])
        solutions.append(Solution(path, joint.stop, ends[[k]], fit.box, diagnosis=diagnosis))
    return solutions


def _without_troubled(
    fit: Fit, ties: Ties, joint: Solution, limits: Limits
) -> tuple[Solution, dict[int, Solution]] | None:
    """The whole with those groups held that run away or lie on an edge, and their own ends."""
    points, limits = joint.point[ties.places], replace(limits, journal=None)
    each = replace(fit.nlp, box=fit.box.holding(points[0], ties.shared))

    def alone(group: int) -> Outcome:
        return Outcome(
            solve_local(replace(fit.group(group).nlp, box=each.box), points[group], limits)
        )

    found = solve_groups(each, points, alone, limits)
    outcomes = dict(enumerate(found)) if isinstance(found, list) else found.apart
    ends = {k: outcome.solution for k, outcome in outcomes.items()}
    troubled = {
        k: end for k, end in ends.items() if end.cause is Cause.EDGE or not end.verdict.success
    }
    is_troubled = np.isin(np.arange(fit.groups), list(troubled))
    if is_troubled.all() or not troubled:
        return None
    for k, end in troubled.items():
        points[k] = end.point
    start, held = ties.joined(points), np.zeros(len(joint.point), bool)
    held[ties.places[is_troubled][:, ~ties.shared]] = True

    def solved(ties: Ties) -> Solution:
        nlp = tied(fit, ties)
        return solve_local(replace(nlp, box=nlp.box.holding(start, held)), start, limits)

    # Holding them could also pin a shared parameter, so the others must settle it on their own.
    others, whole = solved(replace(ties, sizes=ties.sizes * ~is_troubled)), solved(ties)
    if not (others.verdict.success and whole.verdict.success):
        return None
    return replace(whole, path=joint.path.then(whole.path)), troubled
