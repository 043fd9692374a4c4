"""Narrows a box by constraint propagation (HC4; Benhamou and others, 1999).

Ranges go forwards through the tape. Backwards, each operation whose range the conditions have
narrowed passes that on to its arguments.
"""

from collections.abc import Sequence
from itertools import accumulate
from math import inf, pi
from typing import Any, NamedTuple

import numpy as np

from ..symbolic.intervals import Interval
from . import spans
from .operations import enclosure_of
from .spans import LINE, Span, rounded
from .tape import UNIT, Ratio, Tape, Value

type Condition = tuple[Value, float, float]  # the value lies between these two

_BUDGET = 2000  # operations, each forwards and backwards
_FEWEST_SWEEPS, _MOST_SLOW_SWEEPS = 3, 6
_PROGRESS = 0.9  # the share of a width that is left by a sweep worth repeating
_RUNGS = 2.0 ** np.array([*range(-8, 32), *range(32, 1000, 16)])
_GRID = np.concatenate([-_RUNGS, [0.0], _RUNGS])
_SHARES = np.linspace(0, 1, 33)


class Step(NamedTuple):
    node: int
    name: str
    args: tuple[int, ...]
    detail: Any  # the factors of a sum are floats


class Infeasible(Exception):
    """No point of the box meets the conditions."""


class Network:
    """The range of each node over those points that meet the conditions and give it a value."""

    def __init__(self, tape: Tape, conditions: Sequence[Condition], box: Interval) -> None:
        nodes = tape.below(value.node for value, _, _ in conditions)
        self.tape = tape
        self.variables = [node for node in nodes if UNIT < node <= tape.size]
        self.steps = [_step(tape, node) for node in nodes if node > tape.size]
        self.ranges: dict[int, Span] = dict.fromkeys(nodes, LINE)
        self.ranges.update(enumerate([(1.0, 1.0), *zip(*box.tolist(), strict=True)]))
        # Those that the conditions narrow, which therefore have a value at each such point.
        self.limited = set(range(1 + tape.size))
        self._images: dict[int, Span] = {}  # the ranges that follow from the arguments' alone
        self._changed: set[int] = set()
        self._is_moving = False
        if np.any(box[0] > box[1]):
            raise Infeasible
        self._forwards()
        self._changed.clear()
        for value, low, high in conditions:
            if value.factor:
                limits = float(max(-inf, low)), float(min(inf, high))  # NaN limits nothing
                self.narrow(value.node, [spans.scaled(limits, 1 / rounded(value.factor))])
            elif low > 0 or high < 0:
                raise Infeasible

    @property
    def box(self) -> Interval:
        ends = [self.ranges[1 + k] for k in range(self.tape.size)]
        return np.array(ends, float).reshape(-1, 2).T + 0.0

    @property
    def open(self) -> list[int]:
        """The variables that lack an end."""
        return [node for node in self.variables if inf in map(abs, self.ranges[node])]

    def settle(self, effort: int = 1) -> None:
        slow = 0
        self._forwards()
        for _ in range(max(effort * _BUDGET // (1 + len(self.steps)), _FEWEST_SWEEPS)):
            missing = self._missing_ends()
            self._backwards()
            self._forwards()
            slow += self._missing_ends() == missing
            if not self._is_moving or slow >= effort * _MOST_SLOW_SWEEPS:
                return
            self._is_moving = False

    def _missing_ends(self) -> int:
        return sum(abs(end) == inf for node in self.variables for end in self.ranges[node])

    def narrow(self, node: int, pieces: list[Span]) -> None:
        """The node is known to have a value in one of these."""
        first, last = self.ranges[node]
        low, high = inf, -inf
        for start, end in pieces:
            if start <= last and first <= end:
                low, high = min(low, start), max(high, end)
        if low > high:
            raise Infeasible
        if low > first or high < last:
            self.limited.add(node)
            low, high = self.ranges[node] = max(low, first), min(high, last)
            self._changed.add(node)
            if last - first == inf or high - low < _PROGRESS * (last - first):
                self._is_moving = True

    def _forwards(self) -> None:
        ranges, images, changed = self.ranges, self._images, self._changed
        for node, name, args, detail in self.steps:
            if node not in images or not changed.isdisjoint(args):
                image = images[node] = _image(name, detail, [ranges[arg] for arg in args])
                if node in self.limited:
                    self.narrow(node, [image])
                elif image != ranges[node]:
                    ranges[node] = image
                    changed.add(node)

    def _backwards(self) -> None:
        ranges, stale, self._changed = self.ranges, self._changed, set()
        for node, name, args, detail in reversed(self.steps):
            is_stale = node in stale or node in self._changed or not stale.isdisjoint(args)
            if is_stale and ranges[node] != self._images[node] and self.tape.holds[node]:
                found = _preimages(name, detail, ranges[node], [ranges[arg] for arg in args])
                for arg, pieces in zip(args, found, strict=False):
                    self.narrow(arg, pieces)


def _step(tape: Tape, node: int) -> Step:
    name, args, detail = tape.operations[node]
    return Step(node, name, args, [*map(rounded, detail)] if name == "linear" else detail)


def _image(name: str, detail: Any, args: list[Span]) -> Span:
    match name:
        case "linear":
            terms = map(spans.scaled, args, detail, strict=True)
            total = next(terms)
            for term in terms:
                total = spans.add(total, term)
            return total
        case "product":
            return spans.multiply(*args)
        case "power":
            return spans.power(args[0], detail)
        case "exp":
            return spans.exp(*args)
        case "log":
            return spans.log(*args)
        case "abs":
            return spans.magnitude(*args)
        case "pi":
            return spans.down(pi), spans.up(pi)
    return spans.enclosed(name, detail, *args)


def _preimages(name: str, detail: Any, result: Span, args: list[Span]) -> list[list[Span]]:
    """For each argument, the pieces in which it can give this result. Empty if nothing follows."""
    match name:
        case "linear":
            return _summands(result, args, detail)
        case "product":
            return [_quotients(result, args[1]), _quotients(result, args[0])]
        case "power":
            return [_roots(result, detail)]
        case "exp":
            return [[spans.log(result)]]
        case "log":
            return [[spans.exp(result)]]
        case "abs":
            return [[result, spans.scaled(result, -1)]]
        case "max":
            return [[(-inf, result[1])]] * 2
        case "min":
            return [[(result[0], inf)]] * 2
    if len(args) == 1 and name != "break":
        return [_slices(name, detail, result, args[0])]
    return []


def _summands(total: Span, args: list[Span], factors: list[float]) -> list[list[Span]]:
    taken = [spans.scaled(arg, -factor) for arg, factor in zip(args, factors, strict=True)]
    before = accumulate(taken[:-1], spans.add, initial=total)
    after = [*accumulate(taken[:0:-1], spans.add, initial=(0.0, 0.0))][::-1]
    return [
        [spans.scaled(spans.add(u, v), 1 / factor)]
        for u, v, factor in zip(before, after, factors, strict=True)
    ]


def _quotients(product: Span, factor: Span) -> list[Span]:
    if product[0] <= 0 <= product[1] and factor[0] <= 0 <= factor[1]:
        return [LINE]
    return [spans.multiply(product, piece) for piece in spans.reciprocals(factor)]


def _roots(result: Span, exponent: Ratio) -> list[Span]:
    if exponent < 0:
        return [root for piece in spans.reciprocals(result) for root in _roots(piece, -exponent)]
    inverse = float(1 / exponent)
    root = spans.raised(result[0], inverse)[0], spans.raised(result[1], inverse)[1]
    return [root, spans.scaled(root, -1)] if exponent % 2 == 0 else [root]


@np.errstate(all="ignore")
def _slices(name: str, detail: Any, result: Span, arg: Span) -> list[Span]:
    """For a function whose inverse is not at hand: from the first slice that fits to the last."""
    inner = np.concatenate([_GRID, arg[0] + (arg[1] - arg[0]) * _SHARES])
    cuts = np.concatenate([arg[:1], np.sort(inner[(inner > arg[0]) & (inner < arg[1])]), arg[1:]])
    low, high = enclosure_of(name, detail).range(np.array([cuts[:-1], cuts[1:]]))
    (fitting,) = np.nonzero(~((low > result[1]) | (high < result[0])))
    return [(cuts.item(fitting[0]), cuts.item(fitting[-1] + 1))] if len(fitting) else []
