"""A problem made numeric: what functions and fits have in common, and functions themselves."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import sympy as sp
from sympy import Expr

from ..arrays import Floats
from ..solve.constraints import Constraints
from ..solve.nlp import NLP
from ..solve.objective import Box, Objective
from ..symbolic.algebra import number
from ..symbolic.grammar import negated
from ..symbolic.problem import Problem, difference
from ..symbolic.rewrites import smoothed, stabilised, switches
from ..symbolic.structure import has_sum, terms_of
from ..symbolic.tree import Indexed, leaves, substitute, variables, walk
from .composite import objective_of, refuse_dense
from .domain import refuse_undefined_constants, undefined_part
from .families import families_of
from .kernel import value_of
from .layout import Layout, grid_of, layout_of
from .meter import Meter, Metered

_ANCHORS = ("`from ", "`to ")  # prefixes of the two points that set the width of corners


@dataclass(frozen=True)
class Variables:
    """The free parameters, and the values of the fixed ones."""

    free: Layout
    held: Layout  # the fixed vectors; fixed numbers are written into the formulas
    held_values: Floats
    numbers: tuple[tuple[str, float], ...]

    @classmethod
    def of(cls, problem: Problem, fixed: Mapping[str, Any], widths: Mapping[str, int]) -> Variables:
        vectors = tuple(name for name in fixed if name in problem.vectors)
        scalars = {name: value for name, value in fixed.items() if name not in vectors}
        layout = layout_of(scalars, [], {})
        numbers = tuple(layout.named(layout.flat(scalars, 0.0, "fixed")).items()) if scalars else ()
        free, held = _layouts(problem, vectors, numbers, tuple(widths.items()))
        return cls(
            free, held, held.flat({name: fixed[name] for name in vectors}, 0.0, "fixed"), numbers
        )

    def prepared(self, expr: Expr) -> Expr:
        return _prepared(expr, self.numbers)

    def named(self, point: Floats) -> dict[str, Any]:
        """Every parameter, the fixed ones last."""
        values = self.free.named(point + 0.0) | dict(self.numbers)
        return values | self.held.named(self.held_values) if self.held.spans else values


@lru_cache(maxsize=256)
def _prepared(expr: Expr, numbers: tuple[tuple[str, float], ...]) -> Expr:
    return stabilised(substitute(expr, {sp.Symbol(name): number(value) for name, value in numbers}))


@lru_cache(maxsize=128)
def _layouts(
    problem: Problem,
    vectors: tuple[str, ...],
    numbers: tuple[tuple[str, float], ...],
    widths: tuple[tuple[str, int], ...],
) -> tuple[Layout, Layout]:
    roots = [_prepared(root, numbers) for root in problem.roots]
    refuse_undefined_constants(*roots)
    spans = layout_of((*problem.parameters, *vectors), roots, dict(widths)).spans
    return Layout(spans[: len(problem.parameters)]), Layout(spans[len(problem.parameters) :])


def name_of(variable: Expr) -> str:
    return variable.args[0].name if isinstance(variable, Indexed) else variable.name


@lru_cache(maxsize=256)
def corner_names(exprs: tuple[Expr, ...], free: Layout) -> frozenset[str]:
    moving = _moving(exprs, free)
    return frozenset(name_of(v) for node in walk(exprs) for v in switches(node, moving))


def _moving(exprs: tuple[Expr, ...], free: Layout) -> frozenset[Expr]:
    return frozenset(v for expr in exprs for v in leaves(expr) if name_of(v) in free.slices)


def change_between_anchors(expr: Expr, free: Layout) -> Expr:
    def at(prefix: str) -> Expr:
        return substitute(expr, {sp.Symbol(name): sp.Symbol(prefix + name) for name in free.slices})

    return difference(*map(at, _ANCHORS))


@lru_cache(maxsize=128)
def rounded(expr: Expr, free: Layout) -> Expr:
    """The expression with its corners as wide as the step between the two anchors."""
    return smoothed(expr, _moving((expr,), free), lambda u: change_between_anchors(u, free))


@dataclass(frozen=True)
class Compiled:
    """The base of `CompiledFunction` and `Fit`."""

    problem: Problem
    variables: Variables
    box: Box
    meter: Meter

    @property
    def layout(self) -> Layout:
        return self.variables.free

    @property
    def sign(self) -> int:
        """Solvers only minimise, so a formula to maximise is negated."""
        return -1 if self.problem.verb == "maximize" else 1

    @cached_property
    def nlp(self) -> NLP:
        raise NotImplementedError

    def objective(self, anchors: Floats | None = None) -> Objective:
        """The cost with its true derivatives, also where they are infinite or undefined."""
        raise NotImplementedError

    def undefined_at(self, point: Floats) -> str:
        """A sentence on the part of the formula that has no value there."""
        raise NotImplementedError

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}  # nothing compiled

    def refuse_dense(self, cause: str) -> None:
        refuse_dense(self.layout.size, cause)

    def default_start(self, start: Floats) -> Floats:
        return self.box.clip(np.where(np.isnan(start), 1.0, start))

    def held(self, anchors: Floats | None) -> tuple[Layout, Floats]:
        """The constants that follow the point: fixed vectors, then any anchors."""
        layout, values = self.variables.held, self.variables.held_values
        if anchors is None:
            return layout, values
        first, second = map(self.layout.renamed, _ANCHORS)
        values = np.broadcast_to(values, (*anchors.shape[:-1], len(values)))
        return layout + first + second, np.concatenate([values, anchors], axis=-1)

    def formula_objective(self, expr: Expr, anchors: Floats | None = None) -> Objective:
        """Any formula in the parameters alone."""
        return objective_of(self._ready(expr, anchors), self.layout, *self.held(anchors))

    def _ready(self, expr: Expr, anchors: Floats | None) -> Expr:
        expr = self.variables.prepared(expr)
        return expr if anchors is None else rounded(expr, self.layout)

    @cached_property
    def constraints(self) -> Constraints | None:
        return self.constraints_rounded(None)

    def constraints_rounded(self, anchors: Floats | None) -> Constraints | None:
        if not self.problem.constraints:
            return None
        self.refuse_dense("A constraint")
        exprs = [self._ready(c.excess, anchors) for c in self.problem.constraints]
        return Constraints(
            families_of(exprs, self.layout, *self.held(anchors)),
            np.array([c.relation == "=" for c in self.problem.constraints]),
        )

    def corners(self, *exprs: Expr) -> frozenset[int]:
        """The places of the variables that reach a corner of these, or of a constraint."""
        exprs += tuple(self.variables.prepared(c.excess) for c in self.problem.constraints)
        parts = [self.layout.slices[name] for name in corner_names(exprs, self.layout)]
        return frozenset(place for part in parts for place in range(part.start, part.stop))

    def metered(self, objective: Objective, is_real: bool = False) -> Objective:
        return Metered(objective, self.meter, is_real and not self.problem.constraints)

    def smoother(self, build: Callable[[Floats], NLP]) -> Callable[[Floats, Floats], NLP]:
        return lambda point, offset: build(np.concatenate([point, point + offset], axis=-1))


class CompiledFunction(Compiled):
    @cached_property
    def expr(self) -> Expr:
        return self.problem.formula if self.sign > 0 else negated(self.problem.formula)

    def objective(self, anchors: Floats | None = None) -> Objective:
        return self.formula_objective(self.expr, anchors)

    @cached_property
    def nlp(self) -> NLP:
        sharp = self.objective()
        corners = self.corners(self.variables.prepared(self.expr))

        def stand_in(anchors: Floats) -> NLP:
            objective = self.metered(self.objective(anchors))
            return NLP(objective, self.box, self.constraints_rounded(anchors), corners, sharp=sharp)

        smoother = self.smoother(stand_in) if corners else None
        return NLP(self.metered(sharp, True), self.box, self.constraints, corners, smoother)

    def undefined_at(self, point: Floats) -> str:
        layout, values = self.held(None)
        layout, values = self.layout + layout, np.append(point, values)
        roots = [self.problem.formula, *(c.excess for c in self.problem.constraints)]
        for term in (term for root in roots for term in terms_of(self.variables.prepared(root))):
            if has_sum(term.expr):
                continue
            grid = grid_of(term.ranges)
            given = {
                v: values[layout.places(v, grid)] for v in variables(term.expr) if v not in grid
            } | grid
            if not np.isfinite(value_of(term.expr, given)).all():
                return undefined_part(term.expr, lambda part, given=given: value_of(part, given))  # type: ignore[misc]
        return "the formula is undefined"
