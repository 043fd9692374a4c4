"""A primal-dual interior-point method with a filter line search (Wächter and Biegler, 2006).

Each inequality c(x) ≤ 0 becomes c(x) + s = 0 with a slack s ≥ 0, so that only bounds remain, on
the *primal* vector (x, s). A logarithmic barrier of weight μ keeps it inside them, and Newton
steps follow the barrier's minimum as μ falls. Numbers with no name are mostly the paper's,
applied in scales that are read from the problem at the start.

Constraints may leave no interior, as x + y ≤ 1 and x + y ≥ 1 do, and the multipliers then grow
without limit. So the residuals fall only in step with μ (Haeser, Hinder and Ye, 2021).
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from ...arrays import Floats, Indices, Mask
from ..linalg import dot
from ..loop import Probe, State, Stop
from ..methods.line_search import Direction
from ..objective import Box, Evaluation, Order
from ..tolerances import EPS, HALF_DIGITS
from .barrier import Bounds, Iterate, Trial, allowance, last_barrier, lower_barrier
from .estimate import estimated_matrix, update_estimate
from .filter import acceptable
from .kkt import kkt_matrix
from .mehrotra import begin_probing, choose_barrier, resume_probing, review_probing
from .rays import is_ray
from .scales import cost_scale
from .step import newton_system, step_to_boundary

_DAMPING = 0.1  # a slope, times μ, that keeps a one-sided barrier from pushing for ever
_RELAXED = 1e-3  # the share of its first residual that a constraint is allowed at the first μ
_TOLERATED = (
    1e-4  # of its scale, a violation that even the last steps may leave; kinks would zigzag
)
_FILTER = 24  # entries that the filter remembers
_RADIUS = 4  # in sizes of the variables: the first step's limit, where constraints may curve
_SHORTEST = 1e-12  # the share of a step at which the line search gives up
_CRAWL = 10  # short steps in a row that leave the violation as it is, which ends the run
_NEARLY_DONE = 1e-7  # of the cost's scale: a μ at which the active set shows well enough
_HOPELESS = 1e6  # times the cost's scale: a price of the violation that shows it to be lasting
_NEW, _CORRECTED, _SHORTENED = range(3)  # what the next trial step is


@dataclass(frozen=True)
class InteriorPoint:
    size: Floats  # of each variable, at the start of each member
    barrier: float  # the first μ, relative to the cost's scale
    bounds: Bounds
    order: Order = Order.HESSIAN
    estimate: Direction | None = None  # of the inverse Hessian, in place of the derived one
    quadratic: bool = False  # so its Newton equations are exact, and a ray goes on for ever
    smooth: bool = True  # false also where a kink is only rounded off
    exhaustive: bool = False  # whether to go on until only the noise is left to gain
    kept = None

    def inside(self, points: Floats, box: Box, arrays: Iterable[slice]) -> Floats:
        """The points, moved a little way off their bounds."""
        share, touches = np.full(points.shape, self.barrier / 10), box.touches(points)
        for part in arrays:  # one that lies wholly on a bound is no guess at the answer
            share[touches[:, part].all(axis=1), part] = min(self.barrier, 0.3)
        margin = share * np.minimum(self.size, box.high - box.low)
        return np.clip(points, box.low + margin, box.high - margin)

    def begin(self, here: Evaluation, box: Box) -> State:
        found, size, zeros = here.constraints, self.size, np.zeros(len(self.size))
        equal, row_scale = found.sparsity.equal, found.row_scale(size)
        scale = cost_scale(here, size, size / 10)
        scale = np.where((scale > 0) & (scale < np.inf), scale, 1.0)
        # Multipliers that start too small jam the steps against the bounds, and one constraint
        # may have to hold the slopes of all the variables.
        together = np.nan_to_num(dot(abs(here.gradient), size), posinf=0.0)
        mu = self.barrier * (scale if self.quadratic else np.maximum(scale, together))
        slacks = np.maximum(-found.values, self.barrier / 10 * row_scale) * ~equal
        missed = found.values + slacks
        worst = (abs(missed) / row_scale).max(axis=1, initial=1.0)
        bounds, (low, high) = self.bounds, box_with_slacks(box, here)
        free, ends = low < high, bounds.paired(low, high)
        bounded = np.isfinite(ends) & bounds.of_each(free)
        state = {
            "origin": here.point.copy(),
            "first_gradient": here.gradient.copy(),
            "size": size,
            "row_weights": 1 / row_scale,
            "cost_scale": scale,
            "ends": np.where(bounded, ends, bounds.sides * np.inf),
            "closest": np.where(bounded, EPS * abs(ends) + EPS**18, 1.0),  # a gap, for rounding
            "bounded": bounded * 1.0,
            "free": free,
            "mu": mu,
            "least_mu": mu,
            "first_mu": mu,
            "slacks": slacks,
            "relaxation": missed * (_RELAXED / worst / mu)[:, None],
            "shift": zeros.copy(),  # the last that gave the KKT matrix its inertia
            "shifted": zeros > 0,  # whether the present step needed one
            "indefinite": zeros > 0,
            "filter": np.full((len(size), _FILTER, 2), np.inf),
            "tolerated": zeros + _TOLERATED * self.smooth,
            "phase": np.full(len(size), _NEW),
            "solved": zeros > 0,
            "crawl": zeros,
            "radius": zeros + (np.inf if self.quadratic else _RADIUS),
            "hopeless": zeros > 0,
            "is_ray": zeros > 0,  # the trial step
            "correction": np.zeros_like(slacks),
            "newton": np.zeros((len(size), bounds.size + len(equal))),
            "length": zeros + 1,
        }
        state |= begin_probing(bounded.any(axis=1), self.quadratic and not self.estimate)
        now = Trial.at(here, slacks, state, bounds)
        one_sided = bounded & bounds.of_each(np.isinf(low) | np.isinf(high))
        lengths = np.maximum(bounds.of_each(np.hstack([size, row_scale])), now.gaps)
        state["damping"] = one_sided * _DAMPING / lengths
        state["products"] = bounded * mu[:, None]  # the aim for each gap times its multiplier
        state["duals"] = state["products"] / now.gaps
        state["multipliers"] = bounds.total(state["duals"])[:, size.shape[1] :]
        now.measure(here, state)
        state["first_violation"] = np.maximum(now.violation, 1.0)
        if self.estimate:
            state |= self.estimate.begin(size) | {"rate": (size**2).mean(axis=1) / scale}
        return state

    def propose(
        self, here: Evaluation, state: State, box: Box, probe: Probe
    ) -> tuple[Floats, Indices]:
        bounds, phase = self.bounds, state["phase"]
        now = state["now"] = Iterate.of(here, state, bounds)
        new, last = phase == _NEW, last_barrier(here, now, state, self.exhaustive)
        finished = lower_barrier(here, now, state, bounds, new & ~state["probing"], last)
        if finished.all():
            return here.point, finished * Stop.SETTLED.value
        if not self.estimate:
            is_midway = (2 * last < state["mu"]) & (state["mu"] < state["first_mu"])
            resume_probing(state, new & is_midway)
        if new.any():
            self._renew_steps(here, state, new, last)
        now.measure(here, state)
        direction = state["newton"]
        if (rows := np.flatnonzero(phase == _CORRECTED)).size:
            direction, slopes = direction.copy(), now.slopes(state["products"], state, bounds)
            direction[rows] = state["system"][rows].solve(slopes[rows], state["correction"][rows])
        keep = np.maximum(0.99, 1 - state["mu"] / now.cost_scale).clip(max=1 - 1e-6)
        inwards = bounds.inwards(direction) * state["bounded"]
        longest = step_to_boundary(now.gaps, inwards, keep)
        state["length"] = np.where(new, longest, state["length"])
        length = np.where(phase == _CORRECTED, longest, state["length"])
        state.update(direction=direction, inwards=inwards, taken=length, keep=keep)
        step = length[:, None] * direction[:, : here.point.shape[1]]
        stuck = ~(state["length"] > _SHORTEST * longest) | (state["crawl"] >= _CRAWL)
        stuck |= ~np.isfinite(direction).all(axis=1)
        # Multipliers that outgrow the cost, as the violation stays, tend to Farkas's certificate.
        price = dot(state["multipliers"], now.residual * (abs(now.residual) > now.rounding))
        barrier = state["least_mu"] * len(bounds.sides)
        worth = np.maximum(now.cost_scale, state["cost_scale"]) + barrier
        state["hopeless"] = price > _HOPELESS * worth
        stuck |= state["hopeless"]
        stop = np.where(finished, Stop.SETTLED.value, stuck * Stop.STUCK.value)
        stop[state["is_ray"]] = Stop.RAN_AWAY.value
        if self.quadratic:
            state["is_ray"] = is_ray(here, step, state, box)
        return box.clip(here.point + step), stop

    def _renew_steps(self, here: Evaluation, state: State, new: Mask, last: Floats) -> None:
        """Factorise once. Where μ is found by probing, the first step aims at a μ of 0."""
        now, bounds, rows = state["now"], self.bounds, np.flatnonzero(new)
        if self.estimate:
            matrix = estimated_matrix(here, state, self.estimate)
        else:
            matrix = kkt_matrix(here, state["multipliers"])
        probing = new & state["probing"]
        aim = (state["mu"] * ~probing)[:, None]
        state["products"] = np.where(new[:, None], aim * state["bounded"], state["products"])
        residual = now.missed - allowance(state) * ~probing[:, None]
        slopes = now.slopes(state["products"], state, bounds)
        system, state["newton"][rows] = newton_system(
            matrix, now, state, bounds, slopes, residual, rows
        )
        if new.all():
            state["system"] = system
        else:
            state["system"][rows] = system
        if (rows := np.flatnonzero(probing)).size:
            choose_barrier(now, state, bounds, probing, last, self.quadratic)
            slopes = now.slopes(state["products"], state, bounds)
            residual = now.missed - allowance(state)
            state["newton"][rows] = state["system"][rows].solve(slopes[rows], residual[rows])

    def review(self, here: Evaluation, trial: Evaluation, state: State) -> Mask:
        now, phase, bounds = state["now"], state["phase"], self.bounds
        count = here.point.shape[1]
        direction, taken, length = state["direction"], state["taken"][:, None], state["length"]
        step, change = direction[:, : bounds.size], direction[:, bounds.size :]
        # A slack that falls short of its constraint's margin takes all of it, at no cost.
        margins = allowance(state) - trial.constraints.values
        slacks = np.fmax(state["slacks"] + taken * step[:, count:], margins)
        slacks *= state["free"][:, count:]
        after = Trial.at(trial, slacks, state, bounds)
        after.measure(trial, state)
        accepted, is_level = acceptable(here, trial, now, after, state, bounds)
        if self.quadratic:
            accepted |= state["is_ray"] | (state["probing"] & (after.barrier < np.inf))
            is_spent = _is_spent(now, after, state)
            accepted, state["crawl"] = accepted & ~is_spent, state["crawl"] + _CRAWL * is_spent

        duals = state["duals"]
        dual_step = (state["products"] - duals * (now.gaps + state["inwards"])) / now.gaps
        dual_length = step_to_boundary(duals, dual_step, state["keep"])[:, None]
        central = state["mu"][:, None] * state["bounded"] / after.gaps
        duals = np.clip(duals + dual_length * dual_step, 1e-10 * central, 1e10 * central)
        of_equalities = state["multipliers"] + taken * change
        of_slacks = bounds.total(duals)[:, count:]
        multipliers = np.where(state["free"][:, count:], of_slacks, of_equalities)
        if self.estimate and accepted.any():
            update_estimate(self.estimate, here, trial, state, multipliers, accepted)
        for name, values in {"slacks": slacks, "duals": duals, "multipliers": multipliers}.items():
            values[~accepted] = state[name][~accepted]
            state[name] = values

        # The curvature of a constraint can spoil a good step; a second-order correction mends it.
        correct = (phase == _NEW) & (after.violation >= now.violation) & (after.violation < np.inf)
        if not accepted.all():
            state["correction"] = np.nan_to_num(taken * now.residual + after.residual)
        renew = accepted.copy()
        if not self.quadratic:
            renew |= review_probing(state, accepted, ~(accepted | correct))
        state["phase"] = np.where(renew, _NEW, np.where(correct, _CORRECTED, _SHORTENED))
        is_close = (length >= 1e-2) & (after.violation < 1e2 * state["first_violation"])
        shrink = np.where(is_close, 0.5, 0.1)
        state["length"] = np.where(state["phase"] == _SHORTENED, shrink * length, length)
        self._adapt(state, after, phase, length, accepted, is_level)
        return accepted

    def _adapt(
        self,
        state: State,
        after: Trial,
        phase: Indices,
        length: Floats,
        accepted: Mask,
        is_level: Mask,
    ) -> None:
        """The radius, and the signs that no more progress is to come."""
        now = state["now"]
        if not self.quadratic:
            moved = (abs(after.point - now.point) / now.size).max(axis=1)
            grown = np.maximum(3 * moved, 1.5 * state["radius"])
            radius = np.where(phase == _SHORTENED, 2 * moved, grown)
            state["radius"] = np.where(accepted, np.clip(radius, HALF_DIGITS, 1e3), state["radius"])
        crawls = (length < 1e-2) & (after.violation > 0.99 * now.violation)
        if crawls.any():
            crawls &= (abs(now.residual) > now.rounding).any(axis=1) | is_level
            crawls &= (after.size < 1.5 * now.size).all(axis=1)
        state["crawl"] = np.where(accepted, crawls * (state["crawl"] + 1), state["crawl"])
        state["solved"] = accepted & is_level & (length > 0.5)


def _is_spent(now: Iterate, after: Trial, state: State) -> Mask:
    """Linear residuals grow only by a solve's rounding, which near the end swamps the step."""
    grows = after.violation > 2 * now.violation + dot(now.rounding, state["row_weights"])
    product = dot(state["duals"], now.gaps) / now.gaps.shape[1]
    return grows & (product < _NEARLY_DONE * now.cost_scale) & ~state["is_ray"]


def box_with_slacks(box: Box, here: Evaluation) -> tuple[Floats, Floats]:
    """The ends of the primal vector. The slack of an equality is held at 0."""
    zeros = np.zeros_like(here.constraints.values)
    room = np.where(here.constraints.sparsity.equal, zeros, np.inf)
    low, high = (np.broadcast_to(end, here.point.shape) for end in (box.low, box.high))
    return np.hstack([low, zeros]), np.hstack([high, room])
