"""Solutions as points, curves or periodic families, and what they have in common."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice, product

import sympy as sp
from sympy import Expr

from ..solving.budget import TooHardError
from ..solving.enclosure import IV, Root, approximate, enclosure, is_undefined, names_in
from ..solving.factors import Indeterminates, derivative, expanded, substituted, tidy
from ..solving.signs import NONZERO, NULL, POSITIVE, Condition, Region
from ..solving.systems import solutions_of
from .pieces import Piece

_LISTED = 300  # members of a family, up to which they are listed one by one
_SAMPLES = 40


@dataclass(frozen=True, eq=False)
class Locus:
    """A point or, if it holds variables or whole numbers, all points that those can give."""

    piece: Piece
    place: dict[Expr, Expr]  # of each variable
    multipliers: dict[Expr, Expr]  # of the equalities, where they are determined
    conditions: tuple[Condition, ...] = ()
    equation: Expr | None = None  # which is 0, among the variables that are free

    @cached_property
    def free(self) -> list[Expr]:
        return [x for x in self.place if any(value.has(x) for value in self.place.values())]

    @cached_property
    def integers(self) -> list[Expr]:
        exprs = [*self.place.values(), *[self.equation] * (self.equation is not None)]
        held = (symbol for expr in exprs for symbol in sp.ordered(names_in(expr)))
        return list(dict.fromkeys(symbol for symbol in held if symbol.is_integer))

    @property
    def is_point(self) -> bool:
        return not (self.free or self.integers)

    @property
    def is_solved(self) -> bool:
        """Whether it holds no unknown but its free variables, and so no multiplier."""
        exprs = [*self.place.values(), *(condition.expr for condition in self.conditions)]
        exprs += [self.equation] * (self.equation is not None)
        known = {*self.free, *self.integers}
        return not any(s.is_Dummy and s not in known for expr in exprs for s in names_in(expr))

    @property
    def is_implicit(self) -> bool:
        """Whether its equation alone describes it, as that of a ring does."""
        return self.equation is not None and len(self.free) == len(self.place)

    @property
    def dimension(self) -> int:
        return len(self.free) - (self.equation is not None)

    @cached_property
    def region(self) -> Region:
        return Region(self.conditions)

    @property
    def provisos(self) -> list[Condition]:
        """Its conditions, but for those that the user gave on the constants."""
        given = Region(self.piece.premises)
        own = [Condition(self.reduced(expr), signs) for expr, signs in self.conditions]
        own.sort(key=lambda condition: condition.allowed == NONZERO)  # the others may imply these
        return given.given(*own).conditions[len(given.conditions) :]

    def at(self, expr: Expr) -> Expr:
        """An expression in the variables and the multipliers, on this locus."""
        there = substituted(expr, self.place | self.multipliers)
        if is_undefined(there):
            raise TooHardError
        return self.reduced(there)

    def reduced(self, expr: Expr) -> Expr:
        """Modulo the equation."""
        if self.equation is None or not expr.has(*self.free):
            return expr
        expr = expr.func(*map(self.reduced, expr.args)) if expr.args else expr
        if not expr.is_Add:
            return expr
        ring = Indeterminates([expanded(expr), self.equation], self.free)
        rest = ring.expr(ring.polynomials[0].rem(ring.polynomials[1]))
        return rest if sp.count_ops(rest) <= sp.count_ops(expr) else expr

    def member(self, values: dict[Expr, Expr]) -> Locus | None:
        """With values for some of its symbols. None if they break its conditions."""
        region = Region(Condition(substituted(e, values), signs) for e, signs in self.conditions)
        if region.is_empty:
            return None
        if any(not names_in(condition.expr) for condition in region.conditions):
            raise TooHardError
        place, multipliers = (
            {key: tidy(substituted(value, values)) for key, value in each.items()}
            for each in (self.place, self.multipliers)
        )
        equation = self.equation and substituted(self.equation, values)
        return Locus(self.piece, place, multipliers, tuple(region.conditions), equation)

    def whole_range(self, k: Expr) -> tuple[int | None, int | None]:
        """The least and the greatest value that a whole number may have."""
        span = enclosure(k, self.region.ranges)
        ends: list[int | None] = []
        for end, inwards in ((span.a, 1), (span.b, -1)):
            if abs(end) == IV.inf:
                ends.append(None)
                continue
            near = (int(end) + inwards * step for step in range(-1, 3))
            ends.append(next((n for n in near if n in span and self._allows(k, n)), int(end)))
        return ends[0], ends[1]

    def _allows(self, k: Expr, n: int) -> bool:
        own = [c for c in self.conditions if names_in(c.expr) == {k}]
        return not Region(Condition(e.xreplace({k: sp.Integer(n)}), s) for e, s in own).is_empty


def listed(locus: Locus) -> list[Locus]:
    """A family of few members, one by one."""
    for k in locus.integers:
        low, high = locus.whole_range(k)
        if low is not None and high is not None and high - low < _LISTED:
            members = (locus.member({k: sp.Integer(n)}) for n in range(low, high + 1))
            return [each for member in members if member for each in listed(member)]
    return [locus]


def is_endless(locus: Locus) -> bool:
    """Whether its conditions are shown to hold for all large values of a whole number."""
    for k, side in product(locus.integers, (1, -1)):
        with suppress(TooHardError):
            far = Region([Condition(side * k - 10**9, POSITIVE)])
            if all(far.signs(e) <= signs for e, signs in locus.conditions if e.has(k)):
                return True
    return False


def sample(locus: Locus) -> Locus | None:
    """A point of a family with others all around it, which shows that there are infinitely many."""
    strict = [Condition(e, s & NONZERO if e.has(*locus.free) else s) for e, s in locus.conditions]
    inner = replace(locus, conditions=tuple(strict))
    held = [x for x in locus.free if locus.equation is not None and locus.equation.has(x)]
    for solved in held[:2] or [None]:
        chosen = [symbol for symbol in (*locus.integers, *locus.free) if symbol != solved]
        options = [_trials(locus, symbol) for symbol in chosen]
        ranks = islice(product(*(range(len(each)) for each in options)), 10_000)
        for rank in sorted(ranks, key=sum)[:_SAMPLES]:
            values = {s: each[k] for s, each, k in zip(chosen, options, rank, strict=True)}
            with suppress(TooHardError):
                member = inner.member(values)
                if member and solved is not None:
                    member = next(_crossings(member, solved), None)
                if member:
                    return member
    return None


def _trials(locus: Locus, symbol: Expr) -> list[Expr]:
    if symbol.is_integer:
        low, high = locus.whole_range(symbol)
        first = low if low is not None else high if high is not None else 0
        return [sp.Integer(first + step) for step in (0, 1, -1, 2, -2)]
    span = enclosure(symbol, locus.region.ranges)
    low, high = (
        sp.Rational(f"{float(e):.6g}") if abs(e) < 1e300 else None for e in (span.a, span.b)
    )
    if low is not None and high is not None:
        return [low + (high - low) * sp.Rational(n, 16) for n in (8, 4, 12, 2, 14, 1, 15, 6, 10)]
    first = low if low is not None else high if high is not None else 0
    steps = ["0", "1", "-1", "1/2", "-1/2", "2", "-2", "3", "-3", "5", "-5", "1/10", "10", "-10"]
    return [first + sp.Rational(step) for step in steps]


def _crossings(locus: Locus, x: Expr) -> Iterator[Locus]:
    """Its simple roots in x, through each of which a curve passes."""
    assert locus.equation is not None
    simple = Condition(derivative(locus.equation, x), NONZERO)
    for case in solutions_of([locus.equation], [*locus.conditions, simple], [x]).cases:
        plain = replace(locus, conditions=case.conditions, equation=None)
        if not case.unknowns and (member := plain.member(dict(case.values))):
            yield member


def contains(family: Locus, other: Locus) -> bool:
    """Whether that is shown."""
    if family.dimension < other.dimension or (
        other.integers and not family.integers and not family.free
    ):
        return False
    with suppress(TooHardError):
        values = {x: other.place[x] for x in family.free}
        gaps = [substituted(a, values) - other.place[x] for x, a in family.place.items()]
        gaps += [] if family.equation is None else [substituted(family.equation, values)]
        for k in family.integers:
            if (turns := _turns(next((gap for gap in gaps if gap.has(k)), k), k)) is None:
                return False
            values[k], gaps = turns, [substituted(gap, {k: turns}) for gap in gaps]
        if not all(_holds(Condition(gap, NULL), other) for gap in gaps):
            return False
        return all(
            _holds(Condition(substituted(e, values), s), other) for e, s in family.conditions
        )
    return False


def _turns(gap: Expr, k: Expr) -> Expr | None:
    """The only whole number that could close a gap, if that is linear in it."""
    start, next_one = (substituted(gap, {k: sp.Integer(n)}) for n in (0, 1))
    if is_undefined(turns := start / (start - next_one)):
        return None
    if names_in(turns := tidy(turns)):
        return turns if turns.is_integer else None
    return sp.Integer(round(count)) if abs(count := approximate(turns)) < 1e9 else None


def _holds(condition: Condition, locus: Locus) -> bool:
    expr, allowed = condition
    if is_undefined(expr):
        return False
    expr = locus.reduced(expr)
    return (
        is_zero_at(expr, locus.region) if allowed == NULL else locus.region.signs(expr) <= allowed
    )


def is_zero_at(gap: Expr, region: Region) -> bool:
    """Two numbers that are known only by narrow intervals count as equal if those meet."""
    if not names_in(gap) and gap.has(Root):
        return 0 in enclosure(gap)
    return region.signs(gap) == NULL


def distinct(loci: Sequence[Locus]) -> list[Locus]:
    """The larger first. One that is part of another is left out."""
    kept: list[tuple[Locus, list[float] | None]] = []
    for locus in sorted(
        loci, key=lambda each: (-each.dimension, -len(each.integers), _is_numerical(each))
    ):
        values = list(locus.place.values())
        near = None if any(map(names_in, values)) else list(map(approximate, values))
        if not any(_may_meet(near, there) and contains(other, locus) for other, there in kept):
            if locus.integers:  # it may repeat more often than one that came before
                kept = [pair for pair in kept if not contains(locus, pair[0])]
            kept.append((locus, near))
    return [locus for locus, _ in kept]


def _is_numerical(locus: Locus) -> bool:
    return any(value.has(Root) for value in locus.place.values())


def _may_meet(first: list[float] | None, second: list[float] | None) -> bool:
    pairs = zip(first, second, strict=True) if first and second else ()
    return not any(abs(a - b) > 1e-6 * (1 + abs(a)) for a, b in pairs)
