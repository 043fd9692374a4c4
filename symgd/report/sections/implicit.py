"""The derivatives of what has no closed form: a root, and an integral."""

from collections.abc import Iterator

import sympy as sp
from sympy import Expr

from ...predictors.integrals import Quadrature
from ...predictors.quadrature import BOUND, TOLERANCE
from ...predictors.roots import Root
from ...symbolic.algebra import number
from ...symbolic.calculus import differentiate
from ...symbolic.predictor import Predicted, predicted_in
from ...symbolic.tree import (
    MINUS_ONE,
    ONE,
    Applied,
    Call,
    Integral,
    Plus,
    Power,
    Slope,
    Times,
    difference,
    leaves,
    negated,
    substitute,
    walk,
)
from ..document import Block, Equations, Section, equation, paragraph
from ..marks import Mark
from .subject import Subject

_MOST = 4  # of each kind
_MOST_SLOPES = 12


def sections(subject: Subject) -> Iterator[Section]:
    gaps = (constraint.gap for constraint in subject.problem.constraints)
    nodes = predicted_in([*subject.quantities.values(), subject.posed, *gaps])
    nodes = [node for node in nodes if _moving(subject, node)]
    if roots := [node for node in nodes if isinstance(node.predictor, Root)][:_MOST]:
        blocks = [block for node in roots for block in _root(subject, node)]
        yield Section("Implicit differentiation", blocks)
    if integrals := [node for node in nodes if isinstance(node.predictor, Quadrature)][:_MOST]:
        yield Section("Leibniz's rule", list(_integrals(subject, integrals)))


def _moving(subject: Subject, node: Expr) -> list[Expr]:
    """The parameters and named quantities that it holds."""
    held = (part for part in walk([node]) if part in leaves(node))
    parameters = {*map(sp.Symbol, subject.problem.parameters)}
    return [part for part in held if part in parameters or part in subject.quantities]


def _root(subject: Subject, node: Predicted) -> Iterator[Block]:
    root, row = node.predictor, subject.for_row
    assert isinstance(root, Root)
    unknown, f = root.written(node.args), subject.letter("φ", "g", "G")
    right, p = root.right(node.args, unknown), subject.letter("p", "q", "θ")

    def slope(of: Expr, by: Expr) -> Expr:
        return Slope("∂", of, by)

    def shown(expr: Expr) -> Expr:
        return row(substitute(subject.simplified(expr), {unknown: node}))

    own = substitute(row(node), {node: unknown})
    damping = Power(difference(ONE, slope(f, own)), MINUS_ONE)
    yield paragraph("The line for ", own, " says that ", Call("=", own, f), ", with")
    yield Equations([equation(f, row(substitute(right, {unknown: node})))])
    yield paragraph("Differentiate both sides for any ", p, ", and solve for the slope:")
    chained = Plus(slope(f, p), Times(slope(f, own), slope(own, p)))
    feedback = equation(slope(f, own), shown(differentiate(right, unknown)))
    yield Equations(
        [
            equation(slope(own, p), chained, note=["chain rule"]),
            equation(
                slope(own, p),
                Times(Mark("tuple", slope(f, p)), damping),
                note=["implicit function theorem"],
            ),
        ]
    )
    yield paragraph("Here")
    results = (
        equation(slope(own, row(by)), shown(differentiate(node, by)))
        for by in _moving(subject, node)[:_MOST_SLOPES]
    )
    yield Equations([feedback, *results])


def _integrals(subject: Subject, nodes: list[Predicted]) -> Iterator[Block]:
    f, p, u, a, b = (subject.letter(*wishes) for wishes in ("φg", "pq", "uvξ", "aα", "bβ"))

    def carried(limit: Expr) -> Expr:
        return Times(Applied(f.name, limit), Slope("∂", limit, p))

    inside = Integral(Slope("∂", f, p), u, a, b)
    rule = Plus(inside, carried(b), negated(carried(a)))
    yield paragraph("An integral changes with its integrand, and with each limit:")
    yield Equations([equation(Slope("∂", Integral(Applied(f.name, u), u, a, b), p), rule)])
    for k, node in enumerate(nodes, 1):
        name = subject.letter(*(letter + str(k) * bool(nodes[1:]) for letter in "IQ"))
        slopes = (
            equation(
                Slope("∂", name, subject.for_row(by)),
                subject.for_row(subject.simplified(differentiate(node, by))),
            )
            for by in _moving(subject, node)[:_MOST_SLOPES]
        )
        yield paragraph("For this formula," if k == 1 else "and")
        yield Equations([equation(name, subject.for_row(node)), *slopes])
    yield paragraph(
        "Adaptive Gauss-Legendre quadrature finds each integral to about ",
        number(TOLERANCE),
        " of its size. One whose error may exceed ",
        number(BOUND),
        " of that counts as undefined.",
    )
