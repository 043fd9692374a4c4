"""From the right side of `~` to the formulas of one row: mixed, truncated and censored."""

import math
from dataclasses import replace
from functools import lru_cache

from sympy import Expr

from ...errors import InputError
from ...symbolic.algebra import add, divide, multiply, number, power, subtract
from ...symbolic.distributions import EVERYWHERE, Component, Condition, Distribution, Support
from ...symbolic.printing import brief
from ...symbolic.tree import ONE, ZERO, Call, exact, leaves, substitute
from .forms import NEVER, all_of, exp, filled, log_sum, unless_negative, where
from .mixtures import add_to_one, components_of, holds_distribution
from .parts import Named, Part, Point, Typed
from .textbook import Textbook

__all__ = ["holds_distribution", "read_distribution"]


@lru_cache(maxsize=128)
def read_distribution(
    observed: Expr,
    right: Expr,
    support: tuple[float | None, float | None] | None = None,
    censored: Expr | None = None,
) -> Distribution | None:
    """None if the right side is no distribution, and holds no column of the left side either."""
    if not holds_distribution(right):
        if leaves(observed).isdisjoint(leaves(right)):
            return None
        if not leaves(observed).isdisjoint(leaves(substitute(right, {observed: ONE}))):
            raise InputError(
                f"A density of {brief(observed)} has to be a formula in {brief(observed)}. "
                "Put the column alone on the left."
            )
    ends = zip(support or EVERYWHERE, EVERYWHERE, strict=True)
    low, high = (float(default if end is None else end) for end, default in ends)
    return _Mixture(observed, components_of(right, observed), (low, high)).scored(censored)


def _part(component: Component, observed: Expr) -> Part:
    if component.family:
        return Named(component.name, component.args)
    if component.name == "point":
        return Point(*component.args)
    return Typed(component.args[0], observed)


class _Mixture:
    def __init__(self, x: Expr, components: list[Component], support: Support) -> None:
        self.x, self.support, self.notes = x, support, list[str]()
        self.parts = [_part(component, x) for component in components]
        self.counts = self._has_counts(components)
        low, high = support
        if self.counts:  # a range does not hold its lower end
            low, high = -(-low // 1) - 1, high // 1
        self.low, self.high = (number(end) if math.isfinite(end) else None for end in (low, high))
        self.masses = [self._log_mass(part) for part in self.parts]
        self.components = self._with_shares(components)
        self.weights = [component.weight for component in self.components]

    def _has_counts(self, components: list[Component]) -> bool:
        kinds = {bool(c.family and c.family.counts) for c in components if c.name != "point"}
        if len(kinds) > 1:
            raise InputError(
                "A mixture cannot add probabilities of counts to densities. Keep to one kind, or "
                f"give a single value a weight, as in p*where({brief(self.x)} = 0, 1, 0)."
            )
        return False not in kinds

    def _log_mass(self, part: Part) -> Expr:
        low, high = self.support
        if isinstance(part, Point):
            place = exact(part.place)
            mass = ZERO if place is None or low <= place <= high else NEVER
        else:
            mass = part.log_mass(self.low, self.high)
        if mass is NEVER:
            name = part.name if isinstance(part, Named) else "A single value of the mixture"
            raise InputError(f"{name} has no chance between {low:g} and {high:g}. Widen support.")
        if isinstance(part, Typed):
            if None in (self.low, self.high) and not leaves(part.density) & leaves(self.x):
                raise InputError(
                    f"The flat density in the mixture needs the range of {brief(self.x)}. "
                    "Give both ends of support. A term that shifts a distribution belongs among "
                    "its arguments, as in normal(a + b*x, s)."
                )
            span = "all numbers" if self.support == EVERYWHERE else f"{low:g} to {high:g}"
            self.notes.append(f"{brief(part.density)} is a density, normalised over {span}.")
            for base in part.bases:
                if base is not self.x or low < 0:
                    self.notes.append(f"It is 0 where {brief(base)} is negative.")
        return mass

    def _with_shares(self, components: list[Component]) -> tuple[Component, ...]:
        components = [
            replace(c, name="typed", weight=exp(mass)) if c.name == "unscaled" else c
            for c, mass in zip(components, self.masses, strict=True)
        ]
        weights = [component.weight for component in components]
        if not weights[1:] and weights[0] is not ONE:
            raise InputError(
                f"A distribution has a total of 1, so it takes no factor {brief(weights[0])}. "
                "Leave that out."
            )
        if any((exact(weight) or 0) < 0 for weight in weights):
            raise InputError("A component of a mixture cannot be subtracted. Add it.")
        if add_to_one(weights):
            return tuple(components)
        self.notes.append(
            "The weights of the mixture do not add up to 1, so each is divided by their sum and "
            "only their ratios count. For shares of the rows, write them as f and 1 - f."
        )
        return tuple(replace(c, weight=divide(c.weight, add(*weights))) for c in components)

    def _takes(self, part: Part) -> Expr | None:
        """At a single value that has a chance of its own, no density counts."""
        points = [] if self.counts or isinstance(part, Point) else self.parts
        others = [Call("!=", self.x, point.place) for point in points if isinstance(point, Point)]
        own = part.takes(self.x)
        is_implied = isinstance(part, Named) and self._is_within(part)
        return all_of(others if own is None or is_implied else [own, *others])

    def _is_within(self, part: Named) -> bool:
        """Whether it takes every value that the data are checked to have."""
        low, high = (
            default if end is None else exact(end)
            for end, default in zip(part.ends, EVERYWHERE, strict=True)
        )
        if low is None or high is None:
            return False
        least, most = max(self.support[0], 0 if self.counts else -math.inf), self.support[1]
        if part.family.open:
            return low < least and (most < high or high == math.inf)
        return low <= least and most <= high

    def _mixed(self, logarithms: list[Expr], conditions: list[Expr | None]) -> Expr:
        truncated = list(map(subtract, logarithms, self.masses, strict=True))
        if not truncated[1:]:
            return truncated[0]
        weights = [unless_negative(weight, weight) for weight in self.weights]
        return log_sum(list(zip(weights, truncated, conditions, strict=True)))

    def _log_density(self) -> Expr:
        logarithms = [part.log_density(self.x) for part in self.parts]
        value = self._mixed(logarithms, [self._takes(part) for part in self.parts])
        for gap in self._gaps():
            value = unless_negative(gap, value)
        return value

    def _gaps(self) -> list[Expr]:
        first, *others = self.parts
        return first.gaps(self.x) if isinstance(first, Named) and not others else []

    def _conditions(self, censored: Expr | None) -> list[Condition]:
        x, found = self.x, []
        for relation, words, end in zip((">=", "<="), ("least", "most"), self.support, strict=True):
            if math.isfinite(end):
                wanted = f"at {words} {end:g}, where support ends"
                found.append(Condition(x, Call(relation, x, number(end)), wanted))
        named = [part for part in self.parts if isinstance(part, Named)]
        names = " and ".join(dict.fromkeys(part.name for part in named))
        if self.counts:
            whole = filled("floor(x) >= abs(x)", x=x)
            found.append(Condition(x, whole, f"a whole number of at least 0 for {names}"))
        found += [condition for part in named for condition in part.conditions()]
        ranges = [part.takes(x) for part in self.parts]
        if None not in ranges and not any(isinstance(part, Typed) for part in self.parts):
            inside = add(*(where(holds, ONE, ZERO) for holds in ranges))
            if censored is not None:  # it may be known only that a value is above the least
                ends = [part.ends[1] for part in named]
                beyond = [ONE if e is None else where(Call("<", x, e), ONE, ZERO) for e in ends]
                inside = Call("where", Call("=", censored, ZERO), inside, add(*beyond))
            wanted = " or ".join(dict.fromkeys(part.range_in_words() for part in self.parts))
            found.append(Condition(x, Call(">", inside, ZERO), f"{wanted} for {names}"))
        if censored is not None and self.high is not None:
            room = Call("where", Call("=", censored, ZERO), ONE, subtract(self.high, x))
            wanted = "below the end of support where it is censored"
            found.append(Condition(x, Call(">", room, ZERO), wanted))
        return found

    def _moments(self) -> tuple[Expr, Expr]:
        each = [part.moments(self.low, self.high) for part in self.parts]
        if not each[1:]:
            return each[0]
        pairs = list(zip(self.weights, each, strict=True))
        mean = add(*(multiply(weight, own) for weight, (own, _) in pairs))
        spreads = (multiply(w, add(v, power(subtract(own, mean), 2))) for w, (own, v) in pairs)
        return mean, add(*spreads)

    def _cdf(self) -> Expr:
        x = Call("floor", self.x) if self.counts else self.x
        shares = [
            exp(subtract(part.log_mass(None if isinstance(part, Point) else self.low, x), mass))
            for part, mass in zip(self.parts, self.masses, strict=True)
        ]
        cdf = add(*map(multiply, self.weights, shares, strict=True))
        if self.low is not None:
            cdf = where(Call("<", x, self.low), ZERO, cdf)
        return cdf if self.high is None else where(Call(">=", x, self.high), ONE, cdf)

    def scored(self, censored: Expr | None) -> Distribution:
        log_density = log_likelihood = self._log_density()
        if censored is not None:
            # The other rows share one limit, so that a typed density needs no integral for each.
            shared = where(Call("=", censored, ZERO), self.low or ZERO, self.x)
            later = [
                part.log_mass(shared if isinstance(part, Typed) else self.x, self.high)
                for part in self.parts
            ]
            survival = self._mixed(later, [None] * len(later))
            log_likelihood = Call("where", Call("=", censored, ZERO), log_density, survival)
        mean, variance = self._moments()
        textbook = Textbook(self.x, self.parts, self.low, self.high)
        components = (
            replace(c, log_density=where(self._takes(p), subtract(p.log_density(self.x), m), NEVER))
            for c, p, m in zip(self.components, self.parts, self.masses, strict=True)
        )
        return Distribution(
            observed=self.x,
            components=tuple(components),
            support=self.support,
            censored=censored,
            log_likelihood=log_likelihood,
            posed=textbook.cost(self.weights, censored),
            shorthands=tuple(textbook.shorthands.values()),
            log_density=log_density,
            cdf=self._cdf(),
            mean=mean,
            variance=variance,
            conditions=tuple(self._conditions(censored)),
            gaps=tuple(
                gap if censored is None else where(Call("=", censored, ZERO), gap, ONE)
                for gap in self._gaps()
            ),
            is_truncated=any(mass is not ZERO for mass in self.masses),
            counts=self.counts,
            notes=tuple(self.notes),
        )
