"""Expressions as products of powers, with each sum over one denominator and factored.

Whatever is no sum or product is an indeterminate here, so every step is an identity. SymPy's own
`expand`, `together` and `factor` take no budget, and miss that x^(a - 1) and x^a share a factor.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import sympy as sp
from sympy import Expr
from sympy.polys.rings import PolyElement, PolyRing

from ..recognition import is_zero
from .budget import TooHardError, remembered, spend
from .enclosure import Root, approximate, enclosure, is_undefined

ONE, ZERO = sp.S.One, sp.S.Zero
_MOST_DIGITS = 2000  # of a coefficient
_MOST_EXPONENT = 1000  # in its numerator or its denominator
_MOST_TERMS = 80  # of a power of a sum that is multiplied out
_LONGEST_ROOT = 100  # of a number, that is still written as one
# Beyond these, a sum is left unfactored.
_FACTORED_TERMS, _FACTORED_DEGREE, _FACTORED_DIGITS = 120, 40, 60
_WAVES = {sp.asin: sp.sin, sp.acos: sp.cos, sp.atan: sp.tan}
_FACTORIALS = (sp.gamma, sp.factorial, sp.loggamma, sp.polygamma)


class Base(NamedTuple):
    """`base^unit`, of which a product holds rational powers. For exp(3x) it is (e, x)."""

    base: Expr
    unit: Expr = ONE

    def __pow__(self, exponent: Expr) -> Expr:
        if self.base.is_Rational:
            return applied(sp.Pow, self.base, self.unit * exponent)
        return self.base ** (self.unit * exponent)


class Product(NamedTuple):
    number: Expr  # rational
    powers: Mapping[Base, Expr]

    @property
    def expr(self) -> Expr:
        spend(1 + len(self.powers))
        rest = sp.Mul(*(base**exponent for base, exponent in self.powers.items()))
        is_bracket = rest.is_Add and abs(self.number) is not ONE
        if not is_bracket:
            return self.number * rest
        sign = -1 if self.number < 0 and any(t.could_extract_minus_sign() for t in rest.args) else 1
        return sp.Mul(sign * self.number, sign * rest, evaluate=False)

    def __pow__(self, n: Expr) -> Product:
        spend(abs(n) * _digits(self.number) / 10)
        return Product(self.number**n, {base: n * power for base, power in self.powers.items()})


def multiplied(products: Iterable[Product]) -> Product:
    number, powers = ONE, dict[Base, Expr]()
    for product in products:
        number *= product.number
        for base, exponent in product.powers.items():
            powers[base] = powers.get(base, ZERO) + exponent
    if not number.is_Rational or _digits(number) > _MOST_DIGITS:
        raise TooHardError
    return Product(number, {base: power for base, power in powers.items() if power and number})


def _digits(ratio: Expr) -> float:
    return math.log10(max(abs(ratio.p), ratio.q))


@remembered
def powers_of(expr: Expr) -> Product:
    """As it stands, with its sums left alone."""
    spend(1)
    if expr.is_Rational:
        return Product(expr, {})
    if expr.is_Mul:
        return multiplied(map(powers_of, expr.args))
    if isinstance(expr, sp.tan | sp.cot):
        above, below = sp.sin(expr.args[0]), sp.cos(expr.args[0])
        return powers_of(above / below if isinstance(expr, sp.tan) else below / above)
    base, exponent = expr.as_base_exp() if expr.is_Pow or isinstance(expr, sp.exp) else (expr, ONE)
    if exponent is ONE:
        return Product(ONE, {Base(expr): ONE})
    if exponent.is_Integer and base is not sp.E:
        return powers_of(base) ** exponent
    return multiplied(
        _raised(part, inner * exponent) for part, inner in _positive_parts(base).items()
    )


def _raised(base: Expr, exponent: Expr) -> Product:
    terms = [term.as_coeff_Mul() for term in _exponent_terms(exponent)]
    if any(max(abs(count.p), count.q) > _MOST_EXPONENT for count, _ in terms) and base is not sp.E:
        raise TooHardError
    # exp(log(u)) is u, which shares factors with other powers of u.
    logs = [(count, unit) for count, unit in terms if base is sp.E and isinstance(unit, sp.log)]
    return multiplied(
        powers_of(Base(unit.args[0]) ** count)
        if (count, unit) in logs
        else Product(ONE, {Base(base, unit): count})
        for count, unit in terms
    )


def _positive_parts(base: Expr) -> dict[Expr, Expr]:
    """Factors of a positive base with their exponents. Only positive ones may be taken apart."""
    if not (base.is_Add or base.is_Mul or base.is_Pow or isinstance(base, sp.exp)):
        is_ratio = base.is_Rational and base.q > 1
        return {sp.Integer(base.p): ONE, sp.Integer(base.q): -ONE} if is_ratio else {base: ONE}
    number, powers = factored(base)
    parts: dict[Expr, Expr] = {sp.Integer(abs(number.p)): ONE, sp.Integer(number.q): -ONE}
    rest = {part: power for part, power in powers.items() if not part.base.is_positive}
    for part, power in powers.items():
        if part not in rest:
            parts[part.base] = parts.get(part.base, ZERO) + part.unit * power
    left = Product(sp.sign(number), rest).expr
    is_polynomial = all(power > 0 for power in rest.values()) and len(rest) > 1
    parts[expanded(left) if is_polynomial else left] = ONE
    return {part: power for part, power in parts.items() if part is not ONE}


def _exponent_terms(exponent: Expr) -> Sequence[Expr]:
    """So that a/(a - 1) and 1/(a - 1) share a term, a fraction is divided out."""
    if exponent.is_Rational:
        return [exponent]
    number, powers = factored(exponent)
    below = Product(ONE, {base: -power for base, power in powers.items() if power < 0}).expr
    above = Product(number, {base: power for base, power in powers.items() if power > 0}).expr
    if below is ONE:
        return sp.Add.make_args(expanded(above))
    ring = Indeterminates([expanded(above), expanded(below)])
    whole, rest = map(ring.expr, ring.polynomials[0].div(ring.polynomials[1]))
    terms = [*sp.Add.make_args(whole), *(term / below for term in sp.Add.make_args(rest))]
    return [term for term in terms if term is not ZERO]


@remembered
def expanded(expr: Expr) -> Expr:
    """With its products of sums multiplied out, but not inside functions or denominators."""
    if expr.is_Add:
        return sp.Add(*map(expanded, expr.args))
    plain, sums = [], []
    for factor in sp.Mul.make_args(expr):
        base, exponent = factor.as_base_exp()
        if base.is_Add and exponent.is_Rational and exponent >= 1:
            whole = exponent.p // exponent.q
            if math.comb(whole + len(base.args) - 1, whole) > _MOST_TERMS:
                raise TooHardError
            sums += [expanded(base)] * whole
            plain.append(base ** (exponent - whole))
        elif isinstance(base, Root) and (reduced := _reduced(base, exponent)) is not None:
            sums.append(reduced)
        else:
            plain.append(factor)
    if not sums:
        return expr
    total = sp.Mul(*plain)
    for factor in sums:
        first, second = sp.Add.make_args(total), sp.Add.make_args(factor)
        spend(len(first) * len(second) * (1 + len(second[-1].args)))
        total = sp.Add(*(expanded(a * b) for a in first for b in second))
    return total


def _reduced(root: Root, exponent: Expr) -> Expr | None:
    """A high power of a root, in the powers below the degree of its polynomial."""
    polynomial = root.polynomial
    if polynomial is None or not exponent.is_Integer or exponent < polynomial.degree():
        return None
    spend(exponent * polynomial.degree() / 4)
    return sp.Poly(polynomial.gen**exponent, domain=sp.QQ).rem(polynomial).as_expr(root)


@remembered
def factored(expr: Expr) -> Product:
    if expr.is_Add:
        return _factored_sum(expr)
    number, powers = powers_of(expr)
    parts = [
        _factored_sum(part.base) ** power
        if part.base.is_Add and part.unit is ONE and power.is_Integer
        else Product(ONE, {part: power})
        for part, power in powers.items()
    ]
    return multiplied([Product(number, {}), *parts])


@remembered
def _factored_sum(expr: Expr) -> Product:
    terms = [term for term in map(factored, expr.args) if term.number]
    shared = _shared(terms)
    rest = sp.Add(*(expanded(multiplied([term, shared**-ONE]).expr) for term in terms))
    if not rest.is_Add:
        return multiplied([shared, factored(rest)])
    return multiplied([shared, _factored_polynomial(rest)])


def _shared(terms: Sequence[Product]) -> Product:
    """The common factors over the common denominator."""
    bases = dict.fromkeys(base for term in terms for base in term.powers)
    least = {base: min(term.powers.get(base, ZERO) for term in terms) for base in bases}
    return Product(ONE, {base: power for base, power in least.items() if power})


@remembered
def _factored_polynomial(expr: Expr) -> Product:
    terms = [powers_of(term) for term in expr.args]
    if (shared := _shared(terms)).powers:
        rest = sp.Add(*(expanded(multiplied([term, shared**-ONE]).expr) for term in terms))
        return multiplied([shared, factored(rest)])
    ring = Indeterminates([expr])
    (polynomial,) = ring.polynomials
    if polynomial.is_ground:
        return Product(ring.expr(polynomial), {})
    number, polynomial = polynomial.primitive()
    if polynomial.LC < 0:
        number, polynomial = -number, -polynomial
    parts = [(polynomial, 1)]
    if cost := _cost_of_factoring(polynomial):
        spend(cost)
        unit, parts = polynomial.factor_list()
        number *= unit
    found = [(ring.expr(part), sp.Integer(count)) for part, count in parts]
    return multiplied(
        [
            Product(ring.ring.domain.to_sympy(number), {}),
            *(powers_of(part) ** count for part, count in found),
        ]
    )


def _cost_of_factoring(polynomial: PolyElement) -> float:
    """0 for one that is not factored, because it has no factors or is too large."""
    degrees = [degree for degree in polynomial.degrees() if degree]
    total = max(map(sum, polynomial))
    # One that is linear in an indeterminate, with a single term on either side, has none.
    for k, degree in enumerate(polynomial.degrees()):
        if degree == 1 and sum(m[k] for m in polynomial) in (1, len(polynomial) - 1):
            return 0
    digits = max(math.log10(abs(int(c))) for c in polynomial.values())
    dense = math.prod(degree + 1 for degree in degrees)
    if len(polynomial) > _FACTORED_TERMS or total > _FACTORED_DEGREE or digits > _FACTORED_DIGITS:
        return 0
    cost = 10 + (total**2 + 2 * len(polynomial)) * len(degrees) ** 2 / 3 + dense / 10
    return cost if cost < 8000 else 0


class Indeterminates:
    """Sums that are multiplied out, as polynomials over the rationals in all that they hold.

    Those that hold the `leading` symbols come first, in that order.
    """

    def __init__(self, exprs: Sequence[Expr], leading: Sequence[Expr] = ()) -> None:
        sums = [[powers_of(term) for term in sp.Add.make_args(expr)] for expr in exprs]
        steps: dict[tuple[Base, bool], int] = {}
        for base, power in (pair for terms in sums for t in terms for pair in t.powers.items()):
            key = base, bool(power < 0)
            steps[key] = math.lcm(steps.get(key, 1), power.q)

        def rank(key: tuple[Base, bool]) -> tuple:
            held = key[0].base.free_symbols | key[0].unit.free_symbols
            place = next((k for k, symbol in enumerate(leading) if symbol in held), len(leading))
            return place, not held, key[0].base.is_Symbol, key[1], *map(sp.default_sort_key, key[0])

        keys = sorted(steps, key=rank)
        self.generators = [(key[0], sp.Rational(-1 if key[1] else 1, steps[key])) for key in keys]
        self.ring = PolyRing([f"g{k}" for k in range(max(len(keys), 1))], sp.QQ)
        self.polynomials = [
            sum((self._monomial(term) for term in terms), self.ring.zero) for terms in sums
        ]

    def _monomial(self, term: Product) -> PolyElement:
        spend(0.2 * len(self.generators))
        degrees = [
            max(int(term.powers.get(base, ZERO) / step), 0) for base, step in self.generators
        ]
        return self.ring({tuple(degrees or [0]): sp.QQ(term.number.p, term.number.q)})

    def expr(self, polynomial: PolyElement) -> Expr:
        terms = []
        for degrees, coefficient in polynomial.terms():
            pairs = zip(self.generators, degrees, strict=False)
            powers = (
                Product(ONE, {base: step * degree}) for (base, step), degree in pairs if degree
            )
            terms.append(multiplied([Product(sp.QQ.to_sympy(coefficient), {}), *powers]).expr)
        return sp.Add(*terms)


def collected(expr: Expr, symbols: set[Expr]) -> dict[frozenset[tuple[Base, Expr]], Expr]:
    """The terms of a sum by their factors that hold these symbols, with their coefficients."""
    found: dict[frozenset[tuple[Base, Expr]], list[Expr]] = {}
    for number, powers in map(powers_of, sp.Add.make_args(expr)):
        own = {base: p for base, p in powers.items() if any(part.has(*symbols) for part in base)}
        rest = Product(number, {base: p for base, p in powers.items() if base not in own})
        found.setdefault(frozenset(own.items()), []).append(rest.expr)
    return {key: sp.Add(*terms) for key, terms in found.items()}


def substituted(expr: Expr, values: Mapping[Expr, Expr]) -> Expr:
    """`xreplace`, but a power that is too large to work out is refused."""
    done = dict(values)

    def visit(node: Expr) -> Expr:
        if node not in done:
            args = tuple(map(visit, node.args))
            spend(0.2 if args == node.args else len(args))
            done[node] = node if args == node.args else applied(node.func, *args)
        return done[node]

    return visit(expr)


def applied(function: type, *args: Expr) -> Expr:
    """SymPy works powers and factorials of numbers out in full, also as exp(n*log(2))."""
    is_long_root = function is sp.Pow and args[1].is_Rational and args[1].q > _LONGEST_ROOT
    if is_long_root and args[0].is_number and args[0] is not ONE and enclosure(args[0]).a > 0:
        return _enclosed_power(*args)
    if function is sp.Pow and (args[0].is_Mul or args[0].is_number):
        count = args[1].as_coeff_Add()[0]
        digits = max(map(_digits, args[0].atoms(sp.Rational)), default=0.0)
        if args[0] is not sp.E and count.is_Rational and digits * max(abs(count.p), count.q) > 3000:
            raise TooHardError
    if function is sp.exp or function in _FACTORIALS:
        terms = [t for t in sp.Add.make_args(args[-1]) if function is not sp.exp or t.has(sp.log)]
        if any(_digits(term.as_coeff_Mul()[0]) > math.log10(_MOST_EXPONENT) for term in terms):
            raise TooHardError
    if function in (sp.sin, sp.cos) and args[0].has(sp.pi):  # so that SymPy sees whole turns
        return function(expanded(args[0]))
    value = function(*args)
    return _arc(value) if value.func in _WAVES and value.is_number else value


def _arc(arc: Expr) -> Expr:
    """SymPy knows the sine of π/12 in only one of its forms."""
    if is_undefined(arc) or not abs(angle := approximate(arc)) < 4:
        return arc
    near = sp.pi * sp.Rational(round(120 * angle / math.pi), 120)
    is_equal = 0 in enclosure(near - arc) and is_zero(_WAVES[arc.func](near) - arc.args[0])
    return near if is_equal else arc


@remembered
def _enclosed_power(base: Expr, exponent: Expr) -> Root:
    return Root.within(enclosure(sp.Pow(base, exponent, evaluate=False)))


def tidy(expr: Expr) -> Expr:
    """The shortest of its forms at hand, with no square root below the line if that can be had."""
    if expr.is_Atom:
        return expr
    try:
        if any(symbol.is_integer for symbol in expr.free_symbols):  # as in π/4 + 2πk
            return expanded(expr)
        product = factored(expr)
        rational = _rationalised(product)
        forms = [rational.expr, expanded(rational.expr), *[expr] * (rational is product)]
    except TooHardError:
        return expr
    return min(forms, key=length)


def length(expr: Expr) -> int:
    nodes = sp.preorder_traversal(expr)
    return sum(1 + (node.is_Rational and node.q > 1) for node in nodes)


def _rationalised(product: Product) -> Product:
    """1/(a + b√n) is (a - b√n)/(a² - b²n)."""
    for part, power in product.powers.items():
        if power < 0 and power.is_Integer and part.unit is ONE and part.base.is_Add:
            if len(part.base.args) > 2 or not all((t**2).is_Rational for t in part.base.args):
                continue
            a, b = part.base.args
            rest = multiplied([product, Product(ONE, {part: -power})])
            conjugate = factored((a - b) / (a**2 - b**2)) ** -power
            return _rationalised(factored(expanded(multiplied([rest, conjugate]).expr)))
    return product


@remembered
def derivative(expr: Expr, x: Expr) -> Expr:
    spend(3 * length(expr))
    return sp.diff(expr, x)
