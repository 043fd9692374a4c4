"""The cost and its derivatives: stated, derived rule by rule, and with the data written in."""

from collections.abc import Iterator

import sympy as sp
from sympy import Expr

from ...symbolic.algebra import number
from ...symbolic.problem import Model
from ...symbolic.structure import has_sum
from ...symbolic.tree import (
    ONE,
    TWO,
    Indexed,
    Plus,
    Power,
    Sum,
    Times,
    exact,
    is_call,
    leaves,
    rewrite,
    size,
    substitute,
    variables,
    walk,
)
from ..document import Block, Equations, Line, Section, Text, equation, paragraph
from ..marks import Mark, Slope
from ..steps import steps
from .subject import Subject, over, split_number

_HANDFUL = 5  # rows
_MOST_SECOND = 21  # second derivatives, which is all of them for six variables


def gradient(subject: Subject) -> Section:
    problem, model, shown = subject.problem, subject.problem.model, subject.shown()
    lines, is_named = subject.residual_lines(), subject.backpropagation is not None
    if model:
        loss = subject.term if is_named else model.row_loss
        forms = subject.averaged(loss), *_cost_in_matrices(subject, model)
        lines.append(equation(subject.cost, *forms))
    if not is_named and problem.term is not (model.row_loss if model else problem.formula):
        safe = subject.averaged(problem.term)
        lines.append(equation(None if model else subject.cost, safe, note=["safe from overflow"]))
    for name in shown:
        forms = subject.averaged(subject.partials[name]), *_partial_in_matrices(subject, name)
        lines.append(equation(subject.partial(subject.variable(name)), *forms))
    blocks: list[Block] = [Equations(lines)]
    for column, matrix in _matrices(subject).items():
        row = subject.for_row(column)
        blocks.append(
            paragraph("The matrix ", matrix, " has the rows ", row, "; all else acts row by row.")
        )
    title = "Cost and gradient" if model else "Derivative" if subject.sign == "d" else "Gradient"
    return Section(
        title, blocks + left_out(len(shown), len(problem.parameters), "partial derivatives")
    )


def left_out(shown: int, total: int, things: str) -> list[Block]:
    text = f"These are {shown} of the {total:,} {things}. The JSON format has them all."
    return [paragraph(text)] if shown < total else []


def _dots(subject: Subject) -> dict[Expr, tuple[Expr, Expr]]:
    """The vector of parameters and the matrix of data in each dot product."""
    model = subject.problem.model
    return {
        node: node.args[::-1] if node.args[0].name in model.columns else node.args
        for node in walk([subject.problem.formula])
        if model and is_call(node, "dot") and not subject.backpropagation
    }


def _matrices(subject: Subject) -> dict[Expr, Expr]:
    return {
        x: x if x.name.isupper() else subject.letter(x.name.upper())
        for _, x in _dots(subject).values()
    }


def _in_matrices(subject: Subject, row: Expr) -> Expr:
    """All rows at once. A factor xᵢ is dropped, for the caller to put Xᵀ in front."""
    matrices = _matrices(subject)
    products = {dot: Times(matrices[x], w) for dot, (w, x) in _dots(subject).items()}

    def without_ones(node: Expr) -> Expr:
        kept = [arg for arg in node.args if arg is not ONE] or [ONE]
        return (Times(*kept) if kept[1:] else kept[0]) if isinstance(node, Times) else node

    return rewrite(substitute(row, products | dict.fromkeys(matrices, ONE)), without_ones)


def _cost_in_matrices(subject: Subject, model: Model) -> Iterator[Expr]:
    if _dots(subject) and model.loss.kind == "squares":
        yield over(
            ONE, subject.rows, Power(Mark("norm", _in_matrices(subject, model.residual)), TWO)
        )


def _partial_in_matrices(subject: Subject, name: str) -> Iterator[Expr]:
    columns = {x for w, x in _dots(subject).values() if w.name == name}
    if len(columns) == 1 and name not in subject.indexed:
        front, rest = split_number(subject.problem.partials[name])
        transposed = Mark("transpose", _matrices(subject)[columns.pop()])
        yield over(front, subject.rows, Times(transposed, _in_matrices(subject, rest)))


def differentiated(subject: Subject) -> tuple[Expr, list[Block]]:
    """The name of what is differentiated, and for a model the words that introduce it."""
    if not subject.problem.model:
        return subject.cost, []
    owner = Indexed(subject.letter("L", "E"), subject.problem.row_index)
    return owner, [
        paragraph("The cost ", subject.cost, " is the mean over the rows of the loss"),
        Equations([equation(owner, subject.for_row(subject.term)), *subject.residual_lines()]),
        paragraph("so each of its derivatives is the mean of the same derivative of ", owner, "."),
    ]


def rule_by_rule(subject: Subject) -> Section:
    problem, shown = subject.problem, subject.shown()
    owner, blocks = differentiated(subject)
    for name in shown:
        variable = subject.variable(name)
        left = Slope(subject.sign, owner, variable)
        if name in subject.indexed:
            blocks += _entrywise(subject, name, left)
        else:
            blocks.append(step_by_step(subject, left, problem.term, variable))
    return Section(
        "Derivation", blocks + left_out(len(shown), len(problem.parameters), "partial derivatives")
    )


def step_by_step(subject: Subject, left: Expr, expr: Expr, variable: Expr) -> Equations:
    opening: Text = ()
    terms = [term for term in expr.args if variable in leaves(term)]
    if isinstance(expr, Plus) and len(expr.args) > 6 and 0 < len(terms) < len(expr.args):
        expr, opening = Plus(*terms) if terms[1:] else terms[0], ["the terms that hold ", variable]
    lines = []
    for line, reason in steps(expr, variable, subject.sign):
        note = [part if isinstance(part, str) else subject.for_row(part) for part in reason]
        lines.append(equation(None, subject.for_row(line), note=note))
    return Equations([lines[0]._replace(left=left, note=opening), *lines[1:]])


def _entrywise(subject: Subject, name: str, left: Expr) -> Iterator[Block]:
    """One term of each sum is differentiated, by each entry that it holds."""
    problem, letter = subject.problem, subject.letter("T", "S")
    totals = [n for n in walk([problem.term]) if isinstance(n, Sum) and not has_sum(n.args[0])]
    for term, index, _, _ in (total.args for total in totals[:_HANDFUL]):
        entries = [v for v in variables(term) if isinstance(v, Indexed) and v.args[0].name == name]
        if entries:
            own = Indexed(letter, index)
            yield paragraph("Take one term of the sum:")
            yield Equations([equation(own, subject.for_row(term))])
            yield from (
                step_by_step(subject, Slope("∂", own, e), term, e) for e in entries[:_HANDFUL]
            )
    yield paragraph("Collect every term in which ", subject.variable(name), " stands:")
    yield Equations([equation(left, subject.for_row(problem.partials[name]))])


def hessian(subject: Subject) -> Section | None:
    if not subject.options.hessian:
        return None
    problem = subject.problem
    pairs = list(problem.second_partials)[:_MOST_SECOND]
    blocks: list[Block] = []
    lines = []
    for pair in pairs:
        first, second = map(sp.Symbol, pair)
        left = subject.partial(first, second)
        if problem.model or subject.backpropagation or len(pairs) > 6:
            lines.append(equation(left, subject.averaged(subject.second_partial(*pair))))
        else:
            blocks.append(step_by_step(subject, left, problem.partials[pair[0]], second))
    blocks += [Equations(lines)] if lines else []
    return Section(
        "Second derivatives",
        blocks + left_out(len(pairs), len(problem.second_partials), "distinct ones"),
    )


def with_data(subject: Subject) -> Section | None:
    problem, fit = subject.problem, subject.fit
    if not fit or fit.dataset.rows > _HANDFUL or fit.groups > 1 or problem.vectors:
        return None
    if size(problem.term) > 60:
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
        written(subject.partial(sp.Symbol(n)), problem.partials[n]) for n in subject.shown()
    ]
    return Section(
        "With the data written in", [Equations([written(subject.cost, problem.term), *partials])]
    )


def _numbers_first(node: Expr) -> Expr:
    if not isinstance(node, Times):
        return node
    return Times(*sorted(node.args, key=lambda factor: exact(factor) is None))
