"""Integrate a field over one smooth segment, by SciPy's LSODA where nothing quicker will do."""

from collections.abc import Callable
from functools import partial
from math import copysign, inf, isfinite, nan
from typing import Any

import numpy as np

from ..arrays import Floats
from .effort import EFFORT
from .field import FAULTS, Field, Numbers

_STEPS = 4000  # after about as many, LSODA begins afresh
_STALL = 2048  # evaluations, after each doubling of which the time must have moved on
_FEWEST_STEPS = 200  # where a formula in the time could hide a pulse between two of them
LEAPS = 8  # steps of one leap, and leaps that may fail
_CLOSE = 1e-15  # of their size: two times that the integrator cannot part


class Failure(Exception):
    """The solution blows up, leaves its domain, or takes too much work."""

    def __init__(self, time: float = nan) -> None:
        self.time = time  # about when, if that is known


class Integrator:
    """The components at a time, and at those asked for so far.

    The clock of each segment begins at 0, so that a far origin costs no digits.
    """

    rtol: float
    atol: Floats
    sizes: Floats  # of the states

    def __init__(
        self, field: Field, arguments: Numbers, start: float, times: Floats, budget: int
    ) -> None:
        self.field, self.time, self.times = field, start, times
        self.direction = copysign(1.0, times[-1] - start)
        self.found, self.done = np.empty((len(times), len(field.components))), 0
        self._onward = times * self.direction
        self._span = abs(float(times[-1]) - start)
        self._modes = len(arguments)  # where they begin among the constants
        self.constants = [*arguments, *[0.0] * len(field.switches)]
        self.values = [0.0] * len(field.components)
        self._budget, self._may_leap = budget, 0
        self._emptied: set[int] = set()

    @property
    def _here(self) -> tuple[float, Numbers, Numbers]:
        return self.time, self.values, self.constants

    def _range(self, k: int) -> tuple[float, float]:
        return self.field.switches[k].range(self.constants[self._modes + k])

    def _advance(self, end: float) -> tuple[int, float] | None:
        """To the end, or to the first event of a watched switch."""
        stop = int(self._onward.searchsorted(end * self.direction, "right"))
        clock = self.times[self.done : stop] - self.time
        close = _CLOSE * max(abs(self.time), abs(end))
        if abs(end - self.time) <= close:
            self._note(np.broadcast_to(self.values, (len(clock), len(self.values))))
            self.time = end
            return None
        clock[abs(clock) <= close] = 0.0
        slopes, spent = self._slopes(abs(end - self.time))
        try:
            if self.field.watched:
                return self._watch(slopes, clock, end)
            if not (self._may_leap and self._leap(slopes, clock, end)):
                self._stride(slopes, clock, end)
            return None
        finally:
            self._budget -= spent()
            EFFORT.spent += spent() * (1 + len(self.values) // 16)

    def _note(self, rows: Floats) -> None:
        self.found[self.done : self.done + len(rows)] = rows
        self.done += len(rows)

    @property
    def _longest_step(self) -> float:
        return self._span / _FEWEST_STEPS if self.field.is_forced or self.field.watched else inf

    def _leap(self, slopes: Callable[..., Any], clock: Floats, end: float) -> bool:
        """From one corner of an input to the next, which is mostly one step of Runge and Kutta.

        LSODA would begin each time at the first order. False if the stretch is too long or stiff.
        """
        from scipy.integrate import ode

        length = end - self.time
        if len(clock) and clock[0] != length:
            return False
        settings = {"rtol": self.rtol, "atol": self.atol.min(), "first_step": length}
        solver = ode(slopes).set_integrator("dop853", nsteps=LEAPS, **settings)
        values = solver.set_initial_value(self.values).integrate(length)
        if not (solver.successful() and isfinite(values.sum())):
            self._may_leap -= 1
            return False
        self._note(values[None][: len(clock)])
        self.time, self.values = end, values.tolist()
        return True

    def _stride(self, slopes: Callable[..., Any], clock: Floats, end: float) -> None:
        from scipy.integrate import odeint

        grid, values = np.concatenate([[0.0], clock, [end - self.time]]), self.values
        steps = max(_STEPS // len(grid), 100)
        while True:
            found, outcome = odeint(
                slopes,
                values,
                grid,
                Dfun=self._jacobian,
                ml=self.field.band,
                mu=self.field.band,
                full_output=True,
                rtol=self.rtol,
                atol=self.atol,
                hmax=min(self._longest_step, abs(grid[-1])),
                mxstep=steps,
                tfirst=True,
            )
            if not outcome["message"].startswith("Excess work"):
                break
            # It can cling to a stale estimate of stiffness, and so to needlessly short steps.
            short = int((abs(outcome["tcur"]) < abs(grid[1:])).argmax())
            self._note(found[1 : short + 1])
            values, steps = found[short + 1], 2 * steps
            grid = np.concatenate([[outcome["tcur"][short]], grid[short + 1 :]])
        if outcome["message"] != "Integration successful." or not np.isfinite(found[-1]).all():
            reached = (abs(outcome["tcur"]) >= abs(grid[1:])) & np.isfinite(found[1:]).all(axis=1)
            raise Failure(self.time + grid[1 + reached.argmin()])
        self._note(found[1:-1])
        self.time, self.values = end, found[-1].tolist()

    def _watch(
        self, slopes: Callable[..., Any], clock: Floats, end: float
    ) -> tuple[int, float] | None:
        from scipy.integrate import LSODA

        field, origin, onward, first = self.field, self.time, abs(clock), self.done
        solver = LSODA(
            slopes,
            0.0,
            self.values,
            end - origin,
            max_step=self._longest_step,
            rtol=self.rtol,
            atol=self.atol,
            jac=self._jacobian,
            lband=field.band,
            uband=field.band,
        )
        after, event = field.levels(*self._here), None
        while solver.status == "running" and not event:
            solver.step()
            now, values = solver.t, solver.y.tolist()
            if solver.status == "failed" or not isfinite(sum(values)):
                raise Failure(origin + now)
            before, after = after, field.levels(origin + now, values, self.constants)
            if exits := [e for k in field.watched if (e := self._exit(k, solver, before, after))]:
                now, event = min(exits, key=lambda pair: abs(pair[0]))
                values = solver.dense_output()(now).tolist()
            stop = int(onward.searchsorted(abs(now), "right"))
            if stop > self.done - first:
                self._note(solver.dense_output()(clock[self.done - first : stop]).T)
        self.time, self.values = origin + now if event else end, values
        return event

    def _exit(
        self, k: int, solver: Any, before: Numbers, after: Numbers
    ) -> tuple[float, tuple[int, float]] | None:
        """When the level left its range in the last step, even if it came back."""
        (low, high), speed = self._range(k), len(self.field.switches) + k
        has_turned = before[speed] * after[speed] < 0
        if low <= after[k] <= high and not has_turned:
            return None
        path, first, last = solver.dense_output(), solver.t_old, solver.t

        def at(clock: float, place: int = k, edge: float = 0.0) -> float:
            values = path(clock).tolist()
            return self.field.levels(self.time + clock, values, self.constants)[place] - edge

        turn = [_root(partial(at, place=speed), first, last)] if has_turned else []
        for clock in [*turn, last]:
            level = at(clock)
            if not low <= level <= high and (level - at(first)) * (level - low) > 0:
                edge, heading = (high, 1.0) if level > high else (low, -1.0)
                return _root(partial(at, edge=edge), first, clock), (k, heading)
            first = clock
        return None

    def _slopes(self, length: float) -> tuple[Callable[[float, Floats], Any], Callable[[], int]]:
        """The right sides as the integrator calls them, and how often it has."""
        quick, origin, constants = self.field.slopes.quick, self.time, self.constants
        count, check, reached = 0, min(_STALL, self._budget), 0.0

        def slopes(clock: float, values: Floats) -> Any:
            nonlocal count, check, reached
            count += 1
            if count > check:
                if count > self._budget or _is_hopeless(count, reached, abs(clock), length):
                    raise Failure(origin + clock)
                check, reached = min(2 * check, self._budget), abs(clock)
            try:
                return quick(origin + clock, values.tolist(), constants)
            except FAULTS:
                return self._mended(origin + clock, values.tolist())

        return slopes, lambda: count

    def _mended(self, time: float, values: Numbers) -> Numbers:
        """A trial step may take a state past 0 where it runs out, as one under a root does."""
        slopes = self.field.slopes.careful(time, values, self.constants)
        if isfinite(sum(slopes)):
            return slopes
        for k in (k for k in self.field.exhaustible if values[k] < 0):
            values[k] = 0.0
            self._emptied.add(k)
        slopes = self.field.slopes.careful(time, values, self.constants)
        if not isfinite(sum(slopes[: len(self.sizes)])):
            raise Failure(time)
        return [slope if isfinite(slope) else 0.0 for slope in slopes]

    def _jacobian(self, clock: float, values: Floats) -> Floats:
        matrix = self.field.jacobian_at(
            self.time + clock, values.tolist(), self.constants, self.field.band
        )
        return matrix if isfinite(matrix.sum()) else np.nan_to_num(matrix, posinf=0, neginf=0)


def _is_hopeless(count: int, before: float, now: float, length: float) -> bool:
    """From the time after half the evaluations: it stands still, or has a steady, crawling pace."""
    is_steady = count > 8 * _STALL and now < 3 * before
    return not now > before * (1 + 1e-9) or (is_steady and length > 1000 * now)


def _root(function: Callable[[float], float], first: float, last: float) -> float:
    """The first end, if rounding has put that beyond the root already."""
    from scipy.optimize import brentq

    if not np.sign(function(first)) * np.sign(function(last)) < 0:
        return first
    return brentq(function, first, last, xtol=1e-14 * abs(last - first), disp=False)
