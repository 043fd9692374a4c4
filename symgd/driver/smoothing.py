"""Land on corners such as those of abs and max, by rounding them off less and less.

The minimum of the rounded formula moves in proportion to the width of its corners, so each stage
predicts the next, and the last two predict the corner itself.
"""

from dataclasses import replace

import numpy as np

from ..arrays import Floats
from ..diagnose.diagnosis import judge
from ..diagnose.verdict import Diagnosis, Verdict
from ..solve.local import LocalRun, plain_finding, run_local
from ..solve.loop import Limits, Stop
from ..solve.nlp import NLP
from ..solve.objective import Order
from ..solve.path import Path

_JUDGED, _NARROWEST = 8, 13  # widths, as powers of a tenth of each variable's size


def onto_corners(nlp: NLP, local: LocalRun, limits: Limits) -> LocalRun:
    """Go on from a local that ended with no plain optimum, and judge where that leads."""
    for widest in (2, 5, 7):  # wide corners travel furthest, but may smooth the valley away
        local, diagnosis = _narrowing(nlp, local, widest, local.reach, limits)
        slight = local.reach < 1e-4 * local.reach.max()
        if diagnosis and diagnosis.verdict is Verdict.STALLED and slight.any():
            # A variable that began beside its corner at zero has shown no size, so it borrows one.
            reach = np.where(slight, local.reach.max(), local.reach)
            local, diagnosis = _narrowing(nlp, local, widest, reach, limits)
        if diagnosis is not None:
            return local.found(diagnosis)
    return local.found(plain_finding(local) or judge(local.judged, local.point, local.reach))


def _narrowing(
    nlp: NLP, sharp: LocalRun, widest: int, reach: Floats, limits: Limits
) -> tuple[LocalRun, Diagnosis | None]:
    """The best point met, with a verdict if the rounded formula's minimum is that point."""
    assert nlp.smoothed is not None
    # Uneven, so that the step is not parallel to a corner such as x = y.
    uneven = np.random.default_rng(0).uniform(0.5, 1.5, len(reach))
    stage, guess, best = sharp, sharp.point, sharp
    diagnosis, judged_cost, slack = None, np.inf, 0.0
    for power in range(widest, _NARROWEST + 1):
        before = stage
        offset = 10.0**-power * uneven * np.maximum(abs(stage.point), 1e-3 * reach)
        rounded = nlp.smoothed(stage.point, offset)
        stage = run_local(
            rounded, guess, rounded.method, replace(limits, max_steps=stage.steps + 200), stage
        )
        if stage.stop in (Stop.RAN_AWAY, Stop.UNDEFINED, Stop.ASKED):
            landed = _on(nlp, stage, stage.point)
            return (landed, plain_finding(landed)) if landed.beats(best) else (best, None)
        move = (stage.point - before.point) * (power > widest)
        guess = nlp.box.clip(stage.point + move / 10)
        if not np.isfinite(rounded.objective(guess[None], Order.COST).cost[0]):
            guess = stage.point
        if power < _JUDGED - 3:
            continue
        for point in (stage.point, nlp.box.clip(stage.point + move / 9)):
            landed = _on(nlp, stage, point)
            if (landed.violation <= best.violation and landed.cost < best.cost) or landed.beats(
                best
            ):
                best = landed
        # Among many rows a corner is so slight that, once narrow, it is lost in the rounding.
        gained = abs(before.cost - stage.cost)
        early = nlp.is_fit and power > widest and gained < 1e-5 * abs(stage.cost)
        if diagnosis is None and (power == _JUDGED or (early and power < _JUDGED)):
            diagnosis = plain_finding(stage) or judge(
                stage.judged, stage.point, reach, power == _JUDGED
            )
            diagnosis = diagnosis if diagnosis.verdict.success or power == _JUDGED else None
            judged_cost, slack = stage.cost, 30 * gained + 1e3 * stage.end.noise[0]
    # At a jump the rounded formula takes values that the real one cannot.
    if diagnosis is None or not abs(best.cost - judged_cost) <= slack + 1e-7 * abs(best.cost):
        return best, None
    return best, replace(diagnosis, detail="corner") if diagnosis.verdict.success else diagnosis


def _on(nlp: NLP, stage: LocalRun, point: Floats) -> LocalRun:
    """A stage's local, ended at this point and valued by the real formula."""
    here = nlp.objective(point[None], Order.GRADIENT)
    path = stage.path.then(Path.through(np.zeros(1, int), here))
    if nlp.constraints is None or stage.constrained is None:
        return LocalRun(path, stage.stop, here, nlp)
    excess, scale = nlp.constraints.measure(point[None], stage.reach[None])
    constrained = replace(stage.constrained, violation=nlp.constraints.violation(excess, scale))
    return replace(stage, path=path, constrained=constrained)
