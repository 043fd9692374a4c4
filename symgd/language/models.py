"""Settle which line of a model is observed, and which of its names are columns."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial, reduce

import sympy as sp
from sympy import Expr

from ..errors import InputError, did_you_mean
from ..predictors.record import Record
from ..predictors.states import RUN
from ..symbolic.complex import column_parts
from ..symbolic.printing import brief
from ..symbolic.problem import Problem, Verb
from ..symbolic.products import matrix_product
from ..symbolic.specification import Definition, Specification
from ..symbolic.tree import (
    DRAWN,
    Applied,
    Call,
    Indexed,
    is_call,
    names,
    walk,
)
from .differential import Dynamics, is_equation, states_of, with_observed_states
from .euler import with_e_settled
from .imaginary import doubtful_units, with_complex_columns
from .implicit import notes_on, without_circles
from .losses import takes_density
from .lowering import Lowering
from .origins import Origins, counted_from
from .outputs import Modeller, Output, outputs_of
from .parsing import Formula, Vocabulary
from .rates import name_of
from .reading import constraints_of, problem_of, refuse_defined, refuse_stray_values, refuse_unknown
from .specifying import Fixed, defines, specify, uses
from .vectors import Sizes
from .weighing import Weighing


@dataclass(frozen=True)
class Columns:
    """What the data turned out to hold."""

    found: tuple[str, ...]  # the names that are read from it
    headers: frozenset[str] = frozenset()
    rows: int | None = None
    origins: Origins = ()
    widths: tuple[tuple[str, int], ...] = ()  # of the matrices
    record: Record | None = None  # what differential equations need of all the rows
    complex: frozenset[str] = frozenset()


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
    expected = (declared | columns) - {*weighing.columns, *weighing.texts, *weighing.used}
    vocabulary = Vocabulary(
        declared | columns,
        expected - {"e"},
        frozenset(dict(fixed)),
        headers=data.headers,
        is_complex=bool(data.complex),
    )
    parsed = with_e_settled(formula, subject_to, vocabulary, columns, weighing)
    equations = [*filter(is_equation, parsed.lines)]
    lines = with_observed_states(parsed.lines, columns, data.headers)
    observed = _observed(lines, columns | data.headers, declared)
    others = [line for line in lines if line not in observed]
    goals = [Call("=", observed_side(line), line.args[1]) for line in observed]
    goal = reduce(partial(Call, "and"), goals)
    written = specify(goal, others, parsed.constraints, fixed, sizes, equations=equations)
    refuse_defined(declared, written)
    written = replace(counted_from(written, data.origins), logarithm=parsed.logarithm)
    written = with_complex_columns(written, data.complex if data.rows is not None else None)
    doubts = doubtful_units(written, declared | columns | parsed.quoted)
    columns |= {part for name in written.complex_columns for part in column_parts(name)}
    dynamics = Dynamics(written, columns, fixed, data.record) if equations else None
    modelled = written if takes_density(weighing.loss) else _modelled(written, fixed)
    outputs = _outputs(modelled, written, dynamics)
    sides = [side for output in outputs for side in (output.left, output.right)]
    # In their typed order, and with any that drops out, as a phase does from abs(...).
    wholes = [(output.complex or output).right for output in outputs if written.holds_complex]
    parameters = [
        name
        for name in names(*map(written.restored, wholes), *sides)
        if name not in (*columns, RUN.name)
    ]
    refuse_stray_values(fixed, parsed, parameters)
    _refuse_misused_columns(sides, columns)
    _refuse_idle_outputs(written, [*parameters, *declared], data)
    for name in parameters:
        if f"[{name}]" in data.headers and name not in declared:
            raise InputError(f"Square brackets only group. For the column, write `[{name}]`.")
    model = Modeller(
        outputs, parameters, columns, written.by_name, weighing, written.complex_columns
    ).model()
    constraints = constraints_of(written)
    for constraint in () if written.is_provisional else constraints:
        refuse_unknown(names(constraint.expr), parameters, f"The constraint {constraint}")
    notes = [*parsed.notes, *doubts, *model.notes, *(dynamics.notes if dynamics else ())]
    notes += [*notes_on(modelled), *dict.fromkeys(_data_on_both_sides(outputs, columns))]
    if data.rows is None:
        notes.append(
            "This is read as a model, so its cost is differentiated. "
            "For the derivative of the right side, leave the left side out."
        )
    formula = reduce(partial(Call, "and"), (Call("=", o.left, o.right) for o in outputs))
    problem = problem_of(
        verb, written, formula, parameters, fixed, constraints, notes, model, data.rows
    )
    return replace(problem, idle=dynamics.idle) if dynamics else problem


def _observed(
    lines: Sequence[Expr], columns: Collection[str], declared: Collection[str]
) -> list[Expr]:
    if not lines[1:]:
        return [*lines]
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
    observed = [line for line in equations if line in observed or is_call(line.args[1], DRAWN)]
    sides = Counter(map(observed_side, observed))
    for side in (side for side, count in sides.items() if count > 1):
        raise InputError(f"{brief(side)} stands on the left of two lines. Drop or rename one.")
    return observed or [lines[-1]]


def _modelled(written: Specification, fixed: Fixed) -> Specification:
    """With each measured name defined as the model's value of it, unless it has a meaning."""
    states = {*map(name_of, states_of(written.equations))}
    lines = (line.args for line in written.observed if line.args[0].is_Symbol)
    measured = [Definition(*sides) for sides in lines if not is_call(sides[1], DRAWN)]
    measured = [
        d
        for d in measured
        if d.name not in written.by_name
        and not (d.name in states and d.name in {*uses(d.expr), name_of(d.right)})
    ]
    definitions = without_circles([*written.definitions, *measured], [d.name for d in measured])
    if all(d.typed is None for d in definitions):
        return replace(written, definitions=definitions)
    return replace(written, definitions=definitions, lowered=Lowering(fixed))


def _outputs(
    modelled: Specification, written: Specification, dynamics: Dynamics | None
) -> list[Output]:
    found = []
    for line in written.observed:
        left, right = line.args
        is_measured = modelled.is_quantity(left) and not written.is_quantity(left)
        right = modelled.expanded(left if is_measured else right)
        right = dynamics.predicted(right) if dynamics else right
        found += outputs_of(line, written.expanded(left), right, written.complex_columns)
    return found


def _data_on_both_sides(outputs: Sequence[Output], columns: Collection[str]) -> Iterator[str]:
    for line, _, left, right, _ in outputs:
        if not line.args[0].is_Symbol and not is_call(line.args[1], DRAWN):
            shared = {*names(left)} & {*names(right)} & {*columns}
            if len({*names(left)} & {*columns}) == 1 or len({*names(right)} & {*columns}) == 1:
                for name in sorted(shared):
                    yield (
                        f"{name} stands on both sides, and is taken as data. To have it solved "
                        "for, put it alone on the left."
                    )


def _refuse_idle_outputs(written: Specification, parameters: list[str], data: Columns) -> None:
    """A line that nothing uses and that has a parameter of its own was meant to be measured."""
    needed = {node.name for node in written.quantities([written.goal, *written.equations])}
    for name, definition in written.by_name.items():
        if name in needed or definition.left.args or data.rows is None:
            continue
        held = {*names(written.expanded(definition.right))}
        own = held - {*parameters, *data.found}
        hint = did_you_mean(name, data.headers - {*data.found})
        if (own or (hint and held & {*data.found})) and not own & {*names(*written.equations)}:
            raise InputError(
                f"{name} is no column, and no other line uses it.{hint} "
                "Spell it as its header does, or drop the line."
            )


def _refuse_misused_columns(sides: list[Expr], columns: Collection[str]) -> None:
    for node in walk(sides, lambda node: bool(matrix_product(node, columns))):
        if isinstance(node, Indexed) and node.args[0].name in columns:
            raise InputError(
                f"A model describes one row. Write {node.args[0]} with no index. A matrix of data "
                "needs a vector of parameters, such as dot(w, x) with the columns x1, x2, ..."
            )
