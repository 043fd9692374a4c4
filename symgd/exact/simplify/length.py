"""How long a formula is to read."""

from collections.abc import Collection
from functools import cached_property

from sympy import Expr

from ...symbolic.functions import REAL_POWERS
from ...symbolic.predictor import Predicted
from ...symbolic.printing import as_divisor
from ...symbolic.rewrites import exponent_of
from ...symbolic.tree import (
    MINUS_ONE,
    Applied,
    Indexed,
    Numeral,
    Plus,
    Power,
    Sum,
    Times,
    is_call,
    leaves,
    walk,
)

OPERATION = 100
# These decide between forms, but are no reason to leave the one that was derived.
_SIGN, _BRACKET = 10, 3
_DIGITS = 6  # of a number that is read at a glance


class Length:
    """Counts operations, much as `sympy.count_ops` does, and more for what a teacher marks."""

    def __init__(self, own: Collection[Expr]) -> None:
        self._own, self._known = own, dict[Expr, int]()

    @cached_property
    def has_decimals(self) -> bool:
        return any(isinstance(node, Numeral) for node in self._own)

    def __call__(self, node: Expr) -> int:
        if (length := self._known.get(node)) is None:
            # The user's own parts win a tie.
            bonus = isinstance(node, Plus) + (_SIGN + 1) * (exponent_of(node) is not None)
            extra = -bonus if node in self._own else self._blemishes(node)
            length = self._known[node] = self._measured(node) + extra
        return length

    def _blemishes(self, node: Expr) -> int:
        if isinstance(node, Numeral):
            digits = len(node.name.partition("e")[0].replace(".", "").strip("0"))
            return OPERATION * ((not self.has_decimals) + digits // _DIGITS)
        if is_call(node, *REAL_POWERS):  # it belongs below the line
            return OPERATION * 6 // 10 * _is_negative(node.args[1])
        if is_call(node, "sign"):
            return 2 * OPERATION
        if isinstance(node, Power) and is_call(node.args[0], "sqrt"):
            return 2 * OPERATION * (node.args[1] is not MINUS_ONE)
        if isinstance(node, Plus):  # fractions that have a common denominator at hand
            below = [base for term in node.args for base in _divisors(term)]
            is_reversed = node.args[-1] is MINUS_ONE and _holds_sigmoid(node.args[0])  # 1 - σ
            return OPERATION * (len({*below}) < len(below)) + (_SIGN - 4) * is_reversed
        if isinstance(node, Sum) and isinstance(term := node.args[0], Times):
            outside = [f for f in term.args if leaves(f) and node.args[1] not in walk([f])]
            return OPERATION * bool(outside)
        if not isinstance(node, Times):
            return 0
        brackets = [part for part in node.args if isinstance(part, Plus) and part not in self._own]
        is_negated = len(node.args) == 2 and node.args[0] is MINUS_ONE
        if len(node.args) == 2 and brackets and node.args[0].is_Integer and not is_negated:
            return OPERATION * 6 // 10  # to take out a number alone is hardly simpler
        is_stacked = _is_fraction(node) and any(_is_fraction(t) for b in brackets for t in b.args)
        return OPERATION * (is_stacked + (is_negated and bool(brackets)))

    def _measured(self, node: Expr) -> int:
        if node.is_Rational:
            extra = (node.q > 1) + len(str(abs(node.p) * node.q)) // _DIGITS
            return OPERATION * extra + _SIGN * (node.p < 0)
        if isinstance(node, Indexed | Applied | Predicted) or not node.args:
            return 0
        if isinstance(node, Sum):
            return OPERATION + self(node.args[0])
        if isinstance(node, Plus):
            signs = sum(_is_negative(term) for term in node.args[1:])
            return sum(map(self, node.args)) + OPERATION * (len(node.args) - 1) - _SIGN * signs
        if isinstance(node, Times) or as_divisor(node) is not None:
            return self._product(node.args if isinstance(node, Times) else (node,))
        return OPERATION + sum(map(self, node.args))

    def _product(self, factors: tuple[Expr, ...]) -> int:
        length, count, has_top = 0, 0, False
        for factor in factors:
            divisor = as_divisor(factor) if isinstance(factor, Power) else None
            length += self(factor if divisor is None else divisor)
            length += _BRACKET * isinstance(factor, Plus)
            is_one = factor is MINUS_ONE or (factor.is_Rational and abs(factor.p) == 1)
            count += not is_one
            has_top |= divisor is None and not is_one
        return length + OPERATION * (count - has_top)


def _holds_sigmoid(node: Expr) -> bool:
    return any(is_call(part, "sigmoid") for part in (node, *node.args))


def _divisors(node: Expr) -> set[Expr]:
    factors = node.args if isinstance(node, Times) else (node,)
    return {f.args[0] for f in factors if as_divisor(f) is not None and leaves(f)}


def _is_fraction(node: Expr) -> bool:
    factors = node.args if isinstance(node, Times) else (node,)
    return any(as_divisor(f) is not None or (f.is_Rational and f.q > 1) for f in factors)


def _is_negative(term: Expr) -> bool:
    first = term.args[0] if isinstance(term, Times) else term
    return bool(first.is_Rational and first.p < 0)
