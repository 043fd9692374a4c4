"""Land on corners such as those of abs and max, by rounding them off less and less.

The minimum of the rounded formula moves in proportion to the width of its corners, so each stage
predicts the next, and the last two predict the corner itself.
"""

from dataclasses import replace

import numpy as np

from .finding import Finding, Verdict
from .judge import judge
from .leg import Leg, plain_finding, run_leg
from .loop import Limits, Stop
from .objective import Array, Order
from .path import Path
from .task import Task

_JUDGED, _NARROWEST = 8, 13  # widths, as powers of a tenth of each variable's size


def onto_corners(task: Task, leg: Leg, limits: Limits) -> Leg:
    """Go on from a leg that ended with no plain optimum, and judge where that leads."""
    for widest in (2, 5, 7):  # wide corners travel furthest, but may smooth the valley away
        leg, finding = _narrowing(task, leg, widest, leg.reach, limits)
        slight = leg.reach < 1e-4 * leg.reach.max()
        if finding and finding.verdict is Verdict.STALLED and slight.any():
            # A variable that began beside its corner at zero has shown no size, so it borrows one.
            reach = np.where(slight, leg.reach.max(), leg.reach)
            leg, finding = _narrowing(task, leg, widest, reach, limits)
        if finding is not None:
            return leg.found(finding)
    return leg.found(plain_finding(leg) or judge(leg.judged, leg.point, leg.reach))


def _narrowing(
    task: Task, sharp: Leg, widest: int, reach: Array, limits: Limits
) -> tuple[Leg, Finding | None]:
    """The best point met, with a verdict if the rounded formula's minimum is that point."""
    assert task.smoothed is not None
    # Uneven, so that the step is not parallel to a corner such as x = y.
    uneven = np.random.default_rng(0).uniform(0.5, 1.5, len(reach))
    stage, guess, best = sharp, sharp.point, sharp
    finding, judged_cost, slack = None, np.inf, 0.0
    for power in range(widest, _NARROWEST + 1):
        before = stage
        offset = 10.0**-power * uneven * np.maximum(abs(stage.point), 1e-3 * reach)
        rounded = task.smoothed(stage.point, offset)
        stage = run_leg(
            rounded, guess, rounded.method, replace(limits, max_steps=stage.steps + 200), stage
        )
        if stage.stop in (Stop.RAN_AWAY, Stop.UNDEFINED, Stop.ASKED):
            landed = _on(task, stage, stage.point)
            return (landed, plain_finding(landed)) if landed.beats(best) else (best, None)
        move = (stage.point - before.point) * (power > widest)
        guess = task.box.clip(stage.point + move / 10)
        if not np.isfinite(rounded.objective(guess[None], Order.COST).cost[0]):
            guess = stage.point
        if power < _JUDGED - 3:
            continue
        for point in (stage.point, task.box.clip(stage.point + move / 9)):
            landed = _on(task, stage, point)
            if (landed.violation <= best.violation and landed.cost < best.cost) or landed.beats(
                best
            ):
                best = landed
        # Among many rows a corner is so slight that, once narrow, it is lost in the rounding.
        gained = abs(before.cost - stage.cost)
        early = task.is_fit and power > widest and gained < 1e-5 * abs(stage.cost)
        if finding is None and (power == _JUDGED or (early and power < _JUDGED)):
            finding = plain_finding(stage) or judge(
                stage.judged, stage.point, reach, power == _JUDGED
            )
            finding = finding if finding.verdict.success or power == _JUDGED else None
            judged_cost, slack = stage.cost, 30 * gained + 1e3 * stage.end.noise[0]
    # At a jump the rounded formula takes values that the real one cannot.
    if finding is None or not abs(best.cost - judged_cost) <= slack + 1e-7 * abs(best.cost):
        return best, None
    return best, replace(finding, detail="corner") if finding.verdict.success else finding


def _on(task: Task, stage: Leg, point: Array) -> Leg:
    """A stage's leg, ended at this point and valued by the real formula."""
    here = task.objective(point[None], Order.GRADIENT)
    path = stage.path.then(Path.through(np.zeros(1, int), here))
    if task.constraints is None or stage.constrained is None:
        return Leg(path, stage.stop, here, task)
    excess, scale = task.constraints.measure(point[None], stage.reach[None])
    constrained = replace(stage.constrained, violation=task.constraints.violation(excess, scale))
    return replace(stage, path=path, constrained=constrained)
