"""Complex formulas, and their real and imaginary parts as real formulas.

Every variable is real, so a formula is complex only by holding the unit. Each operation is a few
real ones on the parts of its arguments, which the graph shares. Branches are the principal ones.
"""

from collections.abc import Callable, Collection
from functools import reduce
from typing import NamedTuple

import sympy as sp
from sympy import Expr

from ..errors import InputError
from .algebra import add, multiply, negative, subtract
from .functions import PARTS, REAL_POWERS, is_comparison
from .printing import brief
from .tree import (
    DRAWN,
    HALF,
    MINUS_ONE,
    ONE,
    TWO,
    UNIT,
    ZERO,
    At,
    Call,
    Plus,
    Power,
    Slope,
    Sum,
    Times,
    exact,
    fold,
    is_call,
    negated,
    substitute,
    walk,
)

_TO_REAL = ("re", "im", "arg", "abs", "modulus")
_MULTIPLIED = 64  # the highest whole power that is taken by repeated squaring


class Parts(NamedTuple):
    re: Expr
    im: Expr = ZERO


def column_parts(name: str) -> tuple[str, str]:
    """The two real columns that hold a complex one."""
    return f"re({name})", f"im({name})"


def holds_complex(*roots: Expr, columns: Collection[str] = ()) -> bool:
    """Whether there is anything in these for `lowered` to do."""
    return any(_is_source(node, columns) or is_call(node, *PARTS) for node in walk(roots))


def is_complex(expr: Expr, columns: Collection[str] = ()) -> bool:
    return _kinds(expr, columns)[expr]


def refuse_complex(expr: Expr, role: str, shown: Expr, columns: Collection[str] = ()) -> None:
    if is_complex(expr, columns):
        raise InputError(
            f"{role} has to be real, and {brief(shown)} is complex. "
            "Take abs(...), re(...), im(...) or arg(...) of it."
        )


def parts_of(expr: Expr, columns: Collection[str] = ()) -> Parts:
    return _Lowering(expr, columns).parts[expr]


def lowered(expr: Expr, columns: Collection[str] = ()) -> Expr:
    """With the complex values inside re, im, arg and abs worked out as real formulas."""
    return _Lowering(expr, columns).lowered[expr] if holds_complex(expr, columns=columns) else expr


def differentiable(expr: Expr, columns: Collection[str] = ()) -> Expr:
    """As it is written, in the operations whose derivatives hold for complex values."""
    kinds = _kinds(expr, columns)

    def visit(node: Expr, args: list[Expr]) -> Expr:
        if is_call(node, "abs", *REAL_POWERS) and kinds[node.args[0]]:
            return Call("modulus", *args) if node.name == "abs" else Power(*args)
        return node.func(*args) if args else node

    return fold([expr], visit)[expr]


def restored(expr: Expr, typed: Expr, columns: Collection[str] = ()) -> Expr:
    """With what was lowered in `typed` as it stands there, and `differentiable`."""
    known: dict[Expr, Expr] = {}
    lowering = _Lowering(typed, columns)
    for node, real in lowering.lowered.items():
        if real is not node and real.args and not lowering.is_complex[node]:
            known |= {real: node, negated(real): negated(node)}
    for name in columns:
        modulus = Call("abs", sp.Symbol(name))  # as in a sigma
        known[lowered(modulus, columns)] = modulus
        pairs = zip(column_parts(name), ("re", "im"), strict=True)
        known |= {sp.Symbol(held): Call(part, sp.Symbol(name)) for held, part in pairs}
    return differentiable(substitute(expr, known), columns)


def _is_source(node: Expr, columns: Collection[str]) -> bool:
    return node is UNIT or (node.is_Symbol and node.name in columns)


def _kinds(expr: Expr, columns: Collection[str]) -> dict[Expr, bool]:
    def visit(node: Expr, args: list[bool]) -> bool:
        if is_comparison(node) or is_call(node, *_TO_REAL):
            return False
        return any(args) or _is_source(node, columns)

    return fold([expr], visit)


class _Lowering:
    def __init__(self, expr: Expr, columns: Collection[str]) -> None:
        self.is_complex = _kinds(expr, columns)
        self.parts: dict[Expr, Parts] = {}
        self.lowered: dict[Expr, Expr] = {}  # a complex node stays, over lowered arguments
        for node, is_complex_value in self.is_complex.items():
            args = [self.lowered[arg] for arg in node.args]
            plain = node.func(*args) if args else node
            if is_complex_value:
                self.parts[node], self.lowered[node] = self._complex(node), plain
            else:
                self.lowered[node] = self._real(node, plain)
                self.parts[node] = Parts(self.lowered[node])

    def _real(self, node: Expr, plain: Expr) -> Expr:
        if is_comparison(node) and any(self.is_complex[arg] for arg in node.args):
            if any(isinstance(part, Slope | At) for part in walk(node.args[:1])):
                raise InputError(
                    f"A state is real, and {brief(node)} is complex. "
                    "Give the real and the imaginary part an equation each."
                )
            raise InputError(
                f"{brief(node)} compares complex values. "
                "Compare abs(...), re(...), im(...) or arg(...) of them."
            )
        if isinstance(node, Power) and is_call(node.args[0], "abs", "modulus"):
            inside, exponent = node.args[0].args[0], node.args[1]
            if self.is_complex[inside] and exponent.is_Integer and exponent.p % 2 == 0:
                return multiply(Power(_squared_modulus(self.parts[inside]), exponent / 2))
        if not is_call(node, *PARTS, "abs"):
            return plain
        z = self.parts[node.args[0]]
        match node.name:
            case "re" | "conj":
                return z.re
            case "im":
                return z.im
            case "arg":
                return Call("atan2", z.im, z.re)
        return self._modulus(node.args[0])

    def _modulus(self, node: Expr) -> Expr:
        """Factor by factor, so that a phase drops out and a gain stays in front."""
        if not self.is_complex[node]:
            return Call("abs", self.lowered[node])
        if node is UNIT:
            return ONE
        if isinstance(node, Times):
            return multiply(*map(self._modulus, node.args))
        if isinstance(node, Power) and not self.is_complex[node.args[1]]:
            return multiply(Power(self._modulus(node.args[0]), self.lowered[node.args[1]]))
        if is_call(node, "exp"):
            return _of("exp", self.parts[node.args[0]].re)
        return Call("sqrt", _squared_modulus(self.parts[node]))

    def _complex(self, node: Expr) -> Parts:
        given = [self.parts[arg] for arg in node.args]
        if not given:
            return (
                Parts(ZERO, ONE)
                if node is UNIT
                else Parts(*map(sp.Symbol, column_parts(node.name)))
            )
        if isinstance(node, Plus):
            return _sum(*given)
        if isinstance(node, Times):
            real = [z.re for z in given if z.im is ZERO]
            return _scaled(reduce(_product, [z for z in given if z.im is not ZERO], _ONE), *real)
        if isinstance(node, Power) or is_call(node, *REAL_POWERS):
            return self._power(node, *given)
        if isinstance(node, Sum) and not any(self.is_complex[end] for end in node.args[1:]):
            limits = [z.re for z in given[1:]]
            return Parts(*(part if part is ZERO else node.func(part, *limits) for part in given[0]))
        if is_call(node, "where"):
            condition, yes, no = given
            cases = zip(yes, no, strict=True)
            return Parts(*(a if a == b else Call("where", condition.re, a, b) for a, b in cases))
        if is_call(node, *_FORMS):
            return _FORMS[node.name](*given)
        if isinstance(node, Call) and node.name.startswith(DRAWN):
            raise InputError(
                f"A distribution takes real values, and one in {brief(node)} is complex. Write the "
                "line with =, which gives both parts normal errors, or a line for each part."
            )
        if isinstance(node, Call):
            raise InputError(
                f"{node.name} has no complex form, and {brief(node)} gives it a complex value. "
                "Give it re(...), im(...) or abs(...) of that. Powers, exp, log, sqrt and the "
                "trigonometric and hyperbolic functions take complex values."
            )
        raise InputError(
            f"An index or a limit is real, and one of {brief(node)} is complex. "
            "1j is the imaginary unit; for an index j, write j."
        )

    def _power(self, node: Expr, base: Parts, exponent: Parts) -> Parts:
        count = exact(multiply(exponent.re)) if exponent.im is ZERO else None
        if count is None or count.denominator != 1 or abs(int(count)) > _MULTIPLIED:
            return _power(base, exponent)
        if count < 0 and is_call(inner := node.args[0], *_RECIPROCALS):  # which cannot overflow
            base, count = _FORMS[_RECIPROCALS[inner.name]](self.parts[inner.args[0]]), -count
        return _whole_power(_reciprocal(base) if count < 0 else base, abs(int(count)))


_ONE = Parts(ONE)
_AT_ZERO = {"exp": ONE, "cos": ONE, "cosh": ONE, "sech": ONE}


def _of(name: str, u: Expr) -> Expr:
    """An odd function, or one that is 1 at zero."""
    return _AT_ZERO.get(name, ZERO) if u is ZERO else Call(name, u)


def _square(u: Expr) -> Expr:
    return multiply(u, u)


def _squared_modulus(z: Parts) -> Expr:
    return add(*map(_square, z))


def _sum(*terms: Parts) -> Parts:
    """Each term stays whole, so that a difference such as f - f0 keeps its digits."""
    kept = ([part for part in parts if part is not ZERO] for parts in zip(*terms, strict=True))
    return Parts(*(Plus(*some) if some[1:] else some[0] if some else ZERO for some in kept))


def _scaled(z: Parts, *factors: Expr) -> Parts:
    return Parts(*(multiply(*factors, part) for part in z))


def _negative(z: Parts) -> Parts:
    return _scaled(z, MINUS_ONE)


def _conjugate(z: Parts) -> Parts:
    return Parts(z.re, negative(z.im))


def _product(z: Parts, w: Parts) -> Parts:
    return _sum(_scaled(w, z.re), _scaled(_turned(w), z.im))


def _turned(z: Parts) -> Parts:
    """Times the unit."""
    return Parts(negative(z.im), z.re)


def _turned_back(z: Parts) -> Parts:
    return Parts(z.im, negative(z.re))


def _reciprocal(z: Parts) -> Parts:
    if ZERO in z:
        return _conjugate(Parts(*(u if u is ZERO else multiply(Power(u, MINUS_ONE)) for u in z)))
    return Parts(Call("over squares", z.re, z.im), negative(Call("over squares", z.im, z.re)))


def _whole_power(z: Parts, count: int) -> Parts:
    if count < 2:
        return z if count else _ONE
    half = _whole_power(z, count // 2)
    squared = Parts(subtract(*map(_square, half)), multiply(TWO, *half))
    return _product(squared, z) if count % 2 else squared


def _polar(modulus: Expr, angle: Expr) -> Parts:
    return Parts(multiply(modulus, _of("cos", angle)), multiply(modulus, _of("sin", angle)))


def _power(z: Parts, exponent: Parts) -> Parts:
    if z == Parts(sp.E):
        return _exp(exponent)
    if exponent.im is not ZERO:
        return _exp(_product(exponent, _log(z)))
    modulus = Power(_squared_modulus(z), multiply(HALF, exponent.re))
    return _polar(modulus, multiply(exponent.re, Call("atan2", z.im, z.re)))


def _sqrt(z: Parts) -> Parts:
    return _power(z, Parts(HALF))


def _exp(z: Parts) -> Parts:
    return _polar(_of("exp", z.re), z.im)


def _expm1(z: Parts) -> Parts:
    versine = multiply(TWO, _square(_of("sin", multiply(HALF, z.im))))
    return Parts(subtract(multiply(_of("expm1", z.re), _of("cos", z.im)), versine), _exp(z).im)


def _log(z: Parts) -> Parts:
    return Parts(multiply(HALF, Call("log", _squared_modulus(z))), Call("atan2", z.im, z.re))


def _log1p(z: Parts) -> Parts:
    excess = add(multiply(TWO, z.re), _squared_modulus(z))
    return Parts(multiply(HALF, Call("log1p", excess)), Call("atan2", z.im, add(ONE, z.re)))


def _sinh(z: Parts) -> Parts:
    a, b = z
    return Parts(multiply(_of("sinh", a), _of("cos", b)), multiply(_of("cosh", a), _of("sin", b)))


def _cosh(z: Parts) -> Parts:
    a, b = z
    return Parts(multiply(_of("cosh", a), _of("cos", b)), multiply(_of("sinh", a), _of("sin", b)))


def _hyperbolic_ratio(name: str) -> Callable[[Parts], Parts]:
    """tanh, coth, sech or csch, with the fraction reduced by cosh² of the real part."""

    def form(z: Parts) -> Parts:
        tanh, sech = _of("tanh", z.re), _of("sech", z.re)
        cos, sin = _of("cos", z.im), _of("sin", z.im)
        crossed = multiply(_square(sech), sin, cos)
        above, beside = {
            "tanh": (Parts(tanh, crossed), cos),
            "coth": (Parts(tanh, negative(crossed)), sin),
            "sech": (_scaled(Parts(cos, multiply(MINUS_ONE, tanh, sin)), sech), cos),
            "csch": (_scaled(Parts(multiply(tanh, cos), negative(sin)), sech), sin),
        }[name]
        return _scaled(
            above, Power(_squared_modulus(Parts(tanh, multiply(sech, beside))), MINUS_ONE)
        )

    return form


def _roots_beside_one(z: Parts) -> tuple[Parts, Parts]:
    """Kahan's forms of the inverse functions (1987) are in these, and lose no digits."""
    return _sqrt(_sum(_ONE, _negative(z))), _sqrt(_sum(_ONE, z))


def _asin(z: Parts) -> Parts:
    less, more = _roots_beside_one(z)
    height = _of("asinh", _product(_conjugate(less), more).im)
    return Parts(Call("atan2", z.re, _product(less, more).re), height)


def _acos(z: Parts) -> Parts:
    less, more = _roots_beside_one(z)
    return Parts(multiply(TWO, Call("atan2", less.re, more.re)), negative(_asin(z).im))


def _acosh(z: Parts) -> Parts:
    less, more = _sqrt(_sum(z, Parts(MINUS_ONE))), _sqrt(_sum(z, _ONE))
    length = _of("asinh", _product(_conjugate(less), more).re)
    return Parts(length, multiply(TWO, Call("atan2", less.im, more.re)))


def _atanh(z: Parts) -> Parts:
    return _scaled(_sum(_log1p(z), _negative(_log1p(_negative(z)))), HALF)


def _chained(*steps: Callable[[Parts], Parts]) -> Callable[[Parts], Parts]:
    return lambda z: reduce(lambda value, step: step(value), steps, z)


def _logarithm(base: int) -> Callable[[Parts], Parts]:
    return lambda z: _scaled(_log(z), Power(Call("log", sp.Integer(base)), MINUS_ONE))


_RECIPROCALS = {
    name + h: other + h
    for name, other in [("sin", "csc"), ("cos", "sec"), ("tan", "cot")]
    for h in ("", "h")
}
_FORMS: dict[str, Callable[[Parts], Parts]] = {
    "conj": _conjugate,
    "exp": _exp,
    "expm1": _expm1,
    "log": _log,
    "log1p": _log1p,
    "log10": _logarithm(10),
    "log2": _logarithm(2),
    "sqrt": _sqrt,
    "sinh": _sinh,
    "cosh": _cosh,
    **{name: _hyperbolic_ratio(name) for name in ("tanh", "coth", "sech", "csch")},
    "sin": _chained(_turned, _sinh, _turned_back),
    "cos": _chained(_turned, _cosh),
    "tan": _chained(_turned, _hyperbolic_ratio("tanh"), _turned_back),
    "cot": _chained(_turned, _hyperbolic_ratio("coth"), _turned),
    "sec": _chained(_turned, _hyperbolic_ratio("sech")),
    "csc": _chained(_turned, _hyperbolic_ratio("csch"), _turned),
    "sinc": lambda z: _product(_FORMS["sin"](z), _reciprocal(z)),
    "asin": _asin,
    "acos": _acos,
    "atan": _chained(_turned, _atanh, _turned_back),
    "asinh": _chained(_turned, _asin, _turned_back),
    "acosh": _acosh,
    "atanh": _atanh,
}
_FORMS |= {f"a{b}": _chained(_reciprocal, _FORMS[f"a{a}"]) for a, b in _RECIPROCALS.items()}
