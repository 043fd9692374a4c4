"""Integrate a field, from each switch or corner of an input to the next."""

import threading
import warnings
from collections.abc import Callable
from functools import partial
from math import copysign, inf, isfinite
from typing import NamedTuple

import numpy as np

from ..arrays import Floats
from .field import Field, Numbers
from .linear import propagated
from .record import Run
from .segments import LEAPS, Failure, Integrator
from .system import Wrt


class Accuracy(NamedTuple):
    step: float  # the error allowed in one step, as a share of each state
    tolerance: float  # what those errors add up to
    budget: int  # evaluations of the right sides
    depth: float = 1e-3  # of its size: below this, a state is held to an absolute error
    passes: int = 1  # that may fail, in search of the times before a blow-up


FINE, ROUGH = Accuracy(1e-10, 2e-9, 200_000, passes=3), Accuracy(1e-5, 2e-4, 3000)
_CURVATURE = 1e-7  # the error of a step where second derivatives are wanted, which only steer
_LEEWAY = 1e-3  # the factor by which the guess of a size may be off
_LOOSER = 3e4  # the absolute error of a sensitivity, over that of what it is the derivative of
_SEGMENT = 100  # evaluations that a restart at a known time adds to the budget
_MOST_SWITCHES = 5000  # that earn those
_lock = threading.RLock()  # warnings are silenced for the whole process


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
                solve = partial(_in_scale, field, arguments, run, start, accuracy=accuracy)
                _fill(found[rows][::step], solve, ahead, step, accuracy.passes)
    return found


def _fill(
    found: Floats, solve: Callable[[Floats], Floats], times: Floats, step: int, passes: int
) -> None:
    """A pass that fails yields nothing, so the next ends before that time."""
    for _ in range(passes):
        try:
            found[: len(times)] = solve(times)
            return
        except Failure as failure:
            if not len(times := times[:-1][times[:-1] * step < failure.time * step]):
                return


def _in_scale(
    field: Field, arguments: Numbers, run: Run, start: float, times: Floats, accuracy: Accuracy
) -> Floats:
    """Absolute errors need the size of each state, so a bad guess of it means going again."""
    sizes, count = None, len(field.states)
    for _ in range(4):
        try:
            march = _March(field, arguments, run, start, times, accuracy, sizes)
            if field.is_linear:
                exact = propagated(field, arguments, run, start, march.values, times)
                if exact is not None:
                    return np.where(np.isfinite(exact), exact, np.nan)
            initial, found = march.values[:count], march.finish()
        except Failure:
            if sizes is None:
                raise
            break
        seen = np.maximum(abs(found[:, :count]).max(axis=0), np.abs(initial))
        sizes = np.where(seen > 0, seen, march.sizes)
        if (sizes >= _LEEWAY * march.sizes).all():
            break
    return found


class _March(Integrator):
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
        super().__init__(field, arguments, start, times, accuracy.budget)
        self._free = field  # as against one that slides along a switch
        self._pieces = self._pieces_of(run)
        self._allowance = _MOST_SWITCHES + len(self._pieces)
        self._may_leap = LEAPS if self._pieces[1:] and not field.is_forced else 0
        self._turn_corner()
        self._begin()
        self.sizes = self._guessed_sizes() if sizes is None else sizes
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
            raise Failure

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
        flips = 0
        while self.done < len(self.times):
            field, before = self.field, self.time
            corner = self._pieces[-1][0] if self._pieces else float(self.times[-1])
            end, event = self._next_timed(corner)
            event = self._advance(end) or event
            flips = flips + 1 if abs(self.time - before) <= 1e-9 * self._span else 0
            if flips > 50 + 4 * len(field.switches):  # it chatters between two switches
                raise Failure(self.time)
            if event:
                self._flip(*event)
            else:
                self._turn_corner()
                self._set_modes(field.on_inputs)
                self._release()
            if self._allowance and not (event and event[0] in field.watched):
                self._allowance, self._budget = self._allowance - 1, self._budget + _SEGMENT
        lowest = [self.found[:, k].min() / self.sizes[k] for k in self._emptied]
        if not np.isfinite(self.found).all() or min(lowest, default=0) < -(self.rtol**0.5):
            raise Failure
        return self.found

    # Switches. An event is a switch and whether its level leaves upwards (1) or downwards (-1).

    def _set_modes(self, switches: range | list[int]) -> None:
        for k in switches:
            if not isfinite(level := self.field.levels(*self._here)[k]):
                raise Failure
            self.constants[self._modes + k] = self.field.switches[k].mode_at(level)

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
        if field.sliding is not None:
            self._release()
        elif k in field.watched and not field.switches[k].counts:
            self._catch(k, heading)
        if shifts:
            self._match(carried, shifts)

    def _speed(self, k: int, mode: float) -> float:
        """How fast the level of a switch rises on one of its sides."""
        constants = [*self.constants]
        constants[self._modes + k] = mode
        levels = self._free.levels(self.time, self.values, constants)
        return levels[len(self._free.switches) + k] * self.direction

    def _catch(self, k: int, heading: float) -> None:
        """If the new side pushes back, the states slide along the switch."""
        if self._speed(k, heading) * heading < 0 < self._speed(k, -heading) * heading:
            self.field, self.constants[self._modes + k] = self._free.sliding_on(k), 1.0

    def _release(self) -> None:
        if (k := self.field.sliding) is not None and self.constants[self._modes + k] <= 0:
            heading = copysign(1.0, self._speed(k, 1.0) + self._speed(k, -1.0))
            self.field, self.constants[self._modes + k] = self._free, heading
            self._set_modes(self._free.followers[k])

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
