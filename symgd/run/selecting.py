"""Bounds under which a run that was unbounded ends at a given local optimum instead."""

import math
from dataclasses import replace

import numpy as np

from ..arrays import Floats
from ..compile.compiled import Compiled
from ..compile.meter import Meter
from ..solve.objective import Box, Order
from ..solve.tolerances import RESOLVED, ROUGH_COST
from .options import Options
from .plans import plan_for
from .running import run

_MOST_BOUNDS, _MOST_RUNS = 16, 4
_SAMPLES = 2000


def selecting_box(compiled: Compiled, options: Options, optimum: Floats, end: Floats) -> Box | None:
    """Each better point that turns up is cut off, until a whole run ends at the optimum.

    `end` is where the unbounded run ended.
    """
    start = options.start if options.method == ("auto",) else {}
    options = Options(start=start, seed=options.seed)
    box, rival, runs = compiled.box, end, 0
    for _ in range(_MOST_BOUNDS):
        box = _cutting(box, optimum, rival, bool(compiled.problem.constraints))
        trial = replace(compiled, box=box, meter=Meter())
        if (sampled := _sampled_rival(trial, optimum)) is not None:
            rival = sampled
            continue
        solution = run(trial, plan_for("auto", trial, options), options)[0].solution
        rival, runs = solution.point, runs + 1
        if is_near(rival, optimum):
            return box if solution.verdict.success else None
        if runs == _MOST_RUNS:
            break
    return None


def is_near(point: Floats, optimum: Floats) -> bool:
    return bool((abs(point - optimum) <= RESOLVED * _scale(optimum)).all())


def _scale(optimum: Floats) -> Floats:
    return np.where(abs(optimum) > 1e-6 * abs(optimum).max(), abs(optimum), 1.0)


def _cutting(box: Box, optimum: Floats, rival: Floats, is_thorough: bool) -> Box:
    """With one more bound, between the two. That is 0 if it can be, and else a round number.

    Where each further rival would cost a run, every variable of the wrong sign is bounded.
    """
    distances = np.nan_to_num(abs(rival - optimum) / _scale(optimum))
    crosses = (rival * np.sign(optimum) < 0) & (abs(optimum) == _scale(optimum))
    k = int(np.argmax(np.where(crosses, distances, -1) if crosses.any() else distances))
    side = 1 if rival[k] > optimum[k] else -1
    reach = min(distances[k] / 2, 1.0) * _scale(optimum)[k]
    places = -math.floor(math.log10(reach)) if reach else 0
    end = 0.0 if crosses[k] else round(float(optimum[k] + side * reach), places) + 0.0
    low, high = box.low.copy(), box.high.copy()
    (high if side > 0 else low)[k] = end
    if is_thorough:
        low[crosses & (optimum > 0)] = high[crosses & (optimum < 0)] = 0.0
    return Box.of(np.maximum(low, box.low), np.minimum(high, box.high))


def _sampled_rival(compiled: Compiled, optimum: Floats) -> Floats | None:
    """A point that is as good. It spares a run, but knows nothing of constraints."""
    if compiled.problem.constraints:
        return None
    random, shape = np.random.default_rng(0), (_SAMPLES, len(optimum))
    steps = random.choice([-1, 0, 1], shape) * 10 ** random.uniform(-1.5, 3, shape)
    points = compiled.box.clip(optimum + steps * _scale(optimum))
    points = points[(abs(points - optimum) > 0.01 * _scale(optimum)).any(axis=1)]
    best, *costs = compiled.nlp.objective(np.vstack([optimum, points]), Order.COST).cost
    rivals = points[np.array(costs) <= best + ROUGH_COST * abs(best)]
    # The nearest shows best which variable is to blame.
    distances = (abs(rivals - optimum) / _scale(optimum)).sum(axis=1)
    return rivals[distances.argmin()] if len(rivals) else None
