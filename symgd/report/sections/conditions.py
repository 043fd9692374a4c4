"""The equations that hold at an optimum."""

from collections.abc import Iterator

from sympy import Expr

from ...symbolic.entrywise import Contribution
from ...symbolic.problem import Constraint
from ...symbolic.tree import (
    ZERO,
    Call,
    Plus,
    Slope,
    Sum,
    Times,
    for_each,
    negated,
    size,
)
from ..document import Block, Equations, Line, Section, equation, paragraph
from ..marks import DOTS
from .derivatives import gradient_lines
from .general import case_lines, partial_lines
from .reading import constraint_line
from .subject import MOST_CONSTRAINTS, Subject

_SLACKNESS = ", and the multiplier of a slack one is 0 (complementary slackness):"
_BRIEF = 40  # nodes of a partial derivative that is worth writing again


def are_compact(subject: Subject) -> bool:
    """Whether general indices sum up the conditions, which every report then has room for."""
    constraints = subject.problem.constraints
    has_family = any(constraint.ranges for constraint in constraints)
    return has_family or (subject.is_general and len(constraints) <= MOST_CONSTRAINTS)


def lagrangian(subject: Subject) -> Section | None:
    """With this sign, a multiplier is how fast the best cost changes as the right side rises."""
    problem = subject.problem
    if not problem.constraints:
        return None
    shown, more = problem.constraints[:MOST_CONSTRAINTS], problem.constraints[MOST_CONSTRAINTS:]
    name = subject.letter("Λ", "K") if problem.model else subject.letter("L", "Λ")
    terms = [negated(_weighted(c, subject.multiplier(k))) for k, c in enumerate(shown)]
    definition = equation(name, Plus(subject.cost, *terms, *[DOTS] * bool(more)))
    lines = [line for p in subject.shown() for line in _stationary(subject, name, p, bool(more))]
    known = {line.left for line in partial_lines(subject.defined, gradient_lines(subject))}
    partials = [line for line in partial_lines(subject.defined, lines) if line.left not in known]
    signs = [line for k in range(len(shown)) for line in _feasible(subject, k)]
    where = "At an optimum" + ", for the variables that are not on a bound" * bool(
        subject.options.bounds
    )
    blocks: list[Block] = [Equations([definition]), paragraph(f"{where}:")]
    if not subject.is_general:
        return Section("Lagrangian", [*blocks, Equations(lines + partials + signs)])
    blocks.append(Equations(lines))
    closing = ""
    blocks += [paragraph("with"), Equations(partials)] if partials else []
    if subject.options.bounds:
        sides = ["least", "most"][:: 1 if problem.verb != "maximize" else -1]
        words = "On a lower bound, such a derivative is at {} 0, and on an upper bound at {} 0. "
        closing = words.format(*sides)
    closing += "An optimum also meets every constraint" + (_SLACKNESS if signs else ".")
    return Section("Lagrangian", [*blocks, paragraph(closing), *[Equations(signs)] * bool(signs)])


def _weighted(constraint: Constraint, multiplier: Expr) -> Expr:
    term = Times(multiplier, constraint.gap)
    for limits in reversed(constraint.ranges):
        term = Sum(term, *limits)
    return term


def _stationary(subject: Subject, name: Expr, parameter: str, has_more: bool) -> list[Line]:
    entry = subject.general[parameter]
    if subject.problem.model:
        own = [Contribution(subject.partial(entry.variable))]
    elif not subject.is_general:
        own = [Contribution(subject.partials[parameter])]
    elif sum(size(term.slope) for term in entry.of_cost) > _BRIEF:
        own = [Contribution(subject.partial(entry.variable))]
    else:
        own = entry.tidied(entry.of_cost)
    cases = entry.cases([*own, *entry.of_constraints, *[Contribution(DOTS)] * has_more])
    return [line for case in cases for line in case_lines(Slope("∂", name, case.entry), case, True)]


def _feasible(subject: Subject, k: int) -> Iterator[Line]:
    constraint, letter = subject.problem.constraints[k], subject.multiplier(k)
    rises = (constraint.relation == ">=") != (subject.problem.verb == "maximize")
    sign, product = ">=" if rises else "<=", Times(letter, constraint.gap)
    if not subject.is_general:
        yield constraint_line(constraint)
    if constraint.relation == "=":
        return
    if subject.is_general:
        zero = for_each(ZERO, constraint.ranges)
        yield equation(product, zero, note=["with ", Call(sign, letter, ZERO)])
    else:
        yield Line(letter, [(sign, ZERO)])
        yield equation(product, ZERO, note=["complementary slackness"])
