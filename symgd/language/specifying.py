"""Sort the lines of a formula into its definitions and its goal."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import sympy as sp
from sympy import Expr

from ..errors import InputError
from ..symbolic import limits
from ..symbolic.functions import is_comparison
from ..symbolic.printing import brief
from ..symbolic.rewrites import with_real_roots
from ..symbolic.specification import Definition, Specification
from ..symbolic.structure import whole
from ..symbolic.tree import (
    ONE,
    Applied,
    Implicit,
    Indexed,
    Integral,
    Product,
    Times,
    is_call,
    names,
    rewrite,
    size,
    substitute,
    walk,
)
from .constraints import links_of
from .implicit import without_circles
from .indices import refuse_shared_indices
from .integrating import scoped
from .lowering import Lowering, whole_values
from .vectors import Sizes, with_indices

type Fixed = tuple[tuple[str, int | None], ...]  # each fixed name, with its value if that is whole


def defines(line: Expr) -> bool:
    """Whether the line has the form of a definition."""
    return is_call(line, "=") and (line.args[0].is_Symbol or isinstance(line.args[0], Applied))


def uses(line: Expr) -> set[str]:
    """The names and functions that a line needs."""
    left, right = line.args if defines(line) else (ONE, line)
    found = {node.name for node in walk([right]) if node.is_Symbol or isinstance(node, Applied)}
    return found - {*names(*left.args)}


def of_cost(
    lines: Sequence[Expr], constraints: Sequence[Expr], fixed: Fixed, sizes: Sizes
) -> Specification:
    """The last line is the cost, which may have a name."""
    *others, goal = lines
    label = None
    if defines(goal):
        left, right = goal.args
        if left.name not in uses(goal):
            others, goal, label = list(lines), right, left
        elif isinstance(left, Applied) and left.name in names(right):  # f(x) = f*x
            goal, label = right, left
    return specify(goal, others, constraints, fixed, sizes, label)


def specify(
    goal: Expr,
    others: Sequence[Expr],
    constraints: Sequence[Expr],
    fixed: Fixed,
    sizes: Sizes,
    label: Expr | None = None,
    equations: Sequence[Expr] = (),
) -> Specification:
    definitions = without_circles([*map(_definition, others)])
    refuse_shared_indices([goal, *others, *equations, *constraints])
    draft = Specification(goal, definitions, (), label, equations=tuple(equations))
    draft = replace(draft, constraints=tuple(links_of(constraints, draft.expanded)))
    draft = with_indices(draft, sizes, dict(fixed))
    values = whole_values(fixed)
    written = draft.rewritten(lambda expr: with_real_roots(_multiplied_out(expr, draft, values)))
    nodes = walk([goal, *(d.right for d in definitions), *equations, *constraints])
    if not any(isinstance(node, Integral | Implicit) for node in nodes):
        return written
    return replace(written.rewritten(lambda expr: scoped(expr, written)), lowered=Lowering(fixed))


def _definition(line: Expr) -> Definition:
    if not is_comparison(line):
        raise InputError(
            f"The line {brief(line)} defines nothing. If an operator is missing between two lines, "
            "write + or *; otherwise give it a name, as in u = ..."
        )
    if not defines(line):
        raise InputError(
            f"The line {brief(line)} is no definition, which has one name on its left, as in "
            "u = ... or g(m, s) = ... Give constraints with subject_to."
        )
    left, right = line.args
    if len({*left.args}) < len(left.args):
        raise InputError(f"{brief(left)} names an argument twice. Rename one.")
    return Definition(left, right)


def _multiplied_out(expr: Expr, written: Specification, values: Mapping[Expr, Expr]) -> Expr:
    """Each prod(...) as its factors, so that its derivatives are right where one is 0."""

    def factors(node: Expr) -> Expr:
        if not isinstance(node, Product):
            return node
        term, index, *ends = node.args
        first, last = (whole(substitute(written.expanded(end), values)) for end in ends)
        count = last - first + 1
        if any(isinstance(part, Indexed) and part.args[0] == index for part in walk([term])):
            raise InputError(f"{index} is both a vector and the index of a product. Rename one.")
        if count > limits.WRITTEN_OUT or count * size(term) > limits.LENGTH:
            raise InputError(
                f"A product has at most {limits.WRITTEN_OUT:,} factors and {limits.LENGTH:,} "
                "parts. Write it as the exponential of a sum of logarithms."
            )
        if index in walk([expanded := written.expanded(term)]):
            term = expanded
        parts = [substitute(term, {index: sp.Integer(k)}) for k in range(first, last + 1)]
        return Times(*parts) if parts[1:] else parts[0] if parts else ONE

    return rewrite(expr, factors)
