"""The loss of one row of a fit and its derivatives, which serve for every row."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import combinations_with_replacement
from typing import Any, NamedTuple

from sympy import Expr

from ..solve.tolerances import EPS
from ..symbolic.algebra import add, multiply, negative, subtract
from ..symbolic.calculus import rounding
from ..symbolic.derived import Differentiated, differentiated
from ..symbolic.losses import SIGNAL, SQUARE
from ..symbolic.predictor import predicted_in
from ..symbolic.series import with_limits
from ..symbolic.tree import ONE, TWO, ZERO, Indexed, RowProduct, substitute, variables
from .kernel import Kernel, kernel
from .layout import Layout
from .summing import ROWS, summed


class Slot(NamedTuple):
    """An input of the row's formula: one parameter, or a vector times a row of a matrix."""

    symbol: Expr
    places: slice
    matrix: str | None = None


def slot_of(variable: Expr, layout: Layout) -> Slot:
    if isinstance(variable, RowProduct):
        return Slot(variable, layout.slices[variable.vector.name], variable.matrix.name)
    place = int(layout.places(variable)[0])
    return Slot(variable, slice(place, place + 1))


@dataclass(frozen=True)
class RowFormula:
    """The loss of one row and its derivatives, compiled on demand."""

    signal: Expr
    loss: Expr  # a formula in SIGNAL
    weight: Expr  # the row's weight in the Gauss-Newton curvature, likewise
    moving: tuple[Slot, ...]
    held: tuple[Slot, ...]
    columns: tuple[Expr, ...]

    def __reduce__(self) -> tuple:
        return RowFormula, (
            self.signal,
            self.loss,
            self.weight,
            self.moving,
            self.held,
            self.columns,
        )

    @cached_property
    def squares(self) -> bool:
        return self.loss is SQUARE and self.weight == TWO

    @cached_property
    def is_whole(self) -> bool:
        """Whether the signal is all of the loss, so that no part of its Hessian comes cheaper."""
        return self.loss == SIGNAL and self.weight == ONE

    @cached_property
    def precision(self) -> float:
        """Of the model's value, as a share of its size."""
        return max([EPS, *(node.predictor.tolerance for node in predicted_in([self.signal]))])

    def _of_signal(self, expr: Expr) -> Expr:
        return substitute(expr, {SIGNAL: self.signal})

    @cached_property
    def _signal(self) -> Differentiated:
        return differentiated(self.signal, tuple(slot.symbol for slot in self.moving))

    @cached_property
    def _loss(self) -> Differentiated:
        return differentiated(self.loss, (SIGNAL,))

    @cached_property
    def jacobian(self) -> list[Expr]:
        """Negated, which for a residual saves a change of sign on every row."""
        return [negative(slope) for slope in self._signal.first.values()]

    @cached_property
    def second_order(self) -> dict[tuple[int, int], Expr]:
        """What the exact Hessian has beyond the Gauss-Newton curvature, for pairs of slots."""
        slope = self._of_signal(self._loss.first[SIGNAL])
        unweighted = self._of_signal(
            subtract(self._loss.second.get((SIGNAL, SIGNAL), ZERO), self.weight)
        )
        slots = enumerate(self._signal.variables)
        pairs = {
            (a, b): add(
                multiply(unweighted, self.jacobian[a], self.jacobian[b]),
                multiply(slope, self._signal.second.get((first, second), ZERO)),
            )
            for (a, first), (b, second) in combinations_with_replacement(slots, 2)
        }
        return {pair: expr for pair, expr in pairs.items() if expr is not ZERO}

    def _kernel(self, *exprs: Expr) -> Kernel:
        slots = (*self.moving, *self.held)
        arrays = (*(slot.symbol for slot in slots if slot.matrix), *self.columns)
        return kernel(exprs, (*(slot.symbol for slot in slots), *self.columns), arrays)

    @cached_property
    def values(self) -> Kernel:
        return self._kernel(self._of_signal(self.loss))

    @cached_property
    def residuals(self) -> Kernel:
        return self._kernel(self.signal, *self.jacobian)

    @cached_property
    def slopes(self) -> Kernel:
        loss, slope = self._of_signal(self.loss), self._of_signal(self._loss.first[SIGNAL])
        return self._kernel(
            loss, rounding(loss), slope, self._of_signal(self.weight), *self.jacobian
        )

    @cached_property
    def pairs(self) -> dict[tuple[int, int], Expr]:
        """The signal's second derivatives, for pairs of slots."""
        places = {variable: k for k, variable in enumerate(self._signal.variables)}
        return {(places[a], places[b]): expr for (a, b), expr in self._signal.second.items()}

    @cached_property
    def noise(self) -> Kernel:
        return self._kernel(self.signal, self._signal.error)

    @cached_property
    def gradient(self) -> Kernel:
        return self._kernel(self.signal, *self._signal.first.values())

    @cached_property
    def hessian(self) -> Kernel:
        return self._kernel(self.signal, *self._signal.first.values(), *self.pairs.values())

    @cached_property
    def summed(self) -> Callable[..., Any]:
        """`hessian` for one point, with each derivative summed over the rows, which it is told."""
        parts = [*self._signal.first.values(), *self.pairs.values()]
        exprs = summed(self.signal, parts, frozenset(self.columns))
        inputs = (*(slot.symbol for slot in (*self.moving, *self.held)), *self.columns, ROWS)
        return kernel(tuple(exprs), inputs, self.columns).quick

    @cached_property
    def second(self) -> Kernel:
        return self._kernel(self.signal, *self.second_order.values())


@lru_cache(maxsize=256)
def row_formula(
    signal: Expr,
    loss: Expr,
    weight: Expr,
    layout: Layout,
    moving: frozenset[int] | range,
) -> RowFormula:
    """Every name that is not in the layout is a column."""
    signal, slots, columns = with_limits(signal), [], []
    for variable in variables(signal, loss, weight):
        if isinstance(variable, Indexed) or variable.name in layout.slices:
            slots.append(slot_of(variable, layout))
        elif variable != SIGNAL:
            columns.append(variable)
    slots.sort(key=lambda slot: slot.places.start)
    return RowFormula(
        signal,
        loss,
        weight,
        tuple(slot for slot in slots if slot.places.start in moving),
        tuple(slot for slot in slots if slot.places.start not in moving),
        tuple(columns),
    )
