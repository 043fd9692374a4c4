"""Long fixed-rate runs, taken in plain floats for as long as nothing happens.

A turn of the loop costs tens of microseconds, and a compiled step on a few floats a fraction of
one. So steps are taken in bulk, the loop's own tests are applied to all of them at once, and the
loop takes over just before the first that would stop it.
"""

from collections.abc import Callable
from itertools import accumulate, chain

import numpy as np

from ...arrays import Floats
from ..loop import Limits, State, runaway_limits
from ..objective import Box, Evaluation, Objective
from ..path import Trace
from .fixed_rate import FixedRate

# From (variables, then each memory of the rule) and (the step's number, its rate), to the former
# after that step.
Stepper = Callable[[tuple[float, ...], tuple[int, float]], tuple[float, ...]]


def run_fused_steps(
    objective: Objective,
    start: Floats,
    method: FixedRate,
    stepper: Stepper,
    box: Box,
    limits: Limits,
    trace: Trace,
) -> tuple[Evaluation, tuple[int, State]]:
    """The point, the count of steps and the state from which the loop goes on."""
    size, names = start.shape[1], method.rule.memory
    first = objective(start, method.order)
    state, far = method.begin(first, box), runaway_limits(first)
    latest, taken, stride = np.append(start, np.zeros(size * len(names))), 0, 64
    length = np.nan  # of the step that led to the latest point
    while taken < limits.max_steps:
        counts = range(taken + 1, min(taken + stride, limits.max_steps) + 1)
        state["count"] = np.arange(counts.start, counts.stop, dtype=float)[:, None]
        rates = method.rates_at(state["count"])[:, 0]
        turns = zip(counts, rates.tolist(), strict=True)
        states = accumulate(turns, stepper, initial=tuple(latest.tolist()))
        try:
            flat = np.fromiter(chain.from_iterable(states), float, (len(counts) + 1) * len(latest))
        except ArithmeticError, ValueError, TypeError:  # floats raise where arrays give NaN
            break
        table = flat.reshape(-1, len(latest))
        points = np.asfortranarray(table[:, :size])
        here, steps = objective(points[:-1], method.order), np.arange(taken, counts[-1])
        here.step_length = np.append(length, rates[:-1])
        events = method.halts(here, points[1:], state) + limits.reached(here, steps, box, far)
        eventful = np.flatnonzero((events > 0) | ~np.isfinite(here.cost))
        quiet = max(eventful[0] - 1, 0) if len(eventful) else len(steps)
        trace.record(np.zeros_like(steps), steps, here, steps < taken + quiet)
        length = rates[quiet - 1] if quiet else length
        latest, taken, stride = table[quiet], taken + quiet, min(4 * stride, 16_384)
        if len(eventful):
            break
    point, *memory = latest.reshape(-1, 1, size)
    state.update(zip(names, memory, strict=True), count=np.full((1, 1), float(taken)))
    here = objective(box.clip(point), method.order)
    here.step_length = np.array([length])
    return here, (taken, state)
