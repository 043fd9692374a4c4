"""Terms of one shape, which are derived once and evaluated as arrays."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
from sympy import Expr

from ..arrays import Floats, Indices
from ..solve.objective import Order
from ..symbolic.derived import differentiated
from ..symbolic.tree import leaves, variables
from .entries import Partials, as_slice, joined, refuse_entries, starts_of, taken
from .grids import evaluated
from .kernel import Kernel, kernel

LONG = 500  # terms, from which arithmetic costs more than the calls to NumPy
_BLOCK = 8000  # terms at a time, whose working arrays stay in the cache
Derivatives = dict[tuple[Expr, ...], Expr]  # by the one or two variables of each


class Shape:
    """One expression, and for each of its terms where the inputs come from.

    An array of places or data has an entry for each term, or one for all.
    """

    def __init__(
        self,
        expr: Expr,
        moving: dict[Expr, Indices],  # places in the inputs
        held: dict[Expr, Indices],  # likewise, of those that have no derivative
        data: dict[Expr, Floats],
        owners: Indices,  # the formula that each term belongs to, in rising order
    ) -> None:
        self._derived = differentiated(expr, tuple(moving))
        self._moving, self._data, self._owners, self.count = moving, data, owners, len(owners)
        self._inputs = (*moving, *held, *data)
        self._places = [as_slice(at) for at in (*moving.values(), *held.values())]
        self._starts = starts_of(owners)
        self.owners = owners[self._starts]
        # Terms that all hold the same variables are added up before they are put in place.
        alike = len(self.owners) == 1 and all((at == at[0]).all() for at in moving.values())
        self._width = 1 if alike else self.count
        self._kernels: dict[Order, Kernel] = {}

    def _varying(self, derivatives: Derivatives) -> Derivatives:
        """For a single term, it is quicker to work out the constant ones too."""
        return {
            key: expr
            for key, expr in derivatives.items()
            if self.count == 1 or not leaves(expr) <= self._data.keys()
        }

    @cached_property
    def _first(self) -> Derivatives:
        return {(variable,): slope for variable, slope in self._derived.first.items()}

    @cached_property
    def _second(self) -> Derivatives:
        return dict(self._derived.second.items())

    @cached_property
    def slopes(self) -> Partials:
        return self._entries(self._first, 1)

    @cached_property
    def second(self) -> Partials:
        return self._entries(self._second, 2)

    def _entries(self, derivatives: Derivatives, rank: int) -> Partials:
        refuse_entries(len(derivatives) * self._width, rank)
        varying = self._varying(derivatives)
        fixed = [key for key in derivatives if key not in varying]
        order = [*varying, *fixed]
        keys = (
            np.tile(self._owners[: self._width], len(order)),
            *(joined(self._spread(key[k]) for key in order) for k in range(rank)),
        )
        if not fixed:
            return Partials(keys)
        values = np.concatenate([self._constant(key, derivatives[key]) for key in fixed])
        if values.all():
            return Partials(keys, values)
        kept = np.concatenate([np.ones(len(varying) * self._width, bool), values != 0])
        return Partials(tuple(key[kept] for key in keys), values[values != 0])

    def _spread(self, variable: Expr) -> Indices:
        places = self._moving[variable][: self._width]
        return places if len(places) == self._width else places.repeat(self._width)

    def _constant(self, key: tuple[Expr, ...], expr: Expr) -> Floats:
        given = {name: self._data[name] for name in variables(expr)}
        values = np.broadcast_to(evaluated(expr, given), self.count).astype(float)
        values = values if self._width == self.count else values.sum(keepdims=True)
        values *= self._repeats(key)
        return values

    def _repeats(self, key: tuple[Expr, ...]) -> Floats | int:
        """x[i] and x[j] are one variable in the terms where i = j, so their entry counts twice."""
        if key[0] == key[-1] or not (same := self._spread(key[0]) == self._spread(key[1])).any():
            return 1
        return 1.0 + same

    @cached_property
    def _doubled(self) -> Indices:
        repeats = enumerate(map(self._repeats, self._varying(self._second)))
        return joined(k * self._width + np.flatnonzero(r == 2) for k, r in repeats)

    @cached_property
    def _slope_count(self) -> int:
        return len(self._varying(self._first))

    def _kernel(self, order: Order) -> Kernel:
        exprs = [self._derived.value]
        if order >= Order.GRADIENT:
            exprs += [self._derived.error, *self._varying(self._first).values()]
        if order > Order.GRADIENT:
            exprs += self._varying(self._second).values()
        self._kernels[order] = kernel(tuple(exprs), self._inputs, self._long_inputs())
        return self._kernels[order]

    def _long_inputs(self) -> tuple[Expr, ...]:
        if self.count < LONG:
            return ()
        lengths = [
            at.stop - at.start if isinstance(at, slice) else len(at) for at in self._places
        ] + [len(values) for values in self._data.values()]
        return tuple(name for name, n in zip(self._inputs, lengths, strict=True) if n > 1)

    def __call__(self, inputs: Floats, order: Order, careful: bool) -> list[Floats]:
        compiled = self._kernels.get(order) or self._kernel(order)
        function, batch = compiled.careful if careful else compiled.quick, len(inputs)
        if batch == 1 == self.count:  # NumPy's scalars are ten times quicker than arrays
            point, scalars = inputs[0], [values[0] for values in self._data.values()]
            values = function(*[point[at.start] for at in self._places], *scalars)
            outputs = np.array(values, float)[None]
        else:
            arrays = [*(taken(inputs, at) for at in self._places), *self._data.values()]
            outputs = _in_blocks(function, arrays, batch, self.count)
            outputs = (outputs if self._width == self.count else outputs.sum(2)).reshape(batch, -1)
        width = self._width
        totals = [outputs[:, :width]]
        if order >= Order.GRADIENT:
            totals.append(outputs[:, width : 2 * width])
        if len(self.owners) < width:  # pairwise, which keeps the digits of a long sum
            totals = [np.add.reduceat(terms, self._starts, axis=1) for terms in totals]
        if order == Order.COST:
            return totals
        end = (2 + self._slope_count) * width
        if order > Order.GRADIENT and len(self._doubled):
            outputs[:, end + self._doubled] *= 2
        return [*totals, outputs[:, 2 * width : end], outputs[:, end:]]


def _in_blocks(function: Callable, arrays: list[Floats], batch: int, count: int) -> Floats:
    """A kernel's outputs, as (points, outputs, terms)."""
    for first in range(0, count, _BLOCK):
        block = slice(first, first + _BLOCK)
        parts = (
            arrays if count <= _BLOCK else [a[..., block] if a.shape[-1] > 1 else a for a in arrays]
        )
        values = function(*parts)
        if not first:
            outputs = np.empty((batch, len(values), count))
        for k, value in enumerate(values):
            outputs[:, k, block] = value
    return outputs
