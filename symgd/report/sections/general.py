"""Derivatives for a general entry, x[k], and what becomes of them at the ends of its range."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

from sympy import Expr

from ...symbolic.algebra import add, negative
from ...symbolic.entrywise import Contribution, Entrywise, Names
from ...symbolic.indices import (
    combination,
    comparisons,
    essential,
    follows,
    margin,
    solved,
    value_at,
    with_index,
)
from ...symbolic.printing import without_sign
from ...symbolic.problem import Problem
from ...symbolic.tree import ONE, ZERO, Applied, Plus, Slope, Times, leaves, size, walk
from ..document import FOR, IF, Inline, Line, equation, excerpt, joined
from ..marks import DOTS

_MOST_TERMS = 40  # among which the range of an index is looked for
_MOST_CASES = 5  # that get an equation each; with more, each term states its own condition
_BRACKETED = 30  # nodes of the terms that share a line and its condition
_LARGE = 1e9  # stands for a size that has no value

type Margins = tuple[Expr, ...]


class Case(NamedTuple):
    """The derivative for some entries."""

    entry: Expr
    range: list[Inline]
    terms: list[tuple[Expr, list[Inline]]]  # each with the condition on which it counts

    @property
    def has_conditions(self) -> bool:
        return any(condition for _, condition in self.terms)


class GeneralEntry:
    """The terms of the derivatives for one parameter: the cost's, and the constraints'."""

    def __init__(
        self,
        problem: Problem,
        name: str,
        cost: Expr,
        names: Names,
        multipliers: Sequence[Expr],
        sizes: Mapping[Expr, float],
        tidy: Callable[[Expr], Expr],
    ) -> None:
        self._tidy = tidy
        self.variable = problem.general_entry(name)
        self.derive = Entrywise(self.variable, names)
        self._problem, self._multipliers, self._given = problem, multipliers, sizes
        self._cost, self._indices = cost, self.variable.args[1:]

    @cached_property
    def of_cost(self) -> list[Contribution]:
        return self.derive(self._cost)

    @cached_property
    def of_constraints(self) -> list[Contribution]:
        """Those of -λ (left - right), for each constraint that has been given a multiplier."""
        terms = []
        for constraint, letter in zip(self._problem.constraints, self._multipliers, strict=False):
            pulls = [_pull(term, letter) for term in self.tidied(self.derive(constraint.gap))]
            terms += self.derive.summed(pulls, constraint.ranges)
        return terms

    def tidied(self, terms: list[Contribution]) -> list[Contribution]:
        if len(terms) > _MOST_CASES:
            return terms
        return [replace(term, slope=self._tidy(term.slope)) for term in terms]

    def cases(self, terms: Iterable[Contribution]) -> list[Case]:
        """One for each stretch of a vector with the same terms, or else one for all entries."""
        own = [(term.slope, self._restriction(term)) for term in terms]
        if stretches := self._stretches([each for _, margins in own for each in margins]):
            return [self._between(first, last, own) for first, last in stretches]
        alike: dict[frozenset[Expr], list[Expr]] = {frozenset(): []}
        stated: dict[frozenset[Expr], list[Inline]] = {frozenset(): []}
        for slope, margins in own:
            alike.setdefault(frozenset(margins), []).append(slope)
            stated.setdefault(frozenset(margins), self._stated(margins))
        parts = []
        for key, slopes in alike.items():
            total = add(*slopes)
            is_long = key and isinstance(total, Plus) and size(total) > _BRACKETED
            parts += [(part, stated[key]) for part in (total.args if is_long else [total])]
        parts = [part for part in parts if part[0] is not ZERO] or [(ZERO, [])]
        return [Case(self.variable, self._stated(self._domain), parts)]

    @cached_property
    def _conditions(self) -> list[Margins]:
        return list(dict.fromkeys(t.conditions for t in (*self.of_cost, *self.of_constraints)))

    @cached_property
    def _sizes(self) -> Mapping[Expr, float]:
        """Two sizes that have no value cannot be compared, but one alone is taken to be large."""
        used = {leaf for margins in self._conditions for each in margins for leaf in leaves(each)}
        unknown = {leaf for leaf in used - {*self._indices, *self._given} if leaf.is_Symbol}
        return {**self._given, **dict.fromkeys(unknown if len(unknown) == 1 else (), _LARGE)}

    @cached_property
    def _domain(self) -> Margins:
        """What the indices satisfy in every term."""
        known = self._conditions if len(self._conditions) <= _MOST_TERMS else []
        candidates = dict.fromkeys(each for margins in known for each in margins)
        common = [c for c in candidates if all(follows(c, own, self._sizes) for own in known)]
        return essential(common, (), self._sizes)

    def _restriction(self, term: Contribution) -> Margins:
        """The conditions that some entry fails, other than by leaving a sum empty."""
        own = essential(term.conditions, [*self._domain, *term.lengths], self._sizes)
        # At the end of its range, k <= 0 is better said as k = 0.
        opposite = (combination((-1, each)) for each in own)
        return own + tuple(each for each in opposite if each in term.conditions and each not in own)

    def _stretches(self, margins: list[Expr]) -> list[tuple[Expr, Expr]]:
        """The first and last index of each, if there are few and their order is known."""
        if len(self._indices) != 1 or len(self._domain) != 2 or not margins:
            return []
        starts: dict[float, Expr] = {}
        for each in (*self._domain, *margins):
            sign, end = solved(each, self._indices[0]) or (0, ZERO)
            start = end if sign > 0 else combination((1, end), (1, ONE))
            if not sign or (place := value_at(start, self._sizes)) is None:
                return []
            starts.setdefault(place, start)
        ends = [*starts][:2]  # those of the domain, which came first
        ordered = [starts[place] for place in sorted(starts) if min(ends) <= place <= max(ends)]
        if len(ordered) > _MOST_CASES + 1:
            return []
        return [(first, margin(ONE, following)) for first, following in pairwise(ordered)]

    def _between(self, first: Expr, last: Expr, terms: list[tuple[Expr, Margins]]) -> Case:
        (index,) = self._indices
        slopes = [
            slope
            for slope, margins in terms
            if all(follows(with_index(each, index, first), (), self._sizes) for each in margins)
        ]
        if first != last:
            within = self._stated([margin(first, index), margin(index, last)])
            return Case(self.variable, within, [(add(*slopes), [])])
        entry, *slopes = (with_index(expr, index, first) for expr in (self.variable, *slopes))
        return Case(entry, [], [(add(*slopes), [])])

    def _stated(self, margins: Iterable[Expr]) -> list[Inline]:
        return joined([test] for test in comparisons(margins, self._indices))


def _pull(term: Contribution, multiplier: Expr) -> Contribution:
    """λ (1 + h) reads better than -λ (-1 - h)."""
    if isinstance(term.slope, Plus) and without_sign(term.slope.args[0]) is not None:
        return replace(term, slope=add(*map(negative, term.slope.args))).times(multiplier)
    return term.times(negative(multiplier))


def case_lines(left: Expr, case: Case, is_zero: bool = False) -> list[Line]:
    """`left = ...`, with a line for each term that has a condition, and then perhaps `= 0`."""
    closing, within = [("=", ZERO)] * is_zero, case.range and [FOR, *case.range]
    if not case.has_conditions:
        return [Line(left, [("=", case.terms[0][0]), *closing], within)]
    lines = []
    for k in excerpt(len(case.terms)):
        slope, where = (DOTS, []) if k is None else case.terms[k]
        rest = without_sign(slope) if k else None
        sign, term = ("=" if k == 0 else "+", slope) if rest is None else ("-", rest)
        # As a product of one factor, a sum gets brackets.
        term = Times(term) if where and isinstance(term, Plus) else term
        lines.append(Line(left if k == 0 else None, [(sign, term)], where and [IF, *where]))
    return lines + [Line(None, closing, within)] * is_zero


def partial_lines(names: Names, lines: Iterable[Line]) -> Iterator[Line]:
    """The definition of each function's derivative that these lines name, or that those do."""
    by_name = {found.name: (key, found) for key, found in names.partials.items()}
    waiting = [expr for line in lines for _, expr in line.links]
    while waiting:
        for node in walk([waiting.pop(0)]):
            if isinstance(node, Applied) and node.name in by_name:
                key, found = by_name.pop(node.name)
                waiting.append(found.right)
                yield equation(found.left, Slope("∂", *key), found.right)
