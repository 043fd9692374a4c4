"""Makes an open domain finite. The means are tried from the cheapest to the dearest."""

from collections.abc import Iterator, Sequence
from functools import reduce
from math import lcm
from operator import or_

import numpy as np

from ..symbolic.intervals import Interval
from . import growth
from .cones import Cones
from .consequences import completed_squares, over_exponentials, quotients, thinned
from .program import OutOfRange
from .propagation import Condition, Infeasible, Network
from .tape import Tape

_BUDGET = 600  # of `Cones`
_ROWS = 4  # of a fit, for each parameter
_MOST_ALONE = 6  # open variables, of which each is first tried by itself
_HIGHEST_DEGREE = 20  # that is balanced by a weight


def finite_box(
    tape: Tape, conditions: Sequence[Condition], box: Interval, effort: int = 1
) -> Interval | None:
    """A finite box within this one that holds all its points that meet the conditions.

    If there is proven to be none, each low is above its high. None if no such box was found.
    A variable that no condition holds keeps its ends. The effort multiplies the budget of work.
    """
    try:
        network = _network(tape.scratch(), conditions, box, effort)
        for weights, budget in _attempts(network, effort * _BUDGET):
            if reaches := Cones(network, weights, budget).reaches():
                for node, reach in reaches.items():
                    network.narrow(node, [(-reach, reach)])
                network.settle(effort)
    except Infeasible:
        return np.array([[np.inf], [-np.inf]]).repeat(box.shape[1], axis=1)
    except OutOfRange, OverflowError:
        return None
    held = reduce(or_, (tape.holds[value.node] for value, _, _ in conditions), 0)
    is_held = [bool(held >> k & 1) for k in range(tape.size)]
    return network.box if np.isfinite(network.box[:, is_held]).all() else None


def _network(tape: Tape, conditions: Sequence[Condition], box: Interval, effort: int) -> Network:
    conditions = [thinned(tape, each, effort * _ROWS) for each in conditions]
    network = Network(tape, conditions, box)
    network.settle(effort)
    if network.open:
        more = [*quotients(network)]
        for condition in conditions:
            more += [*completed_squares(tape, condition), *over_exponentials(tape, condition)]
        if more:
            network = Network(tape, [*conditions, *more], network.box)
            network.settle(effort)
    return network


def _attempts(network: Network, budget: int) -> Iterator[tuple[dict[int, int], int]]:
    """The weights of the variables that run off, and a budget, for as long as some are open."""
    if 1 < len(network.open) <= _MOST_ALONE:
        for node in network.open:
            if node in network.open and len(network.open) > 1:
                yield {node: 1}, budget // 20
    if network.open:
        yield dict.fromkeys(network.open, 1), budget
    if network.open and len({*(weights := _balanced(network)).values()}) > 1:
        yield weights, budget // 2


def _balanced(network: Network) -> dict[int, int]:
    """Weights with which the highest powers of the open variables grow alike."""
    values = {node: growth.steady(span) for node, span in network.ranges.items()}
    values |= dict.fromkeys(network.open, (1.0, 1, 1.0, 1))
    holds = network.tape.holds
    degrees = {holds[node]: 1 for node in network.open}
    for node, name, args, detail in network.steps:
        if holds[node] in degrees:
            _, a, _, b = values[node] = growth.image(name, detail, [values[arg] for arg in args])
            degrees[holds[node]] = min(max(degrees[holds[node]], int(a), int(b)), _HIGHEST_DEGREE)
    return {node: lcm(*degrees.values()) // degrees[holds[node]] for node in network.open}
