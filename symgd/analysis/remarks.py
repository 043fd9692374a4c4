"""What a named method did that its verdict alone does not explain."""

from collections.abc import Iterator

import numpy as np

from ..arrays import Indices
from ..compile.compiled import Compiled
from ..diagnose.solution import Solution
from ..diagnose.verdict import Cause, Verdict
from ..solve.loop import Method
from ..solve.methods.fixed_rate import FixedRate
from ..solve.methods.newton import PureNewton
from ..solve.objective import Order
from ..solve.tolerances import HALF_DIGITS, RESOLVED
from .entries import on_bounds

_TESTED = 4  # sets of equal parameters
_NAMED = 3  # members of one


def remarks(compiled: Compiled, local: Solution, method: Method) -> Iterator[str]:
    if isinstance(method, PureNewton) and local.verdict is Verdict.SADDLE:
        kind = _kind(compiled, local)
        yield f"Newton's steps lead to any point where the slope is zero{kind}."
    if isinstance(method, FixedRate) and method.is_scheduled and _has_faded(local, method):
        yield "The rate has faded before the run arrived. Use a schedule that falls more slowly."
    if len(twins := _twins(compiled, local)):
        names = ", ".join(compiled.layout.label(k) for k in twins[:_NAMED])
        more = f" and {len(twins) - _NAMED:,} more"
        names = names + more if len(twins) > _NAMED else " and ".join(names.rsplit(", ", 1))
        yield (
            f"{names} started equal and have stayed equal. Identical units of a network get "
            'identical slopes, so they act as one: use start="random" to tell them apart.'
        )


def _kind(compiled: Compiled, local: Solution) -> str:
    """By the second-derivative test, unless the curvature is fading, as that of x^3 is at 0."""
    size = local.typical_scale
    values = np.linalg.eigvalsh(local.end.curvature.dense()[0] * np.outer(size, size))
    clear = RESOLVED * max(abs(values).max(), abs(local.path.gradients[0]) @ size)
    if on_bounds(compiled, local.point).any() or values[0] >= -clear:
        return ""
    if values[-1] < -clear:
        return f", and this one is a {'maximum' if compiled.sign > 0 else 'minimum'}"
    return ", and this one is a saddle point" * bool(values[-1] > clear)


def _has_faded(local: Solution, method: FixedRate) -> bool:
    """Whether as many steps again would be worth next to nothing beside those so far."""
    if local.cause not in (Cause.NOT_STATIONARY, Cause.OUT_OF_STEPS) or not local.steps:
        return False
    rates = method.rates_at(np.linspace(1, local.steps + 1, 100).round())
    return bool(rates[-1] <= RESOLVED * rates.mean())


def _twins(compiled: Compiled, local: Solution) -> Indices:
    """Parameters that were equal at every step, though the cost ties each to the others.

    The parts of a cost that merely repeats itself, as x^4 + y^4 does, are not so tied.
    """
    nlp, points, none = compiled.nlp, local.path.points, np.zeros(0, int)
    if nlp.convex or nlp.constraints or local.cause is Cause.INTERRUPTED:
        return none
    if local.verdict is Verdict.DIVERGED or (local.verdict is Verdict.OPTIMUM and not nlp.fit):
        return none
    free = np.flatnonzero(~on_bounds(compiled, local.point))
    order = free[np.lexsort([points[-1, free], points[0, free]])]
    ordered = points[:, order]
    is_apart = (abs(np.diff(ordered)) > HALF_DIGITS * abs(ordered).max(axis=0)[1:]).any(axis=0)
    sets = [
        np.sort(same) for same in np.split(order, np.flatnonzero(is_apart) + 1) if len(same) > 1
    ]
    # A unit has weights in and out, so a single pair is only a symmetry of the formula.
    if not sets or (sum(map(len, sets)) < 4 and local.verdict is not Verdict.SADDLE):
        return none
    if not local.steps and local.verdict is Verdict.STEP_LIMIT:
        return none
    shifts = np.random.default_rng(0).uniform(0.05, 0.1, len(local.point))
    beside = np.tile(local.point + shifts * nlp.box.size(local.point), (len(sets[:_TESTED]) + 1, 1))
    for row, same in enumerate(sets[:_TESTED], 1):
        beside[row, same[0]] *= 1.1
    base, *moved = (nlp.sample or nlp).objective(nlp.box.clip(beside), Order.GRADIENT).gradient
    tied = (same for same, g in zip(sets, moved, strict=False) if (g != base)[same[1:]].any())
    return next(tied, none)
