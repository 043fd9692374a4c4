"""A problem as blocks that share no variable, whose least costs add up to its own.

Their boxes are searched side by side, so n wells in each of k variables take n*k boxes and not n^k.
Each box has an owner, its block, and holds that block's variables alone.
"""

from functools import cached_property

import numpy as np

from ..arrays import Floats, Indices
from ..interval.gradient import gradient
from ..interval.program import Program
from ..interval.propagation import Condition
from ..interval.tape import ZERO, Value
from ..symbolic.intervals import Interval
from .statement import Statement

_SATISFIED = Value(-1)


class Blocks:
    """A block has rows: its cost, and then what must not be positive. All are padded alike."""

    def __init__(self, statement: Statement) -> None:
        self.tape = tape = statement.tape
        terms, constraints = tape.terms(statement.cost), statement.constraints
        values = (*terms, *(value for value, _, _ in constraints))
        masks = _connected([tape.holds[value.node] for value in values]) or [0]
        owner_of = {k: owner for owner, mask in enumerate(masks) for k in _places(mask)}

        def owner(value: Value) -> int:
            return owner_of.get(tape.holds[value.node].bit_length() - 1, 0)

        costs: list[list[Value]] = [[] for _ in masks]
        rows: list[list[Value]] = [[] for _ in masks]
        self._constraints: list[list[Condition]] = [[] for _ in masks]
        for term in terms:
            costs[owner(term)].append(term)
        for value, low, high in constraints:
            self._constraints[owner(value)].append((value, low, high))
            rows[owner(value)] += [value] * (high == 0) + [value.times(-1)] * (low == 0)
        height = max(map(len, rows))
        self._rows = [
            [tape.add(cost) if masks[1:] else statement.cost, *own]
            + [_SATISFIED] * (height - len(own))
            for cost, own in zip(costs, rows, strict=True)
        ]
        self.count, self.height = len(masks), 1 + height
        self.width = max(max(mask.bit_count() for mask in masks), 1)
        # The place after the last variable stands for the padding, which is always 0.
        self.places = np.array(
            [[*_places(m), *[tape.size] * self.width][: self.width] for m in masks]
        )

    @cached_property
    def values(self) -> Program:
        return Program(self.tape, [row for rows in self._rows for row in rows])

    @cached_property
    def _gradients(self) -> list[list[Value]]:
        """Of the first row of all blocks, the second and so on, since no variable is in two."""
        totals = map(self.tape.add, zip(*self._rows, strict=True))
        return [[*gradient(self.tape, total), ZERO] for total in totals]

    @property
    def cost_gradient(self) -> list[Value]:
        """With a 0 for the padding."""
        return self._gradients[0]

    @cached_property
    def slopes(self) -> Program:
        """Each row, followed by its partial derivatives."""
        outputs: list[list[Value]] = [[] for _ in self._rows]
        for rows, found in zip(zip(*self._rows, strict=True), self._gradients, strict=True):
            for own, row, places in zip(outputs, rows, self.places.tolist(), strict=True):
                own += [row, *(found[k] for k in places)]
        return Program(self.tape, [value for own in outputs for value in own])

    @cached_property
    def holds(self) -> Floats:
        """Whether each row holds each variable, as (rows, variables, blocks)."""
        found = [
            [[self.tape.holds[row.node] >> k & 1 for k in places] for row in rows]
            for rows, places in zip(self._rows, self.places.tolist(), strict=True)
        ]
        return np.array(found, bool).transpose(1, 2, 0)

    def variables(self, owner: int) -> Indices:
        return self.places[owner][self.places[owner] < self.tape.size]

    def conditions(self, owner: int, cutoff: float) -> list[Condition]:
        """Those that a feasible point of a block meets if its cost is no higher than this."""
        return [(self._rows[owner][0], -np.inf, cutoff), *self._constraints[owner]]

    def split(self, whole: Floats) -> Floats:
        """From (..., all variables) to (..., variables of a block, blocks)."""
        return np.concatenate([whole, np.zeros((*whole.shape[:-1], 1))], -1)[..., self.places.T]

    def joined(self, parts: Floats, others: Floats) -> Floats:
        """The way back. The variables of no block are taken from `others`."""
        whole = np.append(others, 0.0)
        whole[self.places.T] = parts
        return whole[:-1]

    def run(self, program: Program, boxes: Interval, owners: Indices) -> Interval:
        """The outputs of each box's own block."""
        ranks = np.arange(len(owners))
        if self.count > 1:
            order = owners.argsort(kind="stable")
            ranks[order] = ranks - owners[order].searchsorted(owners[order])
        whole = np.zeros((2, self.tape.size + 1, ranks.max() + 1))
        if self.count == 1:
            whole[:, self.places[0]] = boxes
            return program(whole[:, :-1])
        whole[:, self.places.T[:, owners], ranks] = boxes
        found = program(whole[:, :-1]).reshape(2, self.count, -1, whole.shape[2])
        return found.swapaxes(1, 2)[:, :, owners, ranks]


def _places(mask: int) -> list[int]:
    return [k for k, bit in enumerate(reversed(f"{mask:b}")) if bit == "1"]


def _connected(masks: list[int]) -> list[int]:
    groups: list[int] = []
    for mask in filter(None, dict.fromkeys(masks)):
        joined = mask | sum(group for group in groups if group & mask)
        groups = [*(group for group in groups if not group & mask), joined]
    return groups
