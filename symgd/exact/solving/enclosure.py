"""Intervals that surely hold an expression's value, and numbers that are known only by one."""

from collections.abc import Callable, Mapping
from functools import reduce
from operator import add, mul
from typing import Any

import mpmath
import sympy as sp
from mpmath.ctx_iv import MPIntervalContext
from sympy import Expr

from .budget import spend

type Interval = Any  # of mpmath
BITS = 320
_LARGE = 2**40  # an argument whose exponential or sine is not worked out

IV, _MP = MPIntervalContext(), mpmath.mp.clone()  # mpmath's own contexts belong to the user
IV.prec, _MP.prec = BITS, BITS + 60
LINE, POSITIVE = IV.mpf(["-inf", "inf"]), IV.mpf([0, "inf"])


class Root(sp.Dummy):
    """A real number with no short form: its interval, and any polynomial that it is a root of."""

    interval: Interval
    polynomial: sp.Poly | None
    place: int  # among the real roots of the polynomial, from the lowest

    @classmethod
    def within(cls, interval: Interval, polynomial: sp.Poly | None = None, place: int = 0) -> Root:
        root = cls("root", real=True)
        root.interval, root.polynomial, root.place = interval, polynomial, place
        return root


def names_in(expr: Expr) -> set[Expr]:
    """Its symbols that are no numbers."""
    return {symbol for symbol in expr.free_symbols if not isinstance(symbol, Root)}


def is_undefined(expr: Expr) -> bool:
    return expr.has(sp.zoo, sp.nan, sp.I, sp.oo, -sp.oo)


def between(low: Any, high: Any) -> Interval:
    """From the lower end of one interval or number to the upper end of another."""
    return IV.mpf([IV.mpf(low).a, IV.mpf(high).b])


def common(first: Interval, second: Interval) -> Interval | None:
    low, high = max(first.a, second.a), min(first.b, second.b)
    return between(low, high) if low <= high else None


def approximate(number: Expr, values: Mapping[Expr, Interval] | None = None) -> float:
    interval = enclosure(number, values)
    if 0 in interval and interval.delta < 1e-9:
        return 0.0
    return float(_MP.mpf(interval.mid)) if interval.delta < IV.inf else float("nan")


def enclosure(expr: Expr, ranges: Mapping[Expr, Interval] | None = None) -> Interval:
    """Of the values that it takes where it is real."""
    known = dict(ranges or {})

    def visit(node: Expr) -> Interval:
        if node not in known:
            spend(0.3)
            args = [visit(arg) for arg in node.args]
            known[node] = _enclosed(node, args)
            if node.is_Mul and known[node].delta == IV.inf:
                known[node] = _beside_zero(dict(zip(node.args, args, strict=True)), known[node])
        return known[node]

    return visit(expr)


def _enclosed(node: Expr, args: list[Interval]) -> Interval:
    match node:
        case Root():
            return node.interval
        case sp.Rational():
            return IV.mpf(node.p) / node.q
        case sp.Symbol():
            return POSITIVE if node.is_nonnegative else LINE
        case sp.Add() | sp.Mul():
            return reduce(add if node.is_Add else mul, args)
        case sp.Pow() if node.exp.is_Integer and abs(node.exp) < _LARGE:
            return args[0] ** int(node.exp)
        case sp.Pow() if node.exp.is_integer and args[0].a < 0:
            return LINE
        case sp.Pow():
            return _exp(args[1] * _log(args[0]))
    if node in _CONSTANTS:
        return IV.mpf(_CONSTANTS[node])
    if node.func in _FUNCTIONS:
        return _FUNCTIONS[node.func](*args)
    if node.args:
        from .numerical import enclosure_of_call

        return enclosure_of_call(node, args)
    return LINE


def _beside_zero(factors: dict[Expr, Interval], plain: Interval) -> Interval:
    """x log(x) tends to 0, which its factors apart do not show. It falls until x is 1/e."""
    for log in (factor for factor in factors if isinstance(factor, sp.log)):
        for power in factors:
            base, exponent = power.as_base_exp()
            if base == log.args[0] and exponent.is_Integer and exponent > 0 and -1 > factors[log].b:
                end = factors[log].b
                others = (span for factor, span in factors.items() if factor not in (log, power))
                return reduce(mul, others, between(_exp(int(exponent) * end) * end, 0))
    return plain


def _exp(u: Interval) -> Interval:
    low = IV.exp(min(u.a, _LARGE)) if u.a > -_LARGE else 0
    return between(low, IV.exp(max(u.b, -_LARGE)) if u.b < _LARGE else IV.inf)


def _log(u: Interval) -> Interval:
    return between(IV.log(u.a) if u.a > 0 else -IV.inf, IV.log(u.b)) if u.b > 0 else LINE


def _wave(function: Callable[[Interval], Interval]) -> Callable[[Interval], Interval]:
    return lambda u: function(u) if abs(u).b < _LARGE else IV.mpf([-1, 1])


def _monotone(function: Callable[..., Any], domain: Interval = LINE) -> Callable[..., Interval]:
    def enclose(u: Interval) -> Interval:
        if (inside := common(u, domain)) is None:
            return LINE
        far = [-_MP.inf, _MP.inf] if abs(inside).b > _LARGE else []
        ends = [inside.a, inside.b]
        if far:  # a far end stands for infinity, or for the nearest that can be worked out
            ends[0] = far[0] if ends[0] < -_LARGE else min(ends[0], _LARGE)
            ends[1] = far[1] if ends[1] > _LARGE else max(ends[1], -_LARGE)
        low, high = sorted(_MP.re(function(_MP.mpf(end))) for end in ends)
        return between(low, high) * (1 + IV.mpf([-1, 1]) * 2**-BITS)

    return enclose


_CONSTANTS = {sp.pi: IV.pi, sp.E: IV.e, sp.EulerGamma: IV.euler}
_SIN, _COS, _UNIT = _wave(IV.sin), _wave(IV.cos), IV.mpf([-1, 1])
_FUNCTIONS: dict[Any, Callable[..., Interval]] = {
    sp.exp: _exp,
    sp.log: _log,
    sp.Abs: abs,
    sp.sin: _SIN,
    sp.cos: _COS,
    sp.tan: lambda u: _SIN(u) / _COS(u),
    sp.cot: lambda u: _COS(u) / _SIN(u),
    sp.asin: _monotone(_MP.asin, _UNIT),
    sp.acos: _monotone(_MP.acos, _UNIT),
    sp.atan: _monotone(_MP.atan),
    sp.sinh: _monotone(_MP.sinh),
    sp.cosh: lambda u: _monotone(_MP.cosh)(abs(u)),
    sp.tanh: _monotone(_MP.tanh),
    sp.asinh: _monotone(_MP.asinh),
    sp.acosh: _monotone(_MP.acosh, IV.mpf([1, "inf"])),
    sp.atanh: _monotone(_MP.atanh, _UNIT),
    sp.erf: _monotone(_MP.erf),
}
