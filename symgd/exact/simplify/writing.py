"""A factored form to the shortest tree among the ways in which one writes it by hand."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from fractions import Fraction
from itertools import combinations

import sympy as sp
from sympy import Expr

from ...symbolic.algebra import number
from ...symbolic.printing import without_sign
from ...symbolic.rewrites import with_real_roots
from ...symbolic.tree import (
    ZERO,
    Applied,
    Call,
    Plus,
    Power,
    Sum,
)
from .arranging import plus, raised, times
from .factored import PAIRS, UNIT, Form, Pair, count_in, squares, without
from .length import OPERATION, Length
from .polynomials import (
    Monomial,
    Polynomial,
    Ratio,
    TooLarge,
    atoms_of,
    collected,
    divided,
    magnitude,
    merged,
)
from .reading import TRIGONOMETRIC, Reader

_NAMED = {row: name for name, row in TRIGONOMETRIC.items()}
_COLLECTED = 6  # atoms by whose powers a polynomial is tried
_WRITTEN_TERMS = 16  # of a sum that is still worth writing out


class Writer:
    def __init__(self, reader: Reader, length: Length, raises_e: bool) -> None:
        self._reader, self._algebra, self._length = reader, reader.algebra, length
        self._raises_e = raises_e
        self.known: dict[Form, Expr] = {}  # the shortest tree that has been met for each
        self._short: dict[Form, Expr] = {}  # parts of a product that have a spelling of their own
        self._products: dict[Form, Expr | None] = {}
        self._plain: dict[Form, Expr | None] = {}
        self._sums: dict[Form, Expr | None] = {}
        self._identities: dict[int, list[tuple[Form, Form]]] = {}

    def learn(self, form: Form, tree: Expr) -> None:
        self.known[form] = self.best([self.known.get(form), tree]) or tree
        is_whole = isinstance(tree, Plus | Applied) or tree.is_Symbol
        if is_whole and form.powers and form != self._algebra.atom("tree", tree):
            self._short[form] = self.best([self._short.get(form), tree]) or tree

    def best(self, trees: Iterable[Expr | None]) -> Expr | None:
        """The first of the shortest, among those that the budget allows."""
        found = []
        with suppress(TooLarge):
            for tree in trees:
                found += [] if tree is None else [tree]
        return min(found, key=self._length, default=None)

    def least_length(self, form: Form) -> int:
        """A low estimate, by the terms of the brackets that no other known sum holds."""
        spelt = {atom for known in self._short if known != form for atom, _ in known.powers}
        brackets = (
            self._algebra.brackets.get(atom, ()) for atom in dict(form.powers).keys() - spelt
        )
        return OPERATION * sum(3 * (len(terms) - 1) // 2 for terms in brackets if terms)

    def shortest(self, form: Form) -> Expr:
        if (tree := self.best(self._ways(form))) is None:
            raise TooLarge
        return tree

    def _ways(self, form: Form) -> Iterator[Expr | None]:
        yield self.known.get(form)
        yield self.product(form)
        yield self._sum(form)
        brackets = self._algebra.brackets
        above = tuple((a, e) for a, e in form.powers if a in brackets and e == 1)
        below = tuple((a, e) for a, e in form.powers if e < 0 and a not in self._algebra.roots)
        in_brackets = tuple(pair for pair in below if pair[0] in brackets)
        parts = [Form(1, merged(above, part)) for part in ((), in_brackets, below)]
        parts += [part.scaled(form.number) for part in parts]
        for part in dict.fromkeys(parts if above else ()):
            if part != form and (tree := self._sum(part)) is not None:
                yield self.beside(self._algebra.times(form, part, -1), tree)

    def beside(self, form: Form, tree: Expr) -> Expr | None:
        return self.product(self._algebra.times(form, self._algebra.atom("tree", tree)))

    def _argument(self, form: Form) -> Expr:
        return self.known[form] if form in self.known else self.shortest(form)

    # Sums

    def _sum(self, form: Form) -> Expr | None:
        if form not in self._sums:
            self._sums[form] = None
            self._sums[form] = self.best(map(self.added, self._splits(form)))
        return self._sums[form]

    def _splits(self, form: Form) -> Iterator[list[Form]]:
        """Its terms: one by one, by the powers of an atom, or as a quotient and a remainder."""
        algebra = self._algebra
        above = tuple((a, e) for a, e in form.powers if a in algebra.brackets and e > 0)
        if not above:
            return
        whole = algebra.expanded(Form(1, above))
        rest = Form(form.number, merged(form.powers, above, -1))
        others = (way for pair in algebra.pairs[:] for way in algebra.without_squares(whole, *pair))
        for way in (whole, *others):
            if len(way) <= _WRITTEN_TERMS:
                yield [algebra.times(rest, Form(way[m], m)) for m in sorted(way, key=self._place)]
        for atom, exponent in rest.powers:
            divisor = algebra.brackets.get(atom, {}) if exponent < 0 else {}
            for first in atoms_of(divisor)[:_COLLECTED]:
                quotient, remainder = divided(whole, divisor, algebra.budget, first)
                if quotient and len(remainder) <= len(whole):
                    front = algebra.times(algebra.factored(quotient), Form(1, ((atom, 1),)))
                    yield [algebra.times(rest, p) for p in (algebra.factored(remainder), front)]
        for atom in atoms_of(whole)[:_COLLECTED]:
            parts = collected(whole, atom)
            if 1 < len(parts) < len(whole):
                yield [self._term(rest, atom, *part) for part in parts.items()]

    def _term(self, rest: Form, atom: int, exponent: Ratio, factor: Polynomial) -> Form:
        raised = Form(rest.number, merged(rest.powers, ((atom, exponent),)))
        return self._algebra.times(raised, self._algebra.factored(factor))

    def _place(self, monomial: Monomial) -> tuple:
        """Falling powers, and otherwise the order of the formula."""
        return -sum(exponent for _, exponent in monomial), [(a, -e) for a, e in monomial]

    def added(self, terms: Iterable[Form]) -> Expr | None:
        trees = [self.product(term) for term in terms]
        return None if None in trees else plus(trees)

    # Products

    def product(self, form: Form) -> Expr | None:
        """As one product, after each exchange of factors that shortens it."""
        if form not in self._products:
            self._products[form] = None  # it is not to be written in terms of itself
            tree, current = self._as_it_stands(form), form
            while True:
                tried = ((self._as_it_stands(other), other) for other in self._exchanges(current))
                found = [
                    (self._length(t), k, t, f) for k, (t, f) in enumerate(tried) if t is not None
                ]
                if not found or (tree is not None and min(found)[0] >= self._length(tree)):
                    break
                tree, current = min(found)[2:]
            self._products[form] = tree
        return self._products[form]

    def _exchanges(self, form: Form) -> Iterator[Form]:
        algebra = self._algebra
        algebra.budget.spend(1 + len(self._short) // 3)
        for old, tree in list(self._short.items()):
            # Powers of e are free to move, as between exp(x) + exp(-x) and exp(2 x) + 1.
            bound = tuple(p for p in old.powers if not self._is_exponential(p[0]))
            count = count_in(form, Form(1, bound or old.powers))
            if count > 0 or (count and not self._reader.may_vanish(dict(old.powers))):
                yield algebra.times(
                    algebra.times(form, old, -count), algebra.atom("tree", tree), count
                )
        for atom, _ in form.powers:
            for old, new in self._identities_of(atom):
                if count := count_in(form, old):
                    yield algebra.times(algebra.times(form, old, -count), new, count)
        for (a, e), (b, f) in combinations(form.powers, 2):
            if a in algebra.brackets and b in algebra.brackets and e == f:
                pair = Form(1, ((a, 1), (b, 1)))
                if len(whole := algebra.expanded(pair)) <= 3:
                    rest = without(without(form, a), b)
                    yield algebra.times(rest, algebra.bracket(whole), int(e))
            elif a in algebra.roots and b in algebra.roots and e == f:
                under = algebra.times(algebra.roots[a], algebra.roots[b])
                if not any(map(self._has_root, dict(under.powers))):
                    yield algebra.times(without(without(form, a), b), algebra.root(under, e))

    def _has_root(self, atom: int) -> bool:
        inner = atoms_of(self._algebra.brackets.get(atom, {}))
        return not self._algebra.roots.keys().isdisjoint([atom, *inner])

    def _is_exponential(self, atom: int) -> bool:
        kind, parts = self._algebra.atoms[atom]
        return kind == "power" and parts[0] == self._reader.e

    def _identities_of(self, atom: int) -> list[tuple[Form, Form]]:
        """Pairs of equal forms, of which the second is defined wherever the first is."""
        if atom not in self._identities:
            self._identities[atom] = list(self._find_identities(atom))
        return self._identities[atom]

    def _find_identities(self, atom: int) -> Iterator[tuple[Form, Form]]:
        algebra = self._algebra
        if atom in algebra.signs:
            u, signum = algebra.signs[atom], Form(1, ((atom, 1),))
            size = algebra.atom("abs", u)
            yield algebra.times(signum, u), size
            yield algebra.times(signum, u, -1), algebra.power(size, -1)
        inside = atoms_of(algebra.brackets[atom]) if atom in algebra.brackets else [atom]
        pairs = [pair for pair in algebra.pairs if {*pair[:2]} <= {*inside}]
        if len(inside) == 4 and len(pairs) == 2 and pairs[0][2] == pairs[1][2]:
            yield from self._angle_sums(*pairs)
        for s, c, sign in list(algebra.pairs):
            kind, (u,) = algebra.atoms[s]
            if not {s, c}.issuperset(inside):
                continue
            sine, cosine = (algebra.atom(name, u.scaled(2)) for name in (kind, PAIRS[kind][0]))
            ss, cc = ((s, 2),), ((c, 2),)
            yield Form(2, ((s, 1), (c, 1))), sine
            doubles: list[Polynomial] = [
                {cc: 1, ss: -sign},
                {cc: 2, (): -1},
                {(): 1, ss: -2 * sign},
            ]
            if atom in algebra.brackets:
                yield from ((self._two_terms(double), cosine) for double in doubles)
                for root, equal in squares(s, c, sign).items():
                    square, product = Form(1, ((root, 2),)), self._two_terms(equal)
                    yield from [(square, product), (product, square)]
                if (
                    kind == "sin" and inside == [c] and u.number % 2 == 0
                ):  # 1 - cos(2 x) = 2 sin(x)²
                    for name, turn in (("sin", -1), ("cos", 1)):
                        half = algebra.power(algebra.atom(name, u.scaled(Fraction(1, 2))), 2)
                        yield algebra.bracket({(): 1, ((c, 1),): turn}), half.scaled(2)

    def _angle_sums(self, one: Pair, other: Pair) -> Iterator[tuple[Form, Form]]:
        algebra, (s, c, sign), (t, d, _) = self._algebra, one, other
        kind, (u,) = algebra.atoms[s]

        def both(a: int, b: int) -> Monomial:
            return merged(((a, 1),), ((b, 1),))

        for turn in (1, -1):
            angle = algebra.total([u, algebra.atoms[t].parts[0].scaled(turn)])
            sine, cosine = (algebra.atom(name, angle) for name in (kind, PAIRS[kind][0]))
            yield algebra.bracket({both(s, d): 1, both(c, t): turn}), sine
            yield algebra.bracket({both(c, d): 1, both(s, t): -sign * turn}), cosine

    def _two_terms(self, whole: Polynomial) -> Form:
        """A sum or a difference of squares, factored."""
        (a, m), (b, n) = whole.items()
        if m * n != -1:
            return self._algebra.bracket(whole)
        a, b = (tuple((atom, 1) for atom, _ in square) for square in (a, b))
        halves = (self._algebra.bracket({a: 1, b: sign}) for sign in (1, -1))
        return self._algebra.times(next(halves), next(halves)).scaled(m)

    def _as_it_stands(self, form: Form) -> Expr | None:
        if form not in self._plain:
            self._algebra.budget.spend(10 + 4 * len(form.powers))
            self._plain[form] = self._written(form)
        return self._plain[form]

    def _written(self, form: Form) -> Expr | None:
        algebra, reader = self._algebra, self._reader
        if not form.number:
            return ZERO
        factors: list[Expr] = []
        powers_of = self._powers(form)
        form = Form(
            form.number, tuple(p for p in form.powers if algebra.atoms[p[0]].kind != "power")
        )
        for (base, _), terms in powers_of.items():
            whole = count_in(form, base)  # x x^a is x^(a + 1)
            if not base.powers and len(terms) == 1 and not terms[0].powers:
                whole = self._whole_powers(form.number, base.number, terms[0].number)
            form = algebra.times(form, base, -whole)
            factors.append(self._raised(base, algebra.total([*terms, Form(whole)])))
        powers = dict(form.powers)
        if reader.may_vanish(atom for atom, exponent in form.powers if exponent < 0):
            return None
        for sine, cosine, _ in algebra.pairs:
            if sine in powers or cosine in powers:
                factors += self._trigonometric(sine, powers.pop(sine, 0), powers.pop(cosine, 0))
        turned, count = self._turned(form.number, powers)
        for atom, exponent in powers.items():
            factors.append(raised(self._atom(atom, -1 if atom in turned else 1), exponent))
        return times(self._number(count), factors)

    @staticmethod
    def _whole_powers(count: Ratio, base: Ratio, exponent: Ratio) -> int:
        """sqrt(2)/2 is 1/sqrt(2), and 2/sqrt(2) is sqrt(2)."""
        if base.denominator > 1 or magnitude(exponent) > 1:
            return 0
        if exponent > 0:
            return -(count.denominator == base)
        return int(count.numerator % base == 0)

    def _powers(self, form: Form) -> dict[tuple[Form, bool], list[Form]]:
        """The terms of the exponent of each base. An odd root, real below zero, stays apart."""
        found: dict[tuple[Form, bool], list[Form]] = {}
        for atom, count in form.powers:
            kind, parts = self._algebra.atoms[atom]
            if kind == "power":
                is_odd = parts[1] == UNIT and count.denominator % 2 == 1
                key = parts[0], is_odd and atom not in self._algebra.positive
                found.setdefault(key, []).append(parts[1].scaled(count))
        return found

    def _raised(self, base: Form, exponent: Form) -> Expr:
        if base == self._reader.e and exponent.number:
            above = self._argument(exponent)
            return Power(sp.E, above) if self._raises_e else Call("exp", above)
        tree = self._argument(base)
        if exponent.powers:
            return Power(tree, self._argument(exponent))
        size = magnitude(exponent.number)
        if size.denominator == 1:
            return raised(tree, exponent.number)
        power = Call("sqrt", tree) if size == 0.5 else self._root(tree, size)
        return raised(power, 1 if exponent.number > 0 else -1)

    def _root(self, base: Expr, size: Ratio) -> Expr:
        is_typed = self._length.has_decimals and size.denominator % 5 == 0
        exponent = times(self._number(size), []) if is_typed else sp.Rational(size)
        return with_real_roots(Power(base, exponent))

    def _trigonometric(self, sine: int, above: Ratio, beside: Ratio) -> Iterator[Expr]:
        kind, (u,) = self._algebra.atoms[sine]
        argument = self._argument(u)
        ratio = min(magnitude(above), magnitude(beside)) * (above * beside < 0)
        step = 1 if above > 0 else -1
        counts = {(step, -step): ratio}
        above, beside = above - step * ratio, beside + step * ratio
        counts[-1 if above < 0 else 1, 0] = magnitude(above)
        counts[0, -1 if beside < 0 else 1] = magnitude(beside)
        for powers, count in counts.items():
            if count:
                yield raised(Call(_NAMED[kind, *powers], argument), count)

    def _turned(self, count: Ratio, powers: dict[int, Ratio]) -> tuple[set[int], Ratio]:
        """The brackets that are written with the opposite sign, and the number that results."""
        gains = {}
        for atom in powers:
            if self._algebra.atoms[atom].kind in ("bracket", "total"):
                plain, turned = (self._length(self._atom(atom, sign)) for sign in (1, -1))
                gains[atom] = plain - turned
        chosen = {atom for atom, gain in gains.items() if gain > 0}
        odd = [atom for atom in gains if powers[atom] % 2]
        count *= (-1) ** len(chosen.intersection(odd))
        # A minus sign goes into a difference, though not into a divisor that the user wrote.
        willing = [atom for atom in odd if abs(gains[atom]) < 5 and powers[atom] > 0]
        willing += [atom for atom in odd if not gains[atom]]
        if count < 0 and willing:
            return chosen ^ {willing[0]}, -count
        return chosen, count

    def _atom(self, atom: int, sign: int) -> Expr:
        kind, parts = self._algebra.atoms[atom]
        form = Form(sign, ((atom, 1),))
        if kind == "tree":
            return self._short.get(form, parts[0])
        if kind == "total":
            return Sum(self.shortest(parts[0].scaled(sign)), *parts[1:])
        if kind != "bracket":
            return self._short.get(form) or Call(kind, *map(self._argument, parts))
        if (tree := self.best([self._short.get(form), self._sum(form)])) is None:
            raise TooLarge
        return tree

    def _number(self, value: Ratio) -> Expr:
        is_decimal = self._length.has_decimals and 10**40 % value.denominator == 0
        if is_decimal or (value.denominator == 1 and magnitude(value) >= 2**53):
            tree = number(value)
            if (written := without_sign(tree) or tree).is_Integer or Fraction(written.name) == abs(
                value
            ):
                return tree
        if max(abs(value.numerator), value.denominator) >= 2**53:
            raise TooLarge
        return sp.Rational(value.numerator, value.denominator)
