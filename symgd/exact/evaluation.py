"""The exact value of a formula at an exact point, one guarded operation at a time."""

from collections.abc import Mapping
from math import prod

import sympy as sp
from sympy import Expr

from ..symbolic.functions import FUNCTIONS, is_comparison
from ..symbolic.predictor import Predicted
from ..symbolic.tree import Call, Indexed, Numeral, Plus, Power, Times, is_call
from .recognition import UndecidedError, digits_of, expanded, refuse_large_exponent, sign_of

_MOST_WORK = 2000  # operations, for all formulas at one point
_MOST_PARTS = 120  # of one value
_MOST_POWER = 200  # the numerator or denominator of an exponent, or the argument of gamma
_MOST_DIGITS = 400  # of a power
_MOST_ROOTED = 30  # digits of a number under a root, which SymPy tries to factor
_ELEMENTARY = ("exp", "log", "sin", "cos", "tan", "atan", "abs", "sign", "step", "floor", "ceil")


class UndefinedError(UndecidedError):
    """The formula has no real value there."""


class Values:
    """Raises `UndecidedError` for a value that is undefined, or too large to work out safely."""

    def __init__(self, point: Mapping[Expr, Expr]) -> None:
        self._known, self._work = dict(point), 0

    def __call__(self, node: Expr) -> Expr:
        if node not in self._known:
            self._work += 1
            if self._work > _MOST_WORK:
                raise UndecidedError
            self._known[node] = _checked(self._worked_out(node))
        return self._known[node]

    def compared(self, left: Expr, right: Expr) -> int:
        """The sign of `left - right`."""
        return sign_of(self(left) - self(right))

    def holds(self, condition: Expr) -> bool:
        if condition.name == "and":
            return all(map(self.holds, condition.args))
        return bool(FUNCTIONS[condition.name].sympy(self.compared(*condition.args), 0))

    def _worked_out(self, node: Expr) -> Expr:
        if isinstance(node, Numeral):
            return sp.Rational(node.name)
        if node.is_Symbol or isinstance(node, Indexed | Predicted) or is_comparison(node):
            raise UndecidedError
        if is_call(node, "where"):
            return self(node.args[1 if self.holds(node.args[0]) else 2])
        args = [self(arg) for arg in node.args]
        match node:
            case Plus():
                total = sp.Add(*args)
                return total if sign_of(total) else sp.S.Zero
            case Times():
                return prod(args)
            case Power():
                return _power(*args)
            case Call(name="sqrt"):
                return _power(args[0], sp.S.Half)
            case Call(name="cbrt"):
                return _odd_power(args[0], sp.Rational(1, 3))
            case Call(name="odd power"):
                return _odd_power(*args)
            case Call(name="even power"):
                return _power(sign_of(args[0]) * args[0], args[1])
            case Call(name=name):
                return _called(name, args)
        return node


def _power(base: Expr, exponent: Expr) -> Expr:
    sign = sign_of(base)
    if not sign or base is sp.S.One:
        return base ** sign_of(exponent)
    if sign < 0 and not exponent.is_Integer:
        raise UndefinedError
    if base is sp.E or not exponent.is_Rational:
        return _called("exp", [expanded(exponent * sp.log(base))])
    digits = digits_of(base)
    if max(abs(exponent.p), exponent.q) > _MOST_POWER or digits * abs(exponent.p) > _MOST_DIGITS:
        raise UndecidedError
    if exponent.q > 1 and (digits > _MOST_ROOTED or digits * exponent.q > _MOST_DIGITS):
        raise UndecidedError
    return base**exponent


def _odd_power(base: Expr, exponent: Expr) -> Expr:
    return sign_of(base) * _power(sign_of(base) * base, exponent)


def _called(name: str, args: list[Expr]) -> Expr:
    for arg in args:
        refuse_large_exponent(arg)
        if abs(complex(arg)) > (1e6 if name in _ELEMENTARY else _MOST_POWER) and name != "log":
            raise UndecidedError
    value = FUNCTIONS[name].sympy(*args).doit()
    if value.is_finite is not False and complex(value).imag:  # SymPy leaves asin(2) as it stands
        raise UndefinedError
    return value


def _checked(value: Expr) -> Expr:
    if value.has(sp.nan, sp.zoo, sp.oo, -sp.oo, sp.I):
        raise UndefinedError
    value = expanded(value)
    if value.args and sum(1 for _ in sp.preorder_traversal(value)) > _MOST_PARTS:
        raise UndecidedError
    return value
