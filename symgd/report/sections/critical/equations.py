"""The equations to solve, and the second derivatives that test their solutions."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import combinations_with_replacement

import sympy as sp
from sympy import Expr

from ....exact.simplify import simplified
from ....exact.solving.budget import TooHardError, budget
from ....exact.solving.factors import ONE, derivative, factored
from ....exact.solving.signs import Region
from ....symbolic.calculus import differentiate
from ....symbolic.printing import as_divisor
from ....symbolic.specification import Specification
from ....symbolic.structure import has_sum
from ....symbolic.tree import (
    TWO,
    ZERO,
    Call,
    Indexed,
    Plus,
    Power,
    Slope,
    Times,
    difference,
    leaves,
    negated,
    size,
)
from ...document import Block, Equations, Inline, Line, Section, equation, joined, paragraph
from ...notation.matrices import Matrix
from ..reading import constraint_line
from .writing import Writer

_FACTORING = 10_000
_LONGEST = 120  # nodes of a derivative that is written out again
_MOST_ROWS = 6  # of a Hessian that is written out


def first_order(writer: Writer) -> Section:
    subject, equalities = writer.subject, _equalities(writer)
    owner, function = _owner(writer), _function(writer)
    lines = []
    for k, x in enumerate(writer.variables):
        slope = _simplified(writer, differentiate(function, x))
        lines.append(equation(_slope(writer, x), slope, *_in_factors(writer, k, slope), ZERO))
    if not equalities:
        opening = "gradient" if writer.variables[1:] else "derivative"
        blocks: list[Block] = [paragraph(f"At a critical point, the {opening} is zero:")]
    else:
        terms = [
            negated(Times(m, c.gap)) for m, c in zip(writer.multipliers, equalities, strict=True)
        ]
        lines += map(constraint_line, equalities)
        blocks = [
            paragraph("The Lagrangian is"),
            Equations([equation(owner, Plus(subject.cost, *terms))]),
            paragraph("At a Lagrange point, its derivatives are zero and the constraints hold:"),
        ]
    return Section("Equations", [*blocks, Equations(lines), *_domain(writer)])


def _equalities(writer: Writer) -> list:
    return [c for c in writer.subject.problem.constraints if c.relation == "="]


def _owner(writer: Writer) -> Expr:
    return writer.subject.letter("L", "Λ") if writer.multipliers else writer.subject.cost


def _function(writer: Writer) -> Expr:
    formula, pairs = (
        writer.subject.problem.formula,
        zip(writer.multipliers, _equalities(writer), strict=True),
    )
    terms = [negated(Times(m, difference(c.left, c.right))) for m, c in pairs]
    return Plus(formula, *terms) if terms else formula


def _slope(writer: Writer, *variables: Expr) -> Expr:
    return Slope("∂" if writer.multipliers else writer.subject.sign, _owner(writer), *variables)


def _simplified(writer: Writer, expr: Expr) -> Expr:
    return simplified(expr, Specification(_function(writer)))


def _in_factors(writer: Writer, k: int, slope: Expr) -> list[Expr]:
    """The derivative as a product, if that shows more of its zeros."""
    smooth, variables = writer.answer.smooth, writer.answer.exercise.variables
    if writer.multipliers or len(smooth) != 1 or has_sum(slope):
        return []
    with budget(_FACTORING), suppress(TooHardError):
        product = factored(derivative(smooth[0].formula, variables[k]))
        above = [p for p, n in product.powers.items() if n > 0 and p.unit is ONE]
        shown = [
            f for f in (slope.args if isinstance(slope, Times) else [slope]) if not as_divisor(f)
        ]
        count = sum(not leaves(factor).isdisjoint(writer.variables) for factor in shown)
        if sum(part.base.has(*variables) for part in above) > count:
            return [form] if size(form := writer.exact(product.expr)) <= _LONGEST else []
    return []


def _domain(writer: Writer) -> Iterator[Block]:
    """The conditions for a derivative that are common to all pieces."""
    pieces, variables = writer.answer.smooth, writer.answer.exercise.variables
    with budget():
        each = [Region(piece.conditions).conditions for piece in pieces]
    own = [c for c in (each[0] if each else ()) if all(c in other for other in each)]
    if own := [condition for condition in own if condition.expr.has(*variables)]:
        yield paragraph("These derivatives exist where ", *writer.all_of(own), ".")


def minor_names(writer: Writer) -> list[Expr]:
    count, x = len(writer.variables), writer.variables[0]
    if not writer.multipliers and count <= 2:
        return [_slope(writer, x, x), writer.subject.letter("D", "Δ")][:count]
    letter, bordering = writer.subject.letter("D", "Δ"), len(writer.multipliers)
    sizes = range(2 * bordering + 1, count + bordering + 1)
    return [Indexed(letter, sp.Integer(k)) for k in sizes] if sizes[1:] else [letter] * len(sizes)


def second_order(writer: Writer) -> Iterator[Block]:
    variables, function, names = writer.variables, _function(writer), minor_names(writer)
    if not names:
        return
    second = {
        (x, y): _simplified(
            writer, differentiate(_simplified(writer, differentiate(function, x)), y)
        )
        for x, y in combinations_with_replacement(variables, 2)
    }
    if writer.multipliers or variables[2:]:
        yield from _matrix(writer, second)
        yield paragraph(*_rule_of_minors(writer, names))
        return
    lines = [equation(_slope(writer, *pair), value) for pair, value in second.items()]
    rule: list[Inline] = ["a local minimum if ", _sign(names[0], 1)]
    rule += [", and a local maximum if ", _sign(names[0], -1), "."]
    if not variables[1:]:
        yield from (Equations(lines), paragraph("A critical point is ", *rule))
        return
    yield Equations([*lines, _discriminant(writer, names[1], second)])
    saddle = "A critical point is a saddle if ", _sign(names[1], -1), ". If ", _sign(names[1], 1)
    yield paragraph(*saddle, ", it is ", *rule)


def _discriminant(writer: Writer, name: Expr, second: dict[tuple[Expr, Expr], Expr]) -> Line:
    def form(xx: Expr, xy: Expr, yy: Expr) -> Expr:
        return Plus(Times(xx, yy), negated(Power(xy, TWO)))

    value = _simplified(writer, raw := form(*second.values()))
    is_worth = value is not raw and size(value) <= _LONGEST / 2
    return equation(name, form(*(_slope(writer, *pair) for pair in second)), *[value] * is_worth)


def _matrix(writer: Writer, second: dict[tuple[Expr, Expr], Expr]) -> Iterator[Block]:
    variables, count = writer.variables, len(writer.multipliers)
    gaps = [difference(c.left, c.right) for c in _equalities(writer)]
    border = [[_simplified(writer, differentiate(g, x)) for x in variables] for g in gaps]
    rows = [[*[ZERO] * count, *row] for row in border]
    for k, x in enumerate(variables):
        own = [second.get((x, y), second.get((y, x))) for y in variables]
        rows.append([*(row[k] for row in border), *own])
    words = "The Hessian"
    if count:
        words = "The bordered Hessian holds the gradient" + "s" * (count > 1)
        words += " of the constraint" + "s" * (count > 1) + " and the Hessian of the Lagrangian"
    if len(rows) > _MOST_ROWS:
        yield paragraph(words, f"{'. It' * bool(count)} is a matrix ", _letter(writer), ".")
    else:
        yield paragraph(words, ":" if count else " is")
        yield Equations([equation(_letter(writer), Matrix.of(rows))])


def _letter(writer: Writer) -> Expr:
    return writer.subject.letter("H", "Q")


def _rule_of_minors(writer: Writer, names: list[Expr]) -> Iterator[Inline]:
    sign = (-1) ** len(writer.multipliers)
    if names[1:]:
        k = writer.subject.letter("k", "j", "i")
        yield from (Indexed(names[0].args[0], k), " is the determinant of the first ", k)
        yield from (" rows and columns of ", _letter(writer), ". ")
    else:
        yield from (names[0], " is the determinant of ", _letter(writer), ". ")
    yield f"A {writer.noun} is a local minimum if "
    yield from joined([_sign(name, sign)] for name in names)
    yield "; and a local maximum if "
    yield from joined([_sign(name, sign * (-1) ** k)] for k, name in enumerate(names, 1))
    yield "."
    if names[1:] and writer.multipliers:
        yield " Any other pattern with no zero in it is a saddle."
    elif names[1:]:
        yield from (" Otherwise it is a saddle, unless ", Call("=", names[-1], ZERO), ".")


def _sign(name: Expr, sign: int) -> Expr:
    return Call(">" if sign > 0 else "<", name, ZERO)
