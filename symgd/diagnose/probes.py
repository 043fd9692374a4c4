"""For a large problem, two points of the profile stand in for its whole grid.

All the pivots of the doubtful directions are held at a random blend, and the rest is minimised
again. If the cost is level there, then it is level in all of them, but for a coincidence.
"""

from dataclasses import replace

import numpy as np

from ..arrays import Floats
from ..solve.constrained.solver import follow_active_set
from ..solve.local import LocalRun
from ..solve.loop import Limits, Stop
from ..solve.tolerances import SIGNIFICANT
from .profile import Profile
from .verdict import OPTIMUM, Cause, Diagnosis, indices

_NEAR = 0.031  # of a variable's size: x^8 rises clear of the noise there
_FAR = 0.83  # which leads back to where a tail such as exp(-x) begins to rise
_STEPS = 12


def probe(profile: Profile, directions: Floats, run: LocalRun) -> Diagnosis:
    pivots, lines, involved = profile.lines(directions)
    named = indices(involved.any(axis=0))
    line = np.random.default_rng(0).uniform(0.5, 1, len(lines)) @ lines / len(lines)
    near = [_rise(profile, pivots, side * _NEAR * line) for side in (1, -1)]
    for rise, point in near:
        if rise < 0:
            return Diagnosis(Cause.SADDLE, named, point)
    if all(rise > 0 for rise, _ in near):
        return OPTIMUM
    if not profile.nlp.quadratic and abs(run.point).max() > 10 * abs(run.path.points[0]).max():
        outward = _FAR * line * np.sign(line @ run.point)
        inner, outer = (_rise(profile, pivots, side * outward)[0] for side in (-1, 1))
        if outer == 0 and 0 < inner < np.inf:
            return Diagnosis(Cause.RUNAWAY, named)
    return Diagnosis(Cause.FLAT, named)


def _rise(profile: Profile, pivots: list[int], offset: Floats) -> tuple[float, Floats]:
    """How far the least cost rises, which is 0 within the noise, and where that is."""
    nlp, here = profile.nlp, profile.here
    start, pinned = nlp.box.clip(here.point + offset), np.isin(np.arange(len(offset)), pivots)
    if (start == here.point)[0, pivots].all():  # a bound is in the way
        return np.inf, start[0]
    end = None
    if (multipliers := profile.model.multipliers) is not None:
        held = replace(nlp, box=nlp.box.holding(start, pinned))
        run = follow_active_set(held, start[0], multipliers, Limits(_STEPS))
        end = run.end if run.stop[0] == Stop.SETTLED and run.end.constraints.feasible[0] else None
    end = end or profile.minimised(start, pinned, nlp.box)[0]
    rise = np.nan_to_num(end.cost[0] - here.cost[0], nan=np.inf, posinf=np.inf)
    return rise * (abs(rise) > SIGNIFICANT * (profile.floor + end.noise[0])), end.point[0]
