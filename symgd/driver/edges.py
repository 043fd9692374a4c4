"""Minima on the edge of a formula's domain, as for sqrt(x - y), or on the closed side of a jump.

No step can slide along such an edge, since half of them have no value. So the argument that ends
there is held at 0 by an equality constraint, which leaves a smooth problem.
"""

from dataclasses import replace

import numpy as np

from ..arrays import Floats
from ..diagnose.solution import Solution, is_lower
from ..diagnose.verdict import Cause, Diagnosis, indices
from ..solve.local import LocalRun, run_local
from ..solve.loop import Limits, Stop
from ..solve.nlp import NLP
from ..solve.objective import Evaluation, Order
from ..solve.optimality import check_optimality
from ..solve.tolerances import CLEAR, DUST, EPS, HALF_DIGITS, RESOLVED, SIGNIFICANT
from .attempt import attempt, iteration_budget
from .smoothing import uneven_step

_WITHIN = (1e-7, 1e-5, 1e-3)  # of the size: how near an edge a run may have stopped
_ASIDE = np.array([1e-2, 1, 1e2])  # steps off an edge, in units of what the cost can resolve
_BARRIERS = np.geomspace(0.1, 1e-11, 9)
_TELLING = slice(2, 4)  # of those: faint, yet with digits left in their curvature
_LAST_PLACES = np.array([1, 2, 4, 16, 256])


def follow_edges(nlp: NLP, last: Solution, limits: Limits) -> Solution | None:
    """A run that meets a steep edge stops a little short of it, so look ever further."""
    for share in _WITHIN:
        held = nlp.on_edges and nlp.on_edges(
            last.point, uneven_step(last.point, last.typical_scale, share)
        )
        if held is not None:
            return _along(nlp, replace(held, box=nlp.box), last, limits)
    return None


def by_way_of_barrier(nlp: NLP, start: Floats, limits: Limits) -> Solution | None:
    """Where every row sets an edge, a barrier that fades finds those that hold the optimum."""
    if nlp.barrier is None:
        return None
    run: LocalRun | None = None
    ends = []
    for weight in _BARRIERS:
        inside = nlp.barrier(weight)
        method, budget = (
            replace(inside.method, near=weight**2 * 1e-3),
            iteration_budget(nlp, limits, run),
        )
        run = run_local(inside, run.point if run else start, method, budget, run, warm=True)
        if run.stop not in (Stop.SETTLED, Stop.STUCK):
            return None
        ends.append(run.point)
    assert run is not None
    run = replace(run, path=run.path.revalued(nlp.objective)).moved_to(nlp, run.point)
    near = Solution.of_run(run, Diagnosis(Cause.NOT_STATIONARY))
    if nlp.on_edges is None and (shown := _by_barriers(nlp, ends)):
        return replace(near, diagnosis=shown)
    found = follow_edges(nlp, near, limits)
    if found and found.verdict.success:
        return found
    return attempt(nlp, run.point, limits, run, warm=True)


def _by_barriers(nlp: NLP, ends: list[Floats]) -> Diagnosis | None:
    """Where no edge can be held, the minima of the barriers give the verdict, if they converge.

    A variable that only the barrier places has more room as that fades, and the others have not.
    """
    assert nlp.barrier is not None
    rooms, size = [], nlp.box.size(ends[-1])
    for weight, point in [*zip(_BARRIERS, ends, strict=True)][_TELLING]:
        found = check_optimality(nlp.barrier(weight), point[None], size)
        values, directions = found.model.values[0], found.model.directions[0]
        if not ((values > 0).all() and found.model.reduction[0] < weight**2):
            return None
        rooms.append((1 / values) @ directions**2)
    if not (abs(ends[-1] - ends[-2]) <= RESOLVED * size).all():
        return None
    loose = indices(rooms[1] > 4 * rooms[0])
    return Diagnosis(Cause.FLAT, loose) if loose else Diagnosis(Cause.EDGE)


def confirm_attained(nlp: NLP, last: Solution, limits: Limits) -> Solution | None:
    """On the open side of a jump, as in where(x > 0, x, 1), the least value is never reached."""
    step = uneven_step(last.point, last.typical_scale, _WITHIN[0])
    held = nlp.on_edges(last.point, step) if nlp.on_edges and not nlp.fit else None
    if held is None:
        return None
    on_edge = held.objective(last.point[None], Order.COST).cost[0]
    beside = nlp.objective(nlp.box.clip(last.point + [[1], [-1]] * step), Order.COST).cost
    if not on_edge - last.cost > CLEAR * (
        np.fmin.reduce(abs(beside - last.cost)) + last.end.noise[0]
    ):
        return None
    return replace(last, diagnosis=Diagnosis(Cause.UNATTAINED))


def _along(nlp: NLP, held: NLP, last: Solution, limits: Limits) -> Solution | None:
    along = attempt(held, last.point, limits, last, warm=True)
    if not (along.feasible and np.isfinite(along.cost)):
        return None
    own = 0 if last.multipliers is None else last.multipliers.shape[1]
    normals = _normals(held, along, own)
    point = _in_domain(nlp, along, normals)
    multipliers = along.multipliers[:, :own] if own and along.multipliers is not None else None
    landed = replace(along.moved_to(nlp, point), box=nlp.box, multipliers=multipliers)
    landed = replace(landed, path=landed.path.revalued(nlp.objective))
    if not np.isfinite(landed.cost) or is_lower(last, landed):
        return None
    # Off an edge, on either side, the formula must be higher or have no value.
    aside = _ASIDE * (np.sqrt(nlp.precision) if nlp.inexact else HALF_DIGITS)
    steps = np.multiply.outer(np.append(aside, -aside), normals).reshape(-1, len(point))
    beside = nlp.evaluate(nlp.box.clip(point + steps), Order.GRADIENT)
    noise = beside.noise + along.end.noise[0]
    highest = _allowed_costs(beside) + SIGNIFICANT * np.nan_to_num(noise)
    if highest.min() < min(along.cost, landed.cost):
        return attempt(nlp, beside.point[highest.argmin()], limits, landed, warm=True)
    if along.verdict.success:
        return replace(landed, diagnosis=along.diagnosis.lying_on(Cause.EDGE))
    if ((point == 0) & (along.point != 0)).any():  # it may have reached a second edge
        return replace(landed, diagnosis=Diagnosis(Cause.NOT_STATIONARY))
    return landed


def _allowed_costs(found: Evaluation) -> Floats:
    """Infinite outside the domain and the constraints."""
    feasible = True if found.constraints is None else found.constraints.feasible
    return np.where(feasible & ~np.isnan(found.cost), found.cost, np.inf)


def _normals(held: NLP, along: Solution, own: int) -> Floats:
    """For each edge, a step of the variables' size that leaves it, and keeps to all the others."""
    found = held.evaluate(along.point[None], Order.GRADIENT).constraints
    size = np.maximum(abs(along.point), HALF_DIGITS**0.5 * along.typical_scale)
    rows = np.flatnonzero(found.active[0] | found.sparsity.equal)
    free = ~along.box.touches(along.point)
    inverse = np.linalg.pinv(found.dense()[0, rows] * size * free).T[rows >= own]
    largest = abs(inverse).max(axis=1, keepdims=True)
    return inverse / np.where(largest > 0, largest, 1.0) * size


def _in_domain(nlp: NLP, along: Solution, normals: Floats) -> Floats:
    """Rounding may leave the point just outside. The lowest of its neighbours stands in for it."""
    point = along.point
    swept = np.where(abs(point) < DUST * along.typical_scale, 0.0, point)
    outward = np.vstack([normals, normals.sum(axis=0)])
    steps = np.multiply.outer(EPS * np.append(_LAST_PLACES, -_LAST_PLACES) / 2, outward)
    points = nlp.box.clip(np.vstack([swept, point, point + steps.reshape(-1, len(point))]))
    costs = _allowed_costs(nlp.evaluate(points, Order.GRADIENT))
    return points[(costs <= costs.min() + along.end.noise[0]).argmax()]
