"""Makes an open domain finite, by proving that no point far out meets the conditions.

Let t be the largest size among the variables that lack an end. They are then t times a point on a
face of the unit cube. A cone is a box of such points, with a box of the other variables. Orders of
growth show that a cone breaks a condition for every t beyond some size.
"""

from collections import deque
from collections.abc import Sequence
from math import inf

from ..symbolic.intervals import Interval
from . import growth
from .growth import Growth
from .program import OutOfRange
from .propagation import Condition, Infeasible, Network, empty_like
from .spans import Span, scaled
from .tape import Tape

type Cone = tuple[Span, ...]  # with a span for each variable that a condition holds

_BUDGET = 2500  # arguments of operations
_NEAREST, _FAR, _FARTHEST = -10, 16, 128  # sizes, as powers of 2
_SLACK = 3  # in the size, as a power of 2, that is worth no further split


def finite_box(
    tape: Tape, conditions: Sequence[Condition], box: Interval, effort: int = 1
) -> Interval | None:
    """A finite box within this one that holds all its points that meet the conditions.

    If there is proven to be none, each low is above its high. None if no such box was found.
    A variable that no condition holds keeps its ends. The effort multiplies the budget of work.
    """
    try:
        network = Network(tape, conditions, box)
        network.settle(effort)
        if network.open:
            size = _FarField(network, effort * _BUDGET).size()
            if size is None:
                return None
            for node in network.open:
                network.narrow(node, [(-size, size)])
            network.settle(effort)
    except Infeasible:
        return empty_like(box)
    except OutOfRange, OverflowError:
        return None
    return network.box


class _FarField:
    def __init__(self, network: Network, budget: int) -> None:
        self._network, self._budget = network, budget
        self._open = set(network.open)
        ranges = network.ranges
        self._whole = tuple(
            (-float(ranges[node][0] < 0), float(ranges[node][1] > 0))
            if node in self._open
            else ranges[node]
            for node in network.variables
        )
        self._values = {node: growth.steady(span) for node, span in ranges.items()}
        self._inputs: dict[int, Growth] = {}  # from which those values came
        self._stale = 0  # the variables, as bits, whose change has not reached every node

    def size(self) -> float | None:
        """Beyond which no point meets the conditions."""
        cones = self._cover()
        return None if cones is None else 2.0 ** self._least_size(cones)

    def _cover(self) -> deque[tuple[Cone, int]] | None:
        """Cones that fill the space, each with a size beyond which it is excluded."""
        waiting = deque(
            _with(self._whole, k, (end, end))
            for k, node in enumerate(self._network.variables)
            for end in self._whole[k]
            if end and node in self._open
        )
        cones: deque[tuple[Cone, int]] = deque()
        size = _FAR
        while waiting and self._budget > 0 and size <= _FARTHEST:
            cone = waiting.popleft()
            if self._excludes(cone, size):
                cones.append((cone, size))
            elif self._excludes(_axis(cone), size):
                waiting += self._halves(cone)
            else:
                waiting.appendleft(cone)
                size *= 2
        return None if waiting else cones

    def _least_size(self, cones: deque[tuple[Cone, int]]) -> int:
        size = _NEAREST
        while cones:
            cone, enough = cones.popleft()
            if enough <= size or self._excludes(cone, size):
                continue
            short = size
            while enough - short > 1:
                middle = (short + enough) // 2
                short, enough = (
                    (short, middle) if self._excludes(cone, middle) else (middle, enough)
                )
            hoped = enough - _SLACK
            if self._budget > 0 and hoped >= size and self._excludes(_axis(cone), hoped):
                cones += [(half, enough) for half in self._halves(cone)]
            else:
                size = enough
        return size

    def _halves(self, cone: Cone) -> list[Cone]:
        shares = [
            (high - low) / (last - first) if high > low else 0.0
            for (low, high), (first, last) in zip(cone, self._whole, strict=True)
        ]
        k = shares.index(max(shares))
        (low, high), (middle, _) = cone[k], _axis(cone)[k]
        return [_with(cone, k, (low, middle)), _with(cone, k, (middle, high))]

    def _excludes(self, cone: Cone, size: int) -> bool:
        """Whether no point of the cone with t >= 2**size meets the conditions."""
        network, values, holds = self._network, self._values, self._network.tape.holds
        self._budget -= 1 + len(cone) // 4
        for node, span in zip(network.variables, cone, strict=True):
            if node in self._open:
                low, high = scaled(span, 2.0**size)
                value = low, 1, high, 1
            else:
                value = growth.steady(span)
            if value != self._inputs.get(node):
                if not self._admits(node, value):
                    return True
                self._inputs[node] = value
                self._stale |= holds[node]
        for node, name, args, detail in network.steps:
            if holds[node] & self._stale:
                self._budget -= len(args)
                if not self._admits(node, growth.image(name, detail, [values[a] for a in args])):
                    return True
        self._stale = 0
        return False

    def _admits(self, node: int, value: Growth) -> bool:
        """Keeps the value, or the node's range where that is narrower, unless the two conflict."""
        first, last = limits = self._network.ranges[node]
        if first > -inf or last < inf:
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


def _axis(cone: Cone) -> Cone:
    return tuple((min(max(low / 2 + high / 2, low), high),) * 2 for low, high in cone)
