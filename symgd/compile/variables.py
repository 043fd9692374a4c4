"""The names of a problem in their places, and its formulas expanded and compiled once each."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, fields
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import sympy as sp
from sympy import Expr

from ..arrays import Floats, Mask
from ..errors import InputError
from ..solve.objective import Order
from ..symbolic import limits
from ..symbolic.algebra import number
from ..symbolic.problem import Problem
from ..symbolic.rewrites import stabilised
from ..symbolic.tree import negated, substitute
from .domain import refuse_undefined_constants
from .expansion import Expander, Expansion
from .formulas import Formulas
from .grids import Grid, Grids
from .layout import Layout, Span, layout_of, survey
from .numbering import Numbering, name_of
from .stand_ins import PREFIXES
from .terms import Cost

_SMALL = 300  # terms of sums, up to which a problem is kept compiled for the next call


class Recent(dict):
    """The latest of some things that take long to make."""

    MOST = 128

    def made[T](self, key: Hashable, make: Callable[[], T]) -> T:
        value = self.get(key)
        return self.keep(key, make()) if value is None else value

    def keep[T](self, key: Hashable, value: T) -> T:
        for old in list(self)[: -self.MOST]:
            self.pop(old, None)
        self[key] = value
        return value


_small_problems = Recent()


@dataclass(frozen=True)
class Variables:
    """The free parameters, and the values of the fixed ones."""

    free: Layout
    held: Layout  # the fixed vectors and the data; fixed numbers are written into the formulas
    held_values: Floats
    numbers: tuple[tuple[str, float], ...]
    data: Mapping[str, Mask]  # the held arrays that are no parameters, and their entries in use

    @classmethod
    def of(
        cls, problem: Problem, fixed: Mapping[str, Any], data: Mapping[str, Floats]
    ) -> Variables:
        given, numbers = _values(problem, fixed, data)
        key = problem, numbers
        if not given and (kept := _small_problems.get(key)):
            return kept
        roots, numbering = _roots(problem, numbers), Numbering(given, problem.data)
        expansions, terms = survey(roots, numbering)
        free = layout_of(problem.parameters, numbering)
        _refuse_sizes(problem, free)
        held = layout_of(given, numbering)
        variables = cls(
            free, held, held.flat(given, 0.0, "fixed"), numbers, numbering.data_in_use()
        )
        variables._expansions.update(zip(roots, expansions, strict=True))
        is_small = not given and terms <= _SMALL and (free.all_single or free.size <= 10 * _SMALL)
        return _small_problems.keep(key, variables) if is_small else variables

    def __reduce__(self) -> tuple:
        return Variables, tuple(getattr(self, f.name) for f in fields(self))  # nothing compiled

    def prepared(self, expr: Expr) -> Expr:
        return _prepared(expr, self.numbers)

    def named(self, point: Floats) -> dict[str, Any]:
        """Every parameter, the fixed ones last."""
        values = self.free.named(point + 0.0) | dict(self.numbers)
        count = len(self.held.spans) - len(self.data)
        fixed = Layout(self.held.spans[:count])
        return values | (fixed.named(self.held_values[: fixed.size]) if count else {})

    @cached_property
    def anchors(self) -> Layout:
        first, second = map(self.free.renamed, PREFIXES)
        return first + second

    @cached_property
    def grids(self) -> Grids:
        spans, values = self.held.by_name, self.held_values
        given = {
            name: values[at].reshape(spans[name].shape) for name, at in self.held.slices.items()
        }
        return Grids(Numbering.fixed(given, {name: span.axes for name, span in spans.items()}))

    @cached_property
    def _expansions(self) -> dict[Expr, Expansion]:
        """Those of the problem's own formulas."""
        return {}

    @cached_property
    def _compiled(self) -> Recent:
        return Recent()

    def expansion(self, expr: Expr) -> Expansion:
        """Of a prepared formula."""
        known = self._expansions.get(expr)
        return known or self._compiled.made(("expansion", expr), lambda: Expander(self.grids)(expr))

    def formulas(self, exprs: tuple[Expr, ...], anchored: bool = False) -> Formulas:
        def make() -> Formulas:
            return self._formulas(list(map(self.expansion, exprs)), anchored)

        return self._compiled.made((exprs, anchored), make)

    def _formulas(self, expansions: list[Expansion], anchored: bool = False) -> Formulas:
        anchors = self.anchors if anchored else Layout(())
        return Formulas(expansions, self.free, anchors, self.held, self.held_values)

    def cost(self, expr: Expr, anchored: bool = False) -> Cost:
        return self._compiled.made((expr, anchored), lambda: Cost(self.formulas((expr,), anchored)))

    def values(self, expr: Expr, grid: Grid, points: Floats) -> Floats:
        """A part of a piece on each of its terms, as (points, terms)."""
        formulas = self._formulas([Expander(self.grids).over(expr, grid)])
        return formulas(points, Order.COST, True)[0]

    def unused(self, exprs: list[Expr]) -> Mask:
        """The entries of arrays that none of these formulas holds."""
        unused = np.zeros(self.free.size, bool)
        arrays = {span.name for span in self.free.spans if span.axes}
        for name in arrays:
            unused[self.free.slices[name]] = True
        for expr in exprs if arrays else ():
            for piece in self.expansion(expr).everywhere():
                for entry, indices in piece.entries.items():
                    if (name := name_of(entry)) in arrays:
                        places = self.free.places(entry, indices) if indices else None
                        unused[self.free.slices[name] if places is None else places] = False
        return unused


def numbering_of(
    problem: Problem, fixed: Mapping[str, Any], data: Mapping[str, Floats]
) -> Numbering:
    """The indices of every array, also of one that is held and has no value."""
    given, numbers = _values(problem, fixed, data)
    numbering = Numbering(given, problem.data)
    survey(_roots(problem, numbers), numbering)
    return numbering


def _values(
    problem: Problem, fixed: Mapping[str, Any], data: Mapping[str, Floats]
) -> tuple[dict[str, Any], tuple[tuple[str, float], ...]]:
    """The given arrays, and the fixed numbers."""
    given = {name: value for name, value in fixed.items() if name in problem.vectors}
    scalars = {name: value for name, value in fixed.items() if name not in given}
    layout = Layout(tuple(map(Span, scalars)))
    numbers = tuple(layout.named(layout.flat(scalars, 0.0, "fixed")).items()) if scalars else ()
    return given | {name: data[name] for name in problem.data}, numbers


def _roots(problem: Problem, numbers: tuple[tuple[str, float], ...]) -> list[Expr]:
    refuse_undefined_constants(*(_prepared(root, numbers) for root in problem.roots))
    roots = [cost_of(problem), *(constraint.value for constraint in problem.constraints)]
    return [_prepared(root, numbers) for root in roots]


def cost_of(problem: Problem) -> Expr:
    """Solvers only minimise, so a formula to maximise is negated."""
    return negated(problem.formula) if problem.verb == "maximize" else problem.formula


@lru_cache(maxsize=256)
def _prepared(expr: Expr, numbers: tuple[tuple[str, float], ...]) -> Expr:
    return stabilised(substitute(expr, {sp.Symbol(name): number(value) for name, value in numbers}))


def _refuse_sizes(problem: Problem, free: Layout) -> None:
    for name, axes in free.spans:
        if name in problem.vectors and not axes:
            raise InputError(
                f"{name} has no entries, since the sums that hold it have no terms. "
                "Check their ranges and conditions."
            )
    if free.size > limits.VARIABLES:
        raise InputError(
            f"There are {free.size:,} variables, and the limit is {limits.VARIABLES:,}. Use fewer."
        )
