"""Removable singularities, such as that of sin(x)/x at 0.

At one, floating point gives 0/0, and beside it rounding swamps the value and its derivatives.
There the part is replaced by its Taylor series. A singularity counts as removable only if its
negative powers cancel symbolically, so a true pole is never smoothed away.
"""

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

import sympy as sp
from sympy import Expr

from .algebra import add, divide, multiply, negative, power
from .calculus import differentiate, partial, rounding
from .functions import FUNCTIONS, is_comparison, orders_of
from .predictor import Predicted, predicted_in
from .structure import has_sum
from .tree import (
    MINUS_ONE,
    ONE,
    ZERO,
    Call,
    Indexed,
    Numeral,
    Plus,
    Power,
    Times,
    exact,
    fold,
    is_call,
    leaves,
    size,
    substitute,
    variables,
    walk,
)

_TERMS = 10  # they reach full precision within about a thirtieth of the radius of convergence
_MOST_CANCELLED = 8  # orders that may cancel before the first term of a series
_LARGEST = 150  # nodes in a part that is expanded, which keeps the recursion shallow
_RECIPROCALS = {"cot": "tan", "csc": "sin", "coth": "tanh", "csch": "sinh"}
_BRANCHING = ("sqrt", "cbrt", "odd power", "log", "gamma")  # these have no series at 0
_PRECISION, _TINY = Numeral("2e-16"), Numeral("1e-300")
_T = sp.Symbol("`distance")


class _Root(NamedTuple):
    """A place where something vanishes: `part` is `centre + _T`, so `_T` is `distance`."""

    part: Expr
    centre: Expr
    distance: Expr


class _NoSeries(Exception):
    """An essential singularity, a branch point or a kink."""


@lru_cache(maxsize=256)
def with_limits(expr: Expr) -> Expr:
    """The same formula, exact at and beside its removable singularities."""
    divisors: dict[Expr, frozenset[Expr]] = {}  # of the poles that are still in each part

    def visit(node: Expr, args: list[Expr]) -> Expr:
        accurate = FUNCTIONS[node.name].accurate if isinstance(node, Call) else None
        new = accurate(*args) if accurate else node.func(*args) if args else node
        below = frozenset().union(*(divisors[arg] for arg in args))
        if below and isinstance(new, Times | Plus) and (mended := _mended(new, divisors)):
            new, below = mended, frozenset()
        divisors[new] = frozenset() if is_comparison(new) else below | _divisor(new)
        return new

    return fold([expr], visit)[expr]


def _divisor(node: Expr) -> set[Expr]:
    if is_call(node, *_RECIPROCALS):
        return {Call(_RECIPROCALS[node.name], *node.args)}
    negative_power = isinstance(node, Power) and (exact(node.args[1]) or 0) < 0
    return {node.args[0]} if negative_power and leaves(node.args[0]) else set()


def _mended(node: Expr, divisors: dict[Expr, frozenset[Expr]]) -> Expr | None:
    """A sum or product with each group of parts whose poles cancel replaced, if it has one."""
    parts = list(_factors(node)) if isinstance(node, Times) else list(node.args)
    poles = {part: _poles(part, divisors) for part in parts}
    if isinstance(node, Times):
        groups = _connected([part for part in parts if leaves(part)])
    else:
        singular = [part for part in parts if poles[part]][:_LARGEST]
        roots = dict.fromkeys(r for part in singular for d in poles[part] for r in _roots(d))
        groups = [[p for p in singular if any(r in _roots(d) for d in poles[p])] for r in roots]
    found = False
    for group in groups:
        if len(group) < 2 or size(whole := node.func(*group)) > _LARGEST or has_sum(whole):
            continue
        below = frozenset().union(*(poles[part] for part in group))
        if all(part in parts for part in group) and (limit := _limit(whole, below)):
            parts, found = [limit, *(part for part in parts if part not in group)], True
    return node.func(*parts) if found else None


def _poles(part: Expr, divisors: dict[Expr, frozenset[Expr]]) -> frozenset[Expr]:
    """Also of a power that `_factors` has made, such as the (1/b)^3 of (x/b)^3."""
    if part in divisors:
        return divisors[part]
    return frozenset(_divisor(part)).union(*(_poles(arg, divisors) for arg in part.args[:1]))


def _factors(node: Expr) -> Iterator[Expr]:
    if isinstance(node, Times):
        for arg in node.args:
            yield from _factors(arg)
    elif isinstance(node, Power) and isinstance(node.args[0], Times) and node.args[1].is_Integer:
        yield from (Power(factor, node.args[1]) for factor in _factors(node.args[0]))
    else:
        yield node


def _connected(factors: list[Expr]) -> list[list[Expr]]:
    """The factors in groups that have no variable in common."""
    groups: list[list[Expr]] = []
    for factor in factors[:_LARGEST]:
        linked = [g for g in groups if any(leaves(other) & leaves(factor) for other in g)]
        groups = [g for g in groups if g not in linked]
        groups.append([*(other for group in linked for other in group), factor])
    return groups


@lru_cache(maxsize=1024)
def _roots(divisor: Expr) -> tuple[_Root, ...]:
    """Where a divisor is seen to vanish: with a variable, a sum or a square root inside it."""
    found = []
    for node in walk([divisor] if size(divisor) <= _LARGEST else [], _is_indexed):
        if leaves(node) and (
            node in leaves(node) or isinstance(node, Plus) or is_call(node, "sqrt")
        ):
            root = _root_of(node)
            try:
                if _Series().order(substitute(divisor, {root.part: Plus(root.centre, _T)})) > 0:
                    found.append(root)
            except _NoSeries:
                continue
    return tuple(found)


def _is_indexed(node: Expr) -> bool:
    return isinstance(node, Indexed)


def _root_of(node: Expr) -> _Root:
    """A linear sum is solved for a variable, so that its other uses move with it."""
    for variable in variables(node) if isinstance(node, Plus) and not has_sum(node) else ():
        if not leaves(slope := differentiate(node, variable)) and slope is not ZERO:
            others = [term for term in node.args if variable not in leaves(term)]
            holding = [term for term in node.args if variable in leaves(term)]
            if multiply(*holding) == multiply(slope, variable):
                centre = add(*(negative(divide(term, slope)) for term in others))
                return _Root(variable, centre, divide(node, slope))
    return _Root(node, ZERO, node)


def _limit(whole: Expr, divisors: frozenset[Expr]) -> Expr | None:
    ordered = [node for node in walk([whole]) for node in (node, *_divisor(node))]
    roots = dict.fromkeys(root for node in ordered if node in divisors for root in _roots(node))
    mended, remaining = None, set(roots)
    for root in roots:
        series, moved = _Series(), substitute(whole, {root.part: Plus(root.centre, _T)})
        try:
            if root not in remaining or (first := series.order(moved)) < 0:
                continue
            terms = [
                multiply(series.term(moved, k), power(root.distance, k))
                for k in range(first, first + _TERMS)
            ]
        except _NoSeries:
            continue
        mended = _switched(terms, whole, mended or whole)
        # The series in k of sin(k*x)/(k*x) serves for x = 0 too.
        remaining &= {r for node in walk(terms) for d in _divisor(node) for r in _roots(d)}
    return mended


def _switched(terms: list[Expr], direct: Expr, otherwise: Expr) -> Expr:
    """The series where its last terms are negligible and the direct value does not refute it."""
    series = add(*terms)
    head, tail = (Plus(*(Call("abs", term) for term in part)) for part in (terms[:3], terms[-2:]))
    # A series of zeros shows nothing of its convergence, so it serves only in place of 0/0.
    allowance = Plus(
        Times(_PRECISION, head), Call("where", Call("!=", direct, direct), _TINY, ZERO)
    )
    gap = Call("abs", Plus(series, Times(MINUS_ONE, direct)))
    refuted = Call(">", gap, Times(sp.Integer(16), _PRECISION, rounding(direct)))
    return Call(
        "where", Call("<", tail, allowance), Call("where", refuted, direct, series), otherwise
    )


class _Series:
    """Laurent series in `_T`, each coefficient worked out when needed (Knuth, TAOCP 2, 4.7)."""

    def __init__(self) -> None:
        self._terms: dict[tuple[Expr, int], Expr] = {}
        self._orders: dict[Expr, int] = {}

    def order(self, node: Expr) -> int:
        """The power of its first term."""
        if _T not in leaves(node):
            return 0
        if node not in self._orders:
            least = self._least_order(node)
            powers = range(least, least + _MOST_CANCELLED)
            first = next((k for k in powers if self.term(node, k) is not ZERO), None)
            if first is None:
                raise _NoSeries
            self._orders[node] = first
        return self._orders[node]

    def _has_pole(self, node: Expr) -> bool:
        return any(self.term(node, k) is not ZERO for k in range(self._least_order(node), 0))

    def _least_order(self, node: Expr) -> int:
        """A bound that needs no terms, since those of tanh' are made from those of tanh."""
        if _T not in leaves(node):
            return 0
        if node == _T:
            return 1
        if is_call(node, *_RECIPROCALS):
            return -self.order(*_divisor(node))
        if isinstance(node, Plus | Times):
            return (min if isinstance(node, Plus) else sum)(map(self._least_order, node.args))
        if isinstance(node, Power) and node.args[1].is_Integer:
            base, exponent = node.args[0], node.args[1].p
            order = exponent * (self._least_order if _is_product(node) else self.order)(base)
            if abs(order) > _MOST_CANCELLED:
                raise _NoSeries
            return order
        return 0

    def term(self, node: Expr, k: int) -> Expr:
        """The coefficient of the power k."""
        if (node, k) not in self._terms:
            self._terms[node, k] = self._term(node, k)
        return self._terms[node, k]

    def _term(self, node: Expr, k: int) -> Expr:
        if node == _T:
            return ONE if k == 1 else ZERO
        if k and _T not in leaves(node):
            return ZERO
        if not node.args or isinstance(node, Indexed):
            return node
        if isinstance(node, Plus):
            return add(*(self.term(arg, k) for arg in node.args))
        if isinstance(node, Times):
            return self._of_product(node.args, k)
        if is_call(node, *_RECIPROCALS):
            return self.term(Power(*_divisor(node), MINUS_ONE), k)
        if _is_product(node):
            return self._of_product(node.args[:1] * node.args[1].p, k)
        if isinstance(node, Power) and node.args[1].is_Integer:
            return self._of_power(node, k)
        return self._of_function(node, k)

    def _of_product(self, factors: tuple[Expr, ...], k: int) -> Expr:
        if not factors[1:]:
            return self.term(factors[0], k)
        first, rest = factors[0], Times(*factors[1:])
        powers = range(self._least_order(first), k - self._least_order(rest) + 1)
        return add(*(multiply(self.term(first, j), self.term(rest, k - j)) for j in powers))

    def _of_power(self, node: Expr, k: int) -> Expr:
        """By J. C. P. Miller's recurrence."""
        (base, exponent), shift = node.args, self.order(node.args[0])
        lead, count = self.term(base, shift), k - shift * exponent.p
        if count <= 0:
            return ZERO if count else _constant(node, [lead, exponent])
        terms = (
            multiply(
                sp.Rational(j * (exponent.p + 1) - count, count),
                divide(self.term(base, shift + j), lead),
                self.term(node, k - j),
            )
            for j in range(1, count + 1)
        )
        return add(*terms)

    def _of_function(self, node: Expr, k: int) -> Expr:
        """From the chain rule: the series of f(a)' is that of f'(a) times that of a'."""
        varying = [(n, arg) for n, arg in enumerate(node.args) if _T in leaves(arg)]
        function = FUNCTIONS[node.name] if isinstance(node, Call) else None
        kinked = function and (function.infix or (function.smooth and node.name != "sqrt"))
        if (varying and kinked) or any(self._has_pole(arg) for _, arg in varying):
            raise _NoSeries
        args = [self.term(arg, 0) for arg in node.args]
        if varying and isinstance(node, Predicted):
            # An integral over a range that shrinks away has the series of its integrand.
            slopes = (partial(node, n) for n, _ in varying)
            if not node.predictor.vanishes(tuple(args)) or predicted_in(slopes):
                raise _NoSeries
            if k <= 0:
                return ZERO
        if k <= 0:
            branches = isinstance(node, Power) or is_call(node, *_BRANCHING)
            if varying and branches and args[0] is ZERO:
                raise _NoSeries
            return ZERO if k else _constant(node, args)
        if any(self._has_pole(partial(node, n)) for n, _ in varying):
            raise _NoSeries
        terms = (
            multiply(sp.Rational(j, k), self.term(arg, j), self.term(partial(node, n), k - j))
            for n, arg in varying
            for j in range(1, k + 1)
            if self.term(arg, j) is not ZERO
        )
        return add(*terms)


def _is_product(node: Expr) -> bool:
    return (
        isinstance(node, Power)
        and node.args[1].is_Integer
        and 0 < node.args[1].p <= _MOST_CANCELLED
    )


def _constant(node: Expr, args: list[Expr]) -> Expr:
    """The operation on these arguments, as a number where it plainly is one, such as cos(0)."""
    if isinstance(node, Power):
        return ONE if args[0] is ONE or args[1] is ZERO else power(*args)
    is_function = isinstance(node, Call) and not is_comparison(node)
    orders = [arg for arg in orders_of(node.func(*args)) if arg.is_Integer and abs(arg) < _LARGEST]
    plain = is_function and all(arg in (ZERO, ONE, sp.pi) for arg in args[len(orders) :])
    if plain and (value := FUNCTIONS[node.name].sympy(*args).doit()).is_Rational:
        return value
    return node.func(*args)
