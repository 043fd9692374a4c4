"""Formulas as text. Other notations are subclasses that override a method per kind of node."""

import re
from collections.abc import Collection
from enum import IntEnum
from itertools import groupby
from typing import NamedTuple

import sympy as sp
from sympy import Expr

from .functions import REAL_POWERS, is_comparison
from .predictor import Predicted
from .tree import (
    DRAWN,
    MINUS_ONE,
    ONE,
    UNIT,
    Applied,
    At,
    Bound,
    Call,
    For,
    Implicit,
    Indexed,
    Integral,
    Numeral,
    Plus,
    Power,
    Range,
    RowProduct,
    Slope,
    Sum,
    Times,
    exact,
    family_of,
    is_call,
    walk,
)

# These count as letters or digits in Unicode, but are exponents, numbers and constants here.
SUPERSCRIPTS, VULGAR_FRACTIONS = "⁰¹²³⁴-⁹ⁱⁿᵃᵇᶜᵈᵏᵐᵗˣʸᶻ", "¼-¾⅐-⅞"
NAME = rf"(?!\d)[^\Wπℯᵀ{SUPERSCRIPTS}{VULGAR_FRACTIONS}]+"


class Binding(IntEnum):
    """How tightly a piece of text holds together, which decides where brackets are needed."""

    RELATION = 0
    SUM = 1
    PRODUCT = 2
    POWER = 3
    ATOM = 4


class Piece(NamedTuple):
    text: str
    binding: Binding = Binding.ATOM


def without_sign(expr: Expr) -> Expr | None:
    """What follows the minus sign, if the expression is written with one in front."""
    first, *rest = expr.args if isinstance(expr, Times) else [expr]
    if not (first.is_Rational and first.p < 0):
        return None
    factors = rest if first is MINUS_ONE and rest else [-first, *rest]
    return Times(*factors) if factors[1:] else factors[0]


def as_divisor(expr: Expr) -> Expr | None:
    """`x^2` for `x^-2`; None unless the exponent is a negative number."""
    if not isinstance(expr, Power) or (exact(expr.args[1]) or 0) >= 0:
        return None
    exponent = without_sign(expr.args[1])
    return expr.args[0] if exponent is ONE else Power(expr.args[0], exponent)


class Printer:
    """Prints the formula language, so that symgd can read the text again."""

    def __init__(self, quoted: Collection[str] = ()) -> None:
        self._quoted = {"pi", "e", "for", "forall", *quoted}  # they would be read as something else
        self._printed: dict[Expr, Piece] = {}

    def __call__(self, expr: Expr) -> str:
        for node in walk([expr], self._printed.__contains__):  # leaves first, to spare the stack
            self.piece(node)
        return self.piece(expr).text

    def piece(self, expr: Expr) -> Piece:
        if expr not in self._printed:
            self._printed[expr] = self.dispatch(expr)
        return self._printed[expr]

    def at_least(self, expr: Expr, binding: Binding) -> str:
        piece = self.piece(expr)
        return piece.text if piece.binding >= binding else self.bracket(piece.text)

    def dispatch(self, expr: Expr) -> Piece:
        if (rest := without_sign(expr)) is not None:
            return Piece(self.minus + self.at_least(rest, Binding.PRODUCT), Binding.SUM)
        if isinstance(expr, Times) or as_divisor(expr) is not None:
            return self.product(_factors(expr))
        match expr:
            case Plus():
                return self.sum(expr.args)
            case Power():
                return self.power(*expr.args)
            case Call() if is_comparison(expr):
                return self.comparison(expr)
            case Call(name=name) if name in REAL_POWERS:
                return self.real_power(expr)
            case Call(name="modulus"):
                return self.call("abs", expr.args)
            case Call(name="over squares"):
                return self.over_squares(expr)
            case Call(name=name) if name.startswith(DRAWN):
                return self.distribution(name.removeprefix(DRAWN), expr.args)
            case Applied(name=name):
                return self.applied(name, expr.args)
            case Call(name=name):
                return self.call(name, expr.args)
            case Predicted():
                return self.predicted(expr)
            case Slope(name=sign):
                of = expr.args[0]
                shown = of.predictor.written(of.args) if isinstance(of, Predicted) else of
                return self.slope(sign, shown, expr.args[1:])
            case At():
                return self.at(*expr.args)
            case RowProduct():
                return self.call("dot", expr.args)
            case Indexed():
                return self.entry(expr.args[0], expr.args[1:])
            case For():
                return self.family(*family_of(expr))
            case Sum():
                return self.total(*expr.args)
            case Implicit():
                return self.piece(expr.args[1])
            case Integral():
                return self.integral(*expr.args)
            case sp.Symbol(name=name) | Bound(name=name):
                return self.symbol(name)
            case Numeral(name=text):
                return self.number(text)
            case sp.Rational():
                return self.number(str(expr.p)) if expr.q == 1 else self.product(_factors(expr))
        if expr.is_infinite:
            return Piece(self.minus * (expr is not sp.oo) + self.infinity)
        return self.constant(expr)

    minus, infinity = "-", "inf"

    def bracket(self, text: str) -> str:
        return f"({text})"

    def symbol(self, name: str) -> Piece:
        plain = re.fullmatch(NAME, name) and name not in self._quoted
        return Piece(name if plain else f"`{name}`")

    def number(self, text: str) -> Piece:
        return Piece(text)

    def constant(self, expr: Expr) -> Piece:
        return Piece({sp.pi: "pi", UNIT: "1j"}.get(expr, "exp(1)"))

    def sum(self, terms: tuple[Expr, ...]) -> Piece:
        text = [self.at_least(terms[0], Binding.SUM)]
        for term in terms[1:]:
            rest = without_sign(term)
            text.append("+" if rest is None else self.minus)
            text.append(self.at_least(term if rest is None else rest, Binding.PRODUCT))
        return Piece(" ".join(text), Binding.SUM)

    def product(self, factors: list[tuple[Expr, bool]]) -> Piece:
        """Each factor comes with whether it divides."""
        text = ""
        for divides, run in groupby(factors, key=lambda factor: factor[1]):
            parts = [self.at_least(factor, Binding.POWER) for factor, _ in run]
            joined = "*".join(parts)
            if divides:
                below = self.bracket(joined) if parts[1:] else joined
                text = f"{text or self.number('1').text}/{below}"
            else:
                text += f"*{joined}" if text else joined
        return Piece(text, Binding.PRODUCT)

    def power(self, base: Expr, exponent: Expr) -> Piece:
        raised = "e" if base is sp.E else self.at_least(base, Binding.ATOM)
        return Piece(f"{raised}^{self.at_least(exponent, Binding.ATOM)}", Binding.POWER)

    def real_power(self, call: Call) -> Piece:
        return self.power(*call.args)

    def over_squares(self, call: Call) -> Piece:
        squares = Plus(*(Power(arg, sp.Integer(2)) for arg in call.args))
        return self.piece(Times(call.args[0], Power(squares, MINUS_ONE)))

    def predicted(self, node: Predicted) -> Piece:
        return self.piece(node.predictor.written(node.args))

    def slope(self, sign: str, expr: Expr, variables: tuple[Expr, ...]) -> Piece:
        """d2x/dt2. It is read as one factor, but would not seem one under a power."""
        order = f"{'^' * (sign != 'd')}{len(variables)}" if variables[1:] else ""
        below = [sign + self(variable) for variable in dict.fromkeys(variables)]
        by = self.bracket(" ".join(below)) if below[1:] else below[0] + order
        return Piece(f"{sign}{order}{self.at_least(expr, Binding.ATOM)}/{by}", Binding.POWER)

    def at(self, state: Expr, time: Expr) -> Piece:
        text, binding = self.piece(state)
        return Piece(text.rstrip() + self.bracket(self(time)), max(binding, Binding.POWER))

    def applied(self, name: str, args: tuple[Expr, ...]) -> Piece:
        listed = ", ".join(self.piece(arg).text for arg in args)
        return Piece(self.symbol(name).text.rstrip() + self.bracket(listed))

    def call(self, name: str, args: tuple[Expr, ...]) -> Piece:
        return Piece(f"{name}({', '.join(self.piece(arg).text for arg in args)})")

    def distribution(self, name: str, args: tuple[Expr, ...]) -> Piece:
        """With no name, it is all that follows the ~."""
        if not name:
            return self.piece(args[0])
        return Piece(self.operator(name) + self.bracket(", ".join(map(self, args))))

    def operator(self, name: str) -> str:
        return name

    def comparison(self, call: Call) -> Piece:
        links = chain(call)
        text = [self.piece(links[0].args[0]).text]
        for before, link in zip([links[0], *links], links, strict=False):
            if link is not before and link.args[0] != before.args[1]:  # the next line of a model
                text[-1:] = [text[-1] + ";", self.piece(link.args[0]).text]
            text += [self.relation(sign_of(link)), self.piece(link.args[1]).text]
        return Piece(" ".join(text), Binding.RELATION)

    def relation(self, name: str) -> str:
        return name

    def entry(self, array: Expr, indices: tuple[Expr, ...]) -> Piece:
        return Piece(f"{self.piece(array).text}[{', '.join(map(self, indices))}]")

    def family(self, member: Expr, ranges: tuple[Range, ...]) -> Piece:
        return Piece(" ".join([self(member), *self.clause(ranges)]), Binding.RELATION)

    def clause(self, ranges: tuple[Range, ...]) -> list[str]:
        """`for i = 1..n, j = 1..m`, in the pieces between which a line may break."""
        texts = [self.range(*limits) for limits in ranges]
        texts[0] = f"{self.for_word} {texts[0]}"
        return [*(text + self.comma for text in texts[:-1]), texts[-1]]

    for_word, comma = "for", ","

    def range(self, index: Expr, first: Expr, last: Expr) -> str:
        return f"{self(index)} = {self(first)}..{self(last)}"

    def total(self, term: Expr, index: Expr, first: Expr, last: Expr) -> Piece:
        return Piece(f"sum({self(term)}, {self.range(index, first, last)})")

    def integral(self, term: Expr, variable: Expr, low: Expr, high: Expr) -> Piece:
        return Piece(f"integral({self(term)}, {self.range(variable, low, high)})")


def sign_of(link: Expr) -> str:
    return DRAWN if is_call(link.args[1], DRAWN) else link.name


def chain(condition: Call) -> list[Call]:
    """The comparisons that make up `0 < x < 1`."""
    if condition.name != "and":
        return [condition]
    return [link for part in condition.args for link in chain(part)]


def _factors(expr: Expr) -> list[tuple[Expr, bool]]:
    first, *rest = expr.args if isinstance(expr, Times) else [expr]
    below = []
    if first.is_Rational and first.q > 1:
        first, below = sp.Integer(first.p), [(sp.Integer(first.q), True)]
        if first is ONE and rest:
            first, *rest = rest
    divisors = [(factor, as_divisor(factor)) for factor in (first, *rest)]
    factors = [(f, False) if divisor is None else (divisor, True) for f, divisor in divisors]
    place = next((k for k, (_, divides) in enumerate(factors) if divides), len(factors))
    return factors[:place] + below + factors[place:]


def to_text(expr: Expr) -> str:
    return Printer()(expr)


def brief(expr: Expr, width: int = 60) -> str:
    """Text short enough for a message."""
    text = to_text(expr)
    return text if len(text) <= width else text[: width - 3] + "..."
