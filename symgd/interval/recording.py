"""Puts formulas on a tape, with their sums written out, and notes where they have a value."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from fractions import Fraction
from math import ceil, floor
from operator import eq, ge, gt, le, lt, mod

import sympy as sp
from sympy import Expr

from ..symbolic.functions import FUNCTIONS, is_comparison
from ..symbolic.predictor import Predicted
from ..symbolic.structure import factors_of
from ..symbolic.tree import Call, For, Indexed, Numeral, Plus, Power, Sum, Times
from .quotients import product_with_limits
from .tape import ONE, ZERO, Ratio, Tape, TooLong, Value

_COMPARISONS = {"<": lt, "<=": le, ">": gt, ">=": ge, "=": eq}
# Rounding would blur these at their jumps, where whole numbers such as indices put them.
_EXACT: dict[str, Callable[..., Ratio]] = {
    "floor": floor,
    "ceil": ceil,
    "mod": mod,
    "abs": abs,
    "max": max,
    "min": min,
    "sign": lambda u: (u > 0) - (u < 0),
    "step": lambda u: Fraction((u > 0) + (u >= 0), 2),
}
_ARGUMENTS = sp.symbols("`u:5")


def placeholders(count: int) -> tuple[Expr, ...]:
    return _ARGUMENTS[:count]


@dataclass
class Recorder:
    tape: Tape
    values: dict[Expr, Value]  # of the symbols, and of the parts that are recorded
    entry: Callable[[str, tuple[int, ...]], Value] | None = None  # of an array
    # Each of these is at least 0 wherever all that was recorded has a value.
    domain: dict[Value, None] = field(default_factory=dict)
    strict: bool = False  # whether, too, all has a value wherever each of those is above 0

    def within(self, values: Mapping[Expr, Value]) -> Recorder:
        """With more symbols. Whatever else is recorded may depend on them, so is forgotten."""
        symbols = {symbol: value for symbol, value in self.values.items() if symbol.is_Symbol}
        return Recorder(self.tape, symbols | dict(values), self.entry, self.domain, self.strict)

    def __call__(self, expr: Expr) -> Value:
        value = self.values.get(expr)
        if value is None:
            value = self.values[expr] = self._recorded(expr)
        return value

    def members(self, expr: Expr) -> Iterator[Value]:
        """Those of a family, or the one formula."""
        if isinstance(expr, For):
            for recorder in self._each(expr):
                yield from recorder.members(expr.args[0])
        else:
            yield self(expr)

    def _each(self, total: Sum) -> Iterator[Recorder]:
        first, last = map(self._whole, total.args[2:])
        self.tape.longest -= max(last - first, 0)  # terms take time, also if they leave no trace
        if self.tape.longest < len(self.tape.operations):
            raise TooLong
        return (self.within({total.args[1]: Value(k)}) for k in range(first, last + 1))

    def _whole(self, expr: Expr) -> int:
        value = self(expr)
        if not _is_whole(value):
            raise TooLong
        return int(value.factor)

    def _recorded(self, expr: Expr) -> Value:
        tape = self.tape
        match expr:
            case Plus():
                return tape.add([self(term) for term in expr.args])
            case Times():
                factors = factors_of(Times(*map(_elementary, factors_of(expr))))
                return product_with_limits(tape, [self(factor) for factor in factors])
            case Power():
                return self._power(*expr.args)
            case Call() if (formula := _elementary(expr)) is not expr:
                return self(formula)
            case Call(name="where"):
                return self._where(*expr.args)
            case Call() if is_comparison(expr):
                return self._comparison(expr.name, *expr.args)
            case Call():
                return self._call(expr.name, expr.args)
            case Numeral():
                return Value(Fraction(expr.name))
            case sp.Rational():
                return Value(expr.p if expr.q == 1 else Fraction(expr.p, expr.q))
            case Indexed() if self.entry:
                return self.entry(expr.args[0].name, tuple(map(self._whole, expr.args[1:])))
            case Sum():
                return tape.add([each(expr.args[0]) for each in self._each(expr)])
            case Predicted():  # it has no interval form
                raise TooLong
        return {sp.pi: tape.record("pi"), sp.E: tape.call("exp", ONE)}[expr]

    def _require(self, value: Value) -> None:
        if self.strict or not is_never_negative(self.tape, value):
            self.domain[value] = None

    def _call(self, name: str, args: tuple[Expr, ...]) -> Value:
        tape, function = self.tape, FUNCTIONS[name]
        values = [self(arg) for arg in args]
        if name in _EXACT and all(value.is_number for value in values):
            with suppress(ZeroDivisionError):
                return Value(_plain(_EXACT[name](*(value.factor for value in values))))
        if function.orders and function.interval.of_order and _is_whole(values[0]):
            return tape.record(name, (tape.node(values[1]),), int(values[0].factor))
        if function.arity is None:  # two at a time, as their partial derivatives are
            found = values[0]
            for value in values[1:]:
                found = tape.call(name, found, value)
            return found
        if function.interval.domain:
            self._require(self(function.interval.domain(*args)))
        return tape.call(name, *values)

    def _power(self, base: Expr, exponent: Expr) -> Value:
        tape, v = self.tape, self(exponent)
        if base is sp.E:
            return tape.call("exp", v)
        u = self(base)
        if v.is_number:
            if v.factor.denominator > 1:
                self._require(u)
            elif v.factor < 0 and self.strict:
                self._require(tape.call("abs", u))
            return tape.power(u, _plain(v.factor))
        if u == ZERO:  # as in a row of data. Its logarithm would leave every slope unbounded.
            self._require(v)
            return tape.call("<=", v, ZERO)
        if is_never_negative(tape, u):
            if self.strict:
                self._require(u)
            return tape.call("exp", tape.multiply(v, tape.call("log", u)))
        self._require(tape.call("power domain", u, v))
        size = tape.call("exp", tape.multiply(v, tape.call("log", tape.call("abs", u))))
        return tape.multiply(tape.call("power sign", u, v), size)

    def _apart(self, expr: Expr) -> tuple[Value, list[Value]]:
        """A part that need not have a value, and what is at least 0 where it has one."""
        recorder = self.within({})
        recorder.domain = {}
        return recorder(expr), list(recorder.domain)

    def _comparison(self, name: str, left: Expr, right: Expr) -> Value:
        """As in floating point, one with an undefined side is false."""
        tape = self.tape
        if name == "and":
            return self._both(self(left), self(right))
        (u, first), (v, second) = self._apart(left), self._apart(right)
        if u.is_number and v.is_number:
            found = Value(int(_COMPARISONS[name](u.factor, v.factor)))
        else:
            found = tape.call(name, u, v)
        for value in first + second:
            found = self._both(found, tape.call(">=", value, ZERO))
        return found

    def _both(self, u: Value, v: Value) -> Value:
        if u.is_number or v.is_number:
            return self.tape.multiply(u, v)
        return self.tape.call("min", u, v)

    def _where(self, condition: Expr, yes: Expr, no: Expr) -> Value:
        tape, chosen = self.tape, self(condition)
        if chosen.is_number:
            return self(yes if chosen.factor else no)
        (u, first), (v, second) = self._apart(yes), self._apart(no)
        for value in first:
            self._require(tape.call("where", chosen, value, ONE))
        for value in second:
            self._require(tape.call("where", chosen, ONE, value))
        return tape.call("where", chosen, u, v)


def _elementary(expr: Expr) -> Expr:
    formula = FUNCTIONS[expr.name].interval.formula if isinstance(expr, Call) else None
    return formula(*expr.args) if formula else expr


def _is_whole(value: Value) -> bool:
    return value.is_number and value.factor.denominator == 1


def _plain(ratio: Ratio) -> Ratio:
    return ratio.numerator if ratio.denominator == 1 else ratio


def is_never_negative(tape: Tape, value: Value) -> bool:
    name, args, detail = tape.operations[value.node]
    if value.factor < 0:
        return False
    if name == "linear":
        return all(is_never_negative(tape, Value(*term)) for term in zip(detail, args, strict=True))
    if name == "power":
        return detail.denominator > 1 or detail % 2 == 0
    return name in ("unit", "pi", "exp", "abs")
