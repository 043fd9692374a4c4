"""A derivation through the quantities that a formula names, as backpropagation goes."""

from collections.abc import Iterator

import sympy as sp
from sympy import Expr

from ...symbolic.algebra import add
from ...symbolic.backpropagation import Backpropagation
from ...symbolic.predictor import Predicted
from ...symbolic.tree import ONE, Applied, Plus, Slope, Times, leaves, size
from ..document import Block, Equations, Section, equation, paragraph
from ..steps import SIMPLIFY, is_rearrangement
from .derivatives import differentiated, left_out, step_by_step
from .subject import Subject, split_number

_MOST_QUANTITIES = 24
_SHORT = 30  # nodes of a slope that is written out in full


def backwards(subject: Subject) -> Section:
    through, shown = subject.backpropagation, subject.shown()
    assert through is not None
    owner, blocks = differentiated(subject)
    variables = [sp.Symbol(name) for name in shown]
    varying = [q for q in reversed(through.bodies) if not through.sources[q].isdisjoint(variables)]
    if calls := [q for q in varying[:_MOST_QUANTITIES] if isinstance(q, Applied)]:
        values = [equation(*map(subject.for_row, (q, through.bodies[q]))) for q in calls[::-1]]
        blocks += [
            paragraph("With their arguments written in, the functions are"),
            Equations(values),
        ]
    blocks.append(
        paragraph(
            "From the last line back to the first, the chain rule gives the slope of ",
            owner,
            " for each name. It adds one term for each line in which that name stands.",
        )
    )
    for variable in [*varying[:_MOST_QUANTITIES], *variables]:
        blocks += _gathered(subject, through, owner, variable)
    rest = left_out(min(len(varying), _MOST_QUANTITIES), len(varying), "named quantities")
    rest += left_out(len(shown), len(subject.problem.parameters), "partial derivatives")
    return Section("Derivation", blocks + rest)


def _gathered(
    subject: Subject, through: Backpropagation, owner: Expr, variable: Expr
) -> Iterator[Block]:
    """The slope of each line that holds the variable, and then their sum by the chain rule."""
    row, users = subject.for_row, through.users.get(variable, [])

    def slope(of: Expr, by: Expr) -> Expr:
        return Slope(subject.sign, row(of), row(by))

    if not users:
        left = slope(owner, variable)
        yield step_by_step(subject, left, through.root, variable, through.total(variable))
        return
    for user in users[:_MOST_QUANTITIES]:
        local = through.local(user, variable)
        end = local if user in leaves(local) else None
        if isinstance(body := through.bodies[user], Predicted) and end is not None:
            found = row(subject.simplified(local))
            yield Equations([equation(slope(user, variable), found, note=[body.predictor.rule])])
            continue
        lines = step_by_step(
            subject, slope(user, variable), through.bodies[user], variable, end
        ).lines
        if end is not None:
            lines[-1] = lines[-1]._replace(note=["by the line for ", row(user)])
        yield Equations(lines)
    paths = [Times(slope(owner, user), slope(user, variable)) for user in users]
    if variable in leaves(through.root):
        paths.insert(0, slope(through.root, variable))
    gathered, total = through.gathered(variable), through.total(variable)
    known = row(gathered)
    if size(known) > _SHORT:  # then the slopes that were found above stand for themselves
        products = (_beside(slope(owner, u), row(through.local(u, variable))) for u in users)
        known = add(row(through.direct(variable)), *products)
    chained = Plus(*paths) if paths[1:] else paths[0]
    lines = [equation(slope(owner, variable), chained, note=["chain rule"]), equation(None, known)]
    if not paths[1:] and size(through.total(users[0])) > size(gathered):  # it cancels at once
        factors = through.total(users[0]), through.local(users[0], variable)
        lines.insert(1, equation(None, row(Times(*factors))))
    if is_rearrangement(row(total), known):
        lines[-1] = equation(None, row(total))
    elif total is not gathered and size(total) <= 2 * _SHORT:
        lines.append(equation(None, row(total), note=SIMPLIFY))
    yield Equations(lines)


def _beside(slope: Expr, local: Expr) -> Expr:
    """Their product, with the slope after any number and before all else."""
    front, rest = (local, ONE) if local.is_Rational else split_number(local)
    factors = rest.args if isinstance(rest, Times) else [rest]
    kept = [factor for factor in (front, slope, *factors) if factor is not ONE]
    return Times(*kept) if kept[1:] else slope
