"""A derivative, one rule at a time.

Line k applies `calculus.rule` down to depth k and leaves the rest as derivatives still to take.
So the last line is built by the same calls as the gradient that is compiled, and is the same tree.
"""

from collections.abc import Iterator
from typing import NamedTuple

from sympy import Expr

from ..symbolic.calculus import Derivatives, rule
from ..symbolic.functions import REAL_POWERS
from ..symbolic.printing import as_divisor
from ..symbolic.rewrites import exponent_of
from ..symbolic.structure import has_sum, is_linear
from ..symbolic.tree import ONE, ZERO, Call, Plus, Power, Sum, Times, is_call, leaves, size
from .document import Inline, Text, joined
from .marks import Slope

_MOST_LINES = 10
_LONGEST = 300  # nodes on a line, beyond which the steps are no help
_CHAIN = "chain rule"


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
        if line == last:
            return
    yield Rewriting(last, ["and so on, by the same rules"])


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
        if isinstance(expr, Times | Plus) and not varying[1:]:
            # Constant factors and terms are not worth a line of their own.
            return rule(expr, lambda arg: self(arg, depth))
        if isinstance(expr, Times) and any(as_divisor(arg) is not None for arg in varying):
            self._note(depth, "quotient rule")

            def opened(arg: Expr) -> Expr:
                below = as_divisor(arg) is not None and self._varies(arg)
                return rule(arg, lambda a: self(a, depth - 1)) if below else self(arg, depth - 1)

            return rule(expr, opened)
        self._name_rule(expr, varying, depth)
        return rule(expr, lambda arg: self(arg, depth - 1))

    def _name_rule(self, expr: Expr, varying: list[Expr], depth: int) -> None:
        if isinstance(expr, Plus | Sum):
            return self._note(depth, "sum rule")
        if isinstance(expr, Times):
            return self._note(depth, "product rule")
        if is_call(expr, "where"):
            return self._note(depth, "each case in turn")
        inner = [arg for arg in varying if arg != self._variable]
        if isinstance(expr, Power) and exponent_of(expr) is None:
            kinds = {(True, False): "power", (False, True): "exponential"}
            kind = kinds.get((self._varies(expr.args[0]), self._varies(expr.args[1])))
            self._note(depth, f"{kind or 'general power'} rule")
        elif is_call(expr, *REAL_POWERS):
            self._note(depth, "power rule")
        elif not inner:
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
