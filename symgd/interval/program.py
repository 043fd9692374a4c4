"""Runs part of a tape on a batch of boxes.

NumPy's time goes to its calls. So all operations of one kind whose arguments are ready are one
call, and a long sum or the rows of a fit take no more calls than one term.
"""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from ..arrays import Floats, Indices
from ..symbolic import intervals
from ..symbolic.intervals import Interval
from .operations import enclosure_of, plain_form
from .tape import UNIT, Operation, Ratio, Tape, Value

type Step = Callable[[Floats], Interval]  # from the values so far, as (2, nodes, boxes)

_CACHED = 60_000  # nodes times boxes, which fit the processor's cache
_NARROWEST_BLOCK = 64


class Program:
    """Takes boxes as (2, variables, boxes), and gives ranges as (2, outputs, boxes)."""

    def __init__(self, tape: Tape, outputs: Sequence[Value]) -> None:
        roots = [tape.node(value) for value in outputs]
        below = tape.below(roots)
        nodes = [node for node in below if tape.operations[node].args]
        self._rows = {node: node for node in range(1 + tape.size)}
        self._steps: list[tuple[slice, Step]] = []
        fixed = [np.ones((2, 1)), np.zeros((2, tape.size))]
        for node in below:
            if tape.operations[node].name == "pi":
                self._rows[node] = len(self._rows)
                fixed.append(intervals.outwards(np.array([np.pi]), np.array([np.pi])))
        self._fixed = np.concatenate(fixed, axis=1)[:, :, None]
        self._schedule(tape, [node for node in nodes if not tape.holds[node]])
        self._fixed = self._run(self._fixed[:, 1 : 1 + tape.size])
        self._steps = []
        self._schedule(tape, [node for node in nodes if tape.holds[node]])
        self._outputs = np.array([self._rows[node] for node in roots], int)
        self.length = len(self._rows)

    def _schedule(self, tape: Tape, nodes: list[int]) -> None:
        """Each step takes all that is ready of the kind that heads the longest chain."""
        users: dict[int, list[int]] = {node: [] for node in nodes}
        height, missing = dict.fromkeys(nodes, 0), dict.fromkeys(nodes, 0)
        for node in reversed(nodes):
            for arg in tape.operations[node].args:
                if arg in users:
                    users[arg].append(node)
                    missing[node] += 1
                    height[arg] = max(height[arg], height[node] + 1)
        ready: dict[tuple, list[int]] = {}
        urgency: dict[tuple, int] = {}
        freed = [node for node in nodes if not missing[node]]
        while freed or ready:
            for node in freed:
                kind = _kind(tape.operations[node])
                ready.setdefault(kind, []).append(node)
                urgency[kind] = max(urgency.get(kind, 0), height[node])
            kind = max(urgency, key=urgency.__getitem__)
            group, first, freed = ready.pop(kind), len(self._rows), []
            del urgency[kind]
            step = self._step(kind, [tape.operations[node] for node in group])
            self._steps.append((slice(first, first + len(group)), step))
            for node in group:
                self._rows[node] = len(self._rows)
                for user in users[node]:
                    missing[user] -= 1
                    if not missing[user]:
                        freed.append(user)

    def _step(self, kind: tuple, group: list[Operation]) -> Step:
        name, detail, _ = kind
        if name != "linear":
            return partial(_apply, enclosure_of(name, detail).range, self._arguments(group))
        rows, factors = self._terms(group)
        sides = np.array([factors[:, :, 0] < 0, factors[:, :, 0] >= 0], int)
        return partial(_signed_sums if detail else _sums, sides, rows, factors)

    def _arguments(self, group: list[Operation]) -> list[Indices]:
        return list(np.array([[self._rows[arg] for arg in each.args] for each in group]).T)

    def _terms(self, group: list[Operation]) -> tuple[Indices, Floats]:
        """The rows and factors of some sums, as (terms, sums), padded with zeros."""
        width = max(len(each.args) for each in group)
        rows, factors = [], []
        for _, args, ratios in group:
            rows.append([*map(self._rows.__getitem__, args), *[UNIT] * (width - len(args))])
            factors.append([*map(rounded, ratios), *[0.0] * (width - len(args))])
        return np.array(rows).T, np.array(factors).T[:, :, None]

    @np.errstate(all="ignore")
    def _run(self, boxes: Interval) -> Floats:
        values = np.empty((2, len(self._rows), boxes.shape[2]))
        values[:, : self._fixed.shape[1]] = self._fixed
        values[:, 1 : 1 + boxes.shape[1]] = boxes
        for rows, step in self._steps:
            values[:, rows] = step(values)
        return values

    def __call__(self, boxes: Interval) -> Interval:
        block = max(_CACHED // self.length, _NARROWEST_BLOCK)
        if boxes.shape[2] < 2 * block:
            return self._run(boxes).take(self._outputs, axis=1)
        parts = np.array_split(boxes, boxes.shape[2] // block, axis=2)
        return np.concatenate([self._run(part).take(self._outputs, axis=1) for part in parts], 2)

    @property
    def calls(self) -> int:
        return len(self._steps)


class PointProgram(Program):
    """The same in plain floating point, for boxes that are points."""

    def _step(self, kind: tuple, group: list[Operation]) -> Step:
        if kind[0] == "linear":
            return partial(_plain_sums, *self._terms(group))
        return partial(_apply_plainly, plain_form(*kind[:2]), self._arguments(group))


class OutOfRange(Exception):
    """A number in the formulas is too large or too small for floating point."""


def rounded(ratio: Ratio) -> float:
    if abs(ratio.numerator.bit_length() - ratio.denominator.bit_length()) > 1020:
        raise OutOfRange
    return float(ratio)


def _kind(operation: Operation) -> tuple:
    name, args, detail = operation
    if name != "linear":
        return name, detail, len(args)
    is_exact = len(args) == 2 and all(
        ratio in (1, -1) or (arg == UNIT and ratio.denominator == 1 and abs(ratio) < 2**53)
        for arg, ratio in zip(args, detail, strict=True)
    )
    return name, is_exact, max(len(args) - 1, 2).bit_length()  # of like length, to pad little


def _apply(enclose: Callable[..., Interval], rows: list[Indices], values: Floats) -> Interval:
    return enclose(*[values.take(each, axis=1) for each in rows])


def _apply_plainly(function: Callable[..., Floats], rows: list[Indices], values: Floats) -> Floats:
    return function(*[values[0].take(each, axis=0) for each in rows])


def _plain_sums(rows: Indices, factors: Floats, values: Floats) -> Floats:
    return (values[0].take(rows, axis=0) * factors).sum(axis=0)


def _signed_sums(sides: Indices, rows: Indices, factors: Floats, values: Floats) -> Interval:
    """Of two terms that need no rounding, so that 1 - p is exactly 0 where p is 1."""
    terms = values[sides, rows] * factors
    return intervals.add(terms[:, 0], terms[:, 1])


def _sums(sides: Indices, rows: Indices, factors: Floats, values: Floats) -> Interval:
    down, up = intervals.products(values[sides, rows], factors)
    return intervals.total(down if down is up else np.array([down[0], up[1]]))
