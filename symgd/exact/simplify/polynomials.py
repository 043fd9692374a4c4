"""Sparse polynomials in numbered atoms, with every operation charged to a budget.

SymPy's own need their generators in advance and whole exponents, and cannot be stopped.
"""

import math
from collections.abc import Iterable
from fractions import Fraction

from sympy import ZZ
from sympy.polys.densebasic import dmp_from_dict, dmp_to_dict
from sympy.polys.factortools import dmp_factor_list

type Ratio = Fraction | int
type Monomial = tuple[tuple[int, Ratio], ...]  # each atom and its exponent, by the atoms' numbers
type Polynomial = dict[Monomial, Ratio]

MOST_TERMS = 80
# SymPy factors a polynomial up to these in milliseconds: the degree for each count of atoms.
_FACTORED_DEGREE = {1: 12, 2: 6, 3: 4}
_FACTORED_TERMS, _FACTORED_COEFFICIENT = 12, 10**6


class TooLarge(Exception):
    """This part is better left as it is."""


class Budget:
    """Counts work in units of a few microseconds, so that a result never depends on a clock."""

    def __init__(self, work: int) -> None:
        self.left = work

    def spend(self, work: int) -> None:
        self.left -= work
        if self.left < 0:
            raise TooLarge


def reduced(value: Ratio) -> Ratio:
    """Whole numbers are many times quicker than fractions."""
    return value.numerator if value.denominator == 1 else value


def magnitude(value: Ratio) -> Ratio:
    return -value if value < 0 else value


def merged(a: Monomial, b: Monomial, times: Ratio = 1) -> Monomial:
    """a b^times."""
    if not b:
        return a
    powers = dict(a)
    for atom, exponent in b:
        powers[atom] = reduced(powers.get(atom, 0) + exponent * times)
    return tuple(sorted(pair for pair in powers.items() if pair[1]))


def shared(monomials: Iterable[Monomial]) -> Monomial:
    """The least power of each atom."""
    tables = list(map(dict, monomials))
    least = ((atom, min(t.get(atom, 0) for t in tables)) for atom in set().union(*tables))
    return tuple(sorted(pair for pair in least if pair[1]))


def atoms_of(polynomial: Polynomial) -> list[int]:
    return sorted({atom for monomial in polynomial for atom, _ in monomial})


def summed(terms: Iterable[tuple[Monomial, Ratio]]) -> Polynomial:
    total: Polynomial = {}
    for monomial, count in terms:
        total[monomial] = total.get(monomial, 0) + count
    if len(total) > MOST_TERMS:
        raise TooLarge
    return {monomial: count for monomial, count in total.items() if count}


def multiplied(p: Polynomial, q: Polynomial, budget: Budget) -> Polynomial:
    budget.spend(len(p) * len(q))
    return summed((merged(a, b), m * n) for a, m in p.items() for b, n in q.items())


def collected(polynomial: Polynomial, atom: int) -> dict[Ratio, Polynomial]:
    """What multiplies each power of the atom, the highest first."""
    parts: dict[Ratio, Polynomial] = {}
    for monomial, count in polynomial.items():
        rest = dict(monomial)
        exponent = rest.pop(atom, 0)
        parts.setdefault(exponent, {})[tuple(rest.items())] = count
    return dict(sorted(parts.items(), reverse=True))


def primitive(polynomial: Polynomial) -> tuple[Ratio, Monomial, Polynomial]:
    """A number, a monomial, and the rest: whole coefficients, of which the leading is positive."""
    counts, common = polynomial.values(), shared(polynomial)
    top = math.gcd(*(count.numerator for count in counts))
    bottom = math.lcm(*(count.denominator for count in counts))
    rest = {merged(monomial, common, -1): count for monomial, count in polynomial.items()}
    top *= 1 if rest[max(rest, key=lambda monomial: monomial[::-1])] > 0 else -1
    rest = {monomial: count * bottom // top for monomial, count in rest.items()}
    return top if bottom == 1 else Fraction(top, bottom), common, rest


def divided(
    p: Polynomial, divisor: Polynomial, budget: Budget, first: int | None = None
) -> tuple[Polynomial, Polynomial]:
    """Quotient and remainder, in powers of `first`. With none, it stops at the first remainder."""

    def order(monomial: Monomial) -> tuple:
        return (0 if first is None else dict(monomial).get(first, 0)), monomial[::-1]

    lead = max(divisor, key=order)
    quotient: Polynomial = {}
    remainder: Polynomial = {}
    p = dict(p)
    while p:
        budget.spend(1 + len(p) // 4)
        top = max(p, key=order)
        step = merged(top, lead, -1)
        if any(exponent < 0 for _, exponent in step):
            if first is None:
                return quotient, p
            remainder[top] = p.pop(top)
            continue
        count = quotient[step] = reduced(Fraction(p[top], divisor[lead]))
        p = summed([*p.items(), *multiplied({step: -count}, divisor, budget).items()])
    return quotient, remainder


def a_divisor(p: Polynomial, budget: Budget) -> Polynomial | None:
    """A proper factor of a primitive polynomial, if one is cheap to find."""
    atoms = atoms_of(p)
    budget.spend(len(atoms) * len(p) // 2)
    linear = [parts for atom in atoms if len(parts := collected(p, atom)) == 2 and 1 in parts]
    if linear:  # in a v + b, a factor divides both a and b
        side = min((part for parts in linear for part in parts.values()), key=len)
        factors = _factors(primitive(side)[2], budget) if len(side) > 1 else []
        return next((f for f in factors if not divided(p, f, budget)[1]), None)
    if len(p) == 2 and min(p.values()) > 0 and all(e % 2 == 0 for m in p for _, e in m):
        return None
    return _by_sympy(p, atoms, budget)


def _factors(p: Polynomial, budget: Budget) -> list[Polynomial]:
    if (divisor := a_divisor(p, budget)) is None:
        return [p]
    parts = (divisor, divided(p, divisor, budget)[0])
    return [factor for part in parts for factor in _factors(primitive(part)[2], budget)]


def _by_sympy(p: Polynomial, atoms: list[int], budget: Budget) -> Polynomial | None:
    steps = [math.lcm(*(dict(m).get(atom, 0).denominator for m in p)) for atom in atoms]
    rows = {
        tuple(int(dict(m).get(atom, 0) * step) for atom, step in zip(atoms, steps, strict=True)): c
        for m, c in p.items()
    }
    degree = max(map(sum, rows))
    is_small = (
        len(p) <= _FACTORED_TERMS and max(map(magnitude, p.values())) <= _FACTORED_COEFFICIENT
    )
    work = 40 * degree * len(atoms) ** 2
    if not is_small or degree > _FACTORED_DEGREE.get(len(atoms), 0) or work > budget.left // 3:
        return None
    budget.spend(work)
    level = len(atoms) - 1
    dense = dmp_from_dict({row: ZZ(int(count)) for row, count in rows.items()}, level, ZZ)
    (factor, repeats), *others = dmp_factor_list(dense, level, ZZ)[1]
    if repeats == 1 and not others:
        return None
    return {
        tuple(
            (atom, reduced(Fraction(exponent, step)))
            for atom, exponent, step in zip(atoms, row, steps, strict=True)
            if exponent
        ): int(count)
        for row, count in dmp_to_dict(factor, level).items()
    }
