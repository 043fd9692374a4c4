"""A compiled problem on a tape."""

from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction

import numpy as np
import sympy as sp

from ..compile.blocks import InMemory
from ..compile.compiled import Compiled
from ..compile.fit import Fit
from ..interval.recording import Recorder
from ..interval.tape import Tape, TooLong, Value
from ..symbolic.intervals import Interval
from ..symbolic.losses import SCALE, SIGNAL
from ..symbolic.tree import RowProduct, leaves, size, substitute

type Condition = tuple[Value, float, float]  # a value, and the least and most that it may be


@dataclass(frozen=True)
class Statement:
    tape: Tape
    cost: Value
    constraints: list[Condition]  # with those of the formulas' domains
    box: Interval

    @classmethod
    def of(cls, compiled: Compiled, longest: int) -> Statement:
        """Raises `TooLong` past so many operations."""
        layout, held = compiled.layout, compiled.variables.held
        if layout.size > longest:
            raise TooLong
        tape = Tape(layout.size, longest)

        def entry(name: str, indices: tuple[int, ...]) -> Value:
            owner = layout if name in layout.slices else held
            axes = owner.by_name[name].axes
            if not all(index in axis for index, axis in zip(indices, axes, strict=True)):
                raise TooLong  # in a branch that its condition may yet rule out
            place = 0
            for index, axis in zip(indices, axes, strict=True):
                place = place * len(axis) + index - axis.start
            place += owner.slices[name].start
            if owner is layout:
                return tape.variable(place)
            return _number(compiled.variables.held_values[place])

        singles = {sp.Symbol(name): entry(name, ()) for name, axes in layout.spans if not axes}
        record = Recorder(tape, singles, entry)
        if isinstance(compiled, Fit):
            cost = tape.add(_losses(compiled, record)).times(Fraction(1, compiled.source.rows))
        else:
            cost = record(compiled.prepared_cost)
        constraints = [
            (member, 0.0 if is_equality else -np.inf, 0.0)
            for expr, is_equality in compiled.general_constraints
            for member in record.members(expr)
        ]
        constraints += [(value, 0.0, np.inf) for value in record.domain]
        return cls(tape, cost, constraints, np.array([compiled.bounds.low, compiled.bounds.high]))


def _number(value: float) -> Value:
    if not np.isfinite(value):
        raise TooLong
    return Value(int(value) if value.is_integer() else Fraction(value))


def _losses(fit: Fit, record: Recorder) -> Iterator[Value]:
    loss, source = substitute(fit.loss, {SIGNAL: fit.signal}), fit.source
    is_whole = isinstance(source, InMemory) and source.rows == fit.rows_fitted
    if not is_whole or source.rows * size(loss) > 2 * record.tape.longest:
        raise TooLong
    if any(isinstance(leaf, RowProduct) for leaf in leaves(loss)):
        raise TooLong
    columns = {
        sp.Symbol(name): np.asarray(values, float).tolist()
        for name, values in fit.sample(source.rows).items()
    }
    for row in range(source.rows):
        numbers = {name: _number(values[row]) for name, values in columns.items()}
        yield record.within({SCALE: _number(fit.scales[0]), **numbers})(loss)
