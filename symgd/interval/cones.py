"""Proves that no point far out meets the conditions, one cone of directions at a time.

Let t be the largest size among some variables that lack an end. They are then t times a point on a
face of the unit cube. A cone is a box of such points, with a box of the other variables. Orders of
growth show that a cone breaks a condition for every t beyond some size. With weights, each variable
goes with its own power of t, and the cones are curved.
"""

from collections import deque
from collections.abc import Mapping
from math import inf

from . import growth, spans
from .growth import Growth
from .propagation import Network
from .spans import Span

type Cone = tuple[Span, ...]  # with a span for each variable that a condition holds

_NEAREST, _FAR, _FARTHEST = -10, 16, 128  # sizes, as powers of 2
_SUCCESS = 0.1  # the share of its work that a test costs if it excludes its cone
_SLACK = 3  # in the size, as a power of 2, that is worth no further split


class Cones:
    """The budget is in arguments of operations."""

    def __init__(self, network: Network, weights: Mapping[int, int], budget: float) -> None:
        self._network, self._weights, self._budget = network, weights, budget
        ranges = network.ranges
        self._whole = tuple(
            (-float(ranges[node][0] < 0), float(ranges[node][1] > 0))
            if node in weights
            else ranges[node]
            for node in network.variables
        )
        self._values = {node: growth.steady(span) for node, span in ranges.items()}
        self._inputs: dict[int, tuple[Span, int]] = {}  # from which those values came
        self._stale = 0  # the variables, as bits, whose change has not reached every node

    def reaches(self) -> dict[int, float]:
        """For each variable with a weight, a size that it cannot exceed. Empty if none is found."""
        cones = self._cover()
        if cones is None:
            return {}
        size = self._least_size(cones)
        return {node: self._scale(node, size)[1] for node in self._weights}

    def _cover(self) -> deque[tuple[Cone, int]] | None:
        """Cones that fill the space, each with a size beyond which it is excluded."""
        waiting = deque(
            _with(self._whole, k, (end, end))
            for k, node in enumerate(self._network.variables)
            for end in self._whole[k]
            if end and node in self._weights
        )
        cones: deque[tuple[Cone, int]] = deque()
        size = _FAR
        while waiting:
            cone = waiting.popleft()
            if self._budget <= 0:
                return None
            if self._excludes(cone, size):
                cones.append((cone, size))
            elif self._axis_is_excluded(cone, size):
                waiting += self._halves(cone)
            elif size < _FARTHEST:
                waiting.appendleft(cone)
                size = min(4 * size, _FARTHEST)
            else:
                return None
        return cones

    def _least_size(self, cones: deque[tuple[Cone, int]]) -> int:
        size = _NEAREST
        while cones:
            cone, enough = cones.popleft()
            if enough <= size or self._excludes(cone, size):
                continue
            short = size
            while enough - short > 1:
                middle = (short + enough) // 2
                if self._excludes(cone, middle):
                    enough = middle
                else:
                    short = middle
            hoped = enough - _SLACK
            if self._budget > 0 and hoped >= size and self._axis_is_excluded(cone, hoped):
                cones += [(half, enough) for half in self._halves(cone)]
            else:
                size = enough
        return size

    def _axis_is_excluded(self, cone: Cone, size: int) -> bool:
        """For a cone that is not: if so, splitting it may help."""
        axis = tuple(map(_centre, cone))
        return axis != cone and self._excludes(axis, size)

    def _halves(self, cone: Cone) -> list[Cone]:
        shares = [
            (high - low) / (last - first) if 0 < high - low <= last - first < inf else 0.0
            for (low, high), (first, last) in zip(cone, self._whole, strict=True)
        ]
        k = shares.index(max(shares))
        (low, high), (start, end) = cone[k], _centre(cone[k])
        return [_with(cone, k, (low, end)), _with(cone, k, (start, high))]

    def _scale(self, node: int, size: int) -> Span:
        return spans.raised(2.0**size, self._weights[node] / max(self._weights.values()))

    def _excludes(self, cone: Cone, size: int) -> bool:
        """Whether no point of the cone with t >= 2**size meets the conditions."""
        network, values, holds = self._network, self._values, self._network.tape.holds
        for node, span in zip(network.variables, cone, strict=True):
            weight = self._weights.get(node, 0)
            given = span, size if weight else 0
            if given != self._inputs.get(node):
                low, high = spans.multiply(span, self._scale(node, size)) if weight else span
                if not self._admits(node, (low, weight, high, weight)):
                    return True
                self._inputs[node] = given
                self._stale |= holds[node]
        work = 1 + len(cone)
        for node, name, args, detail in network.steps:
            if holds[node] & self._stale:
                work += len(args)
                if not self._admits(node, growth.image(name, detail, [values[a] for a in args])):
                    self._budget -= work * _SUCCESS
                    return True
        self._stale = 0
        self._budget -= work
        return False

    def _admits(self, node: int, value: Growth) -> bool:
        """Keeps the value, or the node's range where that is narrower, unless the two conflict."""
        first, last = limits = self._network.ranges[node]
        if node in self._network.limited and growth.misses(value, limits):
            return False
        if first > value[0]:
            value = first, 0, value[2], value[3]
        if last < value[2]:
            value = value[0], value[1], last, 0
        self._values[node] = value
        return True


def _with(cone: Cone, place: int, span: Span) -> Cone:
    return *cone[:place], span, *cone[place + 1 :]


def _centre(span: Span) -> Span:
    """An endless span has none, and stays whole."""
    low, high = span
    return (low + (high - low) / 2,) * 2 if high - low < inf else span
