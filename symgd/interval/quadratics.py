"""The exact Hessian of a quadratic, since rounding can hide a negative eigenvalue."""

from collections.abc import Sequence
from fractions import Fraction

from sympy import Expr

from .gradient import gradient
from .recording import Recorder
from .tape import Tape, TooLong

_LONGEST = 5000  # operations


def is_semidefinite(quadratic: Expr, variables: Sequence[Expr]) -> bool | None:
    """None if it is too long, or its Hessian is not made of ratios."""
    tape = Tape(len(variables), _LONGEST)
    record = Recorder(tape, {name: tape.variable(k) for k, name in enumerate(variables)})
    try:
        hessian = [gradient(tape, slope) for slope in gradient(tape, record(quadratic))]
    except TooLong:
        return None
    if not all(entry.is_number for row in hessian for entry in row):
        return None
    rows = [[Fraction(entry.factor) for entry in row] for row in hessian]
    while rows:  # Gaussian elimination
        (pivot, *top), *rest = rows
        if pivot < 0 or (pivot == 0 and any(top)):
            return False
        rows = [
            [entry - first * above / (pivot or 1) for entry, above in zip(row, top, strict=True)]
            for first, *row in rest
        ]
    return True
