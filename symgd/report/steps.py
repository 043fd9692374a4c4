"""A derivative, one rule at a time.

Line k applies `calculus.rule` down to depth k and leaves the rest as derivatives still to take.
So the lines are built by the same calls as the gradient that is compiled, and end in the same tree.
Only a quotient and a sigmoid are first written as a textbook has them.
"""

from collections.abc import Iterator
from typing import NamedTuple

from sympy import Expr

from ..symbolic.algebra import multiply, subtract
from ..symbolic.calculus import Derivatives, rule
from ..symbolic.functions import REAL_POWERS
from ..symbolic.predictor import Predicted
from ..symbolic.printing import as_divisor, without_sign
from ..symbolic.rewrites import exponent_of
from ..symbolic.structure import has_sum, is_linear
from ..symbolic.tree import (
    MINUS_ONE,
    ONE,
    TWO,
    ZERO,
    Call,
    Plus,
    Power,
    Slope,
    Sum,
    Times,
    fold,
    is_call,
    leaves,
    negated,
    size,
    walk,
)
from .document import Inline, Text, joined

_MOST_LINES = 10
_LONGEST = 300  # nodes on a line, beyond which the steps are no help
_CHAIN = "chain rule"
REARRANGED, SIMPLIFY = ["rearrange"], ["simplify"]


class Rewriting(NamedTuple):
    expr: Expr
    reason: Text


def steps(expr: Expr, variable: Expr, sign: str = "∂") -> Iterator[Rewriting]:
    """The derivative as it is posed, then each line after it with the rules that led there."""
    derivatives = Derivatives()
    last, line = derivatives(expr, variable), Slope(sign, expr, variable)
    yield Rewriting(line, ())
    for depth in range(1, _MOST_LINES + 1):
        expansion = _Expansion(variable, sign, derivatives)
        before, line = line, expansion(expr, depth)
        if size(line) > _LONGEST and line != last:
            break
        if line != before:
            yield Rewriting(line, expansion.reason())
        if not any(isinstance(node, Slope) for node in walk([line])):
            yield from [Rewriting(last, REARRANGED)] * (line != last)
            return
    yield Rewriting(last, ["and so on, by the same rules"])


def is_rearrangement(a: Expr, b: Expr) -> bool:
    """Whether they differ only in the order of terms or factors, which is worth no line."""

    def unordered(node: Expr, args: list[int]) -> int:
        is_free = isinstance(node, Plus | Times)
        key = (type(node), getattr(node, "name", ""), *(sorted(args) if is_free else args))
        return numbers.setdefault(key if args else node, len(numbers))

    numbers: dict[object, int] = {}
    done = fold([a, b], unordered)
    return done[a] == done[b]


class _Expansion:
    """One line of a derivation, and the rules that are new in it."""

    def __init__(self, variable: Expr, sign: str, derivatives: Derivatives) -> None:
        self._variable, self._sign, self._derivatives = variable, sign, derivatives
        self._rules: dict[str, list[Expr]] = {}  # each with the inner functions it was used on
        self._done: dict[tuple[Expr, int], Expr] = {}

    def __call__(self, expr: Expr, depth: int) -> Expr:
        if not self._varies(expr):
            return ZERO
        if expr == self._variable:
            return ONE
        if depth == 0:
            return Slope(self._sign, expr, self._variable)
        if (expr, depth) not in self._done:
            self._done[expr, depth] = self._expanded(expr, depth)
        return self._done[expr, depth]

    def _varies(self, expr: Expr) -> bool:
        return self._variable in leaves(expr)

    def _expanded(self, expr: Expr, depth: int) -> Expr:
        varying = [arg for arg in expr.args if self._varies(arg)]
        if is_linear(expr, [self._variable]) and not has_sum(expr):
            self._note(depth, "slope of a linear term")
            return self._derivatives(expr, self._variable)
        if (isinstance(expr, Times | Plus) or is_call(expr, "re", "im", "conj")) and not varying[
            1:
        ]:
            # Constant factors and terms are not worth a line of their own.
            return rule(expr, lambda arg: self(arg, depth))
        if isinstance(expr, Times) and any(as_divisor(arg) is not None for arg in varying):
            return self._quotient(expr, depth)
        self._name_rule(expr, varying, depth)
        if is_call(expr, "sigmoid"):
            return multiply(expr, subtract(ONE, expr), self(expr.args[0], depth - 1))
        return rule(expr, lambda arg: self(arg, depth - 1))

    def _quotient(self, expr: Expr, depth: int) -> Expr:
        """(u′ v - u v′)/v²."""
        self._note(depth, "quotient rule")
        divisors = [as_divisor(factor) for factor in expr.args]
        u = _product(
            *(f for f, divisor in zip(expr.args, divisors, strict=True) if divisor is None)
        )
        v = _product(*(divisor for divisor in divisors if divisor is not None))
        du, dv = self(u, depth - 1), self(v, depth - 1)
        is_posed = depth == 1  # until the derivatives are taken, the factors keep their places
        first, second = (
            (_product(du, v), _product(u, dv)) if is_posed else (multiply(du, v), multiply(u, dv))
        )
        rest = without_sign(second)
        top = [first] * (du is not ZERO) + [negated(second) if rest is None else rest]
        return Times(Plus(*top) if top[1:] else top[0], _inverse_square(v))

    def _name_rule(self, expr: Expr, varying: list[Expr], depth: int) -> None:
        if isinstance(expr, Plus | Sum):
            return self._note(depth, "sum rule")
        if isinstance(expr, Times):
            return self._note(depth, "product rule")
        if is_call(expr, "where"):
            return self._note(depth, "each case in turn")
        inner = [arg for arg in varying if arg != self._variable]
        if isinstance(expr, Predicted):
            self._note(depth, expr.predictor.rule)
        elif isinstance(expr, Power) and exponent_of(expr) is None:
            kinds = {(True, False): "power", (False, True): "exponential"}
            kind = kinds.get((self._varies(expr.args[0]), self._varies(expr.args[1])))
            self._note(depth, f"{kind or 'general power'} rule")
        elif is_call(expr, *REAL_POWERS):
            self._note(depth, "power rule")
        elif not inner and not is_call(expr, "modulus"):
            self._note(depth, f"derivative of {expr.name if isinstance(expr, Call) else 'exp'}")
        return self._note(depth, _CHAIN, *inner) if inner else None

    def _note(self, depth: int, name: str, *inner: Expr) -> None:
        if depth == 1:  # the rules above it were named on earlier lines
            self._rules.setdefault(name, []).extend(inner)

    def reason(self) -> Text:
        rules: list[list[Inline]] = [[name] for name in self._rules if name != _CHAIN]
        if _CHAIN in self._rules:
            inner = list(dict.fromkeys(self._rules[_CHAIN]))
            legible = sum(map(size, inner)) <= 16 and len(rules) < 2
            named = [" with inner ", *joined([u] for u in inner)] if legible else []
            rules.insert(min(len(rules), 2), [_CHAIN, *named])
        return joined(rules, most=3, separator="; ")


def _product(*factors: Expr) -> Expr:
    flat = [part for f in factors for part in (f.args if isinstance(f, Times) else [f])]
    flat = [part for part in flat if part is not ONE]
    if any(part is MINUS_ONE for part in flat[1:]):
        return multiply(*flat)
    return Times(*flat) if flat[1:] else flat[0] if flat else ONE


def _inverse_square(v: Expr) -> Expr:
    is_raised = isinstance(v, Power) and v.args[1].is_Integer
    return Power(v.args[0], -TWO * v.args[1]) if is_raised else Power(v, -TWO)
