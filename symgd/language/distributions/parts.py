"""The three kinds of component: a named distribution, a typed density and a single value.

An end of a range is a formula, or None if it is open. A range holds its upper end only.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property

import sympy as sp
from sympy import Expr

from ...predictors.incomplete import log_tails
from ...predictors.integrals import integral, summit
from ...symbolic.algebra import add, divide, multiply, negative, power, subtract
from ...symbolic.distributions import FAMILIES, Condition, Family
from ...symbolic.distributions.table import Closed, Incomplete
from ...symbolic.printing import brief
from ...symbolic.tree import ONE, ZERO, Call, difference, exact, is_call, substitute, walk
from .edges import bases_of, centred, positive_range
from .forms import (
    LOG_HALF,
    NEVER,
    all_of,
    as_integrand,
    either,
    exp,
    filled,
    is_steep,
    log_complement,
    log_of_typed,
    sign_of_typed,
    template,
    unless_negative,
    where,
)

type End = Expr | None
_DUMMY = sp.Symbol("`value")


def _narrowed(ends: tuple[End, End], others: tuple[End, End]) -> tuple[End, End]:
    """What two ranges share."""
    low, high = (
        b if a is None else a if b is None else where(Call(relation, a, b), a, b)
        for relation, a, b in zip((">=", "<="), ends, others, strict=True)
    )
    return low, high


class Part(ABC):
    @property
    def is_confined(self) -> bool:
        """Whether its formula needs the condition on its values, to be read rightly."""
        return False

    @abstractmethod
    def log_density(self, x: Expr) -> Expr:
        """Before it is truncated."""

    def textbook(self, x: Expr) -> Expr:
        return self.log_density(x)

    def takes(self, x: Expr) -> Expr | None:
        """The condition on the values that it can take."""
        return None

    def range_in_words(self) -> str:
        return "any number"

    @abstractmethod
    def log_mass(self, low: End, high: End) -> Expr: ...

    def moments(self, low: End, high: End) -> tuple[Expr, Expr]:
        """Its mean and variance, once it is truncated."""
        mean = self.expected(_DUMMY, low, high)
        return mean, self.expected(power(subtract(_DUMMY, mean), 2), low, high)

    def expected(self, factor: Expr, low: End, high: End) -> Expr:
        """The mean of a formula in its value."""
        weighted = multiply(factor, exp(self.log_density(_DUMMY)))
        total = integral(weighted, _DUMMY, *self.within(low, high))
        return divide(total, exp(self.log_mass(low, high)))

    def within(self, low: End, high: End) -> tuple[End, End]:
        return low, high


@dataclass(frozen=True)
class Point(Part):
    place: Expr

    @property
    def is_confined(self) -> bool:
        return True

    def log_density(self, x: Expr) -> Expr:
        return ZERO

    def takes(self, x: Expr) -> Expr:
        return Call("=", x, self.place)

    def range_in_words(self) -> str:
        return brief(self.place)

    def log_mass(self, low: End, high: End) -> Expr:
        inside = ZERO if high is None else where(Call("<=", self.place, high), ZERO, NEVER)
        return inside if low is None else where(Call("<", low, self.place), inside, NEVER)

    def moments(self, low: End, high: End) -> tuple[Expr, Expr]:
        return self.place, ZERO


@dataclass(frozen=True)
class Typed(Part):
    density: Expr
    observed: Expr

    def at(self, x: Expr) -> Expr:
        return substitute(self.density, {self.observed: x})

    def log_density(self, x: Expr) -> Expr:
        return log_of_typed(self.at(x))

    def log_mass(self, low: End, high: End) -> Expr:
        """Undefined if the density is negative at an end, or at any node of the quadrature."""
        if low is high is None and (moved := centred(self.density, self.observed)) != self.density:
            return Typed(moved, self.observed).log_mass(low, high)
        mass, shift = self._scaled_integral(ONE, low, high)
        for end in (end for end in (low, high) if end is not None):
            if (sign := sign_of_typed(self.at(end))) is not ONE:
                mass = unless_negative(self._confined(end, sign), mass)
        return add(Call("log", mass), shift)

    def _scaled_integral(self, factor: Expr, low: End, high: End) -> tuple[Expr, Expr]:
        """Of its product with a factor, and the logarithm of what that has been divided by."""
        inside, ends = self.at(_DUMMY), self.within(low, high)
        shift = summit(log_of_typed(inside), _DUMMY, *ends) if is_steep(inside) else ZERO
        checked = unless_negative(sign_of_typed(inside), as_integrand(inside, shift))
        return integral(self._confined(_DUMMY, multiply(factor, checked)), _DUMMY, *ends), shift

    @cached_property
    def bases(self) -> list[Expr]:
        """It is 0 unless all of them are positive."""
        return bases_of(self.density, self.observed)

    def takes(self, x: Expr) -> Expr | None:
        bases = (substitute(base, {self.observed: x}) for base in self.bases)
        return all_of([Call("past seam", base, ZERO) for base in bases])

    def _confined(self, x: Expr, value: Expr) -> Expr:
        for base in self.bases:
            value = either(substitute(base, {self.observed: x}), ZERO, value, ZERO)
        return value

    def within(self, low: End, high: End) -> tuple[End, End]:
        """As a limit, the edge of (x - a)^k can move though the density is steep there."""
        for base in self.bases:
            low, high = _narrowed((low, high), positive_range(base, self.observed))
        return low, high

    def expected(self, factor: Expr, low: End, high: End) -> Expr:
        return divide(*(self._scaled_integral(each, low, high)[0] for each in (factor, ONE)))


@dataclass(frozen=True)
class Named(Part):
    name: str
    args: tuple[Expr, ...]

    @property
    def family(self) -> Family:
        return FAMILIES[self.name]

    @property
    def is_confined(self) -> bool:
        return self.family.ends[0] in self.family.arguments

    def _filled(self, text: str, x: Expr = ZERO) -> Expr:
        return filled(text, x=x, **dict(zip(self.family.arguments, self.args, strict=True)))

    def _guarded(self, text: str, x: Expr = ZERO) -> Expr:
        """Undefined where an argument is out of its range, as its logarithm is already."""
        family, values = self.family, {}
        nodes = walk([template(text, frozenset(["x", *family.arguments]))])
        for (name, kind), arg in zip(family.arguments.items(), self.args, strict=True):
            values[name] = arg
            if kind == "positive" and Call("log", sp.Symbol(name)) not in nodes:
                values[name] = unless_negative(arg, arg)
        return filled(text, x=x, **values)

    @cached_property
    def ends(self) -> tuple[End, End]:
        low, high = (end and self._filled(end) for end in self.family.ends)
        return low, high

    def log_density(self, x: Expr) -> Expr:
        return self._guarded(self.family.accurate or self.family.log_density, x)

    def textbook(self, x: Expr) -> Expr:
        return self._filled(self.family.log_density, x)

    def takes(self, x: Expr) -> Expr | None:
        (low, high), relation = self.ends, "<" if self.family.open else "<="
        pairs = [pair for pair in [(low, x), (x, high)] if None not in pair]
        return all_of([Call(relation, *pair) for pair in pairs])

    def range_in_words(self) -> str:
        low, high = (None if end is None else brief(end) for end in self.ends)
        if high is None:
            return f"{'above' if self.family.open else 'at least'} {low}"
        return f"{'strictly ' * self.family.open}between {low} and {high}"

    def gaps(self, x: Expr) -> list[Expr]:
        """How far x is inside each end that is a formula."""
        low, high = self.ends
        pairs = [(low, subtract(x, low or ZERO)), (high, subtract(high or ZERO, x))]
        return [gap for end, gap in pairs if end is not None and exact(end) is None]

    def conditions(self) -> list[Condition]:
        found = []
        for (name, kind), arg in zip(self.family.arguments.items(), self.args, strict=True):
            if kind != "real":
                holds, wanted = _RANGES[kind]
                found.append(
                    Condition(arg, filled(holds, u=arg), f"{wanted}, as the {name} of {self.name}")
                )
        return found

    def _log_tails(self, x: Expr) -> tuple[Expr, Expr | None]:
        """Of P(X > x), and of P(X <= x) unless that follows from the first to all its digits."""
        tails = self.family.tails
        if isinstance(tails, Closed):
            return self._guarded(tails.above, x), tails.below and self._guarded(tails.below, x)
        if isinstance(tails, Incomplete):
            shapes = [self._guarded(shape, x) for shape in tails.shapes]
            below, above = log_tails(shapes, self._guarded(tails.at, x))
            return (below, above) if tails.complement else (above, below)
        z = self._guarded(tails.standard, x)
        outer = add(filled(tails.outside, x=either(z, ZERO, z, negative(z))), LOG_HALF)
        inner = Call("log1p", negative(Call("exp", outer)))
        return either(z, ZERO, outer, inner), either(z, ZERO, inner, outer)

    def _clipped(self, x: Expr, before: Expr, inside: Expr, after: Expr) -> Expr:
        low, high = self.ends
        if high is not None:
            inside = where(Call(">=", x, high), after, inside)
        if low is not None:
            inside = where(Call("<" if self.family.counts else "<=", x, low), before, inside)
        return inside

    def _above(self, x: End) -> Expr:
        return ZERO if x is None else self._clipped(x, ZERO, self._log_tails(x)[0], NEVER)

    def _below(self, x: Expr) -> Expr:
        above, below = self._log_tails(x)
        return self._clipped(x, NEVER, below or log_complement(above), ZERO)

    def log_mass(self, low: End, high: End) -> Expr:
        from_low = self._above(low)
        if high is None or self._above(high) is NEVER:
            return from_low
        if low is None or from_low is ZERO or from_low is NEVER:
            return from_low if from_low is NEVER else self._below(high)
        upper = add(from_low, log_complement(subtract(self._above(high), from_low)))
        if self._log_tails(low)[1] is None:
            return upper
        to_high = self._below(high)
        if to_high is NEVER:
            return NEVER
        lower = add(to_high, log_complement(subtract(self._below(low), to_high)))
        return either(from_low, LOG_HALF, lower, upper)

    def cut(self, low: End, high: End) -> tuple[End, End]:
        """The ends, each open if it cuts nothing off."""
        is_low, is_high = self._above(low) is not ZERO, self._above(high) is not NEVER
        return low if is_low else None, high if is_high else None

    def short_chance(self, low: End, high: End) -> Expr | None:
        """If it has a closed form."""
        tails = self.family.tails
        if low is None and high is None:
            return ONE
        if not isinstance(tails, Closed):
            return None

        def above(x: Expr) -> Expr:
            logarithm = self._filled(tails.above, x)
            if is_call(logarithm, "normal tail"):
                return filled("erfc(z/sqrt(2))/2", z=logarithm.args[0])
            return exp(logarithm)

        first = ONE if low is None else above(low)
        return first if high is None else difference(first, above(high))

    def within(self, low: End, high: End) -> tuple[End, End]:
        return _narrowed((low, high), self.ends)

    def moments(self, low: End, high: End) -> tuple[Expr, Expr]:
        mean, variance = self._filled(self.family.mean), self._filled(self.family.variance)
        mass = self.log_mass(low, high)
        if mass is ZERO:
            return mean, variance
        if not self.family.counts:
            return super().moments(low, high)
        # Each of these has k*p(k) = (a*(k - 1) + c)*p(k - 1), whose sums leave only the ends.
        first, second = ZERO, ZERO
        for sign, end in [(ONE, low), (-ONE, high)]:
            if end is not None:
                k = add(end, ONE)
                chance = where(self.takes(k), exp(subtract(self.log_density(k), mass)), ZERO)
                first = add(first, multiply(sign, k, chance))
                second = add(second, multiply(sign, k, k, chance))
        ratio = divide(variance, mean)
        shift = multiply(ratio, first)
        spread = multiply(ratio, add(second, negative(first), negative(multiply(mean, first))))
        spread = add(variance, spread, multiply(shift, subtract(ratio, shift)))
        return add(mean, shift), spread


_RANGES = {
    "positive": ("u > 0", "above 0"),
    "probability": ("0 <= u <= 1", "between 0 and 1"),
    "count": ("floor(u) >= abs(u)", "a whole number of at least 0"),
}
