"""Derivatives for a general entry, x[k], with a line for each term that some entries lack."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property

from sympy import Expr

from ...symbolic.algebra import add, negative
from ...symbolic.entrywise import Contribution, Entrywise, Names
from ...symbolic.indices import combination, comparisons, essential, follows
from ...symbolic.printing import without_sign
from ...symbolic.problem import Problem
from ...symbolic.tree import ZERO, Applied, Plus, Times, leaves, walk
from ..document import Inline, Line, equation, excerpt, joined
from ..marks import DOTS, Slope

_MOST_TERMS = 40  # among which the range of an index is looked for
_LARGE = 1e9  # stands for a size that has no value


class GeneralEntry:
    """The terms of the derivatives for one parameter: the cost's, and the constraints'."""

    def __init__(
        self,
        problem: Problem,
        name: str,
        names: Names,
        multipliers: Sequence[Expr],
        sizes: Mapping[Expr, float],
    ) -> None:
        self.variable = problem.general_entry(name)
        self.derive = Entrywise(self.variable, names)
        self._problem, self._multipliers, self._given = problem, multipliers, sizes
        self._indices = self.variable.args[1:]

    @cached_property
    def of_cost(self) -> list[Contribution]:
        return self.derive(self._problem.named_term)

    @cached_property
    def of_constraints(self) -> list[Contribution]:
        """Those of -λ (left - right), for each constraint that has been given a multiplier."""
        terms = []
        for constraint, letter in zip(self._problem.constraints, self._multipliers, strict=False):
            pulls = [_pull(term, letter) for term in self.derive(constraint.gap)]
            terms += self.derive.summed(pulls, constraint.ranges)
        return terms

    @cached_property
    def _conditions(self) -> list[tuple[Expr, ...]]:
        return list(dict.fromkeys(t.conditions for t in (*self.of_cost, *self.of_constraints)))

    @cached_property
    def _sizes(self) -> Mapping[Expr, float]:
        """Two sizes that have no value cannot be compared, but one alone is taken to be large."""
        used = {leaf for each in self._conditions for margin in each for leaf in leaves(margin)}
        unknown = used - {*self._indices, *self._given}
        return {**self._given, **dict.fromkeys(unknown if len(unknown) == 1 else (), _LARGE)}

    @cached_property
    def _domain(self) -> tuple[Expr, ...]:
        """What the indices satisfy in every term."""
        each = self._conditions if len(self._conditions) <= _MOST_TERMS else []
        candidates = dict.fromkeys(margin for margins in each for margin in margins)
        common = [c for c in candidates if all(follows(c, known, self._sizes) for known in each)]
        return essential(common, (), self._sizes)

    @property
    def range(self) -> list[Inline]:
        return self._stated(self._domain)

    def _stated(self, margins: Iterable[Expr]) -> list[Inline]:
        return joined([test] for test in comparisons(margins, self._indices))

    def cases(self, terms: Iterable[Contribution]) -> list[tuple[Expr, list[Inline]]]:
        """The sum of the terms that every entry has, then each other term and where it counts."""
        always, sometimes = [], []
        for term in terms:
            own = essential(term.conditions, [*self._domain, *term.lengths], self._sizes)
            # At the end of its range, k <= 0 is better said as k = 0.
            opposite = [combination((-1, margin)) for margin in own]
            own += tuple(m for m in opposite if m in term.conditions and m not in own)
            if own:
                sometimes.append((term.slope, self._stated(own)))
            else:
                always.append(term.slope)
        total = add(*always)
        return sometimes if sometimes and total is ZERO else [(total, []), *sometimes]


def _pull(term: Contribution, multiplier: Expr) -> Contribution:
    """λ (1 + h) reads better than -λ (-1 - h)."""
    if isinstance(term.slope, Plus) and without_sign(term.slope.args[0]) is not None:
        return replace(term, slope=add(*map(negative, term.slope.args))).times(multiplier)
    return term.times(negative(multiplier))


def case_lines(left: Expr, cases: Sequence[tuple[Expr, list[Inline]]]) -> list[Line]:
    lines = []
    for k in excerpt(len(cases)):
        slope, where = (DOTS, []) if k is None else cases[k]
        rest = without_sign(slope) if k else None
        sign, term = ("=" if k == 0 else "+", slope) if rest is None else ("-", rest)
        # As a product of one factor, a sum gets brackets.
        term = Times(term) if where and isinstance(term, Plus) else term
        lines.append(Line(left if k == 0 else None, [(sign, term)], where and ["if ", *where]))
    return lines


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
