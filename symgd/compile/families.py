"""Sort constraints by their shape, so that many alike cost little more than one."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from sympy import Expr

from ..arrays import Floats
from ..solve.excesses import Family
from ..symbolic.structure import has_sum, shape_of
from .composite import objective_of
from .kernel import constants
from .layout import Layout, Span
from .terms import Terms

_ALIKE = 3  # fewer are quicker one by one


def families_of(exprs: Sequence[Expr], free: Layout, held: Layout, values: Floats) -> list[Family]:
    alike, layout = defaultdict(list), free + held
    for member, expr in enumerate(exprs if len(exprs) >= _ALIKE else ()):
        if not has_sum(expr):
            shape, found, numbers = shape_of(expr)
            places = [layout.places(variable)[0] for variable in found]
            if places and max(places) < free.size:
                alike[shape].append((member, places, numbers))
    families = [_family(shape, found) for shape, found in alike.items() if len(found) >= _ALIKE]
    taken = {member for family in families for member in family.members}
    return families + [
        Family(objective_of(expr, free, held, values), np.array([member]))
        for member, expr in enumerate(exprs)
        if member not in taken
    ]


def _family(shape: Expr, found: list[tuple[int, list[int], list[Expr]]]) -> Family:
    members, places, numbers = zip(*found, strict=True)
    blanks = [f"`v{k}" for k in range(len(places[0]))] + [f"`n{k}" for k in range(len(numbers[0]))]
    values = np.reshape(constants([n for own in numbers for n in own]), (len(found), -1))
    objective = Terms(shape, Layout(tuple(map(Span, blanks))), values)
    return Family(objective, np.array(members), np.array(places))
