"""Settle what each name of a formula is: a parameter, a vector, or held constant."""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from functools import lru_cache

from sympy import Expr

from ..errors import InputError, did_you_mean
from ..symbolic.complex import refuse_complex
from ..symbolic.functions import is_comparison, orders_of
from ..symbolic.printing import brief
from ..symbolic.problem import Constraint, Model, Problem, Verb
from ..symbolic.specification import Specification
from ..symbolic.tree import For, Indexed, Sum, family_of, holds_drawn, names, walk
from .imaginary import doubtful_units
from .implicit import notes_on
from .indices import refuse_stray_indices
from .parsing import Formula, Parsed, Vocabulary, parse
from .specifying import Fixed, defines, of_cost, uses
from .vectors import Sizes, standing_alone, taken_whole


def refuse_unknown(given: Iterable[str], known: Collection[str], role: str) -> None:
    for name in given:
        if name not in known:
            if (array := str(name).partition("[")[0]) in known:
                raise InputError(
                    f"{role} names the entry {name}, and takes only all of {array}. Give {array} "
                    f"an array, or hold the entry with a constraint such as {name} = 1."
                )
            listed = ", ".join(list(known)[:12]) + (", ..." if len(known) > 12 else "")
            raise InputError(
                f"{role} names {name}, which is not among the parameters ({listed})."
                + did_you_mean(str(name), known)
            )


@lru_cache(maxsize=128)
def read_function(
    verb: Verb,
    formula: Formula,
    declared: frozenset[str],
    fixed: Fixed,
    subject_to: tuple[Formula, ...],
    data: frozenset[str],
    headers: frozenset[str],
    sizes: Sizes,
) -> Problem:
    """A formula to minimise or maximise. Declared names have a start, a bound or a value."""
    ranks = tuple((name, len(shape)) for name, shape in sizes.given)
    vocabulary = Vocabulary(
        declared | data,
        declared,
        frozenset(dict(fixed)),
        headers=headers,
        data=data,
        ranks=ranks,
        is_real=True,
    )
    parsed = parse(formula, subject_to, vocabulary)
    if parsed.rates.time:
        raise InputError(
            f"{verb} takes no differential equations. They are models, which fit takes with "
            "their data. For a quotient, put its names in backticks."
        )
    if holds_drawn(*parsed.lines):
        raise InputError(f"{verb} takes an expression. Fit a distribution to data with fit.")
    written = of_cost(parsed.lines, parsed.constraints, fixed, sizes)
    written = replace(written, logarithm=parsed.logarithm)
    refuse_defined(declared, written)
    if is_comparison(written.goal):
        raise InputError(
            f"{verb} takes an expression, and {brief(written.goal)} is a comparison. Give "
            "constraints with subject_to, and fit a model to data with fit."
        )
    doubts = doubtful_units(written, declared | data | parsed.quoted)
    expr, constraints = written.expanded(written.goal), constraints_of(written)
    roots = [expr, *(constraint.expr for constraint in constraints)]
    refuse_complex(expr, "A cost", written.goal)
    used = sorted(names(*roots, written.restored(expr)), key=_natural_order)
    free = [name for name in used if name not in data]
    refuse_stray_values(fixed, parsed, free)
    _refuse_data_with_no_index(roots, data, sizes)
    idle = _unused(written)
    _refuse_cost_written_first(written, idle)
    notes = [
        *parsed.notes,
        *doubts,
        *[f"The cost does not use {', '.join(idle[:12])}."] * bool(idle),
    ]
    notes += notes_on(written)
    beside = taken_whole([*parsed.lines, *parsed.constraints]) & {*standing_alone(*roots)}
    for name in (name for name in free if name in beside and name not in dict(fixed)):
        notes.append(f"{name} is read as one number. For a vector, give it a list as its start.")
    given = tuple(name for name in used if name in data)
    return problem_of(verb, written, expr, free, fixed, constraints, notes, data=given)


def _refuse_data_with_no_index(roots: list[Expr], data: frozenset[str], sizes: Sizes) -> None:
    for name in (name for name in standing_alone(*roots) if name in data):
        shape = dict(sizes.given)[name]
        raise InputError(
            f"{name} has {' × '.join(f'{length:,}' for length in shape)} values in the data, and "
            f"stands with no index. Write {name}[{', '.join('ijkl'[: len(shape)])}] in a sum or "
            "before a for; or, if it is a variable, rename it."
        )


def refuse_stray_values(fixed: Fixed, parsed: Parsed, used: list[str]) -> None:
    """A fixed name may be gone from the cost, as the n of prod(x[i], i = 1..n) is."""
    lines = [line.args[1] if defines(line) else line for line in parsed.lines]
    typed = {*names(*lines), *names(*parsed.constraints)}
    refuse_unknown((name for name, _ in fixed if name not in typed), used, "fixed")


def refuse_defined(declared: Collection[str], written: Specification) -> None:
    for name in sorted(written.by_name.keys() & {*declared}):
        raise InputError(
            f"{name} is defined by a line of the formula, so it is no parameter. "
            "Drop that line to let it vary, or limit it with subject_to."
        )


def _unused(written: Specification) -> list[str]:
    needed = {node.name for node in written.quantities([written.goal, *written.constraints])}
    return [d.name for d in written.intermediates if d.name not in needed]


def _refuse_cost_written_first(written: Specification, idle: list[str]) -> None:
    """The last line is no cost if it serves a line that nothing else needs, or is held constant."""
    label = written.label
    if not idle or label is None:
        return
    is_pinned = any(link.name == "=" and label in link.args for link in written.constraints)
    for name in idle:
        if is_pinned or label.name in uses(written.by_name[name].expr):
            raise InputError(
                f"The last line, {label.name}, is taken for the cost, and nothing uses {name}. "
                f"If {name} is the cost, put it last; otherwise drop it."
            )


def constraints_of(written: Specification) -> tuple[Constraint, ...]:
    def constraint(link: Expr) -> Constraint:
        member, ranges = family_of(written.expanded(link))
        return Constraint(member.args[0], member.name, member.args[1], link, ranges)

    return tuple(map(constraint, written.constraints))


def with_respect_to(problem: Problem, chosen: tuple[str, ...]) -> Problem:
    """The same problem with all other names held constant. With none chosen, f(x) names them."""
    if not chosen and (label := problem.written.label) is not None:
        chosen = tuple(name for name in names(*label.args) if name in problem.parameters)
    if not chosen:
        return problem
    refuse_unknown(chosen, problem.parameters, "wrt")
    rest = [name for name in problem.parameters if name not in chosen]
    return replace(problem, parameters=chosen, fixed=(*problem.fixed, *rest))


def problem_of(
    verb: Verb,
    written: Specification,
    formula: Expr,
    used: list[str],
    given: Fixed,
    constraints: tuple[Constraint, ...],
    notes: Sequence[str],
    model: Model | None = None,
    rows: int | None = None,
    data: tuple[str, ...] = (),
) -> Problem:
    fixed = tuple(dict(given))
    roots = [formula, *(constraint.expr for constraint in constraints)]
    refuse_stray_indices(formula, constraints, {*fixed, *data})
    vectors, constants = _vectors(roots, used), _constants(roots)
    if verb == "derive":  # they may stay symbols
        fixed = (*fixed, *(name for name in used if name in constants and name not in fixed))
    parameters = tuple(name for name in used if name not in fixed)
    if not parameters:
        raise InputError(f"{brief(formula)} has no free parameter. Give it a name that can vary.")
    for name in constants.keys() & {*parameters}:
        raise InputError(f"{name} is {constants[name]}. Give it a value with fixed, or a number.")
    return Problem(
        verb,
        written,
        formula,
        parameters,
        fixed,
        vectors,
        constraints,
        model,
        rows,
        tuple(notes),
        data,
    )


def _constants(roots: list[Expr]) -> dict[str, str]:
    """The names that stand where nothing can vary, and where that is."""
    found: dict[str, str] = {}
    for node in walk(roots):
        if isinstance(node, Sum):
            kind = "range" if isinstance(node, For) else "sum"
            found |= dict.fromkeys(names(*node.args[2:]), f"the limit of a {kind}")
        elif isinstance(node, Indexed):
            inner = (part.args[0].name for part in walk(node.args) if isinstance(part, Indexed))
            found |= dict.fromkeys(inner, f"an index of {node.args[0]}")
        elif orders := orders_of(node):
            found |= dict.fromkeys(names(*orders), f"the order of {node.name}")
    return found


def _vectors(roots: list[Expr], used: list[str]) -> frozenset[str]:
    """The names that have entries, none of which may also stand alone."""
    outer = walk(roots, lambda node: isinstance(node, Indexed))
    vectors = {node.args[0].name for node in walk(roots) if isinstance(node, Indexed)}
    for node in outer:
        if node.is_Symbol and node.name in vectors:
            raise InputError(
                f"{node} is a vector, and also stands alone. Rename one, or index it, as in "
                f"sum({node}[i]^2, i = 1..10)."
            )
    return frozenset(vectors.intersection(used))


def _natural_order(name: str) -> list[tuple[int, str]]:
    """x2 before x10."""
    parts = re.split(r"([0-9]+)", name)
    return [(len(part) if k % 2 else 0, part) for k, part in enumerate(parts)]
