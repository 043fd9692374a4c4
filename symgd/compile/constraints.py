"""Constraints made numeric. Their terms are stacked by shape, as those of a cost are summed."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from sympy import Expr

from ..arrays import Floats, Indices, Mask
from ..solve.constraints import Linearization, Sparsity
from ..solve.objective import Box, Order
from ..solve.tolerances import EPS, NEGLIGIBLE, STEEPEST
from .entries import NO_NUMBERS, NO_PLACES, Total
from .formulas import Formulas, with_anchors
from .kernel import KernelChoice
from .numbering import name_of
from .variables import Variables

_FEW = 100  # entries, among which it costs nothing to look for those that cancel


class Stack:
    """Each member of each formula is to be zero where it is `equal`, and otherwise at most zero.

    Nothing is compiled until it is needed. It leaves out the `idle` rows.
    """

    def __init__(
        self,
        exprs: tuple[Expr, ...],
        equal: Mask,
        variables: Variables,
        anchors: Floats = NO_NUMBERS,
        idle: Indices | None = None,
    ) -> None:
        self.exprs, self.equal, self.variables = exprs, equal, variables
        self.counts = np.array([variables.expansion(expr).members.length for expr in exprs], int)
        self.families = np.repeat(np.arange(len(exprs)), self.counts)  # the formula of each row
        self._kept = None
        if idle is not None and len(idle):
            self._kept = np.ones(len(self.families), bool)
            self._kept[idle], self.families = False, np.delete(self.families, idle)
        self._anchors, self._choice = anchors, KernelChoice()

    def only(self, families: Indices) -> Stack:
        if len(families) == len(self.exprs):
            return self
        return Stack(tuple(self.exprs[k] for k in families), self.equal[families], self.variables)

    @cached_property
    def _formulas(self) -> Formulas:
        return self.variables.formulas(self.exprs, bool(self._anchors.size))

    @cached_property
    def _patterns(self) -> tuple[Sparsity, Total, Indices | slice, Indices | slice]:
        """With what adds up the Jacobian, and which entries of it and of `second` are kept."""
        formulas, kept = self._formulas, self._kept
        (rows, columns), total = formulas.jacobian
        owners, *pair = formulas.second.keys
        first: Indices | slice = slice(None)
        second: Indices | slice = slice(None)
        if kept is not None:
            first, second = np.flatnonzero(kept[rows]), np.flatnonzero(kept[owners])
            renumbered = kept.cumsum() - 1
            rows, owners = renumbered[rows[first]], renumbered[owners[second]]
        keys = owners, pair[0][second], pair[1][second]
        where = Sparsity(self.equal[self.families], formulas.size, rows, columns[first], keys)
        return where, total, first, second

    @property
    def sparsity(self) -> Sparsity:
        return self._patterns[0]

    def __call__(self, points: Floats, order: Order) -> Linearization:
        formulas, inputs = self._formulas, with_anchors(points, self._anchors)
        where, total, first, kept = self._patterns
        constant = formulas.second.constant
        needed = order if formulas.second.varying else min(order, Order.GRADIENT)
        values, *parts = self._choice.run(lambda careful: formulas(inputs, needed, careful))
        noise = jacobian = second = values[:, :0]
        if order >= Order.GRADIENT:
            noise, jacobian = EPS * parts[0], total(parts[1])
        if order > Order.GRADIENT:
            second = parts[2]
            if len(constant):
                second = np.hstack(
                    [second, np.broadcast_to(constant, (len(points), len(constant)))]
                )
        if not np.isfinite(noise.sum() + jacobian.sum() + second.sum()):  # see `clamp_nonfinite`
            noise, second = (np.where(np.isfinite(part), part, 0.0) for part in (noise, second))
            jacobian = np.nan_to_num(jacobian, posinf=STEEPEST, neginf=-STEEPEST)
        if self._kept is not None:
            parts, chosen = [values, noise, jacobian, second], [self._kept, self._kept, first, kept]
            values, noise, jacobian, second = (
                part[:, at] if part.size else part for part, at in zip(parts, chosen, strict=True)
            )
        return Linearization(where, values, noise, jacobian, second)


@dataclass(frozen=True)
class Presolved:
    """Linear constraints on one variable as the bounds that they are, less those on none."""

    box: Box
    families: Indices  # the formulas that are left,
    idle: Indices  # their members that have no variable, and hold,
    general: Indices  # and the rows of their other members
    rows: Indices  # each that has become a bound,
    variables: Indices  # its variable,
    slopes: Floats  # and that variable's factor

    @classmethod
    def of(cls, stack: Stack, linear: Mask, box: Box) -> Presolved:
        candidates = np.array([k for k in np.flatnonzero(linear) if _may_be_bounds(stack, k)], int)
        is_left = np.ones(len(linear), bool)
        rows, variables, slopes = NO_PLACES, NO_PLACES, NO_NUMBERS
        if len(candidates):
            box, is_left[candidates], rows, variables, slopes = _bounds(stack.only(candidates), box)
            rows = np.flatnonzero(np.isin(stack.families, candidates))[rows]
        families = np.flatnonzero(is_left & (stack.counts > 0))
        idle = _idle(stack.only(families)) if len(families) else NO_PLACES
        general = np.delete(np.flatnonzero(is_left[stack.families]), idle)
        if not len(general):
            families = idle = NO_PLACES
        return cls(box, families, idle, general, rows, variables, slopes)

    def multipliers(
        self, general: Floats, forces: Floats, active: Mask, equal: Mask
    ) -> tuple[Floats, Floats]:
        """Those of all the constraints, and what is left of the Lagrangian's gradient."""
        multipliers, forces = np.zeros(len(active)), forces.copy()
        multipliers[self.general] = general
        rows, variables, slopes = self.rows, self.variables, self.slopes
        pressed = np.flatnonzero(active[rows] & (equal[rows] | (forces[variables] * slopes < 0)))
        first = pressed[np.unique(variables[pressed], return_index=True)[1]]  # takes all the force
        multipliers[rows[first]] = -forces[variables[first]] / slopes[first]
        forces[variables[first]] = 0.0
        return multipliers, forces


def _may_be_bounds(stack: Stack, family: int) -> bool:
    """Whether its members hold few enough variables. Only then is it worth compiling to see."""
    free = stack.variables.free.slices
    entries = sum(
        piece.grid.length * sum(name_of(entry) in free for entry in piece.entries)
        for piece in stack.variables.expansion(stack.exprs[family]).everywhere()
    )
    return entries <= stack.counts[family] + _FEW


def _at_zero(stack: Stack) -> Linearization:
    with np.errstate(all="ignore"):
        return stack(np.zeros((1, stack.variables.free.size)), Order.GRADIENT)


def _holds(found: Linearization) -> Mask:
    return found.violation[0] <= NEGLIGIBLE * found.noise[0]


def _idle(stack: Stack) -> Indices:
    """Such a member would leave the Jacobian singular, or an inequality no interior."""
    is_bare = np.bincount(stack.sparsity.rows, minlength=len(stack.families)) == 0
    return np.flatnonzero(is_bare & _holds(_at_zero(stack))) if is_bare.any() else NO_PLACES


def _bounds(stack: Stack, box: Box) -> tuple[Box, Mask, Indices, Indices, Floats]:
    """The tighter box, which linear formulas are left, and the last three fields of `Presolved`."""
    found, where, count = _at_zero(stack), stack.sparsity, len(stack.exprs)
    nonzero = found.jacobian[0] != 0
    counts = np.bincount(where.rows[nonzero], minlength=len(where.equal))
    is_general = (counts > 1) | ((counts == 0) & ~_holds(found))
    single = (np.bincount(stack.families, is_general, count) == 0)[stack.families]
    entries = nonzero & single[where.rows]
    rows, variables, slopes = (
        where.rows[entries],
        where.columns[entries],
        found.jacobian[0, entries],
    )
    ends, equal = -found.values[0, rows] / slopes + 0.0, where.equal[rows]
    low, high = box.low.copy(), box.high.copy()
    np.maximum.at(low, variables, np.where(equal | (slopes < 0), ends, -np.inf))
    np.minimum.at(high, variables, np.where(equal | (slopes > 0), ends, np.inf))
    meet = abs(high - low) < NEGLIGIBLE * EPS * np.minimum(abs(low), abs(high))
    low[meet] = high[meet] = box.clip(low)[meet]
    # Those that contradict each other stay constraints, which the report can then name.
    fits = low <= high
    is_general[rows] = ~fits[variables]
    left = np.bincount(stack.families, is_general, count) > 0
    kept = ~left[stack.families[rows]]
    tighter = Box.of(np.where(fits, low, box.low), np.where(fits, high, box.high))
    return tighter, left, rows[kept], variables[kept], slopes[kept]
