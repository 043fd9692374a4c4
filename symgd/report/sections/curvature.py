"""The second derivatives, and their matrix."""

from collections.abc import Callable, Sequence

import sympy as sp
from sympy import Expr

from ..document import Block, Equations, Section, equation
from ..notation.matrices import Labelled, Matrix
from .derivatives import left_out, step_by_step
from .subject import Subject

_MOST_STEPWISE = 6  # second derivatives, which is all of them for three variables
_MOST_LISTED = 21  # and for six
MOST_COLUMNS = 12


def hessian(subject: Subject) -> Section | None:
    if not subject.options.hessian:
        return None
    problem, names = subject.problem, subject.problem.parameters
    pairs = list(problem.second_partials)
    blocks: list[Block] = []
    lines, entries = [], {}
    for pair in pairs if len(names) <= MOST_COLUMNS else pairs[:_MOST_LISTED]:
        first, second = map(sp.Symbol, pair)
        left, value = subject.partial(first, second), subject.second_partial(*pair)
        entries[pair] = entry = subject.averaged(value)
        if len(pairs) <= _MOST_LISTED:
            entries[pair] = Labelled("", entry, left)
        elif len(names) <= MOST_COLUMNS:
            continue
        if problem.model or subject.backpropagation or len(pairs) > _MOST_STEPWISE:
            lines.append(equation(left, entry))
        else:
            blocks.append(step_by_step(subject, left, subject.partials[pair[0]], second, value))
    blocks += [Equations(lines)] if lines else []
    if 1 < len(names) <= MOST_COLUMNS:
        matrix = symmetric(names, lambda a, b: entries[a, b])
        blocks.append(Equations([equation(subject.letter("H", "Q"), matrix)]))
    return Section(
        "Second derivatives", blocks + left_out(len(entries), len(pairs), "distinct ones")
    )


def symmetric(names: Sequence[str], upper: Callable[[str, str], Expr]) -> Matrix:
    places = range(len(names))
    return Matrix.of([[upper(names[min(j, k)], names[max(j, k)]) for k in places] for j in places])
