"""Arithmetic on indices, and conditions on them. A margin is an expression that is at least 0."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from fractions import Fraction
from functools import lru_cache
from itertools import combinations

import sympy as sp
from sympy import Expr

from .algebra import add, multiply
from .tree import ONE, ZERO, Call, Indexed, Plus, Sum, Times, exact, rewrite, substitute, walk

type Affine = Mapping[Expr, Fraction]  # the factor of each part; that of ONE is the constant


@lru_cache(maxsize=4096)
def _affine(expr: Expr) -> Affine:
    if (value := exact(expr)) is not None:
        return {ONE: Fraction(value)} if value else {}
    if isinstance(expr, Plus):
        return _combined((1, term) for term in expr.args)
    if isinstance(expr, Times) and (value := exact(expr.args[0])) is not None:
        return _combined([(value, multiply(*expr.args[1:]))])
    return {expr: Fraction(1)}


def _combined(terms: Iterable[tuple[Fraction | int, Expr]]) -> Affine:
    total: dict[Expr, Fraction] = {}
    for weight, term in terms:
        for part, factor in _affine(term).items():
            total[part] = total.get(part, 0) + weight * factor
    return {part: factor for part, factor in total.items() if factor}


def combination(*terms: tuple[int, Expr]) -> Expr:
    """The sum of these multiples, as one writes an index: `n - k + 1`."""
    parts = sorted(
        _combined(terms).items(), key=lambda item: (item[0] is ONE, item[1] < 0, _name(item[0]))
    )
    if parts and parts[-1][0] is ONE and parts[0][1] < 0 < parts[-1][1]:
        parts.insert(0, parts.pop())
    return add(*(multiply(sp.Rational(factor), part) for part, factor in parts))


def _name(part: Expr) -> str:
    return part.name if part.is_Symbol else ""


def margin(low: Expr, high: Expr) -> Expr:
    """That of `low <= high`."""
    return combination((1, high), (-1, low))


def holds(expr: Expr, index: Expr) -> bool:
    return index in walk([expr])


def solved(expr: Expr, index: Expr) -> tuple[int, Expr] | None:
    """If `expr` is ±(index - root), that sign and the root."""
    sign = _affine(expr).get(index)
    if sign not in (1, -1):
        return None
    root = combination((1, index), (-int(sign), expr))
    return None if holds(root, index) else (int(sign), root)


def with_tidy_indices(expr: Expr) -> Expr:
    """Each index and limit in one form, so that x[1 + i] and x[i + 1] are the same entry."""

    def tidy(node: Expr) -> Expr:
        if not isinstance(node, Indexed | Sum):
            return node
        kept = 1 if isinstance(node, Indexed) else 2
        return node.func(*node.args[:kept], *(combination((1, arg)) for arg in node.args[kept:]))

    return rewrite(expr, tidy)


def with_index(expr: Expr, index: Expr, value: Expr) -> Expr:
    """The value in place of the index, so that i + 1 at i = k - 1 is k."""

    def flat(node: Expr) -> Expr:
        return add(*node.args) if isinstance(node, Plus) and value in node.args else node

    return with_tidy_indices(rewrite(substitute(expr, {index: value}), flat))


def follows(claim: Expr, known: Sequence[Expr], sizes: Mapping[Expr, float] | None = None) -> bool:
    """Whether a margin is at least the sum of up to two known ones. `sizes` are names' values."""
    for count in range(3):
        for used in combinations(known, count):
            rest = _value(_combined([(1, claim), *((-1, each) for each in used)]), sizes or {})
            if rest is not None and rest >= 0:
                return True
    return False


def value_at(expr: Expr, sizes: Mapping[Expr, float]) -> float | None:
    """None unless it is linear in these names."""
    return _value(_affine(expr), sizes)


def _value(parts: Affine, sizes: Mapping[Expr, float]) -> float | None:
    if any(part is not ONE and part not in sizes for part in parts):
        return None
    return sum(factor * sizes.get(part, 1.0) for part, factor in parts.items())


def essential(
    margins: Iterable[Expr], known: Sequence[Expr] = (), sizes: Mapping[Expr, float] | None = None
) -> tuple[Expr, ...]:
    """Without those that follow from the others, and from what is known."""
    kept = list(dict.fromkeys(margins))
    for claim in kept[::-1]:
        others = [other for other in kept if other != claim]
        if follows(claim, [*others, *known], sizes):
            kept = others
    return tuple(kept)


def comparisons(margins: Iterable[Expr], indices: Sequence[Expr]) -> Iterator[Expr]:
    """The margins as limits of these indices, such as `1 <= k <= n` or `k = 0`."""
    limits: dict[Expr, dict[int, list[Expr]]] = {index: {1: [], -1: []} for index in indices}
    for each in margins:
        for index in reversed(indices):
            if found := solved(each, index):
                limits[index][found[0]].append(found[1])
                break
        else:
            yield Call(">=", each, ZERO)
    for index, ends in limits.items():
        lows, highs = ends.values()
        for low, high in zip(lows, highs, strict=False):
            between = Call("and", Call("<=", low, index), Call("<=", index, high))
            yield Call("=", index, low) if low == high else between
        yield from (Call(">=", index, low) for low in lows[len(highs) :])
        yield from (Call("<=", index, high) for high in highs[len(lows) :])
