"""Integrate a field by SciPy's LSODA, from each switch or corner of an input to the next."""

import threading
import warnings
from collections.abc import Callable
from functools import partial
from math import copysign, inf, isfinite
from typing import Any, NamedTuple

import numpy as np

from ..arrays import Floats
from .effort import EFFORT
from .field import FAULTS, Field, Numbers
from .linear import propagated
from .record import Run
from .system import Wrt


class Accuracy(NamedTuple):
    step: float  # the error allowed in one step, as a share of each state
    tolerance: float  # what those errors add up to
    budget: int  # evaluations of the right sides
    depth: float = 1e-3  # of its size: below this, a state is held to an absolute error


FINE, ROUGH = Accuracy(1e-10, 2e-9, 200_000), Accuracy(1e-5, 2e-4, 3000)
_CURVATURE = 1e-7  # the error of a step where second derivatives are wanted, which only steer
_LEEWAY = 1e-3  # the factor by which the guess of a size may be off
_LOOSER = 3e4  # the absolute error of a sensitivity, over that of what it is the derivative of
_STEPS = 4000  # after about as many, LSODA begins afresh
_SEGMENT = 100  # evaluations that a restart at a known time adds to the budget
_MOST_SWITCHES = 5000  # that earn those
_STALL = 2048  # evaluations, after each doubling of which the time must have moved on
_FEWEST_STEPS = 200  # where a formula in the time could hide a pulse between two of them
_LEAPS = 8  # steps of one leap, and leaps that may fail
_CLOSE = 1e-15  # of their size: two times that the integrator cannot part
_lock = threading.RLock()  # warnings are silenced for the whole process


class _Failure(Exception):
    """The solution blows up, leaves its domain, or takes too much work."""


def integrate(
    field: Field, arguments: Numbers, run: Run, times: Floats, accuracy: Accuracy
) -> Floats:
    """The components at these rising times, as (times, components), or NaN."""
    from scipy.integrate import ODEintWarning

    found = np.full((len(times), len(field.components)), np.nan)
    with _lock, warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore", ODEintWarning)
        warnings.filterwarnings("ignore", "lsoda|dop853")
        start = run.earliest if field.system.start is None else float(field.start(arguments)[0])
        if not isfinite(start + sum(arguments)):
            return found
        first, middle, last = times.searchsorted([-np.finfo(float).max, start, inf])
        for rows, step in ((slice(middle, last), 1), (slice(first, middle), -1)):
            if len(ahead := times[rows][::step]):
                found[rows][::step] = _in_scale(field, arguments, run, start, ahead, accuracy)
    return found


def _in_scale(
    field: Field, arguments: Numbers, run: Run, start: float, times: Floats, accuracy: Accuracy
) -> Floats | float:
    """Absolute errors need the size of each state, so a bad guess of it means going again."""
    found: Floats | float = np.nan
    sizes, count = None, len(field.states)
    for _ in range(4):
        try:
            march = _March(field, arguments, run, start, times, accuracy, sizes)
            if field.is_linear:
                exact = propagated(field, arguments, run, start, march.values, times)
                if exact is not None:
                    return exact if np.isfinite(exact).all() else np.nan
            initial, found = march.values[:count], march.finish()
        except _Failure:
            break
        seen = np.maximum(abs(found[:, :count]).max(axis=0), np.abs(initial))
        sizes = np.where(seen > 0, seen, march.sizes)
        if (sizes >= _LEEWAY * march.sizes).all():
            break
    return found


class _March:
    """One pass from the start to the furthest time, forwards or backwards."""

    def __init__(
        self,
        field: Field,
        arguments: Numbers,
        run: Run,
        start: float,
        times: Floats,
        accuracy: Accuracy,
        sizes: Floats | None,
    ) -> None:
        self.field, self.time, self.times = field, start, times
        self.direction = copysign(1.0, times[-1] - start)
        self.found, self.done = np.empty((len(times), len(field.components))), 0
        self._onward = times * self.direction
        self._span = abs(float(times[-1]) - start)
        self._modes = len(arguments)  # where they begin among the constants
        self.constants = [*arguments, *[0.0] * len(field.switches)]
        self._pieces = self._pieces_of(run)
        self._allowance = _MOST_SWITCHES + len(self._pieces)
        self._budget = accuracy.budget
        self._may_leap = _LEAPS if self._pieces[1:] and not field.is_forced else 0
        self.values = [0.0] * len(field.components)
        self._turn_corner()
        self._begin()
        self.sizes = self._guessed_sizes() if sizes is None else sizes
        self._emptied: set[int] = set()
        self._set_tolerances(arguments, accuracy)

    def _pieces_of(self, run: Run) -> list[Numbers]:
        """Each corner's time, with the value and the slope of every input. The first is last."""
        if not run.inputs:
            return []
        corners = np.unique(np.concatenate([line.times for line in run.inputs]) * self.direction)
        ahead = corners[(corners > self.time * self.direction) & (corners < self._onward[-1])]
        times = np.concatenate([[self.time], ahead * self.direction])
        inside = np.nextafter(times, self.direction * inf)
        parts = [part for line in run.inputs for part in (line.at(times), line.slope(inside))]
        return np.column_stack([times, *parts])[::-1].tolist()

    def _turn_corner(self) -> None:
        if self._pieces:
            self.constants[self._modes + len(self.field.switches) :] = self._pieces.pop()

    def _begin(self) -> None:
        field = self.field
        self.values = field.initial(self.time, self.values, self.constants)
        self._set_modes(range(len(field.switches)))
        if shifts := self._shifts(None):
            self._match(field.carried_initial(*self._here, shifts), shifts)
        if not isfinite(sum(self.values)):
            raise _Failure

    @property
    def _here(self) -> tuple[float, Numbers, Numbers]:
        return self.time, self.values, self.constants

    def _guessed_sizes(self) -> Floats:
        """A state that begins at 0 is taken to be no larger than the others, or than it can get."""
        count = len(self.field.states)
        sizes = [*map(abs, self.values[:count])]
        if not all(sizes):
            reach = [abs(slope) * self._span for slope in self.field.slopes(*self._here)[:count]]
            least = min([size for size in sizes if size] or [r for r in reach if r > 0] or [1.0])
            sizes = [s or _LEEWAY * min(least, r or inf) for s, r in zip(sizes, reach, strict=True)]
        return np.array(sizes)

    def _set_tolerances(self, arguments: Numbers, accuracy: Accuracy) -> None:
        """A sensitivity has the size of its state over that of its argument."""
        field, step = self.field, accuracy.step
        self.rtol = max(step, _CURVATURE) if field.components[-1].wrt[1:] else step
        sizes = dict(zip(field.states, self.sizes.tolist(), strict=True))
        scales: dict[Wrt, float] = {(): accuracy.depth * self.rtol}
        for wrt in field.orders:
            scales[wrt] = scales[wrt[:-1]] * _LOOSER / (abs(arguments[wrt[-1]]) or 1.0)
        self.atol = np.clip([sizes[k] * scales[wrt] for k, wrt in field.components], 1e-290, 1e290)

    def finish(self) -> Floats:
        field, flips = self.field, 0
        while self.done < len(self.times):
            before = self.time
            corner = self._pieces[-1][0] if self._pieces else float(self.times[-1])
            end, event = self._next_timed(corner)
            event = self._advance(end) or event
            flips = flips + 1 if abs(self.time - before) <= 1e-9 * self._span else 0
            if flips > 50 + 4 * len(field.switches):  # it chatters, as a relay with no gap does
                raise _Failure
            if event:
                self._flip(*event)
            else:
                self._turn_corner()
                self._set_modes(field.on_inputs)
            if self._allowance and not (event and event[0] in field.watched):
                self._allowance, self._budget = self._allowance - 1, self._budget + _SEGMENT
        lowest = [self.found[:, k].min() / self.sizes[k] for k in self._emptied]
        if not np.isfinite(self.found).all() or min(lowest, default=0) < -(self.rtol**0.5):
            raise _Failure
        return self.found

    # Switches. An event is a switch and whether its level leaves upwards (1) or downwards (-1).

    def _set_modes(self, switches: range | list[int]) -> None:
        for k in switches:
            if not isfinite(level := self.field.levels(*self._here)[k]):
                raise _Failure
            self.constants[self._modes + k] = self.field.switches[k].mode_at(level)

    def _range(self, k: int) -> tuple[float, float]:
        return self.field.switches[k].range(self.constants[self._modes + k])

    def _next_timed(self, end: float) -> tuple[float, tuple[int, float] | None]:
        count, event = len(self.field.switches), None
        levels = self.field.levels(*self._here) if count else []
        for k in range(count):
            speed = levels[count + k] * self.direction
            if speed and k not in self.field.watched:
                wait = max((self._range(k)[speed > 0] - levels[k]) / speed, 0.0)
                if wait < (end - self.time) * self.direction:
                    end, event = self.time + wait * self.direction, (k, copysign(1.0, speed))
        return end, event

    def _flip(self, k: int, heading: float) -> None:
        """The states are continuous, so where the event moves their sensitivities have to jump."""
        field, place = self.field, self._modes + k
        shifts = self._shifts(k)
        carried = field.carried(*self._here, shifts) if shifts else []
        self.constants[place] = field.switches[k].next_mode(self.constants[place], heading)
        self._set_modes(field.followers[k])
        if shifts:
            self._match(carried, shifts)

    def _shifts(self, k: int | None) -> Numbers:
        """Each round settles one more order, here and in `_match`."""
        if (code := self.field.shifts(k)) is None:
            return []
        shifts = [0.0] * len(self.field.orders)
        for _ in self.field.orders[-1]:
            *misses, speed = code(*self._here, shifts)
            if not speed:
                return []
            shifts = [shift - miss / speed for shift, miss in zip(shifts, misses, strict=True)]
        return shifts

    def _match(self, carried: Numbers, shifts: Numbers) -> None:
        for _ in self.field.orders[-1]:
            now = self.field.carried(*self._here, shifts)
            self.values = [v + (a - b) for v, a, b in zip(self.values, carried, now, strict=True)]

    # One segment. Its clock begins at 0, so that a far origin costs no digits.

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
        solver = ode(slopes).set_integrator("dop853", nsteps=_LEAPS, **settings)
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
            raise _Failure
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
        )
        after, event = field.levels(*self._here), None
        while solver.status == "running" and not event:
            solver.step()
            now, values = solver.t, solver.y.tolist()
            if solver.status == "failed" or not isfinite(sum(values)):
                raise _Failure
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
                    raise _Failure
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
            raise _Failure
        return [slope if isfinite(slope) else 0.0 for slope in slopes]

    def _jacobian(self, clock: float, values: Floats) -> Floats:
        matrix = self.field.jacobian_at(self.time + clock, values.tolist(), self.constants)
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
