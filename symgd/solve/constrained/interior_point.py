"""A primal-dual interior-point method with a filter line search (Wächter and Biegler, 2006).

Each inequality c(x) ≤ 0 becomes c(x) + s = 0 with a slack s ≥ 0, so that only bounds remain, on
the *primal* vector (x, s). A logarithmic barrier of weight μ keeps it inside them, and Newton
steps follow the barrier's minimum as μ falls. The constants are the paper's, applied in scales
that are read from the problem at the start.

Constraints may leave no interior, as x + y ≤ 1 and x + y ≥ 1 do, and the multipliers then grow
without limit. So the residuals fall only in step with μ (Haeser, Hinder and Ye, 2021).
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ...arrays import Floats, Indices, Mask
from ..curvature import Hessian, Sparse
from ..loop import Probe, State, Stop
from ..methods.line_search import Direction
from ..objective import Box, Evaluation, Order
from ..tolerances import EPS, HALF_DIGITS, NEGLIGIBLE, SIGNIFICANT
from .kkt import Factorization, kkt_matrix, lagrangian_gradient
from .rays import is_ray
from .scales import cost_scale

_LAST_BARRIER = 1e-10  # of the cost's scale; from here the active set can be read off
_SOLVED = 10  # times μ, the error at which a barrier problem counts as solved
_DAMPING = 0.1  # a slope, times μ, that keeps a one-sided barrier from pushing for ever
_RELAXED = 0.03  # the share of its first residual that a constraint is allowed at the first μ
_TOLERATED = 1e-2  # of its scale: the most that a step may leave free of charge
_FILTER = 24  # entries that the filter remembers
_RADIUS = 4  # in sizes of the variables: the first step's limit, where constraints may curve
_SHORTEST = 1e-12  # the share of a step at which the line search gives up
_CRAWL = 10  # short steps in a row that leave the violation as it is, which ends the run
_HOPELESS = 1e6  # times the cost's scale: a price of the violation that shows it to be lasting
_SIDES = np.array([[1.0], [-1.0]])  # the way that is inwards from a lower and an upper bound
_NEW, _CORRECTED, _SHORTENED = range(3)  # what the next trial step is


class _Iterate:
    """What follows from a primal vector and a state."""

    def __init__(self, here: Evaluation, slacks: Floats, state: State) -> None:
        self.here, self.state, self.count = here, state, here.point.shape[1]
        self.primal = np.concatenate([here.point, slacks], axis=1)
        self.relax()
        # Lower and upper bounds are stacked on a second axis, as are their multipliers.
        self.bounded, ends = state["bounded"], state["ends"]
        gaps = _SIDES * (self.primal[:, None] - ends)
        self.gaps = np.where(self.bounded, np.maximum(gaps, EPS * abs(ends) + EPS**18), 1.0)

    def relax(self) -> None:
        """The residuals at the present μ."""
        self.allowed = self.state["relaxation"] * self.state["mu"][:, None]
        self.residual = self.here.constraints.values + self.primal[:, self.count :] - self.allowed

    @cached_property
    def size(self) -> Floats:
        return np.maximum(self.state["size"], abs(self.here.point - self.state["origin"]))

    @cached_property
    def cost_scale(self) -> Floats:
        room = np.where(self.bounded, self.gaps, np.inf).min(axis=1)[:, : self.count]
        found = cost_scale(self.here, self.size, np.minimum(self.size, room))
        return np.where(found > 0, found, self.state["cost_scale"])

    @cached_property
    def violation(self) -> Floats:
        """θ, the sum of the scaled residuals."""
        return (abs(self.residual) / self.state["row_scale"]).sum(axis=1)

    @cached_property
    def rounding(self) -> Floats:
        """Of each residual."""
        found = self.here.constraints
        return NEGLIGIBLE * (found.noise + EPS * found.row_scale(self.size))

    def barrier(self) -> Floats:
        """φ, the cost with its barrier."""
        terms = self.state["damping"] * self.gaps - np.log(self.gaps)
        return self.here.cost + self.state["mu"] * (terms * self.bounded).sum(axis=(1, 2))

    def barrier_gradient(self) -> Floats:
        slopes = (_SIDES * (self.state["damping"] - 1 / self.gaps) * self.bounded).sum(axis=1)
        slopes *= self.state["mu"][:, None]
        slopes[:, : self.count] += self.here.gradient
        return slopes


@dataclass(frozen=True)
class InteriorPoint:
    size: Floats  # of each variable, at the start of each member
    barrier: float  # the first μ, relative to the cost's scale
    order: Order = Order.HESSIAN
    estimate: Direction | None = None  # of the inverse Hessian, in place of the derived one
    quadratic: bool = False  # whether a ray, once found, goes on for ever
    kept = ("origin", "size", "ends", "mu", "slacks", "duals", "multipliers", "hopeless")

    def inside(self, points: Floats, box: Box) -> Floats:
        """The points, moved a little way off their bounds."""
        margin = self.barrier / 10 * np.minimum(self.size, box.high - box.low)
        return np.clip(points, box.low + margin, box.high - margin)

    def begin(self, here: Evaluation, box: Box) -> State:
        found, size, zeros = here.constraints, self.size, np.zeros(len(self.size))
        equal, row_scale = found.sparsity.equal, found.row_scale(size)
        scale = cost_scale(here, size, size / 10)
        scale = np.where((scale > 0) & (scale < np.inf), scale, 1.0)
        slacks = np.maximum(-found.values, self.barrier / 10 * row_scale) * ~equal
        missed = found.values + slacks
        worst = np.maximum((abs(missed) / row_scale).max(axis=1), 1.0)
        low, high = (np.broadcast_to(end, size.shape) for end in (box.low, box.high))
        ends = np.stack(
            [
                np.hstack([low, 0 * slacks]),
                np.hstack([high, np.where(equal, 0.0, np.inf) + 0 * slacks]),
            ],
            axis=1,
        )
        free = ends[:, 0] < ends[:, 1]
        bounded = np.isfinite(ends) & free[:, None]
        state = {
            "origin": here.point.copy(),
            "first_gradient": here.gradient.copy(),
            "size": size,
            "row_scale": row_scale,
            "cost_scale": scale,
            "ends": np.where(bounded, ends, 0.0),
            "bounded": bounded,
            "free": free,
            "mu": self.barrier * scale,
            "slacks": slacks,
            "relaxation": missed * (_RELAXED / worst / (self.barrier * scale))[:, None],
            "shift": zeros.copy(),  # the last that gave the KKT matrix its inertia
            "filter": np.full((len(size), _FILTER, 2), np.inf),
            "phase": np.full(len(size), _NEW),
            "solved": zeros > 0,
            "crawl": zeros,
            "radius": zeros + (np.inf if self.quadratic else _RADIUS),
            "hopeless": zeros > 0,
            "is_ray": zeros > 0,  # the trial step
        }
        now = _Iterate(here, slacks, state)
        one_sided = bounded & ~bounded[:, ::-1]
        state["damping"] = (
            one_sided * _DAMPING / np.maximum(np.hstack([size, row_scale])[:, None], now.gaps)
        )
        state["duals"] = bounded * state["mu"][:, None, None] / now.gaps
        state["multipliers"] = state["duals"][:, 0, size.shape[1] :].copy()
        state["first_violation"] = np.maximum(now.violation, 1.0)
        state["correction"] = np.zeros_like(slacks)
        state["newton"] = np.zeros((len(size), now.primal.shape[1] + len(equal)))
        state["length"], state["slope"] = zeros + 1, zeros.copy()
        if self.estimate:
            state |= self.estimate.begin(size) | {"rate": (size**2).mean(axis=1) / scale}
        return state

    def propose(
        self, here: Evaluation, state: State, box: Box, probe: Probe
    ) -> tuple[Floats, Indices]:
        now, phase = _Iterate(here, state["slacks"], state), state["phase"]
        new, count = phase == _NEW, now.primal.shape[1]
        finished = self._lower_barrier(now, new)
        now.relax()
        direction = state["newton"].copy()
        if (rows := np.flatnonzero(phase != _SHORTENED)).size:
            residual = np.where(new[:, None], now.residual, state["correction"])
            direction[rows] = self._newton_step(now, residual, rows)
        state["newton"][new] = direction[new]
        keep = np.maximum(0.99, 1 - state["mu"] / now.cost_scale).clip(max=1 - 1e-6)
        longest = _step_to_boundary(
            now.gaps, _SIDES * direction[:, None, :count] * now.bounded, keep
        )
        state["length"] = np.where(new, longest, state["length"])
        state["slope"] = np.vecdot(now.barrier_gradient(), state["newton"][:, :count])
        length = np.where(phase == _CORRECTED, longest, state["length"])
        state.update(direction=direction, taken=length, keep=keep)
        step = length[:, None] * direction[:, : now.count]
        stuck = ~(state["length"] > _SHORTEST * longest) | (state["crawl"] >= _CRAWL)
        stuck |= ~np.isfinite(direction).all(axis=1)
        # Multipliers that outgrow the cost, as the violation stays, tend to Farkas's certificate.
        price = np.vecdot(state["multipliers"], now.residual * (abs(now.residual) > now.rounding))
        state["hopeless"] = price > _HOPELESS * np.maximum(now.cost_scale, state["cost_scale"])
        stop = np.where(
            finished, Stop.SETTLED.value, (stuck | state["hopeless"]) * Stop.STUCK.value
        )
        stop[state["is_ray"]] = Stop.RAN_AWAY.value
        if self.quadratic:
            state["is_ray"] = is_ray(here, step, state, box)
        return box.clip(here.point + step), stop

    def _lower_barrier(self, now: _Iterate, new: Mask) -> Mask:
        """Lower μ where its problem is solved. Returns where that was the last one."""
        state, here = now.state, now.here
        multipliers, duals = state["multipliers"], state["duals"]
        gradient, terms = lagrangian_gradient(here, multipliers)
        gradient = np.hstack([gradient, multipliers]) - duals[:, 0] + duals[:, 1]
        gradient = abs(gradient) - SIGNIFICANT * EPS * np.hstack([terms, abs(multipliers)])
        rows = here.constraints.row_scale(now.size)
        dual_error = (gradient * np.hstack([now.size, rows]) * state["free"]).max(axis=1)
        error = np.maximum(dual_error, (duals * now.gaps).max(axis=(1, 2)))
        missed = ((abs(now.residual) - now.rounding) / rows).max(axis=1)
        missed *= np.maximum(now.cost_scale, state["cost_scale"])
        last = np.maximum(_LAST_BARRIER * now.cost_scale, EPS**2 * state["cost_scale"])
        mu = state["mu"]
        solved = new & (np.maximum(error * ~state["solved"], missed) <= _SOLVED * mu)
        finished = solved & (mu <= 2 * last)
        while (solved := solved & (mu > 2 * last)).any():
            lower = np.maximum(mu * np.minimum(0.2, np.sqrt(mu / now.cost_scale)), last)
            mu, state["filter"][solved] = np.where(solved, lower, mu), np.inf
            solved &= np.maximum(error, missed) <= _SOLVED * mu
        state["mu"] = mu
        return finished

    def _newton_step(self, now: _Iterate, residual: Floats, rows: Indices) -> Floats:
        """Changes of the primal vector and the multipliers, with the slacks eliminated."""
        state, here, count = now.state, now.here, now.count
        multipliers, free = state["multipliers"], state["free"]
        matrix = kkt_matrix(here, multipliers) if self.estimate is None else self._estimated(now)
        gradient = now.barrier_gradient()
        gradient += np.hstack([here.constraints.transposed_times(multipliers), multipliers])
        stiffness = (state["duals"] / now.gaps).sum(axis=1)
        compliance = np.where(free[:, count:], 1 / stiffness[:, count:], 0.0)
        right = -np.hstack([gradient[:, :count], residual - compliance * gradient[:, count:]])
        diagonal = np.hstack([stiffness[:, :count], -compliance])
        solution = self._solve_shifted(now, matrix, diagonal, right, rows)
        change = solution[:, count:]
        slacks = -compliance * (gradient[:, count:] + change)
        return np.hstack([solution[:, :count], slacks, change])[rows]

    def _solve_shifted(
        self, now: _Iterate, matrix: Sparse, diagonal: Floats, right: Floats, rows: Indices
    ) -> Floats:
        """Shift the Hessian until the step leads to a minimum, and then to fit the radius."""
        state, count = now.state, now.count
        kept = state["free"] | (np.arange(right.shape[1]) >= count)
        least = np.maximum(now.cost_scale, state["mu"])[:, None] / now.size**2
        solution, shift = np.full_like(right, np.nan), np.zeros(len(right))
        radius = state["radius"].copy()
        while rows.size:
            shifted = diagonal[rows]
            shifted[:, :count] += shift[rows, None] * least[rows]
            factors = Factorization(matrix[rows], shifted, kept[rows], least[rows])
            solution[rows] = factors.solve(right[rows])
            step, last, tried = solution[rows, :count], state["shift"][rows], shift[rows]
            excess = (abs(step) / now.size[rows]).max(axis=1) / radius[rows]
            sound, long = factors.is_minimum & (excess < np.inf), excess > 2
            first = np.where(last > 0, np.maximum(last / 3, 1e-16), 1e-4)
            more = np.where(tried > 0, tried * np.where(last > 0, 7, 99), first)
            state["shift"][rows] = np.where(
                sound & (tried > 0) & (radius[rows] == state["radius"][rows]), tried, last
            )
            if (long := long & sound).any():
                # One Newton step on the shift (Moré and Sorensen, 1983). No shift shortens the
                # part of a step that leads to the constraints.
                pull = np.hstack([least[rows] * step, 0 * solution[rows, count:]])
                needed = (
                    (excess - 1)
                    * np.vecdot(pull, solution[rows])
                    / np.vecdot(pull, factors.solve(pull))
                )
                long &= (needed > 0) & (needed * radius[rows] < 10)
                more, radius[rows[long]] = np.where(long, needed, more), np.inf
            shift[rows] += more
            rows = rows[(long | ~sound) & (tried < 1e30)]
        return solution

    def review(self, here: Evaluation, trial: Evaluation, state: State) -> Mask:
        now, phase, count = (
            _Iterate(here, state["slacks"], state),
            state["phase"],
            here.point.shape[1],
        )
        direction, taken, length = state["direction"], state["taken"][:, None], state["length"]
        step, change = np.split(direction, [now.primal.shape[1]], axis=1)
        # A slack that falls short of its constraint's margin takes all of it, at no cost.
        slacks = np.fmax(
            state["slacks"] + taken * step[:, count:], now.allowed - trial.constraints.values
        )
        after = _Iterate(trial, slacks * state["free"][:, count:], state)
        accepted, is_level = self._acceptable(now, after)
        accepted |= state["is_ray"]

        mu, duals = state["mu"][:, None, None], state["duals"]
        dual_step = now.bounded * (mu - duals * (now.gaps + _SIDES * step[:, None])) / now.gaps
        duals = (
            duals + _step_to_boundary(duals, dual_step, state["keep"])[:, None, None] * dual_step
        )
        duals = now.bounded * np.clip(duals, 1e-10 * mu / after.gaps, 1e10 * mu / after.gaps)
        multipliers = np.where(
            state["free"][:, count:], duals[:, 0, count:], state["multipliers"] + taken * change
        )
        if self.estimate and accepted.any():
            self._learn(now, trial, multipliers, accepted)
        for name, values in (
            ("slacks", after.primal[:, count:]),
            ("duals", duals),
            ("multipliers", multipliers),
        ):
            state[name][accepted] = values[accepted]

        # The curvature of a constraint can spoil a good step; a second-order correction mends it.
        correct = (
            (phase == _NEW) & (after.violation >= now.violation) & np.isfinite(after.violation)
        )
        state["correction"] = np.nan_to_num(taken * now.residual + after.residual)
        state["phase"] = np.where(accepted, _NEW, np.where(correct, _CORRECTED, _SHORTENED))
        shrink = np.where(
            length < 1e-2, 0.1, np.where(after.violation < 1e2 * state["first_violation"], 0.5, 0.1)
        )
        state["length"] = np.where(state["phase"] == _SHORTENED, shrink * length, length)
        if not self.quadratic:
            moved = (abs(trial.point - here.point) / now.size).max(axis=1)
            radius = np.where(
                phase == _SHORTENED, 2 * moved, np.maximum(3 * moved, 1.5 * state["radius"])
            )
            state["radius"] = np.where(accepted, np.clip(radius, HALF_DIGITS, 1e3), state["radius"])
        crawls = (length < 1e-2) & (after.violation > 0.99 * now.violation)
        crawls &= (abs(now.residual) > now.rounding).any(axis=1) | is_level
        crawls &= (after.size < 1.5 * now.size).all(axis=1)
        state["crawl"] = np.where(accepted, crawls * (state["crawl"] + 1), state["crawl"])
        state["solved"] = accepted & is_level & (length > 0.5)
        return accepted

    def _acceptable(self, now: _Iterate, after: _Iterate) -> tuple[Mask, Mask]:
        """Which trials the filter accepts, and where rounding hides what the step would gain."""
        state, here = now.state, now.here
        violation, barrier, reached = now.violation, now.barrier(), after.barrier()
        noise = here.noise + np.vecdot(abs(state["multipliers"]), here.constraints.noise)
        noise = NEGLIGIBLE * (noise + EPS * abs(barrier))
        blur = (now.rounding / state["row_scale"]).sum(axis=1)
        # Only the cost is linearised. Beside a bound, the barrier's slope promises far too much.
        linear = here.cost + np.vecdot(here.gradient, after.here.point - here.point)
        predicted = barrier - (reached - after.here.cost + linear)
        descent = np.fmax(predicted, 0.0) / state["length"] / now.cost_scale
        by_cost = (state["length"] * descent**2.3 > violation**1.1) & (
            violation <= 1e-4 * state["first_violation"]
        )
        lower_cost = reached <= barrier + noise - np.where(
            by_cost, 1e-8 * predicted, 1e-8 * violation.clip(max=1) * now.cost_scale
        )
        lower_violation = (after.violation <= (1 - 1e-5) * violation) & (violation > blur)
        accepted = lower_cost | (lower_violation & ~by_cost)
        entries = state["filter"]
        dominated = (after.violation[:, None] > entries[..., 0] + blur[:, None]) & (
            reached[:, None] > entries[..., 1] + noise[:, None]
        )
        accepted &= ~dominated.any(axis=1) & (reached < np.inf)
        # A filter alone would trade violation for cost without end, so it is given a price.
        rows = here.constraints.row_scale(now.size)
        price = 2 * np.maximum(abs(state["multipliers"]), now.cost_scale[:, None] / rows)
        free = np.minimum(state["mu"] / now.cost_scale, _TOLERATED)[:, None] * rows + now.rounding
        growth = abs(after.residual) - np.maximum(abs(now.residual), free)
        charge = np.vecdot(price, growth * (growth > 0))
        accepted &= (after.violation <= violation) | (charge <= np.maximum(barrier - reached, 0.0))
        if (enter := accepted & ~by_cost & (violation > blur)).any():
            entry = np.column_stack([(1 - 1e-5) * violation, barrier])[enter, None]
            entries[enter] = np.concatenate([entry, entries[enter, :-1]], axis=1)
        return accepted, abs(state["slope"]) <= noise

    def _estimated(self, now: _Iterate) -> Sparse:
        """The KKT matrix with an estimate in place of the Hessian of the Lagrangian."""
        assert self.estimate is not None
        state, identity = now.state, np.eye(now.count)
        members = (
            {name: values[[k]] for name, values in state.items()} for k in range(len(now.primal))
        )
        inverses = np.array([self.estimate.apply(identity, own) for own in members])
        state["hessian"] = np.linalg.pinv(np.nan_to_num(inverses), hermitian=True)
        return kkt_matrix(
            replace(now.here, curvature=Hessian(state["hessian"])), 0 * state["multipliers"]
        )

    def _learn(self, now: _Iterate, trial: Evaluation, multipliers: Floats, accepted: Mask) -> None:
        """With Powell's damping, since the Lagrangian need not curve upwards."""
        assert self.estimate is not None
        step = trial.point - now.here.point
        change = (
            lagrangian_gradient(trial, multipliers)[0]
            - lagrangian_gradient(now.here, multipliers)[0]
        )
        expected = np.vecdot(now.state["hessian"], step[:, None])
        seen, wanted = np.vecdot(step, change), np.vecdot(step, expected)
        share = np.where(seen < 0.2 * wanted, 0.8 * wanted / (wanted - seen), 1.0)[:, None]
        rows = np.flatnonzero(
            accepted & (wanted > 0) & (abs(step) > HALF_DIGITS * now.size).any(axis=1)
        )
        self.estimate.learn(
            rows, step[rows], (share * change + (1 - share) * expected)[rows], now.state
        )


def _step_to_boundary(values: Floats, steps: Floats, keep: Floats) -> Floats:
    """The longest share of the steps, up to 1, that uses only this much of each positive value."""
    fastest = np.where(steps < 0, -steps / values, 0.0).max(axis=(1, 2))
    return keep / np.maximum(fastest, keep)
