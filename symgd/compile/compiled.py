"""A problem made numeric: what functions and fits have in common, and functions themselves."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, fields, replace
from functools import cache, cached_property, partial
from itertools import compress
from typing import Any

import numpy as np
import sympy as sp
from sympy import Expr

from ..arrays import Floats, Indices, Mask
from ..errors import InputError
from ..solve.nlp import NLP, Kinks
from ..solve.objective import Box, Objective
from ..symbolic import limits
from ..symbolic.edges import edges_of, kept_positive, pinned
from ..symbolic.overflow import keeping_sign
from ..symbolic.problem import Problem
from ..symbolic.rewrites import smoothed
from ..symbolic.structure import at_indices
from ..symbolic.tree import exact, walk
from .constraints import Presolved, Stack
from .convexity import Forms
from .domain import undefined_part
from .entries import NO_NUMBERS
from .expansion import Expansion, Piece
from .layout import Layout
from .meter import Meter, Metered
from .numbering import name_of
from .stand_ins import StandIn, kink_variables, moving_in, rewritten
from .terms import Terms
from .variables import Variables, cost_of

_MOST_EDGES = 500  # each is a constraint, and their normals are found by dense algebra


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
        if self.layout.size > limits.DENSE:
            raise InputError(
                f"{cause} couples all {self.layout.size:,} parameters, and the limit for that is "
                f"{limits.DENSE:,}. Use fewer."
            )

    @cached_property
    def typed_sizes(self) -> Floats:
        """Of the numbers in the formulas other than 0, in rising order."""
        nodes = walk(map(self.variables.prepared, self.problem.roots))
        return np.unique([abs(float(value)) for node in nodes if (value := exact(node))])

    def default_start(self, start: Floats) -> Floats:
        return self.bounds.clip(np.where(np.isnan(start), 1.0, start))

    def held(self, stand_in: StandIn | None = None) -> tuple[Layout, Floats]:
        """The constants that follow the point: fixed vectors, then any anchors."""
        layout, values = self.variables.held, self.variables.held_values
        if stand_in is None:
            return layout, values
        values = np.broadcast_to(values, (*stand_in.anchors.shape[:-1], len(values)))
        return layout + self.variables.anchors, np.concatenate([values, stand_in.anchors], axis=-1)

    def formula_objective(self, expr: Expr, stand_in: StandIn | None = None) -> Objective:
        """Any formula in the parameters alone."""
        expr = self._rewritten(self.variables.prepared(expr), stand_in)
        cost = self.variables.cost(expr, stand_in is not None)
        return Terms(cost, stand_in.anchors if stand_in else NO_NUMBERS)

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
        self,
        constraints: list[tuple[Expr, bool]],
        stand_in: StandIn | None = None,
        idle: Indices | None = None,
    ) -> Stack:
        exprs = tuple(keeping_sign(self._rewritten(expr, stand_in)) for expr, _ in constraints)
        equal = np.array([equal for _, equal in constraints])
        anchors = stand_in.anchors if stand_in else NO_NUMBERS
        return Stack(exprs, equal, self.variables, anchors, idle)

    def _general_stack(self, stand_in: StandIn | None = None, edges: Iterable[Expr] = ()) -> Stack:
        """What the solver is given."""
        constraints = [*self.general_constraints, *((edge, True) for edge in edges)]
        return self._stack(constraints, stand_in, self.presolved and self.presolved.idle)

    @cached_property
    def constraints(self) -> Stack | None:
        """All that the user gave."""
        return self._stack(self._constraints) if self._constraints else None

    @cached_property
    def _is_linear(self) -> Mask:
        forms = Forms(self.variables, self.box)
        return np.array([forms.degree(expr) <= 1 for expr, _ in self._constraints])

    @cached_property
    def presolved(self) -> Presolved | None:
        if self.constraints is None:
            return None
        return Presolved.of(self.constraints, self._is_linear, self._within_domain())

    def _within_domain(self) -> Box:
        """The bounds, with the x >= 0 that sqrt(x) or log(x) implies, for the barrier to keep."""
        low, high = self._box.low.copy(), self._box.high
        curved = (expr for expr, _ in compress(self._constraints, ~self._is_linear))
        for root in (self.prepared_cost, *curved):
            for piece in self.variables.expansion(root).pieces:
                for variable in kept_positive(piece.source):
                    if variable in piece.entries and name_of(variable) in self.layout.slices:
                        places = self.layout.places(variable, piece.entries[variable])
                        low[places] = np.clip(0.0, low[places], high[places])
        return Box.of(low, high)

    @cached_property
    def prepared_cost(self) -> Expr:
        return self.variables.prepared(cost_of(self.problem))

    @property
    def _box(self) -> Box:
        return self.box

    @property
    def bounds(self) -> Box:
        """The user's, and the constraints that are no more than bounds."""
        return self.presolved.box if self.presolved else self._box

    @cached_property
    def general_constraints(self) -> list[tuple[Expr, bool]]:
        return [self._constraints[k] for k in self.presolved.families] if self.presolved else []

    def constrained(self, nlp: NLP) -> NLP:
        """A problem that has only bounds, with the other constraints added."""
        arrays = (self.layout.slices[span.name] for span in self.layout.spans if span.axes)
        nlp = replace(nlp, arrays=tuple(arrays))
        if not (self.presolved and self.general_constraints):
            return nlp
        forms = Forms(self.variables, self.bounds)
        curved = list(compress(self.general_constraints, ~self._is_linear[self.presolved.families]))
        convex = nlp.convex and all(not equal and forms(expr).convex for expr, equal in curved)
        whole = len(self.general_constraints) == len(self._constraints) and not len(
            self.presolved.idle
        )
        stack = self.constraints if whole else self._general_stack()
        return replace(
            nlp, constraints=stack, convex=convex, quadratic=nlp.quadratic and not curved
        )

    def kinks(self, variables: frozenset[int], build: Callable[[StandIn], NLP]) -> Kinks:
        """Those of the cost, which these variables reach, and of the constraints."""
        variables |= kink_variables(
            tuple(expr for expr, _ in self.general_constraints), self.layout
        )

        def smooth(point: Floats, step: Floats) -> NLP:
            stand_in = StandIn(smoothed, np.concatenate([point, point + step], axis=-1))
            constraints = self._general_stack(stand_in) if self.general_constraints else None
            kinks = Kinks(variables, unsmoothed=self.objective())
            return replace(
                build(stand_in), constraints=constraints, kinks=kinks, arrays=self.nlp.arrays
            )

        return Kinks(variables, smooth if variables else None)

    def on_edges(self, build: Callable[[StandIn], NLP], point: Floats, step: Floats) -> NLP | None:
        anchors = np.stack([point, point + step])
        edges = self.near_edges(anchors) + self._near(
            [expr for expr, _ in self.general_constraints], anchors
        )
        if not 0 < len(edges) <= _MOST_EDGES:
            return None
        stand_in = StandIn(pinned, anchors.ravel())
        constraints = self._general_stack(stand_in, dict.fromkeys(edges))
        return replace(build(stand_in), constraints=constraints)

    def near_edges(self, anchors: Floats) -> list[Expr]:
        """The cost's, which are 0 within the step between two points."""
        raise NotImplementedError

    def _near(self, exprs: list[Expr], anchors: Floats) -> list[Expr]:
        """Each with the values of its indices filled in. It stops once there are too many."""
        found: dict[Expr, None] = {}
        for piece in (p for expr in exprs for p in self.variables.expansion(expr).everywhere()):
            for edge in edges_of(piece.source, moving_in((piece.source,), self.layout)):
                terms = self.variables.grids.needed(edge, piece.grid)[0]
                at, beside = self.variables.values(edge, terms, anchors)
                for k in np.flatnonzero(abs(at) <= abs(at - beside)):
                    values = {index: sp.Integer(v[k]) for index, v in terms.indices.items()}
                    found[at_indices(edge, values)] = None
                    if len(found) > _MOST_EDGES:
                        return list(found)
        return list(found)


@dataclass(frozen=True)
class CompiledFunction(Compiled):
    start: Mapping[str, Any]

    @cached_property
    def expr(self) -> Expr:
        return cost_of(self.problem)

    @cached_property
    def unused(self) -> Mask:
        """The entries of arrays that no formula holds, such as the corners of a grid."""
        return self.variables.unused([self.prepared_cost, *(expr for expr, _ in self._constraints)])

    @cached_property
    def _box(self) -> Box:
        """Nothing determines the unused entries, so they stay at their start."""
        if not self.unused.any():
            return self.box
        start = self.layout.flat(self.start, 0.0, "start")
        return self.box.holding(self.box.clip(start), self.unused)

    def objective(self, stand_in: StandIn | None = None) -> Objective:
        return self.formula_objective(self.expr, stand_in)

    @cached_property
    def nlp(self) -> NLP:
        def build(stand_in: StandIn) -> NLP:
            return NLP(self.metered(self.objective(stand_in)), self.bounds)

        expr = self.prepared_cost
        form = Forms(self.variables, self.bounds)(expr)
        objective = cache(self.objective)  # a proof may do without it
        nlp = NLP(
            self.metered(lambda points, order, groups=None: objective()(points, order), True),
            self.bounds,
            convex=form.convex,
            quadratic=form.convex and form.degree <= 2,
            kinks=self.kinks(kink_variables((expr,), self.layout), build),
            on_edges=partial(self.on_edges, build),
        )
        return self.constrained(nlp)

    def near_edges(self, anchors: Floats) -> list[Expr]:
        return self._near([self.prepared_cost], anchors)

    def undefined_at(self, point: Floats) -> str:
        roots = [self.variables.prepared(self.problem.formula), *(e for e, _ in self._constraints)]
        faults = (self._fault(self.variables.expansion(root), point) for root in roots)
        return next(filter(None, faults), "the formula is undefined")

    def _fault(self, expansion: Expansion, point: Floats) -> str | None:
        def values(piece: Piece, part: Expr) -> Floats:
            return self.variables.values(part, piece.grid, point[None])

        def within(piece: Piece, total: Expr) -> str | None:
            inner = (i.expansion for i in piece.inner.values() if i.total is total)
            return next((self._fault(expansion, point) for expansion in inner), None)

        for piece in expansion.pieces:
            if not np.isfinite(values(piece, piece.source)).all():
                return undefined_part(piece.source, partial(values, piece), partial(within, piece))
        return None
