"""Whether the formula has the very same value at two points that are known only by intervals."""

from collections.abc import Iterator
from itertools import islice, product

import sympy as sp
from sympy import Expr

from ..solving.enclosure import Root, approximate, enclosure
from ..solving.factors import expanded, substituted

_MOST_TRIED = 16
_DENOMINATOR = 1000  # of the shift, in units of 1 or of π


def is_tie(first: Expr, second: Expr) -> bool:
    """For two values whose intervals meet.

    Roots of polynomials are known to some 90 digits, which is taken as enough. Others are known
    only to the digits of a float, so a mirror or a shift must turn one value into the other.
    """
    own, other = (
        sorted((r for r in value.atoms(Root) if r.polynomial is None), key=lambda r: r.dummy_index)
        for value in (first, second)
    )
    if not own and not other:
        return True
    for images in islice(product(*(list(_images(root, own)) for root in other)), _MOST_TRIED):
        moved = substituted(second, dict(zip(other, images, strict=True)))
        if _opened(moved) == _opened(first):
            return True
    return False


def _images(root: Root, others: list[Root]) -> Iterator[Expr]:
    """Each ±r + c that may be this root, where c is a plain fraction or one of π."""
    for other, side, unit in product(others, (1, -1), (sp.S.One, sp.pi)):
        shift = (root - side * other) / unit
        plain = sp.Rational(approximate(shift)).limit_denominator(_DENOMINATOR)
        if 0 in enclosure(shift - plain) and (plain or unit == 1):
            yield side * other + plain * unit


def _opened(value: Expr) -> Expr:
    """Multiplied out, and within its functions too, so that sin(3 (r + 2π)) is sin(3 r)."""
    return expanded(value.func(*map(_opened, value.args))) if value.args else value
