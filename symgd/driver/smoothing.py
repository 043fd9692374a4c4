"""Land on kinks, such as those of abs and max, by rounding them off less and less.

The minimum of the smoothed formula moves in proportion to the smoothing width, so each stage
predicts the next, and the last two predict the kink itself (Richardson extrapolation).
"""

from dataclasses import replace

import numpy as np

from ..arrays import Floats
from ..diagnose.diagnosis import diagnose, look_ahead
from ..diagnose.solution import Solution, is_lower
from ..diagnose.verdict import Cause, Diagnosis, Verdict
from ..solve.local import LocalRun, run_local, run_nearby
from ..solve.loop import Limits, Stop
from ..solve.nlp import NLP
from ..solve.objective import Order
from ..solve.optimality import check_optimality
from ..solve.refine import snapped_to_zero
from ..solve.tolerances import CLEAR, RESOLVED, ROUGH_COST

# Widths, as powers of a tenth of each variable's size. Wide ones travel furthest, but may smooth
# the valley away. The one that is diagnosed leaves half the digits to its curvature.
_WIDEST, _CANDIDATE, _DIAGNOSED, _NARROWEST = (2, 5, 7), 5, 8, 13
_STAGE_STEPS = 200


def uneven_step(point: Floats, typical_scale: Floats, share: float) -> Floats:
    """A share of each variable's size, uneven so as not to run along a kink such as x = y."""
    uneven = np.random.default_rng(0).uniform(0.5, 1.5, len(point))
    return share * uneven * np.maximum(abs(point), typical_scale / CLEAR)


def smooth_kinks(nlp: NLP, last: Solution, limits: Limits) -> Solution | None:
    if not nlp.nonsmooth:
        return None
    run: LocalRun = last
    for widest in _WIDEST:
        scale = run.typical_scale
        run, diagnosis = _narrowing(nlp, run, widest, scale, limits)
        slight = scale < RESOLVED * scale.max()
        if slight.any() and (diagnosis is None or diagnosis.verdict is Verdict.STALLED):
            # A variable that began beside its kink at zero has shown no size, so it borrows one.
            scale = np.where(slight, scale.max(), scale)
            run, diagnosis = _narrowing(nlp, run, widest, scale, limits)
        if diagnosis is not None:
            break
    run = replace(run, path=run.path.revalued(nlp.objective))
    diagnosis = diagnosis or diagnose(nlp, run)
    if diagnosis.verdict.success:
        run = snapped_to_zero(nlp, run)
    return Solution.of_run(run, look_ahead(nlp, run, diagnosis))


def _merit(run: LocalRun) -> float:
    """The cost, less anything that it gains by the last digits of a constraint."""
    if run.multipliers is None:
        return run.cost
    return run.cost + 2 * abs(run.multipliers[0]) @ run.end.constraints.violation[0]


def _narrowing(
    nlp: NLP, first: LocalRun, widest: int, scale: Floats, limits: Limits
) -> tuple[LocalRun, Diagnosis | None]:
    """The best point met, with a diagnosis if the smoothed formula's minimum is that point."""
    assert nlp.kinks.smoothed is not None
    stage, guess, best = first, first.point, first
    diagnosis, diagnosed, slack = None, first, 0.0
    for power in range(widest, _NARROWEST + 1):
        before = stage
        step = uneven_step(stage.point, scale, 10.0**-power)
        smooth = replace(
            nlp.kinks.smoothed(stage.point, step), box=nlp.box, convex=nlp.convex and not nlp.fit
        )
        budget = replace(limits, max_steps=stage.steps + _STAGE_STEPS)
        if power > widest:
            stage = run_nearby(smooth, guess, budget, stage)
        else:
            stage = run_local(smooth, guess, smooth.method, budget, stage)
        if stage.stop in (Stop.RAN_AWAY, Stop.UNDEFINED, Stop.ASKED):
            landed = stage.moved_to(nlp, stage.point)
            stands = stage.stop is Stop.ASKED or is_lower(landed, best)
            return (landed, diagnose(nlp, landed)) if stands else (best, None)
        if stage.stop is Stop.STEP_LIMIT and not stage.feasible and power > widest:
            break  # a narrower one is harder still
        move = (stage.point - before.point) * (power > widest)
        guess = nlp.box.clip(stage.point + move / 10)
        if not np.isfinite(smooth.objective(guess[None], Order.COST).cost[0]):
            guess = stage.point
        if power < _CANDIDATE:
            continue
        for point in (stage.point, nlp.box.clip(stage.point + move / 9)):
            landed = stage.moved_to(nlp, point)
            if (landed.feasible and _merit(landed) < _merit(best)) or is_lower(landed, best):
                best = landed
        # Among many rows a kink is so slight that, once narrow, it is lost in the rounding.
        gained = abs(before.cost - stage.cost)
        early = nlp.fit and power > widest and gained < CLEAR * ROUGH_COST * abs(stage.cost)
        if diagnosis is None and (power == _DIAGNOSED or (early and power < _DIAGNOSED)):
            tested = check_optimality(smooth, stage.point[None], scale, stage.multipliers)
            found = diagnose(smooth, stage, tested, survey=power == _DIAGNOSED)
            diagnosis = found if found.verdict.success or power == _DIAGNOSED else None
            diagnosed, slack = stage, 30 * gained + CLEAR * stage.end.noise[0]
    # At a jump the smoothed formula takes values that the real one cannot.
    agrees = abs(best.cost - diagnosed.cost) <= slack + 10 * ROUGH_COST * abs(best.cost)
    best = replace(best, multipliers=diagnosed.multipliers)
    return best, diagnosis.lying_on(Cause.KINK) if diagnosis and agrees and best.feasible else None
