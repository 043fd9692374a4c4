"""Which rates work, read from the Hessian at the minimum."""

from dataclasses import dataclass

import numpy as np

from ..arrays import Floats
from ..compile.compiled import Compiled
from ..diagnose.solution import Solution
from ..diagnose.verdict import Cause, Verdict
from ..driver.driver import solve_local
from ..solve.loop import Limits
from ..solve.methods.fixed_rate import FixedRate, Rule
from ..solve.methods.newton import PureNewton
from ..solve.objective import Order

_MOST_VARIABLES = 1200
_LOOKED_AT = 1_000_000  # steps of a schedule
_DIGITS = 6  # the goal of the step count, unless the user set a tolerance


@dataclass(frozen=True)
class Advice:
    largest_rate: float  # beyond it the method diverges
    best_rate: float  # the fixed rate that converges fastest
    steps_needed: float  # at the chosen rate; infinite if it diverges, and NaN for a schedule
    steps_at_best: float
    condition: float  # how many times flatter the flattest direction is than the steepest
    steepest: str  # the parameter that leads each of those directions
    flattest: str
    text: str


def advise(
    compiled: Compiled, local: Solution, method: FixedRate | None, tol: float | None
) -> Advice | None:
    """None where there is no smooth minimum to take the curvature from."""
    nlp, start = compiled.nlp, local.path.points[0]
    rule = Rule() if method is None else method.rule
    if (
        len(start) > _MOST_VARIABLES
        or nlp.constraints
        or rule.adaptive
        or isinstance(method, PureNewton)
    ):
        return None
    nlp = nlp.sample or nlp
    nearest = local.path.points[np.nanargmin(local.path.costs)]
    minimum = solve_local(nlp, nearest, Limits(1000))
    if not minimum.diagnosis.verdict.success or minimum.cause in (Cause.KINK, Cause.EDGE):
        return None
    here = nlp.objective(minimum.point[None], Order.HESSIAN)
    free = np.flatnonzero(~nlp.box.blocks(minimum.point, -here.gradient[0]))
    hessian = here.curvature.dense()[0][np.ix_(free, free)]
    values, vectors = np.linalg.eigh(hessian)
    curved = values > 1e-15 * values.max(initial=0.0)
    if not curved.any() or minimum.cause is Cause.DEGENERATE:
        return None
    values, vectors = values[curved], vectors[:, curved]
    distances = abs((start - minimum.point)[free] @ vectors)
    shrink = (
        10.0**-_DIGITS * np.linalg.norm(distances) / distances
        if tol is None
        else tol / (values * distances)
    )

    def steps(rate: float) -> float:
        factors = _contraction(rule, rate, values)
        needed = np.where(shrink < 1, np.log(shrink) / np.log(np.maximum(factors, 1e-300)), 0.0)
        return float(np.ceil(needed.max())) if factors.max() < 1 else np.inf

    largest = rule.stability() / values[-1]
    rates = np.append(2 / (values[0] + values[-1]), largest * np.geomspace(1e-4, 0.999, 400))
    best = min(
        rates[:1] if not rule.memory else rates,
        key=lambda rate: round(_contraction(rule, rate, values).max(), 12),
    )
    flattest, steepest = (compiled.layout.label(free[abs(vectors[:, k]).argmax()]) for k in (0, -1))
    rate, condition = method.rates[0] if method else best, values[-1] / values[0]

    goal = f"{_DIGITS} digits" if tol is None else "the tolerance"
    text = (
        f"At the optimum, rates above {largest:.3g} diverge, and the best fixed rate is {best:.3g}."
    )
    if method and method.turns[1:] and not rule.memory:
        text += f" (Sequential updates are stable up to {2 / hessian.diagonal().max():.3g}.)"
    astray = local.diagnosis.verdict in (Verdict.DIVERGED, Verdict.SADDLE, Verdict.UNBOUNDED)
    if callable(rate):
        rates = rate(np.arange(1.0, np.clip(local.steps, 1, _LOOKED_AT) + 1))
        needed, text = np.nan, text + _on_schedule(rates, largest)
    else:
        needed = np.inf if astray else steps(rate)
        if local.diagnosis.verdict is Verdict.DIVERGED and np.isfinite(steps(rate)):
            text += " Away from it the curvature is stronger, so this start needs a smaller rate."
    if method and np.isfinite(needed):
        count = f"{_rough(needed)} steps" if needed > 1 else "1 step"
        text += f" Rate {rate:g} needs about {count} to reach {goal}."
    if condition > 50:
        text += (
            f" The cost is about {_rough(condition)} times flatter in one direction (mostly "
            f"{flattest}) "
            f"than in another (mostly {steepest}). "
            "The steep one limits the rate and the flat one sets the "
            f"pace, so even the best rate needs about {_rough(steps(best))} steps. "
            f"{'Centre and scale the columns' if nlp.fit else 'Rescale the variables'}, "
            f"or use {'' if rule.memory else 'momentum or '}the default method."
        )
    return Advice(
        float(largest),
        float(best),
        needed,
        steps(best),
        float(condition),
        steepest,
        flattest,
        text,
    )


def _on_schedule(rates: Floats, largest: float) -> str:
    """`rates` are those of the steps that were taken."""
    text = f" The schedule goes from {rates[0]:.3g} to {rates[-1]:.3g}"
    if not len(over := np.flatnonzero(rates > largest)):
        return f"{text}."
    if over[-1] == len(rates) - 1:
        return f"{text}, which is too large."
    return f"{text}, and is stable from step {over[-1] + 2:,} on."


def _contraction(rule: Rule, rate: float, curvatures: Floats) -> Floats:
    """By how much a step shrinks the error along each direction: the rule run on a parabola."""
    rule, size = type(rule)(**{**vars(rule), "rate": rate}), 1 + len(rule.memory)
    error, *memory = np.eye(size)[:, None, :] + np.zeros((len(curvatures), 1))
    ahead = rule.ahead(*memory)
    change, *memory = rule.step(
        curvatures[:, None] * (error if ahead is None else error + ahead), 1, *memory
    )
    return abs(np.linalg.eigvals(np.stack([error + change, *memory], axis=1))).max(axis=1)


def _rough(count: float) -> str:
    return f"{float(f'{count:.2g}'):,.0f}" if count < 1e12 else f"{count:.1g}"
