"""The equations that hold at an optimum."""

import sympy as sp
from sympy import Expr

from ...compile.blocks import InMemory
from ...symbolic.algebra import add, multiply, negative
from ...symbolic.calculus import differentiate, differentiate_entrywise
from ...symbolic.structure import is_linear, tidied
from ...symbolic.tree import (
    ONE,
    ZERO,
    Indexed,
    Plus,
    Times,
    difference,
    negated,
    substitute,
    variables,
)
from ..digits import numeral
from ..document import Block, Equations, Line, Section, equation, paragraph
from ..marks import Mark, Slope
from .reading import constraint_line
from .subject import Subject

_WRITTEN_OUT = 4  # parameters, up to which the normal equations are shown one by one
_MOST_CONSTRAINTS = 20


def normal_equations(subject: Subject) -> Section | None:
    problem, model = subject.problem, subject.problem.model
    if not model or model.loss.kind != "squares" or problem.constraints or subject.options.bounds:
        return None
    moving = [
        v
        for v in variables(model.residual)
        if (v.args[0] if isinstance(v, Indexed) else v).name in problem.parameters
    ]
    if not is_linear(model.residual, moving):
        return None
    opening = "The model is linear in its parameters, so the gradient is zero exactly where"
    if problem.vectors or len(moving) > _WRITTEN_OUT:
        a, theta, b = subject.letter("A", "M"), subject.letter("θ", "p"), subject.letter("z", "b")
        line = equation(Times(Mark("transpose", a), a, theta), Times(Mark("transpose", a), b))
        meaning = paragraph(
            "with ",
            difference(b, Times(a, theta)),
            " the residuals, and ",
            theta,
            " all parameters.",
        )
        return Section("Normal equations", [paragraph(opening), Equations([line]), meaning])
    # The residual is the target less each parameter times its factor.
    factors = [negative(differentiate(model.residual, v)) for v in moving]
    target = tidied(substitute(model.residual, dict.fromkeys(moving, ZERO)))
    system = [[multiply(factor, other) for other in (*factors, target)] for factor in factors]

    def symbolic(row: Expr, parameter: Expr = ONE) -> Expr:
        if row is ONE or parameter is ONE:
            return multiply(subject.rows if row is ONE else subject.summed(row), parameter)
        return Times(parameter, subject.summed(row))

    lines = [
        equation(_sum(list(map(symbolic, row[:-1], moving, strict=True))), symbolic(row[-1]))
        for row in system
    ]
    blocks: list[Block] = [paragraph(opening), Equations(lines)]
    fit = subject.fit
    if fit and isinstance(fit.source, InMemory) and fit.source.rows == fit.dataset.rows:
        point = fit.layout.flat({}, 0.0, "start")
        sums = [[numeral(fit.dataset.rows * fit.mean(e, point)) for e in row] for row in system]
        lines = [
            equation(_sum(list(map(multiply, row[:-1], moving, strict=True))), row[-1])
            for row in sums
        ]
        blocks += [paragraph("which for these data is"), Equations(lines)]
    return Section("Normal equations", blocks)


def _sum(terms: list[Expr]) -> Expr:
    return Plus(*terms) if terms[1:] else terms[0]


def multipliers(subject: Subject) -> list[Expr]:
    count, letter = len(subject.problem.constraints), subject.letter("λ", "ν", "κ")
    return [Indexed(letter, sp.Integer(k + 1)) for k in range(count)] if count > 1 else [letter]


def lagrangian(subject: Subject) -> Section | None:
    """With this sign, a multiplier is how fast the best cost changes as the right side rises."""
    problem = subject.problem
    if not problem.constraints:
        return None
    gaps = [difference(c.left, c.right) for c in problem.constraints]
    pairs = list(zip(multipliers(subject), gaps, strict=True))
    name = subject.letter("Λ", "K") if problem.model else subject.letter("L", "Λ")
    definition = equation(name, Plus(subject.cost, *(negated(Times(*pair)) for pair in pairs)))
    lines = []
    for parameter in subject.shown():
        variable = subject.variable(parameter)
        own = subject.partial(variable) if problem.model else subject.partials[parameter]
        pulls = [negative(multiply(letter, _slope(gap, variable))) for letter, gap in pairs]
        lines.append(equation(Slope("∂", name, variable), add(own, *pulls), ZERO))
    for constraint, (letter, gap) in zip(
        problem.constraints[:_MOST_CONSTRAINTS], pairs, strict=False
    ):
        lines.append(constraint_line(constraint))
        if constraint.relation != "=":
            rises = (constraint.relation == ">=") != (problem.verb == "maximize")
            lines.append(Line(letter, [(">=" if rises else "<=", ZERO)]))
            lines.append(equation(Times(letter, gap), ZERO, note=["complementary slackness"]))
    where = "At an optimum" + ", for the variables that are not on a bound" * bool(
        subject.options.bounds
    )
    return Section(
        "Lagrangian", [Equations([definition]), paragraph(f"{where}:"), Equations(lines)]
    )


def _slope(expr: Expr, variable: Expr) -> Expr:
    if isinstance(variable, Indexed):
        return differentiate_entrywise(expr, *variable.args)
    return differentiate(expr, variable)
