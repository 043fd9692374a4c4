"""Gröbner bases, by Buchberger's algorithm on a budget. SymPy's own cannot be stopped."""

import math
from collections.abc import Sequence
from itertools import combinations

from sympy import Expr, grevlex
from sympy.polys.fglmtools import matrix_fglm
from sympy.polys.rings import PolyElement

from .budget import TooHardError, spend
from .factors import Indeterminates

_MOST_SOLUTIONS = 64  # counting the complex ones


def triangular(equations: Sequence[Expr], unknowns: Sequence[Expr]) -> list[Expr]:
    """Equations with the same solutions, in which the unknowns drop out one after another."""
    held = Indeterminates(equations, unknowns)
    graded = held.ring.clone(order=grevlex)
    basis = _basis([polynomial.set_ring(graded) for polynomial in held.polynomials])
    pure = [[p.LM[k] for p in basis if p.LM[k] == sum(p.LM)] for k in range(graded.ngens)]
    if basis[0].is_ground or not all(pure):
        basis = _basis([polynomial.set_ring(held.ring) for polynomial in basis])
    else:  # for finitely many solutions, a change of order is only linear algebra
        count = _standard_monomials(basis, [min(degrees) for degrees in pure])
        spend(count**3 * (1 + _words(basis)) / 4)
        basis = matrix_fglm(basis, graded, held.ring.order)
    return [held.expr(polynomial) for polynomial in basis]


def _standard_monomials(basis: list[PolyElement], degrees: list[int]) -> int:
    ring, found = basis[0].ring, {(0,) * len(degrees)}
    waiting = list(found)
    while waiting:
        monomial = waiting.pop()
        for generator in ring.gens:
            higher = ring.monomial_mul(monomial, generator.LM)
            if higher not in found and all(ring.monomial_div(higher, p.LM) is None for p in basis):
                found.add(higher)
                waiting.append(higher)
        if len(found) > _MOST_SOLUTIONS:
            raise TooHardError
    return len(found)


def _basis(polynomials: list[PolyElement]) -> list[PolyElement]:
    ring = polynomials[0].ring
    basis = [polynomial.monic() for polynomial in polynomials if polynomial]
    leads = [polynomial.LM for polynomial in basis]
    pairs = {pair: ring.monomial_lcm(*map(leads.__getitem__, pair)) for pair in _pairs(len(basis))}
    while pairs:
        spend(0.02 * (len(pairs) + len(basis)))
        i, j = min(pairs, key=lambda pair: ring.order(pairs[pair]))
        meet = pairs.pop((i, j))
        # Buchberger's two criteria show many pairs to add nothing.
        if meet == ring.monomial_mul(leads[i], leads[j]) or any(
            ring.monomial_div(meet, lead) is not None
            and all((min(k, other), max(k, other)) not in pairs for other in (i, j))
            for k, lead in enumerate(leads)
            if k not in (i, j)
        ):
            continue
        first, second = (basis[k].mul_monom(ring.monomial_div(meet, leads[k])) for k in (i, j))
        if rest := _remainder(first - second, basis):
            if rest.is_ground:
                return [ring.one]
            pairs |= {(k, len(basis)): ring.monomial_lcm(m, rest.LM) for k, m in enumerate(leads)}
            basis.append(rest.monic())
            leads.append(rest.LM)
    kept: list[PolyElement] = []
    for polynomial in sorted(basis, key=lambda p: ring.order(p.LM)):
        if all(ring.monomial_div(polynomial.LM, other.LM) is None for other in kept):
            kept.append(_remainder(polynomial, kept))
    return kept


def _pairs(count: int) -> list[tuple[int, int]]:
    return list(combinations(range(count), 2))


def _remainder(polynomial: PolyElement, basis: list[PolyElement]) -> PolyElement:
    ring, rest = polynomial.ring, polynomial.ring.zero
    divisors = [(divisor.LM, divisor) for divisor in basis]
    spend(0.02 * sum(map(len, basis)))
    while polynomial:
        monomial, coefficient = polynomial.LT
        spend(0.02 * (len(polynomial) + len(basis)))
        for lead, divisor in divisors:
            if (quotient := ring.monomial_div(monomial, lead)) is not None:
                spend(0.1 * len(divisor) * (1 + _length(coefficient) ** 2))
                polynomial -= divisor.mul_term((quotient, coefficient))
                break
        else:
            term = ring({monomial: coefficient})
            polynomial, rest = polynomial - term, rest + term
    return rest


def _length(ratio: PolyElement) -> float:
    """In units of 100 digits, from which arithmetic begins to slow down."""
    return math.log10(max(abs(int(ratio.numerator)), int(ratio.denominator))) / 100


def _words(basis: list[PolyElement]) -> float:
    return 5 * max(_length(c) for polynomial in basis for c in polynomial.values())
