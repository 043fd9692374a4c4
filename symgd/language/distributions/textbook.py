"""The negative log-likelihood of a row as a textbook poses it, with no care for rounding."""

from collections.abc import Sequence

import sympy as sp
from sympy import Expr

from ...predictors.integrals import integral
from ...symbolic.algebra import add, multiply, negative, subtract
from ...symbolic.distributions import Shorthand
from ...symbolic.printing import without_sign
from ...symbolic.structure import factors_of, tidied
from ...symbolic.tree import (
    HALF,
    MINUS_ONE,
    ONE,
    ZERO,
    Call,
    Plus,
    Power,
    Sum,
    Times,
    difference,
    exact,
    is_call,
    leaves,
    names,
    negated,
    rewrite,
)
from .forms import log, where
from .parts import End, Named, Part, Point, Typed

_WRITTEN_OUT = 3  # counts, up to which a chance is their sum term by term


def _opposite(expr: Expr) -> Expr:
    if isinstance(expr, Plus):
        return Plus(*map(_opposite, expr.args))
    rest = without_sign(expr)
    return negated(expr) if rest is None else rest


def _sum(*terms: Expr) -> Expr:
    parts = (part for term in terms for part in (term.args if isinstance(term, Plus) else [term]))
    kept = [part for part in parts if part is not ZERO]
    return Plus(*kept) if kept[1:] else kept[0] if kept else ZERO


def _terms(total: Expr) -> Expr:
    return _sum(*total.args) if ZERO in total.args else total


def _from_logarithm(logarithm: Expr) -> Expr:
    """A product, in which only what is no logarithm stays in the exponent."""
    factors, exponent = [], []
    for term in logarithm.args if isinstance(logarithm, Plus) else [logarithm]:
        parts = factors_of(term)
        logs = [part for part in parts if is_call(part, "log", "loggamma")]
        if len(logs) != 1:
            exponent.append(term)
            continue
        base = logs[0].args[0] if logs[0].name == "log" else Call("gamma", *logs[0].args)
        order = multiply(*(part for part in parts if part is not logs[0]))
        divides = without_sign(order) is not None
        order = negative(order) if divides else order
        raised = (
            base if order is ONE else Call("sqrt", base) if order is HALF else Power(base, order)
        )
        factors.append(Power(raised, MINUS_ONE) if divides else raised)
    factors.sort(key=lambda factor: isinstance(factor, Power) and factor.args[1] is MINUS_ONE)
    above = sum(not (isinstance(f, Power) and f.args[1] is MINUS_ONE) for f in factors)
    factors[above:above] = [Call("exp", _sum(*exponent))] if exponent else []
    return Times(*factors) if factors[1:] else factors[0] if factors else ONE


class Textbook:
    """`shorthands` collects the parts that deserve a name, each with the letter that it wishes."""

    def __init__(self, x: Expr, parts: Sequence[Part], low: End, high: End) -> None:
        self.x, self.parts, self.low, self.high = x, parts, low, high
        self.shorthands: dict[Expr, Shorthand] = {}

    def _named(self, expr: Expr, letter: str, k: int | None, logarithm: Expr | None = None) -> Expr:
        if expr.args and leaves(expr):
            ending = str(k + 1) if k is not None and self.parts[1:] else ""
            self.shorthands.setdefault(expr, Shorthand(expr, letter + ending, logarithm))
        return expr

    def _density(self, part: Part, x: Expr) -> Expr:
        if isinstance(part, Typed):
            return part.at(x)
        inside = ONE if isinstance(part, Point) else _from_logarithm(_tidy(part.textbook(x)))
        return where(part.takes(x), inside, ZERO) if part.is_confined else inside

    def _chance(self, part: Part, low: End, high: End) -> Expr:
        """Of a value above `low`, and at most `high`."""
        if isinstance(part, Point):
            return where(None if low is None else Call("<", low, part.place), ONE, ZERO)
        if isinstance(part, Named):
            low, high = part.cut(low, high)
            if (short := part.short_chance(low, high)) is not None:
                return short
            if part.family.counts:
                return self._counted(part, low, high)
            low, high = (
                part.ends[0] if low is None else low,
                part.ends[1] if high is None else high,
            )
        else:
            low, high = part.within(low, high)
        variable = self._unused("u", part)
        return integral(self._density(part, variable), variable, low, high)

    def _unused(self, letter: str, part: Part) -> sp.Symbol:
        taken = names(self.x, self._density(part, self.x))
        return sp.Symbol(next(name for k in range(99) if (name := letter + "_" * k) not in taken))

    def _counted(self, part: Named, low: End, high: End) -> Expr:
        def total(first: Expr, last: Expr) -> Expr:
            a, b = exact(first), exact(last)
            if a is not None and b is not None and b - a < _WRITTEN_OUT:
                counts = map(sp.Integer, range(int(a), int(b) + 1))
                return add(*(_from_logarithm(_tidy(part.textbook(count))) for count in counts))
            index = self._unused("k", part)
            return Sum(_from_logarithm(part.textbook(index)), index, first, last)

        if high is not None:
            return total(ZERO if low is None else add(low, ONE), high)
        return ONE if low is None else subtract(ONE, total(ZERO, low))

    def _mass(self, k: int) -> Expr:
        if isinstance(part := self.parts[k], Point):
            return ONE
        return self._named(self._chance(part, self.low, self.high), "Z", k)

    def _alone(self, is_censored: bool) -> Expr:
        part, mass = self.parts[0], self._mass(0)
        if is_censored:
            later = self._chance(part, self.x, self.high)
            logarithm = log(later if is_call(later, "exp") else self._named(later, "S", 0))
        else:
            logarithm = _tidy(part.textbook(self.x))
        return _sum(_opposite(logarithm), ZERO if mass is ONE else Call("log", mass))

    def _mixed(self, weights: Sequence[Expr], is_censored: bool) -> Expr:
        terms, letter = [], "S" if is_censored else "p"
        for k, (weight, part) in enumerate(zip(weights, self.parts, strict=True)):
            if is_censored:
                value = self._named(self._chance(part, self.x, self.high), letter, k)
            else:
                is_simpler = isinstance(part, Named) and not part.is_confined
                logarithm = part.textbook(self.x) if is_simpler else None
                value = self._named(self._density(part, self.x), letter, k, logarithm)
            mass = self._mass(k)
            factors = [weight, value, *([] if mass is ONE else [Power(mass, MINUS_ONE)])]
            terms.append(Times(*factors) if value is not ONE or factors[2:] else weight)
        return negated(Call("log", self._named(Plus(*terms), letter, None)))

    def _cost(self, weights: Sequence[Expr], is_censored: bool) -> Expr:
        return self._mixed(weights, is_censored) if self.parts[1:] else self._alone(is_censored)

    def cost(self, weights: Sequence[Expr], censored: Expr | None) -> Expr:
        seen = self._cost(weights, False)
        if censored is None:
            return seen
        return Plus(
            Times(difference(ONE, censored), seen), Times(censored, self._cost(weights, True))
        )


def _tidy(logarithm: Expr) -> Expr:
    """With the arithmetic of its numbers and signs done, and all else as it was written."""

    def done(node: Expr) -> Expr:
        if is_call(node, "loggamma") and exact(node.args[0]) in (1, 2):
            return ZERO
        if isinstance(node, Plus):
            return _terms(node) if leaves(node) else tidied(node)
        if isinstance(node, Times):
            factors = factors_of(node)
            if ZERO in factors or ONE in factors or factors.count(MINUS_ONE) > 1:
                return multiply(node)
            if MINUS_ONE in factors[1:] and len(node.args) == 2:
                return multiply(node)
        return node

    return rewrite(logarithm, done)
