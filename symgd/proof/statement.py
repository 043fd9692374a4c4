"""A compiled problem on a tape."""

from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from itertools import islice

import numpy as np
import sympy as sp

from ..compile.blocks import InMemory
from ..compile.compiled import Compiled
from ..compile.fit import Fit
from ..interval.propagation import Condition
from ..interval.recording import Recorder
from ..interval.tape import Tape, TooLong, Value
from ..symbolic.algebra import divide, negative
from ..symbolic.calculus import differentiate
from ..symbolic.intervals import Interval
from ..symbolic.losses import SIGNAL
from ..symbolic.structure import has_sum, is_linear, tidied
from ..symbolic.tree import ZERO, RowProduct, leaves, size, substitute, variables

_MOST_REDUCED = 4


@dataclass(frozen=True)
class Statement:
    tape: Tape
    cost: Value
    constraints: list[Condition]  # with those of the formulas' domains
    box: Interval
    reduced: list[Value]  # forms of the cost that equal it wherever the constraints hold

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
        box = np.array([compiled.bounds.low, compiled.bounds.high])
        is_open = not (isinstance(compiled, Fit) or np.isfinite(box).all())
        reduced = (
            _reduced(compiled, record)
            if is_open and layout.all_single and not compiled.problem.has_sums
            else ()
        )
        return cls(tape, cost, constraints, box, [*islice(reduced, _MOST_REDUCED)])


def _reduced(compiled: Compiled, record: Recorder) -> Iterator[Value]:
    """The cost with a variable eliminated by an equality a*x = b, where the number b is not 0.

    Only so does it show that the area of a can of given volume grows as its radius shrinks.
    """
    for expr, is_equality in compiled.general_constraints:
        for variable in variables(expr) if is_equality and not has_sum(expr) else ():
            rest = substitute(expr, {variable: ZERO})
            if is_linear(expr, [variable]) and record(rest).is_number and record(rest).factor:
                solved = divide(negative(tidied(rest)), differentiate(expr, variable))
                yield record(tidied(substitute(compiled.prepared_cost, {variable: solved})))


def _number(value: float) -> Value:
    """As the decimal that names it, so that a 0.3 in the data equals one in the formula."""
    if not np.isfinite(value):
        raise TooLong
    return Value(int(value) if value.is_integer() else Fraction(str(value)))


def _losses(fit: Fit, record: Recorder) -> Iterator[Value]:
    loss, source = fit.with_scales(substitute(fit.loss, {SIGNAL: fit.signal})), fit.source
    is_whole = isinstance(source, InMemory) and source.rows == fit.rows_fitted
    if not is_whole or source.rows * size(loss) > 2 * record.tape.longest:
        raise TooLong
    if any(isinstance(leaf, RowProduct) for leaf in leaves(loss)):
        raise TooLong
    columns = {
        sp.Symbol(name): np.asarray(values, float).tolist()
        for name, values in fit.sample(source.rows).items()
        if sp.Symbol(name) in leaves(loss)
    }
    for row in range(source.rows):
        numbers = {name: _number(values[row]) for name, values in columns.items()}
        yield record.within(numbers)(loss)
