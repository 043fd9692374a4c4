"""Whether an exact point meets the Karush-Kuhn-Tucker conditions exactly.

On a kink, the gradient is any weighted mean of those of the smooth pieces that meet there (Clarke).
"""

from collections.abc import Iterator, Mapping, Sequence
from itertools import islice

import sympy as sp
from sympy import Expr

from ..symbolic.algebra import negative
from ..symbolic.calculus import Derivatives
from ..symbolic.functions import FUNCTIONS
from ..symbolic.printing import chain
from ..symbolic.tree import ONE, ZERO, Call, is_call, leaves, substitute, walk
from .evaluation import Values
from .recognition import UndecidedError, expanded, sign_of

_MOST_PIECES = 16
_MOST_PIVOTS = 60

type Vector = list[Expr]


def is_stationary(
    cost: Expr, constraints: Sequence[tuple[Expr, bool]], point: Mapping[Expr, Expr], values: Values
) -> bool:
    """For a minimum. Each constraint is at most 0 or, if it is marked as an equality, is 0."""
    differentiate = Derivatives()

    def gradients(expr: Expr) -> list[Vector]:
        pieces = list(islice(_pieces(expr, values), _MOST_PIECES + 1))
        if pieces[_MOST_PIECES:] or any(values.compared(piece, expr) for piece in pieces):
            raise UndecidedError  # too many kinks, or a jump
        return [[values(differentiate(piece, v)) for v in point] for piece in pieces]

    normals: list[Vector] = []
    for expr, equal in constraints:
        side = sign_of(values(expr))
        if side > 0 or (side and equal):
            return False
        for normal in [] if side else gradients(expr):
            normals += [normal, [-entry for entry in normal]] if equal else [normal]
    return _can_balance(gradients(cost), normals)


def _pieces(expr: Expr, values: Values) -> Iterator[Expr]:
    """The smooth formulas that it may equal beside the point."""
    for node in reversed(walk([expr])):
        if isinstance(node, Call) and leaves(node) and (sides := _sides(node, values)):
            for side in sides:
                yield from _pieces(substitute(expr, {node: side}), values)
            return
    yield expr


def _sides(call: Call, values: Values) -> Sequence[Expr]:
    """What a function with kinks may equal beside the point. A smooth one has no sides."""
    first, *others = call.args
    if is_call(call, "where"):
        if any(not values.compared(*link.args) for link in chain(first)):
            return others
        return [others[0 if values.holds(first) else 1]]
    if is_call(call, "abs", "relu", "max", "min"):
        choices = [first, *(others or [negative(first) if call.name == "abs" else ZERO])]
        return [choice for choice in choices if not values.compared(choice, call)]
    jump = FUNCTIONS[call.name].jump
    if jump and not values.compared(first, jump(*call.args)):
        raise UndecidedError
    return []


def _can_balance(gradients: list[Vector], normals: list[Vector]) -> bool:
    """Whether a weighted mean of the gradients, plus the normals with weights of at least 0, is 0.

    This is the first phase of the simplex method, with Bland's rule. Rows are multiplied through
    by an irrational pivot, since sums of roots stay simple only while they are not divided.
    """
    if len(gradients) == 1 and all(entry is ZERO for entry in gradients[0]):
        return True
    columns = [*([*g, ONE] for g in gradients), *([*normal, ZERO] for normal in normals)]
    rows = [[*row, ZERO] for row in zip(*columns, strict=True)]
    rows[-1][-1] = ONE
    basis = [len(columns) + k for k in range(len(rows))]
    rows.append([sp.Add(*column) for column in zip(*rows, strict=True)])  # what is still missed
    for _ in range(_MOST_PIVOTS):
        if not sign_of(rows[-1][-1]):
            return True
        enters = next((k for k, gain in enumerate(rows[-1][:-1]) if sign_of(gain) > 0), None)
        if enters is None:
            return False
        able = (k for k in range(len(basis)) if sign_of(rows[k][enters]) > 0)
        leaves_basis, *others = sorted(able, key=basis.__getitem__)
        for k in others:
            best, row = rows[leaves_basis], rows[k]
            if sign_of(row[-1] * best[enters] - best[-1] * row[enters]) < 0:
                leaves_basis = k
        basis[leaves_basis], pivot = enters, rows[leaves_basis]
        rows = [row if row is pivot else _eliminated(row, pivot, enters) for row in rows]
    raise UndecidedError


def _eliminated(row: Vector, pivot: Vector, column: int) -> Vector:
    own, other = pivot[column], row[column]
    if other is ZERO:
        return row
    if own.is_Rational:
        own, other = ONE, other / own
    return [expanded(own * a - other * b) for a, b in zip(row, pivot, strict=True)]
