"""Points, values and conditions, exactly where that is short and otherwise in decimals."""

import math
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import sympy as sp
from sympy import Expr

from ....errors import InputError
from ....exact.critical.finding import Answer, Spot
from ....exact.critical.kinds import Kind
from ....exact.critical.loci import Locus
from ....exact.recognition import digits_of
from ....exact.solving.enclosure import Root, names_in
from ....exact.solving.signs import Condition
from ....results.points import Naming, number
from ....symbolic.convert import from_sympy
from ....symbolic.tree import Call, Indexed, Plus, size, walk
from ...closed_forms import closed_form
from ...digits import numeral
from ...document import Inline, Line, Text, joined
from ...marks import DOTS, Mark, as_point
from ..subject import Subject

FIGURES = 7
SHORT = 22  # nodes of a formula that stands in a table or a sentence
_LONG = 36  # nodes of a number whose decimals say more
_DIGITS = 12  # of a whole number in a short form
MOST_ROWS = 60


@dataclass(frozen=True)
class Writer:
    subject: Subject
    answer: Answer

    @cached_property
    def variables(self) -> list[Expr]:
        return list(map(sp.Symbol, self.subject.problem.parameters))

    @cached_property
    def multipliers(self) -> list[Expr]:
        letter, count = self.subject.letter("λ", "ν", "κ"), len(self.answer.exercise.equalities)
        return [Indexed(letter, sp.Integer(k + 1)) if count > 1 else letter for k in range(count)]

    @property
    def noun(self) -> str:
        return "Lagrange point" if self.multipliers else "critical point"

    def naming(self, locus: Locus | None = None) -> Naming:
        return Naming(self.subject.problem, locus, FIGURES)

    def exact(self, expr: Expr, locus: Locus | None = None) -> Expr:
        """A number with no closed form is in decimals even here."""
        named = self.naming(locus)
        if locus and expr.is_Add and expr.has(*locus.integers):  # as in π/4 + 2πk
            parts = (written(named(part)) for part in expr.as_independent(*locus.integers) if part)
            return Plus(*(term for p in parts for term in (p.args if p.is_Add else [p])))
        return written(named(expr))

    def decimal(self, expr: Expr) -> Expr | None:
        value = math.nan if names_in(expr) else number(expr)
        return numeral(value, FIGURES) if math.isfinite(value) else None

    def brief(self, expr: Expr, locus: Locus | None = None) -> Expr | None:
        """None for a long formula in the constants."""
        exact = self.exact(expr, locus)
        is_short = size(exact) <= SHORT and DOTS not in walk([exact]) and digits_of(expr) < _DIGITS
        return exact if is_short else self.decimal(expr)

    def rounded(self, expr: Expr) -> Expr | None:
        """Its decimals, where they add something to its exact form."""
        return None if expr.is_Integer or expr.has(Root) else self.decimal(expr)

    def line(self, left: Expr, values: Sequence[Expr], locus: Locus, note: Text = ()) -> Line:
        exact = as_point([self.exact(value, locus) for value in values])
        links = [("≈" if any(value.has(Root) for value in values) else "=", exact)]
        if not any(map(names_in, values)) and not all(map(_is_plain, values)):
            rounded = as_point([numeral(number(value), FIGURES) for value in values])
            is_worth = size(exact) <= _LONG * len(values) and DOTS not in walk([exact])
            links = [*links * is_worth, ("≈", rounded)]
        return Line(left, links, note)

    def equals(self, left: Expr, value: Expr, locus: Locus) -> list[Inline]:
        """The same, to stand in a sentence."""
        text: list[Inline] = [left]
        for relation, right in self.line(left, [value], locus).links:
            text += [" ", Mark(relation), " ", right]
        return text

    def place(self, spot: Spot) -> Expr:
        """If it is too long, the name that it was given among the solutions."""
        locus, values = spot.locus, spot.locus.place.values()
        if locus.is_implicit:
            return relation(self.naming(locus).conditions()[0])
        parts = [self.brief(value, locus) for value in values]
        if None not in parts:
            return as_point(parts)
        if spot in self.answer.stationary.each:
            return self.label(spot)
        return as_point([self.exact(value, locus) for value in values])

    def label(self, spot: Spot) -> Expr:
        spots, letter = self.answer.stationary.each, self.subject.letter("P", "X", "Z")
        return Indexed(letter, sp.Integer(spots.index(spot) + 1)) if spots[1:] else letter

    def relations(self, spot: Spot) -> list[Expr]:
        """What must hold on a locus, apart from what its place and the assumptions say."""
        assumed = list(map(self.naming().relation, self.answer.assumptions))
        own = self.naming(spot.locus).conditions()[spot.locus.is_implicit :]
        return [relation(each) for each in own if each not in assumed]

    def provisos(self, spot: Spot) -> list[Inline]:
        return joined([each] for each in self.relations(spot))

    def located(self, spot: Spot) -> list[Inline]:
        """The place with its provisos, as it follows the word "at"."""
        provisos, x = self.provisos(spot), self.variables[0]
        opening: list[Inline] = [] if self.variables[1:] else [x, " ", Mark("="), " "]
        opening += ["the points of "] * spot.locus.is_implicit
        return [*opening, self.place(spot), *[" with ", *provisos] * bool(provisos)]

    def all_of(self, conditions: Iterable[Condition], locus: Locus | None = None) -> list[Inline]:
        named = self.naming(locus)
        return joined(([relation(named.relation(c))] for c in conditions), separator=" and ")

    def kind(self, spot: Spot, is_smooth: bool = True) -> str:
        if spot.test.cases:
            return "it depends"
        is_curve = len(self.variables) - len(self.multipliers) == 1
        if spot.test.kind is Kind.SADDLE and (is_curve or not is_smooth):
            return "inflection" if is_smooth else "neither"
        return spot.test.kind.value


def _is_plain(value: Expr) -> bool:
    return value.has(Root) or (value.is_Rational and digits_of(value) < _DIGITS)


def written(expr: Expr) -> Expr:
    """Dots if it has numbers that would be rounded, or functions that formulas do not have."""
    with suppress(InputError):
        return closed_form(expr) if digits_of(expr) < 40 else DOTS
    return DOTS


def relation(condition: sp.Basic) -> Expr:
    name = from_sympy(condition.func(*sp.symbols("a b"))).name
    return Call(name, *map(written, condition.args))
