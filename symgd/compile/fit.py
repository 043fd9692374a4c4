"""A model and its data made numeric."""

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache, partial
from typing import Any

import numpy as np
import sympy as sp
from sympy import Expr

from ..arrays import Floats, Indices
from ..data import Dataset
from ..data.stacking import table_rows
from ..errors import InputError
from ..predictors.record import Record
from ..predictors.states import with_record
from ..solve.nlp import NLP, Residuals
from ..solve.objective import Box, Objective, Order
from ..solve.tolerances import EPS
from ..symbolic.algebra import add, multiply, number
from ..symbolic.edges import edges_of
from ..symbolic.losses import OBSERVED, SCALE, SIGNAL, SQUARE
from ..symbolic.problem import OUTPUT, Model
from ..symbolic.products import matrix_products
from ..symbolic.rewrites import smoothed
from ..symbolic.structure import linear_parameters, written_out
from ..symbolic.tree import ONE, TWO, ZERO, Call, RowProduct, leaves, substitute, variables
from .blocks import Columns, Grouped, InMemory, Source
from .collapse import Collapse
from .compiled import Compiled
from .domain import undefined_part
from .layout import Layout, Span, symbols_of
from .new_rows import completed
from .ranges import barrier_of, fault_at, implied_box
from .row_formula import row_formula, slot_of
from .rows import Rows
from .stand_ins import StandIn, at_anchors, kink_variables, moving_in, name_of

_SAMPLED = 60_000  # rows, from which a fit first converges on a sample
_EXPENSIVE = 1_400_000  # rows times parameters, from which every pass counts
_EDGE_ROWS = 1_000_000  # that are looked through for the edge of the domain
_FEW = 100  # parameters, up to which a sample of the rows is small
_PICKLED_BYTES = 2**28
_HAS_EXTENDED = np.finfo(np.longdouble).eps < np.finfo(float).eps


@lru_cache(maxsize=256)
def _linear_places(signal: Expr, layout: Layout) -> tuple[int, ...]:
    candidates = [v for v in variables(signal) if name_of(v) in layout.slices]
    places: set[int] = set()
    for variable in linear_parameters(signal, candidates):
        part = slot_of(variable, layout).places
        places.update(range(part.start, part.stop))
    return tuple(sorted(places))


@lru_cache(maxsize=256)
def _without_sums(expr: Expr, columns: tuple[str, ...]) -> Expr:
    """A sum along a row of a matrix is one matrix product. Any other is written out."""
    return written_out(substitute(expr, matrix_products(expr, columns)))


@dataclass(frozen=True)
class Fit(Compiled):
    dataset: Dataset
    source: Source
    scales: Floats  # of a robust loss, for each group
    levels: Floats  # the noise levels of several outputs, as (groups, levels)
    is_whole: bool = True  # whether the source is all the rows of the one fit asked for
    record: Record | None = None  # other inputs for its differential equations, to predict with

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
        source = self.source.group(group)
        rows = InMemory.of(table_rows(source.columns)).rows
        problem = replace(self.problem, rows=rows, cells=source.rows)
        scales, levels = self.scales[[group]], self.levels[[group]]
        return replace(self.on(source), problem=problem, scales=scales, levels=levels)

    def output(self, k: int) -> Fit:
        """One output of a single group alone; on a sample, if its rows are not in memory."""
        columns = self.sample(self.source.rows if self.dataset.arrays is not None else _EDGE_ROWS)
        source = InMemory.of(columns).taking(np.flatnonzero(columns[OUTPUT.name] == k))
        model = self.model.outputs[k]
        formula = Call("=", model.left, model.right)
        problem = replace(self.problem, formula=formula, model=model, rows=source.rows)
        levels = self.levels[:, [self.model.levels.index(level) for level in model.levels]]
        return replace(self.on(source), problem=problem, levels=levels)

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
        expr = with_record(expr, self.record) if self.record else expr
        return _without_sums(self.variables.prepared(expr), self.model.columns)

    @cached_property
    def prepared_cost(self) -> Expr:
        """Of one row. A distribution has no value, so its log-likelihood stands in for it."""
        is_drawn = self.model.loss.by_scores
        return self.variables.prepared(self.model.signal if is_drawn else self.problem.formula)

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

    @property
    def scale_values(self) -> dict[Expr, Floats]:
        """The constants that follow from the residuals, each with its value in every group."""
        return {SCALE: self.scales, **dict(zip(self.model.levels, self.levels.T, strict=True))}

    def with_scales(self, expr: Expr) -> Expr:
        """With those of the first group written in."""
        return substitute(expr, {s: number(values[0]) for s, values in self.scale_values.items()})

    def linear_places(self, signal: Expr) -> Floats:
        return np.array(_linear_places(signal, self.layout), int)

    def rows(
        self,
        signal: Expr,
        loss: Expr = SQUARE,
        weight: Expr = TWO,
        moving: Indices | None = None,
        stand_in: StandIn | None = None,
    ) -> Rows:
        """The mean of any loss of any signal, with derivatives for some or all parameters."""
        held, values = self.held(stand_in)
        constants = np.atleast_2d(values)
        used = leaves(loss) | leaves(signal)
        for symbol, values in self.scale_values.items():
            if symbol in used:
                held += Layout((Span(symbol.name),))
                constants = np.column_stack(
                    [np.broadcast_to(constants, (len(values), constants.shape[1])), values]
                )
        places = range(self.layout.size) if moving is None else frozenset(moving.tolist())
        formula = row_formula(signal, loss, weight, self.layout + held, places)
        return Rows(
            formula,
            self.source,
            np.arange(self.layout.size) if moving is None else moving,
            constants,
        )

    def objective(self, stand_in: StandIn | None = None) -> Rows:
        signal, loss = self._rewritten(self.signal, stand_in), self.loss
        if stand_in is not None and not self.model.loss.convex:
            loss = stand_in.rewrite(
                loss, {SIGNAL}, lambda part: at_anchors(self._of_signal(part), self.layout)
            )
        return self.rows(signal, loss, self.model.loss.weight(loss), stand_in=stand_in)

    def _of_signal(self, expr: Expr) -> Expr:
        return substitute(expr, {SIGNAL: self.signal})

    @cached_property
    def convex(self) -> bool:
        """Leaving aside any constraints."""
        return self.model.loss.convex and len(self.linear_places(self.signal)) == self.layout.size

    @cached_property
    def nlp(self) -> NLP:
        rows, size, sampled = self.objective(), self.layout.size, self.sampled
        expensive, squares = self.source.rows * size >= _EXPENSIVE, self.loss is SQUARE
        linear, kinked = (
            self.linear_places(self.signal),
            kink_variables((self.signal,), self.layout),
        )
        telling, by_scores = self.model.loss.telling, self.model.loss.by_scores
        # About a thirtieth of a standard error, or less where no evaluation will check it.
        # A Newton step squares the error, so it may begin a few times further out.
        reach = 2e-2 if by_scores else 1e-3
        near = min(reach * self.groups / self.source.rows, 1e-7 if expensive else 1e-5)

        def build(stand_in: StandIn) -> NLP:
            smooth = self.objective(stand_in)
            # Gauss-Newton is blind to a kink of the model.
            residuals = (
                None
                if kinked
                else Residuals(
                    second_order=smooth.second_order, telling=telling, by_scores=by_scores
                )
            )
            return NLP(self.metered(smooth), self.bounds, fit=residuals)

        def precise() -> Objective:
            return self.metered(replace(rows, dtype=np.longdouble))

        residuals = Residuals(
            linear if squares else linear[:0],
            near if squares or by_scores else EPS,
            (sampled.objective() if sampled else rows).second_order,
            self._centred,
            telling,
            precise if _HAS_EXTENDED and rows.formula.precision == EPS and not by_scores else None,
            by_scores,
        )
        nlp = NLP(
            self.metered(rows, self.is_whole and self.groups == 1),
            self.bounds,
            convex=self.convex,
            quadratic=squares and len(linear) == size,
            fit=residuals,
            kinks=self.kinks(
                frozenset(range(size)) if self.model.loss.nonsmooth else kinked, build
            ),
            on_edges=partial(self.on_edges, build) if self.groups == 1 else None,
            expensive=expensive,
            sample=sampled.nlp if sampled else None,
            collapsed=Collapse.of(self),
            barrier=self._with_barrier if self.barrier is not ZERO else None,
            precision=rows.formula.precision,
        )
        return self.constrained(nlp)

    @cached_property
    def _box(self) -> Box:
        return implied_box(self)

    @cached_property
    def barrier(self) -> Expr:
        return barrier_of(self)

    def _with_barrier(self, weight: float) -> NLP:
        signal = add(self.signal, multiply(SCALE, self.barrier))
        rows = replace(self, scales=np.full(self.groups, weight)).rows(signal, SIGNAL, ONE)
        return self.constrained(NLP(self.metered(rows), self.bounds))

    def near_edges(self, anchors: Floats) -> list[Expr]:
        """Each with the numbers of its row filled in."""
        whole = self.signal if self.model.loss.convex else self._of_signal(self.loss)
        whole, found = self.with_scales(whole), []
        edges = edges_of(whole, moving_in((whole,), self.layout))
        columns = self.sample(_EDGE_ROWS) if edges else {}
        for edge in edges:
            at, beside = (self.value(edge, point, columns) for point in anchors)
            near = np.flatnonzero(abs(at) <= abs(at - beside))
            distinct = near[
                np.unique(np.column_stack([at, beside])[near], axis=0, return_index=True)[1]
            ]
            found += [self._on_row(edge, columns, row) for row in distinct[: len(anchors[0]) + 1]]
        return found

    def _on_row(self, expr: Expr, columns: Columns, row: int) -> Expr:
        numbers = {sp.Symbol(name): number(v[row]) for name, v in columns.items() if v.ndim == 1}
        layout = self.layout + self.variables.held
        for dot in (node for node in leaves(expr) if isinstance(node, RowProduct)):
            vector = symbols_of(layout)[layout.slices[dot.vector.name]]
            entries = zip(columns[dot.matrix.name][row], vector, strict=True)
            numbers[dot] = add(*(multiply(number(value), entry) for value, entry in entries))
        return substitute(expr, numbers)

    @cached_property
    def sampled(self) -> Fit | None:
        """The same fit on far fewer rows, if there are very many."""
        count = max(min(self.source.rows // 32, 32_768), 8192, 20 * self.layout.size)
        if self.groups > 1 or self.source.rows < max(_SAMPLED, 3 * count):
            return None
        if self.barrier is not ZERO:  # the rows that matter are the very last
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
        """The fit with the kinks of its loss rounded off over a width for each group."""
        loss = smoothed(self.loss, {SIGNAL}, lambda _: (SCALE, ZERO))
        rows = replace(self, scales=widths).rows(self.signal, loss, self.model.loss.weight(loss))
        return self.constrained(NLP(self.metered(rows), self.bounds, fit=Residuals()))

    def mean(self, expr: Expr, point: Floats) -> float:
        """The mean of a row's expression over all rows."""
        return float(self.rows(self.row(expr), SIGNAL)(point[None], Order.COST).cost[0])

    def pooled(self) -> Fit:
        """With the rows of all groups as one."""
        return self if self.groups == 1 else self.on(InMemory.of(self.sample(self.source.rows)))

    def count(self, marks: Expr) -> int:
        """The sum over all rows of a formula in the columns that has whole values."""
        return round(self.pooled().mean(marks, np.ones(self.layout.size)) * self.source.rows)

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
        return self.rows(self.row(expr), SIGNAL).each(point, completed(self, expr, columns))

    def slopes(self, expr: Expr, point: Floats, columns: Columns) -> Floats:
        """Its derivatives, as (rows, parameters)."""
        return self.rows(self.row(expr)).jacobian(point, completed(self, expr, columns))

    def undefined_at(self, point: Floats) -> str:
        columns = self.sample(100_000)
        whole = substitute(self.loss, {SIGNAL: self.signal, SCALE: sp.S.One})
        if np.isfinite(self.value(whole, point, columns)).all():
            return "the cost is undefined"
        fault = fault_at(self, point, columns)
        return fault or undefined_part(whole, lambda part: self.value(part, point, columns))
