"""The derivative for a general entry, x[k] or v[k, l], of a formula with sums.

The slope of x[i + 1] is 1 where k = i + 1, and 0 elsewhere. A sum over i then keeps only its term
i = k - 1, and its limits become conditions on k. So no sum is ever written out.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import reduce

import sympy as sp
from sympy import Expr

from .algebra import add, multiply, negative
from .calculus import Derivatives
from .indices import combination, comparisons, essential, follows, holds, margin, solved, with_index
from .printing import without_sign
from .specification import Definition, Specification
from .tree import ONE, ZERO, Applied, Call, Indexed, Range, Sum, size, substitute, walk

_SHORT = 6  # nodes of a function's derivative that is clearer than a name for it
_ARGUMENT = sp.Symbol("`argument")


@dataclass(frozen=True)
class Contribution:
    """A term of a derivative, which counts only for some values of the general indices."""

    slope: Expr
    matches: tuple[tuple[Expr, Expr], ...] = ()  # a general index, and what it has to equal
    margins: tuple[Expr, ...] = ()  # each has to be at least 0
    lengths: tuple[Expr, ...] = ()  # margins below which the slope is an empty sum

    @property
    def conditions(self) -> tuple[Expr, ...]:
        """All of them as margins."""
        pairs = (pair for match in self.matches for pair in (match[::-1], match))
        return (*(margin(*pair) for pair in pairs), *self.margins)

    def times(self, factor: Expr) -> Contribution:
        # Beside an empty sum, an entry may lie outside its array, so its condition has to stay.
        outer = walk([factor], lambda node: isinstance(node, Sum)) if self.lengths else ()
        has_entry = any(isinstance(node, Indexed | Applied) for node in outer)
        lengths = () if has_entry else self.lengths
        return replace(self, slope=multiply(factor, self.slope), lengths=lengths)


class Names:
    """Those that a formula defines, and one such as g_p for each derivative of its functions."""

    def __init__(self, written: Specification) -> None:
        self.written = written
        self.partials: dict[tuple[Expr, Expr], Definition] = {}  # by function and argument
        self._nodes = walk([*written.lines, *written.constraints])
        self._outside: dict[str, frozenset[Expr]] = {}

    def outside(self, quantity: Expr) -> frozenset[Expr]:
        """The symbols that it depends on other than through its arguments."""
        if quantity.name not in self._outside:
            definition = self.written.by_name[quantity.name]
            closed = substitute(definition.right, dict.fromkeys(definition.left.args, _ARGUMENT))
            nodes = walk([self.written.expanded(closed)])
            found = {node for node in nodes if node.is_Symbol} - {_ARGUMENT} - _indices(nodes)
            self._outside[quantity.name] = frozenset(found)
        return self._outside[quantity.name]

    def explicit(self, expr: Expr) -> Expr:
        """With each name written out that hides an index, as r does in `r = x[i] - y[i]`."""
        indices = _indices(self._nodes) if self.written.definitions else set()
        hiding: dict[Expr, Expr] = {}
        for quantity, body in self.written.quantities([expr]).items() if indices else ():
            if self.outside(quantity) & indices:
                hiding[quantity] = substitute(body, hiding)
        return substitute(expr, hiding)

    def partial(self, function: Definition, argument: Expr) -> Expr:
        if (function.left, argument) not in self.partials:
            # A name of its own keeps the argument apart from a variable that is spelt alike.
            own = sp.Symbol(f"`{function.name} {argument.name}")
            slope = Entrywise(own, self).formula(substitute(function.right, {argument: own}))
            slope = substitute(slope, {own: argument})
            if size(slope) <= _SHORT:
                return slope
            name = f"{function.name}_{argument.name}"
            while any(getattr(node, "name", "") == name for node in self._nodes):
                name += "_"
            left = Applied(name, *function.left.args)
            self.partials[function.left, argument] = Definition(left, slope)
        return self.partials[function.left, argument].left


class Entrywise:
    """Differentiates for one variable: a symbol, or an entry whose indices the formula lacks."""

    def __init__(self, variable: Expr, names: Names | None = None) -> None:
        self._name, *self._indices = variable.args if isinstance(variable, Indexed) else [variable]
        self._names, self._derive = names or Names(Specification(ZERO)), Derivatives()
        self._known: dict[Expr, list[Contribution]] = {}

    def __call__(self, expr: Expr) -> list[Contribution]:
        return self._of(self._names.explicit(expr))

    def summed(self, terms: list[Contribution], ranges: Sequence[Range]) -> list[Contribution]:
        for limits in reversed(ranges):
            terms = _merged(self._over(term, *limits) for term in terms)
        return terms

    def formula(self, expr: Expr) -> Expr:
        """The whole derivative as one formula, which holds whatever the indices are."""
        return add(*(self._where(term.conditions, term.slope) for term in self(expr)))

    def _of(self, expr: Expr) -> list[Contribution]:
        if expr not in self._known:
            self._known[expr] = self._differentiated(expr)
        return self._known[expr]

    def _differentiated(self, expr: Expr) -> list[Contribution]:
        if isinstance(expr, Indexed) and expr.args[0] == self._name:
            places = (combination((1, index)) for index in expr.args[1:])
            return [Contribution(ONE, tuple(zip(self._indices, places, strict=True)))]
        if isinstance(expr, Sum):
            return self.summed(self._of(expr.args[0]), [expr.args[1:]])
        if self._names.written.is_quantity(expr):
            return self._of_quantity(expr)
        if isinstance(expr, Indexed) or not expr.args:
            return [Contribution(ONE)] if expr == self._name else []
        return _merged(
            term.times(slope) for part, slope in self._slopes(expr) for term in self._of(part)
        )

    def _slopes(self, expr: Expr) -> Iterator[tuple[Expr, Expr]]:
        """The derivative for each name, entry, call and sum that varies, with the others held."""
        parts = [node for node in walk([expr], _is_whole) if _is_whole(node)]
        closed = [part for part in parts if isinstance(part, Sum | Applied)]
        blanks = {part: sp.Symbol(f"`{k}") for k, part in enumerate(closed)}
        outer, filled = substitute(expr, blanks), {blank: p for p, blank in blanks.items()}
        for part in filter(self._of, parts):
            yield part, substitute(self._derive(outer, blanks.get(part, part)), filled)

    def _of_quantity(self, quantity: Expr) -> list[Contribution]:
        definition = self._names.written.by_name[quantity.name]
        arguments = dict(zip(definition.left.args, quantity.args, strict=True))
        is_passed_whole = self._indices and self._name in quantity.args
        if is_passed_whole or self._name in self._names.outside(quantity):
            return self(self._names.written.quantities([quantity])[quantity])
        return _merged(
            term.times(substitute(self._names.partial(definition, argument), arguments))
            for argument, given in arguments.items()
            for term in self._of(given)
        )

    def _over(self, term: Contribution, index: Expr, first: Expr, last: Expr) -> Contribution:
        for match in term.matches:
            if found := solved(margin(*match), index):
                within = (margin(first, index), margin(index, last), *term.margins)
                others = tuple(other for other in term.matches if other is not match)
                return _at(replace(term, matches=others, margins=within), index, found[1])
        return self._narrowed(term, index, first, last)

    def _narrowed(self, term: Contribution, index: Expr, first: Expr, last: Expr) -> Contribution:
        """A sum that stays, over those of its terms that meet the conditions."""
        matches = tuple(match for match in term.matches if not holds(match[1], index))
        outer = [each for each in term.margins if not holds(each, index)]
        ends: dict[int, list[Expr]] = {1: [], -1: []}
        inside = [*Contribution(ONE, tuple(m for m in term.matches if m not in matches)).conditions]
        given = [margin(first, index), margin(index, last)]
        for each in essential([*given, *(m for m in term.margins if m not in outer)], outer):
            if found := solved(each, index):
                ends[found[0]].append(found[1])
            else:
                inside.append(each)
        lows, highs = ends[1] or [first], ends[-1] or [last]
        low, high = (Call(f, *e) if e[1:] else e[0] for f, e in (("max", lows), ("min", highs)))
        lengths = tuple(margin(a, b) for a in lows for b in highs)
        # SymPy takes a sum whose limits have crossed for a negative one.
        crossing = [each for each in lengths if not follows(each, [margin(first, last)])]
        unsigned = without_sign(term.slope)  # a minus sign stands in front of the sum
        total = Sum(self._where(inside, unsigned or term.slope), index, low, high)
        total = total if unsigned is None else negative(total)
        lengths += tuple(each for each in term.lengths if not holds(each, index))
        return Contribution(total, matches, essential([*outer, *crossing]), lengths)

    def _where(self, margins: Iterable[Expr], slope: Expr) -> Expr:
        conditions = reversed(list(comparisons(margins, self._indices)))
        return reduce(lambda inner, test: Call("where", test, inner, ZERO), conditions, slope)


def _indices(nodes: Iterable[Expr]) -> set[Expr]:
    return {node.args[1] for node in nodes if isinstance(node, Sum)}


def _is_whole(node: Expr) -> bool:
    return bool(node.is_Symbol) or isinstance(node, Indexed | Applied | Sum)


def _at(term: Contribution, index: Expr, value: Expr) -> Contribution:
    def moved(expr: Expr) -> Expr:
        return combination((1, with_index(expr, index, value)))

    return Contribution(
        with_index(term.slope, index, value),
        tuple((general, moved(place)) for general, place in term.matches),
        essential(map(moved, term.margins)),
        tuple(map(moved, term.lengths)),
    )


def _merged(terms: Iterable[Contribution]) -> list[Contribution]:
    """Terms under the same conditions become one."""
    alike: dict[tuple[frozenset, ...], list[Contribution]] = {}
    for term in terms:
        key = frozenset(term.matches), frozenset(term.margins), frozenset(term.lengths)
        alike.setdefault(key, []).append(term)
    merged = (replace(same[0], slope=add(*(t.slope for t in same))) for same in alike.values())
    return [term for term in merged if term.slope is not ZERO]
