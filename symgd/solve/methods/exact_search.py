"""The exact line search of the textbooks: go to where the slope along the line is zero."""

from dataclasses import dataclass

import numpy as np

from ...arrays import Floats, Mask
from ..loop import Probe, State, Stop
from ..objective import Box, Evaluation
from ..tolerances import ABYSS, EPS, FAR, HALF_DIGITS, NEGLIGIBLE
from .arrival import has_arrived
from .line_search import LineSearch

_MOST_TRIALS = 200  # on one line; halving alone needs about 60
_UNKNOWN = ("high", "shift", "older_shift")  # on a new line
_LEVEL = 1e-4  # of the first slope: below this, a secant is trusted to say how far the zero is


@dataclass(frozen=True)
class ExactSearch(LineSearch):
    """Trials are rejected until one is the minimum to the last digits.

    They lengthen until a minimum lies between `low` and `high`, and close in on it by secants of
    the slope, the first of which is exact on a quadratic. Where secants are slow, they halve the
    bracket, as in Brent's method. The line bends along any bound that it meets.
    """

    def begin(self, here: Evaluation, box: Box) -> State:
        names = ("low", "high", "lowest", "last", "last_slope", "shift", "older_shift", "trials")
        state = super().begin(here, box) | {name: np.zeros(len(here.cost)) for name in names}
        return state | {
            "stop": np.zeros(len(here.cost), int),
            "by_secant": np.zeros(len(here.cost), bool),
            "last_move": np.zeros_like(here.point),
            "last_gain": np.zeros(len(here.cost)),
        }

    def propose(
        self, here: Evaluation, state: State, box: Box, probe: Probe
    ) -> tuple[Floats, Floats]:
        way = -self._direction(here, state, box)
        reach = np.where(way != 0, box.room(here.point, way) / abs(way), 0.0)
        slope = np.vecdot(here.gradient, way * (reach > 0))
        state.update(way=way, reach=reach, first_slope=slope)
        fresh = state["trials"] == 0
        opening = {"low": 0, "last": 0, "lowest": here.cost, "last_slope": slope, "length": 1}
        for name, value in (opening | dict.fromkeys(_UNKNOWN, np.inf)).items():
            state[name] = np.where(fresh, value, state[name])
        length = state["length"] = np.minimum(state["length"], reach.max(axis=1))
        move = length[:, None] * way
        points = box.clip(here.point + move)
        if box.bounded:  # rounding must not leave a variable just short of its bound
            is_there = box.room(points, way) <= 16 * EPS * (abs(move) + abs(points))
            points = np.where(is_there & (way != 0), np.where(way < 0, box.low, box.high), points)
        stuck = self._is_stuck(points, state)
        stop = np.where(slope >= 0, Stop.SETTLED.value, stuck * Stop.STUCK.value)
        return points, np.where(state["stop"], state["stop"], stop)

    def review(self, here: Evaluation, trial: Evaluation, state: State) -> Mask:
        length = state["length"]
        slope = np.vecdot(trial.gradient, state["way"] * (length[:, None] <= state["reach"]))
        is_low = trial.cost <= state["lowest"] + 4 * here.noise
        falls = is_low & (slope <= 0)
        state["low"] = np.where(falls, length, state["low"])
        state["high"] = np.where(falls, state["high"], length)
        state["lowest"] = np.where(falls, trial.cost, state["lowest"])
        state["trials"] = state["trials"] + 1

        shift = -slope * (length - state["last"]) / (slope - state["last_slope"])
        # A secant from far away says the same of a fading slope as of one that passes zero.
        is_near = _is_small(shift, trial, state)
        is_level = is_near & state["by_secant"] & (abs(slope) <= _LEVEL * -state["first_slope"])
        shift = np.where(is_near, -np.sign(slope) * HALF_DIGITS * length, shift)
        is_closed = _is_small(state["high"] - state["low"], trial, state)
        is_closed |= state["trials"] >= _MOST_TRIALS
        is_far = (abs(trial.point) > FAR * np.maximum(state["typical_scale"], 1)).any(axis=1)
        at_end = falls & (is_far | (trial.cost < ABYSS) | (length >= state["reach"].max(axis=1)))
        found = is_low & ((slope == 0) | is_level | is_closed | at_end)

        move, gain = trial.point - here.point, -state["first_slope"] * length / 2
        is_slight = (gain <= NEGLIGIBLE * here.noise) | (gain <= EPS * state["last_gain"])
        idle = found & has_arrived(here.point, move, state, is_slight)
        blocked = is_closed & ~is_low & (state["low"] == 0)
        state["stop"] = np.where(idle, Stop.SETTLED.value, blocked * Stop.STUCK.value)
        accepted = found & ~idle
        self._learn(here, trial, state, accepted)
        state["last_move"] = np.where(accepted[:, None], move, state["last_move"])
        state["last_gain"] = np.where(accepted, gain, state["last_gain"])
        state["trials"] *= ~accepted
        following = _next_length(shift, state)
        state["by_secant"] = (following == length + shift) & ~accepted
        state["length"] = np.where(is_closed, state["low"], following)
        state["older_shift"], state["shift"] = state["shift"], abs(state["length"] - length)
        state["older_shift"][~state["by_secant"]] = np.inf
        state["last"], state["last_slope"] = length, slope
        return accepted


def _is_small(shift: Floats, trial: Evaluation, state: State) -> Mask:
    """Whether such a change in the length is lost in the rounding of it, or of the point."""
    least = EPS * abs(trial.point) + EPS**2 * state["typical_scale"]
    moves_nothing = (abs(shift[:, None] * state["way"]) <= least).all(axis=1)
    return moves_nothing | (abs(shift) <= 4 * EPS * state["length"])


def _next_length(shift: Floats, state: State) -> Floats:
    length, low, high = state["length"], state["low"], state["high"]
    secant = length + shift
    is_quick = (low < secant) & (secant < high) & (abs(shift) < state["older_shift"] / 2)
    # With no end to the bracket yet, a long leap might pass over the nearest minimum.
    onward = np.where(is_quick, np.minimum(secant, 4 * length), 4 * length)
    return np.where(high < np.inf, np.where(is_quick, secant, (low + high) / 2), onward)
