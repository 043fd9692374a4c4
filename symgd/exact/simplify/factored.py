"""Arithmetic on formulas in factored form: a number times powers of atoms.

A sum is added as by hand: take out what its terms share, multiply out the rest, and factor that.
Each identity used here holds for all real arguments at which its left side is defined.
"""

from collections.abc import Iterable, Iterator
from fractions import Fraction
from typing import Any, NamedTuple

from sympy import integer_nthroot

from .polynomials import (
    Budget,
    Monomial,
    Polynomial,
    Ratio,
    TooLarge,
    a_divisor,
    atoms_of,
    divided,
    magnitude,
    merged,
    multiplied,
    primitive,
    reduced,
    shared,
    summed,
)

_BITS = 200  # of a number
_EXPANDED_POWER = 8
# cos² + sign sin² = 1, for each kind of sine: its cosine, and that sign.
PAIRS = {"sin": ("cos", 1), "sinh": ("cosh", -1)}
_POSITIVE = ("cosh", "sigmoid", "softplus", "erfc")

type Pair = tuple[int, int, int]  # the atoms of a sine and its cosine, and their sign


class Form(NamedTuple):
    number: Ratio
    powers: Monomial = ()

    def scaled(self, by: Ratio) -> Form:
        return Form(reduced(self.number * by), self.powers)


UNIT, NOUGHT = Form(1), Form(0)


class Atom(NamedTuple):
    """What its parts are depends on its kind.

    "tree": a formula that is not looked into. "bracket": the terms of a polynomial.
    "power": the forms of a base and of an exponent, which for a root is 1.
    "total": the form of a term, then its index and limits. Any other kind names a function, and
    has the forms of its arguments.
    """

    kind: str
    parts: tuple[Any, ...]


class Algebra:
    def __init__(self, budget: Budget) -> None:
        self.budget = budget
        self.atoms: list[Atom] = []
        self.numbers: dict[Atom, int] = {}
        self.brackets: dict[int, Polynomial] = {}
        self.roots: dict[int, Form] = {}  # with what stands under each
        self.signs: dict[int, Form] = {}
        self.positive: set[int] = set()
        self.pairs: list[Pair] = []
        self._factored: dict[frozenset, Form] = {}

    def number_of(self, kind: str, *parts: Any) -> int:
        atom = Atom(kind, parts)
        if (number := self.numbers.get(atom)) is None:
            number = self.numbers[atom] = len(self.atoms)
            self.atoms.append(atom)
            if kind == "bracket":
                self.brackets[number] = dict(parts)
            elif kind == "sign":
                self.signs[number] = parts[0]
            elif kind == "power" and parts[1] == UNIT:
                self.roots[number] = parts[0]
            elif kind in PAIRS:
                self.pairs.append((number, self.number_of(PAIRS[kind][0], *parts), PAIRS[kind][1]))
            self.positive.update([number] * self._is_positive(atom))
        return number

    def atom(self, kind: str, *parts: Any) -> Form:
        return Form(1, ((self.number_of(kind, *parts), 1),))

    def _is_positive(self, atom: Atom) -> bool:
        if atom.kind == "power":
            return self.is_positive(atom.parts[0])
        if atom.kind == "bracket":
            terms = [Form(count, monomial) for monomial, count in atom.parts]
            return all(map(self._is_not_negative, terms)) and any(map(self.is_positive, terms))
        return atom.kind in _POSITIVE

    def is_positive(self, form: Form) -> bool:
        return form.number > 0 and all(atom in self.positive for atom, _ in form.powers)

    def _is_not_negative(self, form: Form) -> bool:
        return form.number > 0 and all(self._keeps_sign(*pair) for pair in form.powers)

    def _keeps_sign(self, atom: int, exponent: Ratio) -> bool:
        """Whether this power is at least 0 wherever it is defined."""
        if atom in self.positive or (atom in self.roots and exponent.denominator % 2 == 0):
            return True
        terms = [Form(count, term) for term, count in self.brackets.get(atom, {}).items()]
        return exponent % 2 == 0 or (bool(terms) and all(map(self._is_not_negative, terms)))

    def times(self, form: Form, other: Form, exponent: int = 1) -> Form:
        """form other^exponent."""
        self.budget.spend(2)
        if other.number == 0 and exponent <= 0:
            raise TooLarge
        if abs(other.number) != 1 and _bits(other.number) * abs(exponent) > _BITS:
            raise TooLarge
        factor = other.number**exponent if exponent > 0 else Fraction(other.number) ** exponent
        number = reduced(form.number * factor)
        if _bits(number) > _BITS:
            raise TooLarge
        if not number:
            return NOUGHT
        return self._settled(Form(number, merged(form.powers, other.powers, exponent)))

    def _settled(self, form: Form) -> Form:
        """With no whole power of a root, and no needless power of a sign."""
        for atom, exponent in form.powers if self.roots or self.signs else ():
            if atom in self.roots and exponent.denominator == 1:
                return self.times(without(form, atom), self.roots[atom], int(exponent))
            if atom in self.signs and exponent != 1:
                # The square of a sign is 1, except at 0.
                present = dict(form.powers)
                zeros = (a for a, e in self.signs[atom].powers if e > 0)
                kept = exponent % 2 or 2 * (exponent > 0 and not all(a in present for a in zeros))
                if kept != exponent:
                    powers = merged(form.powers, ((atom, kept - exponent),))
                    return self._settled(Form(form.number, powers))
        return form

    def absolute(self, form: Form) -> Form:
        signed = tuple(pair for pair in form.powers if not self._keeps_sign(*pair))
        sign = self.atom("sign", Form(1, signed)) if signed else UNIT
        return self.times(Form(magnitude(form.number), form.powers), sign)

    def sign(self, form: Form) -> Form:
        kept = tuple(pair for pair in form.powers if pair[0] not in self.positive)
        sign = self.atom("sign", Form(1, kept)) if kept else UNIT
        return sign.scaled(1 if form.number > 0 else -1)

    def power(self, base: Form, exponent: Ratio) -> Form:
        """An odd root is real below zero. No root of a product is split by the factors' signs."""
        if exponent.denominator == 1:
            return self.times(UNIT, base, int(exponent))
        if base.number == 0 or exponent.denominator > 10**6:
            raise TooLarge
        outside, inside = self._drawn_out(base, exponent)
        odd = inside.powers[0][1] if len(inside.powers) == 1 else 0
        if odd % 2 == 1 and 1 in (abs(inside.number), abs(odd)):
            number = inside.number if odd > 0 else reduced(1 / Fraction(inside.number))
            inside, exponent = Form(number, ((inside.powers[0][0], 1),)), exponent * odd
        return self.times(outside, self.root(inside, exponent))

    def root(self, base: Form, exponent: Ratio) -> Form:
        """A power that is taken as it stands."""
        if base == UNIT:
            return UNIT
        return self._settled(Form(1, ((self.number_of("power", base, UNIT), reduced(exponent)),)))

    def _drawn_out(self, base: Form, exponent: Ratio) -> tuple[Form, Form]:
        """The power of what can leave the root, and what stays under it."""
        degree = exponent.denominator
        top, bottom = (_root(abs(n), degree) for n in base.number.as_integer_ratio())
        outside = self.times(UNIT, Form(Fraction(top, bottom)), exponent.numerator)
        inside = base.scaled(Fraction(bottom, top) ** degree)
        for atom, own in base.powers:
            if atom in self.roots and own.denominator % 2 == 0 and atom in dict(inside.powers):
                whole = count_in(inside, self.roots[atom])  # x sqrt(x) is x^(3/2)
                inside = self.times(without(inside, atom), self.roots[atom], -whole)
                outside = self.times(outside, Form(1, ((atom, reduced((own + whole) * exponent)),)))
        for atom, own in inside.powers:
            if self.atoms[atom].kind == "power" and atom in self.positive:
                drawn = Form(1, ((atom, reduced(own * exponent)),))
            elif self.atoms[atom].kind == "tree" and atom in self.positive:  # pi
                drawn = self.root(Form(1, ((atom, 1),)), own * exponent)
            elif degree == 2 and own % 2 == 0:
                drawn = self.power(self.absolute(Form(1, ((atom, 1),))), own * exponent)
            else:
                continue
            outside, inside = self.times(outside, drawn), without(inside, atom)
        return outside, inside

    def total(self, terms: Iterable[Form]) -> Form:
        like = summed((term.powers, term.number) for term in terms)
        if len(like) < 2:
            return next((Form(reduced(count), powers) for powers, count in like.items()), NOUGHT)
        common = shared(like)
        rests = [Form(count, merged(powers, common, -1)) for powers, count in like.items()]
        whole = summed(term for rest in rests for term in self.expanded(rest).items())
        if any(atom in self.roots and e >= 1 for monomial in whole for atom, e in monomial):
            rest = self.total(self._unrooted(Form(c, monomial)) for monomial, c in whole.items())
        else:
            rest = self.factored(self._by_pythagoras(whole))
        return self.times(rest, Form(1, common))

    def _unrooted(self, form: Form) -> Form:
        for atom, exponent in form.powers:
            if atom in self.roots and exponent >= 1:
                lowered = Form(form.number, merged(form.powers, ((atom, -int(exponent)),)))
                return self._unrooted(self.times(lowered, self.roots[atom], int(exponent)))
        return form

    def expanded(self, form: Form) -> Polynomial:
        """With the brackets of its numerator multiplied out."""
        opened = {atom: e for atom, e in form.powers if atom in self.brackets and e > 0}
        whole = {tuple(pair for pair in form.powers if pair[0] not in opened): form.number}
        if sum(opened.values()) > _EXPANDED_POWER:
            raise TooLarge
        for atom, exponent in opened.items():
            for _ in range(int(exponent)):
                whole = multiplied(whole, self.brackets[atom], self.budget)
        return whole

    def _by_pythagoras(self, whole: Polynomial) -> Polynomial:
        """With no square of a sine, or else of its cosine, where that leaves fewer terms."""
        for pair in self.pairs:
            whole = min([whole, *self.without_squares(whole, *pair)], key=len)
        return whole

    def without_squares(
        self, whole: Polynomial, sine: int, cosine: int, sign: int
    ) -> Iterator[Polynomial]:
        for atom, square in squares(sine, cosine, sign).items():
            if any(dict(monomial).get(atom, 0) > 1 for monomial in whole):
                yield summed(self._replaced(whole, atom, square))

    def _replaced(
        self, whole: Polynomial, atom: int, square: Polynomial
    ) -> Iterator[tuple[Monomial, Ratio]]:
        for monomial, count in whole.items():
            times = dict(monomial).get(atom, 0) // 2
            term = {merged(monomial, ((atom, -2),), times) if times else monomial: count}
            for _ in range(times):
                term = multiplied(term, square, self.budget)
            yield from term.items()

    def factored(self, whole: Polynomial) -> Form:
        if len(whole) < 2:
            return self.total(Form(count, monomial) for monomial, count in whole.items())
        self.budget.spend(2 * len(whole))
        number, common, rest = primitive(whole)
        if (key := frozenset(rest.items())) not in self._factored:
            self._factored[key] = self._split(rest)
        return self.times(Form(number, common), self._factored[key])

    def _split(self, whole: Polynomial) -> Form:
        atoms = {*atoms_of(whole)}
        known = (p for p in list(self.brackets.values()) if atoms.issuperset(atoms_of(p)))
        divisor = next((p for p in known if not divided(whole, p, self.budget)[1]), None)
        if divisor == whole or (divisor := divisor or a_divisor(whole, self.budget)) is None:
            return self.bracket(whole)
        quotient = divided(whole, divisor, self.budget)[0]
        return self.times(self.factored(divisor), self.factored(quotient))

    def bracket(self, whole: Polynomial) -> Form:
        """A polynomial that is not factored further."""
        number, common, rest = primitive(whole)
        return self.times(Form(number, common), self.atom("bracket", *sorted(rest.items())))


def squares(sine: int, cosine: int, sign: int) -> dict[int, Polynomial]:
    """The square of each, in terms of the other."""
    return {sine: {(): sign, ((cosine, 2),): -sign}, cosine: {(): 1, ((sine, 2),): -sign}}


def without(form: Form, atom: int) -> Form:
    return Form(form.number, tuple(pair for pair in form.powers if pair[0] != atom))


def count_in(form: Form, part: Form) -> int:
    """How often the atoms of `part` stand in `form`. A negative count is of their inverses."""
    present = dict(form.powers)
    if not all(atom in present for atom, _ in part.powers):
        return 0
    counts = [int(present[atom] / exponent) for atom, exponent in part.powers] or [0]
    return min(counts) if min(counts) > 0 else min(max(counts), 0)


def _bits(number: Ratio) -> int:
    return max(number.numerator.bit_length(), number.denominator.bit_length())


def _root(whole: int, degree: int) -> int:
    """The root of a whole number if that is whole too, and else 1."""
    root, is_exact = integer_nthroot(whole, degree) if degree <= _BITS else (1, True)
    return int(root) if is_exact else 1
