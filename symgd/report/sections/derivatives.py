"""The cost and its derivatives: stated, derived rule by rule, and with the data written in."""

from collections.abc import Callable, Iterator, Sequence
from itertools import chain

import sympy as sp
from sympy import Expr

from ...exact.simplify import QUICK, simplified
from ...symbolic.algebra import number
from ...symbolic.calculus import differentiate
from ...symbolic.indices import with_tidy_indices
from ...symbolic.printing import without_sign
from ...symbolic.problem import Model
from ...symbolic.products import matrix_products
from ...symbolic.specification import Specification
from ...symbolic.structure import is_linear, tidied
from ...symbolic.tree import (
    ONE,
    TWO,
    Call,
    Indexed,
    Plus,
    Power,
    RowProduct,
    Slope,
    Sum,
    Times,
    exact,
    is_call,
    leaves,
    rewrite,
    size,
    substitute,
    walk,
)
from ..document import IF, Block, Equations, Line, Section, Text, equation, joined, paragraph
from ..marks import Mark
from ..steps import REARRANGED, SIMPLIFY, Rewriting, is_rearrangement, steps
from .general import Case, case_lines, partial_lines
from .subject import Subject, over, split_number

_HANDFUL = 5  # rows


def gradient(subject: Subject) -> Section:
    problem, model, shown = subject.problem, subject.problem.model, subject.shown()
    lines, is_named = subject.residual_lines(), bool(subject.quantities)
    if model:
        forms = subject.averaged(subject.posed), *_cost_in_matrices(subject, model)
        lines.append(equation(subject.cost, *forms))
    if problem.term != subject.posed and not is_named:
        safe = subject.averaged(problem.term)
        lines.append(equation(None if model else subject.cost, safe, note=["safe from overflow"]))
    blocks: list[Block] = [Equations(lines := lines + gradient_lines(subject))]
    if partials := list(partial_lines(subject.defined, lines)):
        blocks += [paragraph("with"), Equations(partials)]
    blocks += _ranges(subject)
    for column, matrix in _matrices(subject).items():
        row = subject.for_row(column)
        blocks.append(
            paragraph("The matrix ", matrix, " has the rows ", row, "; all else acts row by row.")
        )
    title = "Cost and gradient" if model else "Derivative" if subject.sign == "d" else "Gradient"
    return Section(
        title, blocks + left_out(len(shown), len(problem.parameters), "partial derivatives")
    )


def gradient_lines(subject: Subject) -> list[Line]:
    return [line for name in subject.shown() for line in _partial_lines(subject, name)]


def _partial_lines(subject: Subject, name: str) -> list[Line]:
    if subject.problem.ranks:
        lines = _case_lines(subject, subject.cost, name, subject.averaged)
        return [*lines, *_partial_in_matrices(subject, name)]
    slope = subject.partials[name]
    line = equation(subject.partial(sp.Symbol(name)), subject.averaged(slope))
    return [line, *_for_unit_labels(subject, slope, subject.averaged)]


def _for_unit_labels(subject: Subject, slope: Expr, written: Callable[[Expr], Expr]) -> list[Line]:
    """Softmax ends in p - y only if the labels add up to 1, which the formula cannot say."""
    terms = slope.args if isinstance(slope, Plus) and len(slope.args) == 2 else ()
    labels = {_array(label) for label in map(without_sign, terms) if label is not None}
    factors = (factor for term in terms if isinstance(term, Times) for factor in term.args)
    for total in (factor for factor in factors if isinstance(factor, Plus | Sum)):
        parts = {*map(_array, total.args[:1] if isinstance(total, Sum) else total.args)}
        given = {*map(sp.Symbol, (*subject.problem.fixed, *subject.problem.data))}
        if labels and labels <= parts <= given and _has_logarithm(subject.term):
            short = subject.simplified(tidied(substitute(slope, {total: ONE})))
            return [equation(None, written(short), note=[IF, Call("=", total, ONE)])]
    return []


def _array(node: Expr) -> Expr:
    return node.args[0] if isinstance(node, Indexed) else node


def _has_logarithm(expr: Expr) -> bool:
    return any(is_call(node, "log", "softplus") for node in walk([expr]))


def _case_lines(
    subject: Subject,
    owner: Expr,
    name: str,
    written: Callable[[Expr], Expr],
    shows_work: bool = False,
) -> list[Line]:
    entry, lines = subject.general[name], []
    for case in entry.cases(entry.of_cost):
        left, short = Slope(subject.sign, owner, case.entry), _simplified(subject, case)
        first = case if shows_work and not case.has_conditions else short
        terms = [(written(slope), where) for slope, where in first.terms]
        lines += case_lines(left, case._replace(terms=terms))
        if first.terms != short.terms:
            lines.append(equation(None, written(short.terms[0][0]), note=SIMPLIFY))
        if not case.has_conditions:
            lines += _for_unit_labels(subject, short.terms[0][0], written)
    return lines


def _simplified(subject: Subject, case: Case) -> Case:
    if len(case.terms) > _HANDFUL:
        return case
    return case._replace(terms=[(subject.simplified(slope), where) for slope, where in case.terms])


def _ranges(subject: Subject) -> list[Block]:
    """Where terms have conditions, no line has room for the range of the indices."""
    entries = [subject.general[name] for name in subject.shown() if subject.problem.ranks]
    cases = [
        case for entry in entries for case in entry.cases(entry.of_cost) if case.has_conditions
    ]
    ranges = joined(([*c.range, " in ", c.entry] for c in cases if c.range), separator="; ")
    opening = ["Here ", *ranges, ". "] if ranges else []
    return [paragraph(*opening, "A term counts only where its condition holds.")] * bool(cases)


def left_out(shown: int, total: int, things: str) -> list[Block]:
    text = f"These are {shown} of the {total:,} {things}. The JSON format has them all."
    return [paragraph(text)] if shown < total else []


def _products(subject: Subject) -> dict[Expr, RowProduct]:
    model = subject.problem.model
    return (
        matrix_products(subject.problem.formula, model.columns)
        if model and not subject.quantities and not model.outputs
        else {}
    )


def _matrices(subject: Subject) -> dict[Expr, Expr]:
    columns = (product.matrix for product in _products(subject).values())
    return {x: x if x.name.isupper() else subject.letter(x.name.upper()) for x in columns}


def _in_matrices(subject: Subject, row: Expr) -> Expr:
    """All rows at once."""
    matrices, products = _matrices(subject), _products(subject)
    whole = {
        product: Times(matrices[product.matrix], product.vector) for product in products.values()
    }
    return substitute(substitute(row, products), whole)


def _cost_in_matrices(subject: Subject, model: Model) -> Iterator[Expr]:
    if _products(subject) and model.loss.is_squares:
        yield over(
            ONE, subject.rows, Power(Mark("norm", _in_matrices(subject, model.residual)), TWO)
        )


def _partial_in_matrices(subject: Subject, name: str) -> Iterator[Line]:
    """For a vector that stands only in one matrix product."""
    row = substitute(subject.problem.term, _products(subject))
    uses = [leaf for leaf in leaves(row) if isinstance(leaf, Indexed) and leaf.args[0].name == name]
    if len(uses) == 1 and isinstance(uses[0], RowProduct):
        slope = differentiate(row, uses[0])
        front, rest = split_number(simplified(slope, Specification(row), QUICK))
        transposed = Mark("transpose", _matrices(subject)[uses[0].matrix])
        whole = over(front, subject.rows, Times(transposed, _in_matrices(subject, rest)))
        yield equation(subject.partial(sp.Symbol(name)), whole)


def differentiated(subject: Subject) -> tuple[Expr, list[Block]]:
    """The name of what is differentiated, and for a model the words that introduce it."""
    if not subject.problem.model:
        return subject.cost, []
    owner = Indexed(subject.letter("L", "E"), subject.problem.row_index)
    mean = (
        [" is the sum over the rows, divided by ", subject.cells, ","]
        if subject.problem.model.outputs
        else [" is the mean over the rows"]
    )
    return owner, [
        paragraph("The cost ", subject.cost, *mean, " of the loss"),
        Equations([equation(owner, subject.for_row(subject.posed)), *subject.residual_lines()]),
        paragraph("so each of its derivatives is the mean of the same derivative of ", owner, "."),
    ]


def rule_by_rule(subject: Subject) -> Section:
    problem, shown = subject.problem, subject.shown()
    owner, blocks = differentiated(subject)
    arrays = [name for name in shown if name in problem.ranks]
    posed = problem.term if subject.quantities else subject.posed
    for variable in (sp.Symbol(name) for name in shown if name not in arrays):
        left = Slope(subject.sign, owner, variable)
        end = subject.unnamed_partial(variable.name)
        blocks.append(step_by_step(subject, left, posed, variable, end))
    blocks += _entrywise(subject, owner, arrays) if arrays else []
    return Section(
        "Derivation", blocks + left_out(len(shown), len(problem.parameters), "partial derivatives")
    )


def step_by_step(
    subject: Subject, left: Expr, expr: Expr, variable: Expr, end: Expr | None = None
) -> Equations:
    """The rules one by one, and then the simplified form, if `end` is not given as that."""

    def shown(part: Expr) -> Expr:
        return subject.for_row(subject.shortened(part))

    opening: Text = ()
    terms = [term for term in expr.args if variable in leaves(term)]
    if isinstance(expr, Plus) and len(expr.args) > 6 and 0 < len(terms) < len(expr.args):
        expr, opening = Plus(*terms) if terms[1:] else terms[0], ["the terms that hold ", variable]
    lines, taken = [], list(steps(expr, variable, subject.sign))
    end = subject.simplified(taken[-1].expr) if end is None else end
    taken = taken[:-1] if taken[-1].reason == REARRANGED else taken
    if is_rearrangement(end, taken[-1].expr):
        taken[-1] = taken[-1]._replace(expr=end)
    else:
        taken.append(Rewriting(end, SIMPLIFY))
    for line, reason in taken:
        note = [part if isinstance(part, str) else shown(part) for part in reason]
        lines.append(equation(None, shown(line), note=note))
    return Equations([lines[0]._replace(left=left, note=opening), *lines[1:]])


def _entrywise(subject: Subject, owner: Expr, arrays: list[str]) -> Iterator[Block]:
    """One term of each sum, and one member of each family, is differentiated by each entry."""
    problem = subject.problem
    roots = [subject.posed, *(body for q, body in subject.quantities.items() if q.is_Symbol)]
    for total in _innermost_sums(Plus(*roots)):
        yield from _one_term(subject, "Take one term of the sum:", *total, arrays)
    entries = joined(([subject.general[name].variable] for name in arrays), separator=" or ")
    shows_work = subject.posed is subject.term
    yield paragraph("Collect every term in which ", *entries, " stands:")
    yield Equations(
        [
            line
            for n in arrays
            for line in _case_lines(subject, owner, n, subject.for_row, shows_work)
        ]
    )
    for k, constraint in enumerate(problem.constraints[:_HANDFUL], 1):
        indices = [index for index, *_ in constraint.ranges]
        for term, inner in (totals := _innermost_sums(constraint.gap)):
            opening = f"Take one term of the sum in constraint {k}:"
            yield from _one_term(subject, opening, term, [*indices, *inner], subject.shown())
        if indices and not totals:
            opening = f"Take one member of constraint {k}, its left side less its right:"
            yield from _one_term(subject, opening, constraint.gap, indices, subject.shown())
    for (left, argument), found in list(subject.defined.partials.items())[: 2 * _HANDFUL]:
        right = subject.defined.written.by_name[left.name].right
        if not subject.defined.written.quantities([right]):
            yield paragraph("The derivative of ", left, " for ", argument, " is")
            yield step_by_step(subject, found.left, right, argument)


def _innermost_sums(expr: Expr, around: tuple[Expr, ...] = ()) -> list[tuple[Expr, Sequence[Expr]]]:
    """The term of each, and the indices of the sums around it."""
    totals = [node for node in walk([expr], lambda n: isinstance(n, Sum)) if isinstance(node, Sum)]
    if around and not totals:
        return [(expr, around)]
    found = (_innermost_sums(t.args[0], (*around, t.args[1])) for t in totals[:_HANDFUL])
    return list(chain.from_iterable(found))[:_HANDFUL]


def _one_term(
    subject: Subject, opening: str, term: Expr, indices: Sequence[Expr], names: list[str]
) -> Iterator[Block]:
    """Each derivative rule by rule, unless the term is linear or keeps the formula's names."""
    own, term = Indexed(subject.letter("T", "S", "G"), *indices), with_tidy_indices(term)
    is_named = bool(subject.defined.written.quantities([term]))
    direct, stepwise = [], []
    for name in names:
        slopes = subject.general[name].derive(term)
        if any(len(found.matches) < subject.problem.ranks.get(name, 0) for found in slopes):
            continue  # a name hides a sum, through which the term holds every entry
        for found in slopes[:_HANDFUL]:
            places = [place for _, place in found.matches]
            entry = Indexed(sp.Symbol(name), *places) if places else sp.Symbol(name)
            if is_named or is_linear(term, [entry]):
                direct.append(
                    equation(
                        Slope("∂", own, entry), subject.for_row(subject.simplified(found.slope))
                    )
                )
            else:
                stepwise.append(step_by_step(subject, Slope("∂", own, entry), term, entry))
    if direct or stepwise:
        yield paragraph(opening)
        yield from [Equations([equation(own, subject.for_row(term)), *direct]), *stepwise]


def with_data(subject: Subject) -> Section | None:
    problem, fit = subject.problem, subject.fit
    if not fit or fit.dataset.rows > _HANDFUL or fit.groups > 1 or problem.vectors:
        return None
    if size(problem.term) > 60 or fit.model.outputs:
        return None
    columns = fit.sample(_HANDFUL)
    rows = [
        {sp.Symbol(name): number(float(f"{columns[name][k]:.10g}")) for name in fit.model.columns}
        for k in range(fit.dataset.rows)
    ]

    def written(left: Expr, row: Expr) -> Line:
        front, rest = split_number(row)
        terms = (rewrite(substitute(rest, values), _numbers_first) for values in rows)
        total = Plus(*(Mark("tuple", term) if isinstance(term, Plus) else term for term in terms))
        return equation(
            left, row if exact(row) is not None else over(front, sp.Integer(len(rows)), total)
        )

    partials = [
        written(subject.partial(sp.Symbol(n)), subject.unnamed_partial(n)) for n in subject.shown()
    ]
    return Section(
        "With the data written in", [Equations([written(subject.cost, problem.term), *partials])]
    )


def _numbers_first(node: Expr) -> Expr:
    if not isinstance(node, Times):
        return node
    return Times(*sorted(node.args, key=lambda factor: exact(factor) is None))
