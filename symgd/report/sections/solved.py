"""Models whose gradient is zero at a closed form: the normal equations, a rate, and odds."""

from itertools import combinations

import numpy as np
from sympy import Expr

from ...arrays import Floats
from ...compile.blocks import InMemory
from ...symbolic.algebra import divide, multiply, negative
from ...symbolic.calculus import differentiate
from ...symbolic.losses import Logistic, Poisson
from ...symbolic.printing import without_sign
from ...symbolic.problem import Model
from ...symbolic.structure import is_linear, tidied
from ...symbolic.tree import (
    MINUS_ONE,
    ONE,
    TWO,
    ZERO,
    Call,
    Indexed,
    Plus,
    Power,
    Times,
    difference,
    exact,
    is_call,
    leaves,
    substitute,
    variables,
)
from ..digits import numeral
from ..document import Block, Equations, Line, Section, equation, paragraph
from ..marks import Mark, RowSum
from .subject import Subject, over, split_number

_WRITTEN_OUT = 4  # parameters, up to which the normal equations are shown one by one
_WORST_CONDITION = 1e10  # of the equations, beyond which they keep under five digits


def closed_form(subject: Subject) -> Section | None:
    problem, model = subject.problem, subject.problem.model
    if not model or model.outputs or problem.constraints or subject.options.bounds:
        return None
    if model.distribution:
        from .likeliest import closed_forms

        return closed_forms(subject, model.distribution)
    moving = [
        v
        for v in variables(model.residual)
        if (v.args[0] if isinstance(v, Indexed) else v).name in problem.parameters
    ]
    if model.loss.is_squares and is_linear(model.residual, moving):
        return Section("Normal equations", _normal_equations(subject, model, moving))
    if isinstance(model.loss, Poisson | Logistic) and len(moving) == 1 and not problem.vectors:
        return _likeliest(subject, model, *moving)
    return None


def _normal_equations(subject: Subject, model: Model, moving: list[Expr]) -> list[Block]:
    opening = "The model is linear in its parameters, so the gradient is zero exactly where"
    a, theta, b = subject.letter("A", "M"), subject.letter("θ", "p"), subject.letter("z", "b")
    square, right = Times(Mark("transpose", a), a), Times(Mark("transpose", a), b)
    inverted = equation(theta, Times(Mark("inverse", square), *right.args))
    residuals = difference(b, Times(a, theta))
    meaning = paragraph("with ", residuals, " the residuals, and ", theta, " all parameters.")
    unless = paragraph("If the data determine every parameter, the solution is")
    if subject.problem.vectors or len(moving) > _WRITTEN_OUT:
        line = equation(Times(*square.args, theta), right)
        return [paragraph(opening), Equations([line]), meaning, unless, Equations([inverted])]
    # The residual is the target less each parameter times its factor.
    factors = [negative(differentiate(model.residual, v)) for v in moving]
    target = tidied(substitute(model.residual, dict.fromkeys(moving, ZERO)))
    system = [[multiply(factor, other) for other in (*factors, target)] for factor in factors]
    sums = [[total(subject, entry) for entry in row] for row in system]
    lines = _equations(moving, sums)
    blocks: list[Block] = [paragraph(opening), Equations(lines)]
    if any(not leaves(divide(*pair)) for pair in combinations(factors, 2)):
        return [*blocks, paragraph("Two parameters act alike, so there are many solutions.")]
    blocks.append(unless)
    if moving[2:]:
        blocks += [Equations([inverted]), meaning]
    else:
        order = slice(None, None, -1 if factors[0] is ONE else 1)  # the slope, then the intercept
        blocks.append(
            Equations(_solved(moving[order], [[*r[:-1][order], r[-1]] for r in sums[order]]))
        )
    if (values := _values(subject, system)) is not None:
        blocks += _in_numbers(moving, values)
    return blocks


def _equations(moving: list[Expr], sums: list[list[Expr]]) -> list[Line]:
    return [equation(_sum([*map(beside, moving, r[:-1], strict=True)]), r[-1]) for r in sums]


def normal_system(subject: Subject, moving: list[Expr], system: list[list[Expr]]) -> list[Line]:
    """Symmetric linear equations in the sums of these: solved if there are two, or else stated."""
    sums = [[total(subject, entry) for entry in row] for row in system]
    if moving[2:] or not leaves(divide(*system[0][:2])):
        return _equations(moving, sums)
    order = slice(None, None, -1 if system[0][0] is ONE else 1)
    return _solved(moving[order], [[*r[:-1][order], r[-1]] for r in sums[order]])


def _solved(moving: list[Expr], sums: list[list[Expr]]) -> list[Line]:
    """One parameter by division; of two, the first by Cramer's rule."""
    if not moving[1:]:
        return [equation(moving[0], ratio(sums[0][1], sums[0][0]))]
    (aa, ab, az), (_, bb, bz) = sums
    top = _less(beside(bb, az), beside(ab, bz))
    bottom = difference(beside(bb, aa), Power(without_sign(ab) or ab, TWO))
    rest = _less(bz, beside(moving[0], ab))
    return [equation(moving[0], ratio(top, bottom)), equation(moving[1], ratio(rest, bb))]


def _in_numbers(moving: list[Expr], values: Floats) -> list[Block]:
    lines = [
        equation(
            _sum(list(map(multiply, map(numeral, row[:-1]), moving, strict=True))), numeral(row[-1])
        )
        for row in values
    ]
    blocks: list[Block] = [paragraph("For these data the equations are"), Equations(lines)]
    scales = np.sqrt(np.diag(values))
    matrix = values[:, :-1] / np.outer(scales, scales)
    if not np.isfinite(matrix).all() or (condition := np.linalg.cond(matrix)) > _WORST_CONDITION:
        return [*blocks, paragraph("They are singular, or too nearly so to be solved this way.")]
    solution = np.linalg.solve(matrix, values[:, -1] / scales)
    # Rounding leaves an error of this size in each, so that a true 0 is written as one.
    error = 1e-15 * condition * abs(solution).max()
    solution = np.where(abs(solution) > error, solution, 0)
    figures = np.log10(np.fmax(abs(solution) / error, 10)).clip(max=10).astype(int)
    found = map(numeral, solution / scales, figures, strict=True)
    return [
        *blocks,
        paragraph("and so"),
        Equations(list(map(equation, moving, found, strict=True))),
    ]


def _likeliest(subject: Subject, model: Model, parameter: Expr) -> Section | None:
    """A count in proportion to its exposure, or one probability for all rows."""
    exposure = model.loss.trials if isinstance(model.loss, Logistic) else ONE
    observed, counts = multiply(exposure, model.left), isinstance(model.loss, Poisson)
    link, inner = "", model.prediction
    if is_call(inner, "exp" if counts else "sigmoid"):
        link, inner = inner.name, inner.args[0]
    if counts and not link and is_linear(inner, [parameter]):
        exposure = differentiate(inner, parameter)
        inner = parameter if tidied(substitute(inner, {parameter: ZERO})) is ZERO else inner
    if inner != parameter:
        return None
    below = difference(exposure, observed) if link == "sigmoid" else exposure
    forms = [ratio(total(subject, observed), total(subject, below))]
    if (values := _values(subject, [[observed, below]])) is not None:
        forms.append(ratio(*map(numeral, values[0])))
    forms = [Call("log", form) if link else form for form in forms]
    if values is not None:
        share = values[0, 0] / values[0, 1]
        forms.append(numeral(np.log(share) if link else share))
    lines = [equation(parameter, *forms)]
    return Section(
        "Closed form", [paragraph("The gradient is zero exactly where"), Equations(lines)]
    )


def _values(subject: Subject, rows: list[list[Expr]]) -> Floats | None:
    """The sum of each over the data, if they are at hand."""
    fit = subject.fit
    if not (fit and isinstance(fit.source, InMemory) and fit.source.rows == fit.dataset.rows):
        return None
    point = fit.layout.flat({}, 0.0, "start")
    return np.array([[fit.dataset.rows * fit.mean(e, point) for e in row] for row in rows])


def total(subject: Subject, row: Expr) -> Expr:
    if exact(row) is not None:
        return multiply(row, subject.rows)
    front, rest = split_number(row)
    return beside(front, subject.summed(rest))


def beside(left: Expr, right: Expr) -> Expr:
    """Their product, with the numbers first and the sums last."""
    factors = [f for side in (right, left) for f in (side.args if side.is_Mul else [side])]
    sums = [factor for factor in factors[::-1] if isinstance(factor, RowSum)]
    others = multiply(*(factor for factor in factors if factor not in sums))
    kept = [f for f in (*(others.args if others.is_Mul else [others]), *sums) if f is not ONE]
    return Times(*kept) if kept[1:] else kept[0]


def _less(left: Expr, right: Expr) -> Expr:
    return difference(left, right) if (rest := without_sign(right)) is None else Plus(left, rest)


def ratio(top: Expr, bottom: Expr) -> Expr:
    if bottom.is_Symbol and isinstance(top, RowSum):
        return over(ONE, bottom, top)
    return Times(top, Power(bottom, MINUS_ONE))


def _sum(terms: list[Expr]) -> Expr:
    return Plus(*terms) if terms[1:] else terms[0]
