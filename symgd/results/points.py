"""Critical points as users hold them, in floats and in ordinary SymPy expressions."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import sympy as sp
from sympy import Expr

from ..exact.critical.finding import Spot
from ..exact.critical.loci import Locus
from ..exact.solving.budget import budget
from ..exact.solving.enclosure import Root, approximate, names_in
from ..exact.solving.gathering import gathered
from ..exact.solving.signs import NEGATIVE, NONNEGATIVE, NONZERO, NULL, POSITIVE, Condition
from ..symbolic.problem import Problem

_RELATIONS = {
    POSITIVE: sp.Gt,
    NONNEGATIVE: sp.Ge,
    NEGATIVE: sp.Lt,
    NEGATIVE | NULL: sp.Le,
    NONZERO: sp.Ne,
    NULL: sp.Eq,
}
_NAMED_DEGREE = 40  # of a polynomial whose roots SymPy is asked to name


@dataclass(frozen=True)
class Point:
    params: dict[str, float] | None  # None if it depends on constants
    exact: dict[str, Expr] | None  # None if it is known only by an interval
    value: Any  # a float, or an expression in the constants
    kind: str | None  # "minimum", "maximum", "saddle" or "undecided"; None on the boundary
    exact_value: Expr | None
    multipliers: list[Any]  # of the equalities, like `value`
    conditions: list[sp.Basic]  # on the constants, for it to exist


@dataclass(frozen=True)
class Family:
    """All points that `place` gives for values of `free` and `integers` that meet `conditions`."""

    place: dict[str, Expr]
    free: list[sp.Symbol]
    integers: list[sp.Symbol]
    conditions: list[sp.Basic]
    value: Expr
    kind: str | None


def number(expr: Expr) -> float:
    with budget():
        return approximate(expr)


class Naming:
    """Writes the expressions of one locus in plain symbols. A number with no form is a float."""

    def __init__(self, problem: Problem, locus: Locus | None = None, figures: int = 17) -> None:
        self.locus, self._figures = locus, figures
        letters = problem.unused_symbols("k", "m", "n", "j", "l")
        self._letters = dict(zip(locus.integers if locus else (), letters, strict=False))

    def __call__(self, expr: Expr) -> Expr:
        if expr.has(Root) and not names_in(expr):
            value = number(expr)
            return sp.Float(float(f"{value:.{self._figures}g}")) if math.isfinite(value) else sp.nan
        if expr.is_Symbol:
            return self._letters.get(expr) or sp.Symbol(expr.name)
        if not expr.free_symbols:
            return expr
        if (expr.is_Add or expr.is_Mul) and expr.has(Root):
            known, rest = expr.as_independent(*names_in(expr))
            if known.args and known.has(Root):
                return expr.func(self(known), self(rest))
        if expr.is_Mul:
            return gathered(expr, self)
        return expr.func(*(self(arg) for arg in expr.args))

    def exact(self, expr: Expr) -> Expr | None:
        roots = expr.atoms(Root)
        if any(not r.polynomial or r.polynomial.degree() > _NAMED_DEGREE for r in roots):
            return None
        named = {r: sp.CRootOf(r.polynomial.replace(r.polynomial.gen, _X), r.place) for r in roots}
        return self(expr.xreplace(named)) if names_in(expr) else expr.xreplace(named)

    def relation(self, condition: Condition) -> sp.Basic:
        """With each term on the side where it is positive, as in a + b < 1."""
        expr, allowed = condition
        terms = sp.Add.make_args(expr)
        minus = [term for term in terms if term.could_extract_minus_sign()]
        left, right = sp.Add(*(t for t in terms if t not in minus)), -sp.Add(*minus)
        known, rest = left.as_independent(*names_in(expr), as_Add=True)
        if not names_in(right) and rest != 0:
            left, right = rest, right - known
        if left.is_Mul and not names_in(right):
            scale, left = left.as_independent(*names_in(left), as_Add=False)
            right /= scale
        found = _RELATIONS[allowed](self(left), self(right), evaluate=False)
        return found.reversed if _rank(right) > _rank(left) else found

    def conditions(self) -> list[sp.Basic]:
        assert self.locus is not None
        locus, found = self.locus, []
        with budget():
            own = [Condition(locus.equation, NULL)] if locus.equation is not None else []
            own += [c for c in locus.provisos if not _limits_an_integer(c)]
            for k in locus.integers:
                ends = zip((sp.Ge, sp.Le), locus.whole_range(k), strict=True)
                found += [relation(self(k), end) for relation, end in ends if end is not None]
        return [*(self.relation(condition) for condition in own), *found]


_X = sp.Symbol("x")


def _rank(side: Expr) -> int:
    """A variable stands on the left before a constant does, and that before a number."""
    return max((1 + (s.is_Dummy and not s.is_integer) for s in names_in(side)), default=0)


def _limits_an_integer(condition: Condition) -> bool:
    k, *others = names_in(condition.expr)
    is_linear = k.is_integer and not others and not sp.diff(condition.expr, k).has(k)
    return is_linear and condition.allowed != NONZERO


def point_of(problem: Problem, spot: Spot, has_kind: bool = True) -> Point:
    locus = spot.locus
    named = Naming(problem, locus)
    place = {x.name: value for x, value in locus.place.items()}
    exact = {name: named.exact(value) for name, value in place.items()}

    def plain(expr: Expr) -> Any:
        return named(expr) if names_in(expr) else number(expr)

    return Point(
        None if any(map(names_in, place.values())) else {n: number(v) for n, v in place.items()},
        None if None in exact.values() else exact,
        plain(spot.value),
        spot.test.kind if has_kind else None,
        named.exact(spot.value),
        list(map(plain, locus.multipliers.values())),
        named.conditions(),
    )


def family_of(problem: Problem, spot: Spot, has_kind: bool = True) -> Family:
    locus = spot.locus
    named = Naming(problem, locus)
    return Family(
        {x.name: named(value) for x, value in locus.place.items()},
        list(map(named, locus.free)),
        list(map(named, locus.integers)),
        named.conditions(),
        named(spot.value),
        spot.test.kind if has_kind else None,
    )


def described(problem: Problem, spots: Iterable[Spot], has_kind: bool = True) -> list[Any]:
    return [(point_of if s.locus.is_point else family_of)(problem, s, has_kind) for s in spots]
