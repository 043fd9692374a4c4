"""The local optima of a problem that has no best point, and the bounds that would select each."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
from sympy import Expr

from ..arrays import Floats
from ..compile.compiled import Compiled
from ..errors import InputError
from ..exact.critical.exercise import Exercise
from ..exact.critical.finding import Answer
from ..exact.critical.kinds import Kind
from ..exact.solving.enclosure import Root
from ..run.options import Options
from ..run.selecting import is_near, selecting_box
from ..solve.objective import Box, Order
from .points import number

_WORK = 7000  # a few tenths of a second, and too little for a search by intervals
_MOST, _SELECTED = 12, 3  # optima that are listed, and those of them that get bounds
_MOST_VARIABLES = 20


@dataclass(frozen=True)
class LocalOptimum:
    params: dict[str, Any]
    cost: float
    exact: dict[str, Expr] | None
    # To add to the problem's own. A run with them was seen to end here. None if none was found.
    bounds: dict[str, tuple[float | None, float | None]] | None


def local_optima(
    compiled: Compiled, options: Options, end: Floats, met: list[tuple[Floats, float]]
) -> list[LocalOptimum]:
    """The best first. `met` are the minima of a search, for what is not known exactly."""
    if compiled.layout.size > _MOST_VARIABLES:
        return []
    found, is_all = _exactly(compiled, options)
    for point, _ in () if is_all else met:
        if not any(is_near(point, known) for known, _ in found):
            found.append((point, None))
    if not found:
        return []
    costs = compiled.nlp.objective(np.array([point for point, _ in found]), Order.COST).cost
    order = sorted(range(len(found)), key=lambda k: (costs[k], abs(found[k][0]).sum()))
    if len(order) > _MOST:  # of a staircase, the steps near the origin
        order = [
            k for k in order if k in sorted(order, key=lambda j: abs(found[j][0]).sum())[:_MOST]
        ]
    optima = []
    for rank, k in enumerate(order):
        point, exact = found[k]
        is_tried = rank < _SELECTED and compiled.layout.all_single
        box = selecting_box(compiled, options, point, end) if is_tried else None
        bounds = None if box is None else dict(_added(compiled, box))
        cost = compiled.sign * float(costs[k]) + 0.0
        optima.append(LocalOptimum(compiled.variables.named(point), cost, exact, bounds))
    return optima


def _exactly(
    compiled: Compiled, options: Options
) -> tuple[list[tuple[Floats, dict[str, Expr] | None]], bool]:
    """The optima among the critical points, and whether there can be no other."""
    wanted = Kind.MINIMUM if compiled.sign > 0 else Kind.MAXIMUM
    with suppress(InputError):
        exercise = Exercise.of(compiled.problem, options.bounds, options.fixed)
        answer = Answer(exercise, _WORK)
        spots = [*answer.representatives, *answer.singular.each]
        places = [s.locus.place for s in spots if s.test.kind is wanted and s.locus.is_point]
        found = [
            (
                np.array(list(map(number, place.values()))),
                None
                if any(v.has(Root) for v in place.values())
                else {x.name: v for x, v in place.items()},
            )
            for place in places
        ]
        is_decided = all(spot.test.kind is not Kind.UNDECIDED for spot in spots)
        is_free = not exercise.bounds and not exercise.inequalities
        return found, is_decided and is_free and answer.stationary.complete
    return [], False


def _added(compiled: Compiled, box: Box) -> Iterator[tuple[str, tuple[Any, Any]]]:
    for k, name in enumerate(compiled.layout.labels):
        ends = box.low[k], box.high[k]
        if ends != (compiled.box.low[k], compiled.box.high[k]):
            low, high = (float(end) if np.isfinite(end) else None for end in ends)
            yield name, (low, high)
