"""A problem made numeric: what functions and fits have in common, and functions themselves."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields, replace
from functools import cached_property, lru_cache, partial
from itertools import compress
from typing import Any

import numpy as np
import sympy as sp
from sympy import Expr

from ..arrays import Floats, Mask
from ..errors import InputError
from ..solve.nlp import NLP, Kinks
from ..solve.objective import Box, Objective, Order
from ..symbolic.algebra import number
from ..symbolic.edges import edges_of, kept_positive, pinned
from ..symbolic.overflow import keeping_sign
from ..symbolic.problem import Problem
from ..symbolic.rewrites import smoothed, stabilised
from ..symbolic.structure import has_sum, terms_of, written_out
from ..symbolic.tree import negated, substitute, variables
from .composite import objective_of, refuse_dense
from .constraints import Presolved, Stack
from .convexity import Forms
from .domain import refuse_undefined_constants, undefined_part
from .kernel import value_of
from .layout import Layout, grid_of, layout_of, of_data
from .meter import Meter, Metered
from .stand_ins import PREFIXES, StandIn, kink_variables, moving_in, name_of, rewritten

_MOST_EDGES = 500  # each is a constraint, and their normals are found by dense algebra


@dataclass(frozen=True)
class Variables:
    """The free parameters, and the values of the fixed ones."""

    free: Layout
    held: Layout  # the fixed vectors; fixed numbers are written into the formulas
    held_values: Floats
    numbers: tuple[tuple[str, float], ...]

    data: tuple[str, ...] = ()  # those of the held arrays that are no parameters

    @classmethod
    def of(
        cls,
        problem: Problem,
        fixed: Mapping[str, Any],
        widths: Mapping[str, int],
        data: Mapping[str, Floats],
    ) -> Variables:
        vectors = tuple(name for name in fixed if name in problem.vectors)
        scalars = {name: value for name, value in fixed.items() if name not in vectors}
        layout = layout_of(scalars, [], {})
        numbers = tuple(layout.named(layout.flat(scalars, 0.0, "fixed")).items()) if scalars else ()
        free, held = _layouts(problem, (*vectors, *problem.data), numbers, tuple(widths.items()))
        given = {name: data[name] for name in problem.data}
        held = Layout(
            tuple(of_data(s, given[s.name].shape) if s.name in given else s for s in held.spans)
        )
        values = held.flat({name: fixed[name] for name in vectors} | given, 0.0, "fixed")
        return cls(free, held, values, numbers, problem.data)

    def prepared(self, expr: Expr) -> Expr:
        return _prepared(expr, self.numbers)

    def named(self, point: Floats) -> dict[str, Any]:
        """Every parameter, the fixed ones last."""
        values = self.free.named(point + 0.0) | dict(self.numbers)
        held = self.held.named(self.held_values) if self.held.spans else {}
        return values | {name: array for name, array in held.items() if name not in self.data}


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

    def objective(self, stand_in: StandIn | None = None) -> Objective:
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
        return self.bounds.clip(np.where(np.isnan(start), 1.0, start))

    def held(self, stand_in: StandIn | None = None) -> tuple[Layout, Floats]:
        """The constants that follow the point: fixed vectors, then any anchors."""
        layout, values = self.variables.held, self.variables.held_values
        if stand_in is None:
            return layout, values
        first, second = map(self.layout.renamed, PREFIXES)
        values = np.broadcast_to(values, (*stand_in.anchors.shape[:-1], len(values)))
        return layout + first + second, np.concatenate([values, stand_in.anchors], axis=-1)

    def formula_objective(self, expr: Expr, stand_in: StandIn | None = None) -> Objective:
        """Any formula in the parameters alone."""
        expr = self._rewritten(self.variables.prepared(expr), stand_in)
        return objective_of(expr, self.layout, *self.held(stand_in))

    def _rewritten(self, expr: Expr, stand_in: StandIn | None) -> Expr:
        return expr if stand_in is None else rewritten(expr, stand_in.rewrite, self.layout)

    def metered(self, objective: Objective, is_real: bool = False) -> Objective:
        return Metered(objective, self.meter, is_real and not self.problem.constraints)

    @cached_property
    def _constraints(self) -> list[tuple[Expr, bool]]:
        """The value of each, and whether it is an equality."""
        return [
            (self.variables.prepared(c.value), c.relation == "=") for c in self.problem.constraints
        ]

    def _stack(
        self, constraints: list[tuple[Expr, bool]], stand_in: StandIn | None = None
    ) -> Stack:
        exprs = tuple(keeping_sign(self._rewritten(expr, stand_in)) for expr, _ in constraints)
        equal = np.array([equal for _, equal in constraints])
        return Stack(exprs, equal, self.layout, *self.held(stand_in))

    @cached_property
    def constraints(self) -> Stack | None:
        """All that the user gave."""
        return self._stack(self._constraints) if self._constraints else None

    @cached_property
    def _is_linear(self) -> Mask:
        forms = Forms(self.layout, *self.held(), self.box)
        return np.array([forms.degree(expr) <= 1 for expr, _ in self._constraints])

    @cached_property
    def presolved(self) -> Presolved | None:
        if self.constraints is None:
            return None
        return Presolved.of(self.constraints, self._is_linear, self._within_domain())

    def _within_domain(self) -> Box:
        """The bounds, with the x >= 0 that sqrt(x) or log(x) implies, for the barrier to keep."""
        low = self.box.low.copy()
        curved = (expr for expr, _ in compress(self._constraints, ~self._is_linear))
        for root in (self.variables.prepared(self.problem.formula), *curved):
            for term in terms_of(root):
                for variable in kept_positive(term.expr):
                    if name_of(variable) in self.layout.slices:
                        places = self.layout.places(variable, grid_of(term.ranges))
                        low[places] = np.clip(0.0, low[places], self.box.high[places])
        return Box.of(low, self.box.high)

    @property
    def bounds(self) -> Box:
        """The user's, and the constraints that are no more than bounds."""
        return self.presolved.box if self.presolved else self.box

    @cached_property
    def _general(self) -> list[tuple[Expr, bool]]:
        return [self._constraints[k] for k in self.presolved.families] if self.presolved else []

    def constrained(self, nlp: NLP) -> NLP:
        """A problem that has only bounds, with the other constraints added."""
        if not (self.presolved and self._general):
            return nlp
        forms = Forms(self.layout, *self.held(), self.bounds)
        curved = list(compress(self._general, ~self._is_linear[self.presolved.families]))
        convex = nlp.convex and all(not equal and forms(expr).convex for expr, equal in curved)
        whole = len(self._general) == len(self._constraints)
        stack = self.constraints if whole else self._stack(self._general)
        return replace(
            nlp, constraints=stack, convex=convex, quadratic=nlp.quadratic and not curved
        )

    def kinks(self, variables: frozenset[int], build: Callable[[StandIn], NLP]) -> Kinks:
        """Those of the cost, which these variables reach, and of the constraints."""
        variables |= kink_variables(tuple(expr for expr, _ in self._general), self.layout)

        def smooth(point: Floats, step: Floats) -> NLP:
            stand_in = StandIn(smoothed, np.concatenate([point, point + step], axis=-1))
            constraints = self._stack(self._general, stand_in) if self._general else None
            kinks = Kinks(variables, unsmoothed=self.objective())
            return replace(build(stand_in), constraints=constraints, kinks=kinks)

        return Kinks(variables, smooth if variables else None)

    def on_edges(self, build: Callable[[StandIn], NLP], point: Floats, step: Floats) -> NLP | None:
        anchors = np.stack([point, point + step])
        edges = self.near_edges(anchors) + self._near([expr for expr, _ in self._general], anchors)
        if not 0 < len(edges) <= _MOST_EDGES:
            return None
        stand_in = StandIn(pinned, anchors.ravel())
        constraints = [*self._general, *((edge, True) for edge in dict.fromkeys(edges))]
        return replace(build(stand_in), constraints=self._stack(constraints, stand_in))

    def near_edges(self, anchors: Floats) -> list[Expr]:
        """The cost's, which are 0 within the step between two points."""
        raise NotImplementedError

    def _near(self, exprs: list[Expr], anchors: Floats) -> list[Expr]:
        exprs = [expr for expr in exprs if edges_of(expr, moving_in((expr,), self.layout))]
        try:
            exprs = [written_out(expr) for expr in exprs]
        except InputError:  # too many terms to hold each on its edge
            return []
        edges = [edge for expr in exprs for edge in edges_of(expr, moving_in((expr,), self.layout))]
        if not edges:
            return []
        at, beside = self._stack([(edge, True) for edge in edges])(anchors, Order.COST).values
        return [edges[k] for k in np.flatnonzero(abs(at) <= abs(at - beside))]


class CompiledFunction(Compiled):
    @cached_property
    def expr(self) -> Expr:
        return self.problem.formula if self.sign > 0 else negated(self.problem.formula)

    def objective(self, stand_in: StandIn | None = None) -> Objective:
        return self.formula_objective(self.expr, stand_in)

    @cached_property
    def nlp(self) -> NLP:
        def build(stand_in: StandIn) -> NLP:
            return NLP(self.metered(self.objective(stand_in)), self.bounds)

        expr = self.variables.prepared(self.expr)
        form = Forms(self.layout, *self.held(), self.bounds)(expr)
        nlp = NLP(
            self.metered(self.objective(), True),
            self.bounds,
            convex=form.convex,
            quadratic=form.convex and form.degree <= 2,
            kinks=self.kinks(kink_variables((expr,), self.layout), build),
            on_edges=partial(self.on_edges, build),
        )
        return self.constrained(nlp)

    def near_edges(self, anchors: Floats) -> list[Expr]:
        return self._near([self.variables.prepared(self.expr)], anchors)

    def undefined_at(self, point: Floats) -> str:
        layout, values = self.held()
        layout, values = self.layout + layout, np.append(point, values)
        roots = [self.problem.formula, *(c.value for c in self.problem.constraints)]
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
