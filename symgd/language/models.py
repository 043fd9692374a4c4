"""Settle which line of a model is observed, and which of its names are columns."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import sympy as sp
from sympy import Expr

from ..errors import InputError
from ..symbolic.algebra import add, multiply
from ..symbolic.calculus import differentiate
from ..symbolic.functions import is_comparison
from ..symbolic.printing import brief
from ..symbolic.problem import Model, Problem, Verb
from ..symbolic.products import matrix_product
from ..symbolic.tree import (
    MINUS_ONE,
    ONE,
    TWO,
    Applied,
    Call,
    Indexed,
    Power,
    Times,
    difference,
    is_call,
    leaves,
    names,
    walk,
)
from .losses import read_loss
from .origins import Origins, counted_from
from .parsing import Formula, Parsed, Vocabulary, parse
from .reading import constraints_of, problem_of, refuse_defined, refuse_stray_values, refuse_unknown
from .specifying import Fixed, defines, specify
from .vectors import Sizes

_E = sp.Symbol("e")


@dataclass(frozen=True)
class Columns:
    """What the data turned out to hold."""

    found: tuple[str, ...]  # the names that are read from it
    headers: frozenset[str] = frozenset()
    rows: int | None = None
    origins: Origins = ()
    widths: tuple[tuple[str, int], ...] = ()  # of the matrices


@dataclass(frozen=True)
class Weighing:
    """What the options say of the misfit of a row."""

    loss: str = "squares"
    sigma: str | None = None
    x_sigma: tuple[tuple[str | None, str], ...] = ()

    @property
    def columns(self) -> list[str]:
        return [*filter(None, [self.sigma]), *(errors for _, errors in self.x_sigma)]


def observed_side(line: Expr) -> Expr:
    """The left side of a line as a measured quantity: y for `y(x) = ...`."""
    left = line.args[0]
    return sp.Symbol(left.name) if isinstance(left, Applied) else left


@lru_cache(maxsize=128)
def read_model(
    verb: Verb,
    formula: Formula,
    data: Columns,
    declared: frozenset[str],
    fixed: Fixed,
    subject_to: tuple[Formula, ...],
    weighing: Weighing,
    sizes: Sizes,
) -> Problem:
    columns = frozenset(data.found)
    for name in sorted(declared & columns):
        raise InputError(f"{name} is a column, so it takes no start, bound or value. Rename one.")
    expected = (declared | columns) - {*weighing.columns}
    vocabulary = Vocabulary(
        declared | columns, expected - {"e"}, frozenset(dict(fixed)), headers=data.headers
    )
    parsed = _with_e_settled(formula, subject_to, vocabulary, columns, weighing)
    line = _observed(parsed.lines, columns | data.headers, declared)
    others = [other for other in parsed.lines if other is not line]
    goal = Call("=", observed_side(line), line.args[1])
    written = specify(goal, others, parsed.constraints, fixed, sizes)
    refuse_defined(declared, written)
    written = replace(counted_from(written, data.origins), logarithm=parsed.logarithm)
    left, right = map(written.expanded, written.goal.args)
    parameters = [name for name in names(left, right) if name not in columns]
    refuse_stray_values(fixed, parsed, parameters)
    _refuse_misused_columns([left, right], columns)
    for name in parameters:
        if f"[{name}]" in data.headers and name not in declared:
            raise InputError(f"Square brackets only group. For the column, write `[{name}]`.")
    model = _model(left, right, parameters, [*written.by_name], weighing)
    constraints = constraints_of(written)
    for constraint in () if written.is_provisional else constraints:
        refuse_unknown(names(constraint.expr), parameters, f"The constraint {constraint}")
    notes = [*parsed.notes, *filter(None, [model.loss.reading])]
    if data.rows is None:
        notes.append(
            "This is read as a model, so its cost is differentiated. "
            "For the derivative of the right side, leave the left side out."
        )
    formula = Call("=", left, right)
    return problem_of(
        verb, written, formula, parameters, fixed, constraints, notes, model, data.rows
    )


def _observed(lines: Sequence[Expr], columns: Collection[str], declared: Collection[str]) -> Expr:
    if not lines[1:]:
        return lines[0]
    equations = [line for line in lines if is_call(line, "=")]
    rights = walk(line.args[1] if defines(line) else line for line in lines)
    called = {node.name for node in rights if isinstance(node, Applied)}
    observed = [
        line
        for line in equations
        if any(name in columns and name not in declared for name in names(observed_side(line)))
        # A function that other lines call is no measurement, whatever its name.
        and line.args[0].name not in called
    ]
    if observed[1:]:
        first, second = (brief(observed_side(line)) for line in observed[:2])
        raise InputError(
            f"{first} and {second} are both columns, and a model has one measured line. "
            "If one of them is only a definition, rename it."
        )
    return observed[0] if observed else lines[-1]


def exponents_of_e(lines: Sequence[Expr]) -> tuple[list[Expr], bool]:
    """The powers of the name e that vary, and whether it also stands in any other way."""
    nodes = walk(lines)
    powers = {n for n in nodes if isinstance(n, Power) and n.args[0] == _E and leaves(n.args[1])}
    plain = any(_E in node.args[node in powers :] for node in nodes)
    return [node.args[1] for node in nodes if node in powers], plain


def _with_e_settled(
    formula: Formula,
    constraints: tuple[Formula, ...],
    vocabulary: Vocabulary,
    columns: frozenset[str],
    weighing: Weighing,
) -> Parsed:
    """Beside a column e, a*e^(k*x) still grows exponentially, but K*e^n is a power of the data."""
    if "e" not in columns | vocabulary.headers or "e" in vocabulary.declared - columns:
        return parse(formula, constraints, vocabulary)
    as_column = parse(
        formula, constraints, replace(vocabulary, declared=vocabulary.declared | {"e"})
    )
    exponents, plain = exponents_of_e(as_column.lines)
    if not exponents or "e" in as_column.quoted:
        return as_column
    others = columns - {"e"}
    defined = {line.args[0].name for line in as_column.lines[:-1] if defines(line)}
    rights = names(*(line.args[1] for line in as_column.lines if is_comparison(line)))
    is_euler = "e" in weighing.columns or not (others | defined).isdisjoint(names(*exponents))
    if not is_euler and others.isdisjoint(rights) and "e" in columns:
        return as_column
    if plain or not is_euler:
        raise InputError(
            "e could be Euler's number or the column e. "
            "Write exp(...) for the one, or `e` in backticks for the other."
        )
    parsed = parse(formula, constraints, replace(vocabulary, declared=vocabulary.declared - {"e"}))
    return replace(parsed, notes=(*parsed.notes, "e is read as Euler's number, not as the column."))


def _refuse_misused_columns(sides: list[Expr], columns: Collection[str]) -> None:
    for node in walk(sides, lambda node: bool(matrix_product(node, columns))):
        if isinstance(node, Indexed) and node.args[0].name in columns:
            raise InputError(
                f"A model describes one row. Write {node.args[0]} with no index. A matrix of data "
                "needs a vector of parameters, such as dot(w, x) with the columns x1, x2, ..."
            )


def _model(
    left: Expr, right: Expr, parameters: list[str], defined: list[str], weighing: Weighing
) -> Model:
    sigma, x_sigma = weighing.sigma, weighing.x_sigma
    inputs = tuple(name for name in names(right) if name not in parameters)
    moving = {leaf for leaf in leaves(right) if names(leaf)[0] in parameters}
    loss, signal, prediction = read_loss(weighing.loss, right, moving)
    if (sigma or x_sigma) and not loss.of_residual:
        raise InputError(f"sigma and x_sigma weigh residuals, so they cannot go with {loss.name}.")
    uncertain = []
    for name, errors in x_sigma:
        if name not in inputs and (name is not None or len(inputs) != 1):
            raise InputError(
                f"x_sigma must say which of the model's columns ({', '.join(inputs)}) has the "
                f"errors {errors}, as in x={errors}."
            )
        uncertain.append((name or inputs[0], errors))
    spreads = [sp.Symbol(sigma)] if sigma else []
    spreads += [multiply(differentiate(right, sp.Symbol(x)), sp.Symbol(dx)) for x, dx in uncertain]
    residual, spread = difference(left, right), spreads[0] if spreads else ONE
    if uncertain:  # the effective variance: an error in x counts as much as the slope makes of it
        spread = Call("sqrt", add(*(Power(part, TWO) for part in spreads)))
    if spreads:
        residual = Times(residual, Power(spread, MINUS_ONE))
    columns = [name for name in names(residual) if name not in parameters]
    return Model(
        left,
        right,
        tuple(columns),
        loss,
        residual,
        spread,
        residual if loss.of_residual else signal,
        prediction,
        inputs,
        sigma,
        tuple(uncertain),
        scale_name=next(
            n
            for n in ("δ" + "_" * k for k in range(99))
            if n not in (*parameters, *columns, *defined)
        ),
    )
