"""A formula with the meaning of each name settled, and the cost and gradient that follow."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, combinations_with_replacement, count, islice
from typing import Literal, NamedTuple

import sympy as sp
from sympy import Expr

from ..errors import InputError
from . import limits
from .algebra import divide, multiply
from .complex import column_parts
from .derived import Differentiated, differentiated
from .distributions import Distribution
from .entrywise import Entrywise
from .losses import OBSERVED, SCALE, SIGNAL, Likelihood
from .printing import to_text
from .rewrites import stabilised
from .specification import Specification
from .structure import has_sum
from .tree import (
    MINUS_ONE,
    ONE,
    ZERO,
    Call,
    Indexed,
    Plus,
    Power,
    Range,
    Sum,
    Times,
    difference,
    family_of,
    for_each,
    size,
    substitute,
    walk,
)

Verb = Literal["minimize", "maximize", "fit", "derive", "critical"]


OUTPUT = sp.Symbol("`output")  # the column that data/stacking.py adds


def by_output(exprs: Sequence[Expr]) -> Expr:
    """For each cell, the formula of its output."""
    *others, chosen = exprs
    for k in reversed(range(len(others))):
        if exprs[k] != chosen:
            chosen = Call("where", Call("=", OUTPUT, sp.Integer(k)), exprs[k], chosen)
    return chosen


@dataclass(frozen=True)
class Constraint:
    left: Expr
    relation: str  # "=", "<=" or ">="
    right: Expr
    written: Expr  # the comparison, with the names that the formula defines
    ranges: tuple[Range, ...] = ()  # of a family, which has a member for each value of its indices

    @property
    def expr(self) -> Expr:
        return for_each(Call(self.relation, self.left, self.right), self.ranges)

    @property
    def value(self) -> Expr:
        """Zero for an equality that holds, and at most zero for an inequality."""
        sides = (self.right, self.left) if self.relation == ">=" else (self.left, self.right)
        return for_each(difference(*sides), self.ranges)

    @property
    def gap(self) -> Expr:
        """`left - right` of the general member, with the names that the formula defines."""
        return difference(*family_of(self.written)[0].args)

    def __str__(self) -> str:
        return to_text(self.written)


def line_name(line: Expr) -> str:
    side = line.args[0]
    return side.name if side.is_Symbol else to_text(side)


class ComplexPart(NamedTuple):
    """Of which complex line an output is the real or the imaginary part."""

    part: str  # "re" or "im"
    left: Expr
    right: Expr


@dataclass(frozen=True)
class Model:
    """One row of a fit. Columns are plain symbols here.

    With several outputs, each cell of the table is a row, and the column `OUTPUT` chooses its
    formulas among those of `outputs`.
    """

    left: Expr
    right: Expr
    columns: tuple[str, ...]
    loss: Likelihood
    residual: Expr  # left less right, over its spread
    spread: Expr  # the uncertainty of a row, or 1
    signal: Expr  # what the loss is applied to
    prediction: Expr  # the expected value of the left side
    inputs: tuple[str, ...]  # the columns on the right side
    sigma: Expr | None = None  # as it was stated
    x_sigma: tuple[tuple[str, str], ...] = ()  # each uncertain input and its column of errors
    scale_name: str = "k"  # how the scale of a robust loss is shown
    line: Expr = ONE  # as it was written
    name: str = ""  # of the left side
    level: sp.Symbol | None = None  # its noise level, if it is one of several and has no sigma
    complex: ComplexPart | None = None
    distribution: Distribution | None = None  # of a line with ~, whose right side is then its mean
    outputs: tuple[Model, ...] = ()  # if there are several

    @property
    def each(self) -> tuple[Model, ...]:
        """The model of each output, also if there is one."""
        return self.outputs or (self,)

    @property
    def distributions(self) -> list[Distribution]:
        return [output.distribution for output in self.each if output.distribution]

    def on_output(self, k: int, expr: Expr) -> Expr:
        """This in the cells of one output, and 0 in the others."""
        return by_output([expr if other == k else ZERO for other in range(len(self.each))])

    def inputs_of(self, line: Expr) -> tuple[str, ...]:
        """Those of an observed line, which has two outputs if it is complex."""
        own = (name for output in self.each if output.line is line for name in output.inputs)
        return tuple(dict.fromkeys(own))

    @property
    def levels(self) -> tuple[sp.Symbol, ...]:
        """The noise levels that are estimated with the fit."""
        return tuple(dict.fromkeys(o.level for o in self.each if o.level is not None))

    def at_level(self, level: sp.Symbol, expr: Expr) -> Expr:
        """The formula on the cells that have this noise level, and 0 on the others."""
        return by_output([expr if output.level == level else ZERO for output in self.outputs])

    @property
    def is_weighted(self) -> bool:
        return self.sigma is not None or bool(self.x_sigma)

    @property
    def misfit(self) -> Expr:
        """How far a row is from its expected value, in units of its spread."""
        return self.residual if self.loss.of_residual else difference(self.left, self.prediction)

    @property
    def variance(self) -> Expr:
        """Of the left side, where the loss states it. Otherwise it is 1."""
        if self.outputs:
            return by_output([output.variance for output in self.outputs])
        stated = self.distribution
        return stated.variance if stated else self.loss.variance(self.prediction)

    @property
    def notes(self) -> list[str]:
        """Sentences on how it was read."""
        stated = (note for distribution in self.distributions for note in distribution.notes)
        return [*filter(None, [self.loss.reading]), *stated]

    @property
    def pearson(self) -> Expr:
        """The squared misfit, over its expected variance."""
        return divide(Power(self.misfit, sp.Integer(2)), self.variance)

    @property
    def row_loss(self) -> Expr:
        """For a row of the table, with all its outputs."""
        if self.outputs:
            return Plus(*(output.row_loss for output in self.outputs))
        return self.loss_of(self.signal, self.left)

    @property
    def posed_loss(self) -> Expr:
        """The same as a textbook poses it."""
        if self.outputs:
            return Plus(*(output.posed_loss for output in self.outputs))
        return self.distribution.posed if self.distribution else self.row_loss

    def written_signal(self, written: Specification, signal: Expr | None = None) -> Expr:
        """Its `signal`, or another formula of its own, in the names that the formula defines."""
        left, right = self.line.args
        parts = {written.expanded(q): q for q in written.quantities([self.line])}
        named = {part: name for part, name in parts.items() if part.args}
        if written.expanded(right) == self.right:
            named |= {self.right: right, difference(self.left, self.right): difference(left, right)}
        return substitute(self.signal if signal is None else signal, named)

    def loss_of(self, signal: Expr, observed: Expr) -> Expr:
        roles = {SIGNAL: signal, OBSERVED: observed, SCALE: sp.Symbol(self.scale_name)}
        return substitute(self.loss.formula, roles)


@dataclass(frozen=True)
class Problem:
    verb: Verb
    written: Specification
    formula: Expr  # with its definitions written out; for a model, the comparison `left = right`
    parameters: tuple[str, ...]  # the names that move
    fixed: tuple[str, ...] = ()
    vectors: frozenset[str] = frozenset()  # the parameters that have entries
    constraints: tuple[Constraint, ...] = ()
    model: Model | None = None
    rows: int | None = None  # unknown when a model is derived without data
    notes: tuple[str, ...] = ()  # sentences on how the input was read
    data: tuple[str, ...] = ()  # the arrays of a function that are given, and are no parameters
    cells: int | None = None  # that are fitted, if a model has several outputs and its data
    idle: tuple[str, ...] = ()  # parameters of states on which nothing measured depends

    @property
    def roots(self) -> list[Expr]:
        """All that the user typed."""
        return [self.formula, *(constraint.expr for constraint in self.constraints)]

    def unused_symbol(self, *wishes: str) -> sp.Symbol:
        """The first of these names that the formula does not use."""
        return next(self.unused_symbols(*wishes))

    def unused_symbols(self, *wishes: str) -> Iterator[sp.Symbol]:
        taken = {node.name for node in walk(self.roots) if node.is_Symbol}
        taken.update(self.written.by_name, self.written.complex_columns)
        taken.update(
            [*self.model.columns, self.model.scale_name, *map(str, self.model.levels)]
            if self.model
            else []
        )
        numbered = (f"{wishes[0]}{k}" for k in count(1))
        return (sp.Symbol(name) for name in chain(wishes, numbered) if name not in taken)

    @cached_property
    def has_sums(self) -> bool:
        return has_sum(self.formula)

    @cached_property
    def row_index(self) -> sp.Symbol:
        return self.unused_symbol("i", "j")

    @cached_property
    def ranks(self) -> dict[str, int]:
        """How many indices each name has that is used entry by entry."""
        entries = (node for node in walk(self.roots) if isinstance(node, Indexed))
        return {entry.args[0].name: len(entry.args) - 1 for entry in entries}

    @cached_property
    def entry_indices(self) -> tuple[sp.Symbol, ...]:
        """The k and l of `v[k, l]`, in the partial derivative for a general entry."""
        free = self.unused_symbols("k", "l", "p", "m", "j", "q")
        return tuple(islice(free, max(self.ranks.values(), default=0)))

    def general_entry(self, name: str) -> Expr:
        """`x[k]` for an array, and for a single number its symbol."""
        indices = self.entry_indices[: self.ranks.get(name, 0)]
        return Indexed(sp.Symbol(name), *indices) if indices else sp.Symbol(name)

    @cached_property
    def columns(self) -> tuple[str, ...]:
        return self.as_typed(self.model.columns if self.model else ())

    def as_typed(self, columns: Sequence[str]) -> tuple[str, ...]:
        """With a complex one under its own name, and not as its parts."""
        whole = {part: name for name in self.written.complex_columns for part in column_parts(name)}
        return tuple(dict.fromkeys(whole.get(name, name) for name in columns))

    def mean_over_rows(self, row: Expr) -> Expr:
        """`sum(row, i = 1..n)/n`, with each column indexed. Several outputs divide by the cells."""
        assert self.model is not None
        columns = map(sp.Symbol, self.columns)
        indexed = substitute(row, {column: Indexed(column, self.row_index) for column in columns})
        rows = sp.Integer(self.rows) if self.rows else self.unused_symbol("n", "N")
        total = Sum(indexed, self.row_index, ONE, rows)
        if outputs := self.model.outputs:
            rows = (
                sp.Integer(self.cells) if self.cells else multiply(sp.Integer(len(outputs)), rows)
            )
        return Times(ONE, Power(rows, MINUS_ONE), total)

    @cached_property
    def posed(self) -> Expr:
        """The formula or, for a model, the loss of one row. Complex values stay whole."""
        if self.model and any(output.complex for output in self.model.outputs):
            losses = dict.fromkeys(_whole_loss(output) for output in self.model.outputs)
            return self.written.restored(Plus(*losses) if len(losses) > 1 else next(iter(losses)))
        return self.written.restored(self.model.posed_loss if self.model else self.formula)

    @cached_property
    def complex_residuals(self) -> list[Expr]:
        """Those that `posed` holds."""
        each = (o for o in self.model.each if o.loss.of_residual) if self.model else ()
        return list(dict.fromkeys(self.written.restored(_whole_residual(o)) for o in each))

    @cached_property
    def term(self) -> Expr:
        """What reports differentiate."""
        is_drawn = self.model and self.model.each[0].distribution
        return self.posed if self.written.holds_complex or is_drawn else self.real_term

    @cached_property
    def real_term(self) -> Expr:
        """The same in real arithmetic, and safe from overflow."""
        return stabilised(self.model.row_loss if self.model else self.formula)

    @property
    def derived(self) -> Differentiated:
        return differentiated(self.term, tuple(map(sp.Symbol, self.parameters)))

    @cached_property
    def partials(self) -> dict[str, Expr]:
        """The derivative of `term` for each parameter."""
        indexed = {node.args[0].name for node in walk([self.term]) if isinstance(node, Indexed)}
        partials = {
            name: Entrywise(self.general_entry(name)).formula(self.term)
            if name in indexed
            else self.derived.first[sp.Symbol(name)]
            for name in self.parameters
        }
        return _printable(partials)

    @cached_property
    def cost(self) -> Expr:
        return self.mean_over_rows(self.posed) if self.model else self.posed

    @cached_property
    def gradient(self) -> dict[str, Expr]:
        if self.model is None:
            return self.partials
        return {name: self.mean_over_rows(row) for name, row in self.partials.items()}

    @cached_property
    def second_partials(self) -> dict[tuple[str, str], Expr]:
        """The upper triangle of the second derivatives of `term`."""
        if self.vectors or len(self.parameters) > limits.PRINTED_HESSIAN:
            raise InputError(
                f"Second derivatives are written out for up to {limits.PRINTED_HESSIAN} single "
                "variables. Choose some with wrt, or call hess(point) for the numbers."
            )
        pairs = combinations_with_replacement(self.derived.variables, 2)
        return _printable(
            {(a.name, b.name): self.derived.second.get((a, b), ZERO) for a, b in pairs}
        )

    @cached_property
    def hessian(self) -> dict[tuple[str, str], Expr]:
        if self.model is None:
            return self.second_partials
        return {pair: self.mean_over_rows(row) for pair, row in self.second_partials.items()}


def _whole_residual(output: Model) -> Expr:
    if output.complex is None:
        return output.residual
    misfit = difference(output.complex.left, output.complex.right)
    return misfit if output.spread is ONE else Times(misfit, Power(output.spread, MINUS_ONE))


def _whole_loss(output: Model) -> Expr:
    """The squares of the two parts of a residual are one term, which both outputs give."""
    if output.complex is None:
        return output.row_loss
    if output.loss.is_squares and not output.x_sigma:
        return output.loss_of(Call("modulus", _whole_residual(output)), output.left)
    return output.loss_of(Call(output.complex.part, _whole_residual(output)), output.left)


def _printable[K](derivatives: dict[K, Expr]) -> dict[K, Expr]:
    if sum(map(size, derivatives.values())) > limits.PRINTED:
        raise InputError(
            f"Written out, the derivatives have over {limits.PRINTED:,} parts. "
            "Write repeated terms with sum(...)."
        )
    return derivatives
