"""Origins that floating point cannot subtract, as in `t - 1700000000000000000`.

Such a column is counted from its origin while it is still whole numbers.
"""

from collections.abc import Iterable

import sympy as sp
from sympy import Expr

from ..symbolic.specification import Specification
from ..symbolic.tree import Plus, exact, rewrite, walk

type Origins = tuple[tuple[str, int], ...]


def _subtracted(node: Expr) -> tuple[Expr, int] | None:
    """The name and the origin, if the node is their difference."""
    if not (isinstance(node, Plus) and len(node.args) == 2 and node.args[0].is_Symbol):
        return None
    origin = -(exact(node.args[1]) or 0)
    is_origin = origin.denominator == 1 and not -(2**53) <= origin <= 2**53
    return (node.args[0], int(origin)) if is_origin else None


def origins_in(lines: Iterable[Expr]) -> Origins:
    """For each name that stands only in its difference from one large number."""
    uses: dict[Expr, set[int | None]] = {}
    for node in walk(lines):
        pair = _subtracted(node)
        for symbol in (arg for arg in node.args if arg.is_Symbol):
            uses.setdefault(symbol, set()).add(pair and pair[1])
    return tuple((s.name, n) for s, (n, *others) in uses.items() if n and not others)


def counted_from(written: Specification, origins: Origins) -> Specification:
    """With each of these names in place of its difference."""
    pairs = {(sp.Symbol(name), origin) for name, origin in origins}

    def change(node: Expr) -> Expr:
        return node.args[0] if _subtracted(node) in pairs else node

    return written.rewritten(lambda expr: rewrite(expr, change)) if pairs else written
