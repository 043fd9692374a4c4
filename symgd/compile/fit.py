"""A model and its data made numeric."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import sympy as sp
from sympy import Expr

from ..arrays import Floats, Indices
from ..data import Dataset
from ..errors import InputError
from ..solve.nlp import NLP
from ..solve.objective import Objective, Order
from ..solve.tolerances import EPS
from ..symbolic.losses import OBSERVED, SCALE, SIGNAL
from ..symbolic.problem import Model
from ..symbolic.rewrites import smoothed
from ..symbolic.structure import linear_parameters, written_out
from ..symbolic.tree import TWO, Indexed, leaves, substitute, variables
from .blocks import Columns, Grouped, InMemory, Source
from .compiled import Compiled, change_between_anchors, name_of, rounded
from .domain import undefined_part
from .layout import Layout, Span
from .row_formula import SQUARE, row_formula, weight_of
from .rows import Rows

_SAMPLED = 60_000  # rows, from which a fit first converges on a sample
_DEAR = 1_400_000  # rows times parameters, from which every pass counts
_FEW = 100  # parameters, up to which a sample of the rows is small
_PICKLED_BYTES = 2**28
_HAS_EXTENDED = np.finfo(np.longdouble).eps < np.finfo(float).eps


@lru_cache(maxsize=256)
def _linear_places(signal: Expr, layout: Layout) -> tuple[int, ...]:
    candidates = [v for v in variables(signal) if name_of(v) in layout.slices]
    places: set[int] = set()
    for variable in linear_parameters(signal, candidates):
        part = layout.slices[name_of(variable)]
        places.update(
            layout.places(variable)
            if isinstance(variable, Indexed)
            else range(part.start, part.stop)
        )
    return tuple(sorted(places))


_written_out = lru_cache(maxsize=256)(written_out)


@dataclass(frozen=True)
class Fit(Compiled):
    dataset: Dataset
    source: Source
    scales: Floats  # of a robust loss, for each group
    is_whole: bool = True  # whether the source is all the rows of the one fit asked for

    @property
    def model(self) -> Model:
        assert self.problem.model is not None
        return self.problem.model

    @property
    def groups(self) -> int:
        return len(self.source.sizes) if isinstance(self.source, Grouped) else 1

    def on(self, source: Source) -> Fit:
        return replace(self, source=source, is_whole=False)

    def group(self, group: int) -> Fit:
        assert isinstance(self.source, Grouped)
        source, scales = self.source.group(group), self.scales[[group]]
        problem = replace(self.problem, rows=source.rows)
        return Fit(
            problem, self.variables, self.box, self.meter, self.dataset, source, scales, False
        )

    def sample(self, count: int) -> Columns:
        """All rows, or about this many of them."""
        if not isinstance(self.source, InMemory | Grouped):
            return self.dataset.sample(count)
        if self.source.rows <= count:
            return self.source.columns
        # One row at random from each stretch: even coverage, and no aliasing of periodic data.
        edges = np.arange(count + 1) * self.source.rows // count
        rows = edges[:-1] + (np.random.default_rng(0).random(count) * np.diff(edges)).astype(int)
        return InMemory.of(self.source.columns).taking(rows).columns

    def row(self, expr: Expr) -> Expr:
        """An expression of one row, ready to compile."""
        return _written_out(self.variables.prepared(expr))

    @cached_property
    def signal(self) -> Expr:
        return self.row(self.model.signal)

    @cached_property
    def loss(self) -> Expr:
        formula = self.model.loss.formula
        return (
            formula
            if formula is SQUARE
            else substitute(formula, {OBSERVED: self.row(self.model.left)})
        )

    def linear_places(self, signal: Expr) -> Floats:
        return np.array(_linear_places(signal, self.layout), int)

    def rows(
        self,
        signal: Expr,
        loss: Expr = SQUARE,
        weight: Expr = TWO,
        moving: Indices | None = None,
        anchors: Floats | None = None,
    ) -> Rows:
        """The mean of any loss of any signal, with derivatives for some or all parameters."""
        held, values = self.held(anchors)
        constants = np.atleast_2d(values)
        if SCALE in leaves(loss):
            held += Layout((Span(SCALE.name),))
            constants = np.column_stack(
                [np.broadcast_to(constants, (len(self.scales), constants.shape[1])), self.scales]
            )
        places = range(self.layout.size) if moving is None else frozenset(moving.tolist())
        formula = row_formula(signal, loss, weight, self.layout + held, places)
        return Rows(
            formula,
            self.source,
            np.arange(self.layout.size) if moving is None else moving,
            constants,
        )

    def objective(self, anchors: Floats | None = None) -> Rows:
        signal, loss = self.signal, self.loss
        if anchors is not None:
            signal = rounded(signal, self.layout)
            if self.model.loss.cornered:
                loss = smoothed(
                    loss,
                    {SIGNAL},
                    lambda u: change_between_anchors(
                        substitute(u, {SIGNAL: self.signal}), self.layout
                    ),
                )
        return self.rows(
            signal, loss, weight_of(loss, self.model.loss.of_residual), anchors=anchors
        )

    @cached_property
    def corner_variables(self) -> frozenset[int]:
        return (
            frozenset(range(self.layout.size))
            if self.model.loss.cornered
            else self.corners(self.signal)
        )

    @cached_property
    def convex(self) -> bool:
        linear = len(self.linear_places(self.signal)) == self.layout.size
        return linear and self.model.loss.convex and not self.problem.constraints

    @cached_property
    def nlp(self) -> NLP:
        rows, size, corners = self.objective(), self.layout.size, self.corner_variables
        linear = self.linear_places(self.signal)

        sampled, expensive, squares = (
            self.sampled,
            self.source.rows * size >= _DEAR,
            self.loss is SQUARE,
        )
        # About a thirtieth of a standard error, or less where no evaluation will check it.
        near = min(1e-3 * self.groups / self.source.rows, 1e-7 if expensive else 1e-5)

        def stand_in(anchors: Floats) -> NLP:
            smooth, constraints = self.objective(anchors), self.constraints_rounded(anchors)
            return NLP(
                self.metered(smooth),
                self.box,
                constraints,
                corners,
                sharp=rows,
                is_fit=not self.corners(
                    self.signal
                ),  # Gauss-Newton is blind to a corner of the model
                bend=smooth.second_order,
            )

        def precise() -> Objective:
            return self.metered(replace(rows, dtype=np.longdouble))

        return NLP(
            self.metered(rows, self.is_whole and self.groups == 1),
            self.box,
            self.constraints,
            corners,
            self.smoother(stand_in) if corners else None,
            is_fit=True,
            linear=linear if squares else linear[:0],
            convex=self.convex,
            expensive=expensive,
            near=near if squares else EPS,
            sample=sampled.nlp if sampled else None,
            bend=sampled.nlp.bend if sampled else rows.second_order,
            centred=self._centred,
            precise=precise if _HAS_EXTENDED else None,
        )

    @cached_property
    def sampled(self) -> Fit | None:
        """The same fit on far fewer rows, if there are very many."""
        count = max(min(self.source.rows // 32, 32_768), 8192, 20 * self.layout.size)
        if self.groups > 1 or self.source.rows < max(_SAMPLED, 3 * count):
            return None
        if isinstance(self.source, InMemory) and self.convex and self.layout.size > _FEW:
            # A view spares copying a large matrix. Should its rows alias, only speed is lost.
            stride = sp.nextprime(self.source.rows // count - 1)
            return self.on(self.source.taking(slice(None, None, stride)))
        return self.on(InMemory.of(self.sample(count)))

    def _centred(self) -> Objective | None:
        columns = self.sample(10_000)
        far = {
            name: v - v.min() + np.ptp(v)
            for name, v in columns.items()
            if v.ndim == 1 and abs(v).min() > 3 * np.ptp(v) > 0
        }
        return self.on(InMemory.of(columns | far)).objective() if far else None

    def softened(self, widths: Floats) -> NLP:
        """The fit with the corners of its loss rounded off over a width for each group."""
        loss = smoothed(self.loss, {SIGNAL}, lambda _: SCALE)
        rows = replace(self, scales=widths).rows(self.signal, loss, weight_of(loss, True))
        return NLP(self.metered(rows), self.box, self.constraints, is_fit=True)

    def mean(self, expr: Expr, point: Floats) -> float:
        """The mean of a row's expression over all rows."""
        return float(self.rows(self.row(expr), SIGNAL)(point[None], Order.COST).cost[0])

    @property
    def travels_whole(self) -> bool:
        """Whether a pickle holds all the rows; otherwise it holds a sample, for pictures."""
        if not isinstance(self.source, InMemory | Grouped):
            return False
        return (
            isinstance(self.source, Grouped)
            or sum(v.nbytes for v in self.source.columns.values()) <= _PICKLED_BYTES
        )

    @property
    def rows_fitted(self) -> int:
        return self.dataset.rows if self.dataset.groups is None else self.source.rows

    def refuse_without_rows(self, work: str) -> None:
        if self.source.rows < self.rows_fitted:
            raise InputError(
                f"{work} needs all the rows, and a pickle of so many holds only a sample."
                " Fit again."
            )

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__() | {"dataset": replace(self.dataset, arrays=None, parts=None)}
        return state if self.travels_whole else state | {"source": InMemory.of(self.sample(5000))}

    def value(self, expr: Expr, point: Floats, columns: Columns) -> Floats:
        """A row's expression on each of these rows."""
        return self.rows(self.row(expr), SIGNAL).each(point, columns)

    def slopes(self, expr: Expr, point: Floats, columns: Columns) -> Floats:
        """Its derivatives, as (rows, parameters)."""
        return self.rows(self.row(expr)).jacobian(point, columns)

    def undefined_at(self, point: Floats) -> str:
        columns = self.sample(100_000)
        whole = substitute(self.loss, {SIGNAL: self.signal, SCALE: sp.S.One})
        if np.isfinite(self.value(whole, point, columns)).all():
            return "the cost is undefined"
        return undefined_part(whole, lambda part: self.value(part, point, columns))
