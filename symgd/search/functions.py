"""How to draw, screen and descend the starts of a search."""

from dataclasses import dataclass, replace

import numpy as np

from ..arrays import Floats, Indices, Mask
from ..solve.constrained.violation import RESTORATION, holding_runaway, least_violation
from ..solve.linalg import norm
from ..solve.local import run_batch
from ..solve.loop import Limits, Method
from ..solve.nlp import NLP
from ..solve.objective import Box, Evaluation, Order
from ..solve.tolerances import EPS, HALF_DIGITS
from .multistart import INFEASIBLE, Multistart

_RESTORING = 40  # steps


@dataclass(frozen=True)
class Scatter:
    """Draws evenly between bounds, and over many orders of magnitude where there are none."""

    box: Box
    start: Floats  # NaN where none was given
    hints: Floats  # sizes that the formula's own numbers suggest

    def __call__(
        self, rng: np.random.Generator, base: Floats, redraw: Mask, groups: Indices
    ) -> Floats:
        shape, (low, high) = base.shape, (self.box.low, self.box.high)

        def together(values: Floats) -> Floats:
            """Half of the points take one value for all their variables."""
            return np.where(rng.random((len(base), 1)) < 0.5, values[:, :1], values)

        kind = together(rng.random(shape))
        given = np.where(np.nan_to_num(self.start) == 0, 1.0, abs(self.start))
        hint = together(rng.choice(np.append(self.hints, 1.0), shape))
        ordinary = together(10 ** rng.uniform(-1, 1.3, shape))
        like_start = given * together(10 ** rng.uniform(-3, 0.7, shape))
        like_hint = hint * 10 ** rng.uniform(-1, 1, shape)
        extreme = together(10 ** rng.uniform(-10, 10, shape))
        shares = [kind < 0.3, kind < 0.55, kind < 0.7, kind < 0.85]
        size = np.select(shares, [ordinary, like_start, like_hint, hint], extreme)
        spot_on = (kind >= 0.7) & (kind < 0.85)
        close = 1 + rng.normal(size=shape) * 10 ** rng.uniform(-6, -1, shape)
        size *= np.where(spot_on, close, abs(rng.normal(size=shape)))
        signs = rng.choice([-1.0, 1.0], shape)
        usual = np.where(self.start < 0, -1.0, 1.0)
        points = size * np.where(rng.random((len(base), 1)) < 0.4, usual, signs)
        points = np.where(points < low, low + size, np.where(points > high, high - size, points))
        even = low + (high - low) * rng.random(shape)
        # A wide box, such as 0..1e6, may hold its optimum at a small scale.
        usually = rng.random((len(base), 1)) < 0.85
        use_even = np.isfinite(even) & (usually | (points != self.box.clip(points)))
        return np.where(redraw, np.where(use_even, even, points), base)


def descend_batch(
    nlp: NLP,
    points: Floats,
    groups: Indices | None,
    steps: int,
    method: Method | None = None,
    warm: bool = False,
) -> tuple[Floats, Floats]:
    """Ends and costs, to about half the digits. Infeasible ends cost more than all others."""
    method = method or replace(nlp.method, near=1e-13)
    end = run_batch(nlp, points, method, Limits(steps), groups, warm=warm).end
    if nlp.constraints is not None and (off := ~_is_feasible(end)).any():
        # A descent that was cut short may be on its way to far lower points, so it gets back on.
        violation = least_violation(nlp, points[0])
        violation = replace(violation, box=holding_runaway(nlp.box, points[off], end.point[off]))
        met = run_batch(violation, end.point[off], RESTORATION, Limits(_RESTORING)).end
        end[off] = nlp.evaluate(met.point, Order.HESSIAN)
    # Among ends that are equally low, rounding must not favour the one that cancels most.
    costs = np.where(nlp.is_spurious(end.point, groups), INFEASIBLE, end.cost + 4 * end.noise)
    if (found := end.constraints) is None:
        return end.point, costs
    missed = INFEASIBLE * np.minimum(norm(found.violation), 1e50)
    return end.point, np.where(_is_feasible(end), costs, missed)


def _is_feasible(end: Evaluation) -> Mask:
    return (end.constraints.violation <= HALF_DIGITS / EPS * end.constraints.noise).all(axis=1)


def function_multistart(nlp: NLP, scatter: Scatter, method: Method | None = None) -> Multistart:
    size = len(scatter.start)

    def screen(points: Floats, groups: Indices) -> Floats:
        costs = nlp.objective(points, Order.COST).cost
        if nlp.constraints is None:
            return costs
        found = nlp.constraints(points, Order.COST)
        sizes = np.nan_to_num(abs(found.values), nan=np.inf)
        typical = np.nan_to_num(np.quantile(sizes, 0.3, axis=0, method="lower"))
        missed = (found.violation / np.where(typical > 0, typical, 1.0)).sum(axis=1) + 0 * costs
        return np.where(missed == 0, costs, INFEASIBLE * missed)

    roomy = min(1.0, (12 / size) ** 1.5) * (1 if nlp.constraints is None else 0.4)
    singles = np.eye(min(size, 200), size, dtype=bool)
    steps, rounds = (120, 40) if nlp.constraints is None else (60, 5)

    def tie_break(points: Floats) -> Floats:
        # With no start: as `minima.in_order` lists them, as far as one number can.
        if np.isnan(scatter.start).all():
            negatives = 1e-3 * (points < 0) @ (1 + 1 / np.arange(1, size + 1))
            return norm(points) * (1 + negatives / size)
        return np.log1p(abs(points - np.nan_to_num(scatter.start, nan=1.0))).sum(axis=1)

    return Multistart(
        nlp.box,
        scatter,
        screen,
        lambda points, groups: descend_batch(nlp, points, None, steps, method),
        np.concatenate([singles, singles, singles | np.roll(singles, 1, axis=1)]),
        descents=max(3, int(90 * roomy)),
        candidates=max(4, int(256 * roomy)),
        least_patience=1,
        most_rounds=rounds,
        tie_break=tie_break,
    )
