"""From a float to the short closed forms that it may stand for, and exact tests to confirm one.

A candidate is only a guess. It is offered if it agrees with the float to more digits than a form
of its length would by chance, so most floats have none and never reach SymPy.
"""

import math
from collections import Counter
from collections.abc import Callable, Iterator
from functools import cache, partial
from itertools import product
from typing import Any

import mpmath
import numpy as np
import sympy as sp
from sympy import Expr
from sympy.core.evalf import PrecisionExhausted

from ..arrays import Floats

_ROUNDING = 1e-15  # the least relative error that a computed float is taken to have
_CHANCE = 1e-4  # how often one family of forms may fit a float that is none of them
_RANGE = 1e30  # no short form but a decimal is larger than this, or smaller than its inverse
_MOST_TERMS = 200  # of an expression that is multiplied out
_MOST_DIGITS = 400  # of a whole number in an expression
_MOST_MULTIPLE = 8  # n, up to which sin(n*atan(u)) is multiplied out
_MOST_FACTORED = 10**12
_MOST_SQUARINGS = 3

type Guess = tuple[float, Callable[[], Expr]]  # the odds of so close a fit by chance, and the form
# Functions of a value, and the form that it has if the one at some place is some ratio.
type Images = tuple[Floats, Callable[[int, Expr], Expr]]


class UndecidedError(Exception):
    """A number is too large to work with exactly, or too tangled to tell from zero."""


def candidates(value: float, tolerance: float = 1e-9) -> Iterator[Expr]:
    """Closed forms within this share of the value, the plainest families first."""
    if not value:
        yield sp.S.Zero
    if not value or not math.isfinite(value):
        return
    seen = set()
    for family in _FAMILIES if 1 / _RANGE < abs(value) < _RANGE else [_decimals]:
        with np.errstate(all="ignore"):
            guesses = sorted(family(value), key=lambda guess: guess[0])
        for _, make in guesses[:3]:
            form = make()
            if form not in seen and abs(complex(form) - value) <= tolerance * abs(value):
                seen.add(form)
                yield form


def _odds(error: Any, forms: Any) -> Any:
    """That one of so many forms comes this close, as a share, to any number."""
    return np.maximum(error, _ROUNDING) * forms


def _ratios(value: float) -> Iterator[Guess]:
    """The images of the value that are ratios, by continued fractions of all at once."""
    tables = [table(value) for table in _TABLES]
    images = np.concatenate([images for images, _ in tables])
    counts = [len(images) for images, _ in tables]
    rivals, makers = (
        np.repeat(counts, counts),
        [(k, t[1]) for t in tables for k in range(len(t[0]))],
    )
    sizes = abs(images)
    rest, below, before = sizes, np.ones(len(sizes)), np.zeros(len(sizes))
    waiting = np.isfinite(sizes) & (sizes > 0)
    while waiting.any():
        above = np.rint(sizes * below)
        forms = np.maximum(above, 1) * below * rivals
        odds = _odds(abs(above / (sizes * below) - 1), forms)
        for k in np.flatnonzero(waiting & (odds < _CHANCE)).tolist():
            ratio = sp.Rational(int(math.copysign(above[k], images[k])), int(below[k]))
            yield odds[k], partial(makers[k][1], makers[k][0], ratio)
        waiting &= (odds >= _CHANCE) & (forms < _CHANCE / _ROUNDING)
        # To the nearest whole number, which takes fewer rounds than to the one below.
        turn = 1 / (rest - np.rint(rest))
        rest = abs(turn)
        below, before = np.rint(rest) * below + np.sign(turn) * before, below


def _decimals(value: float) -> Iterator[Guess]:
    for figures in range(1, 12):
        text = f"{value:.{figures}g}"
        if (odds := max(abs(float(text) / value - 1), _ROUNDING) * 10.0**figures) < _CHANCE:
            yield odds, partial(sp.Rational, text)
            return


def _itself(value: float) -> Images:
    return np.array([value]), lambda _, ratio: ratio


# Each root, with the powers of pi and of e that may stand under it.
_ROOTS = [
    *((n, 0, 0) for n in range(2, 11)),
    *((n, k, 0) for n in (1, 2, 3, 4, 6) for k in (1, -1, 2, -2)),
    *((n, 0, k) for n in (1, 2, 3) for k in (1, -1, 2, -2, 3, -3)),
]


def _roots(value: float) -> Images:
    """3*pi/4, 1/e, 2*sqrt(3), (500/pi)^(1/3)."""

    def make(place: int, ratio: Expr) -> Expr:
        n, of_pi, of_e = _ROOTS[place]
        return int(np.sign(value)) * sp.root(ratio * sp.pi**of_pi * sp.E**of_e, n)

    n, of_pi, of_e = np.array(_ROOTS, float).T
    return abs(value) ** n / (np.pi**of_pi * np.e**of_e), make


def _surds(value: float) -> Iterator[Guess]:
    """(25 - 5*sqrt(7))/3: a root of a quadratic with small whole coefficients."""
    powers = [1.0, value, value * value]
    if not 1e-6 < abs(value) < 1e6:
        return
    found = mpmath.pslq(powers, tol=1e-12 * max(powers), maxcoeff=10**6, maxsteps=100)
    if not found or not found[2]:
        return
    c, b, a = found
    slope, square = 2 * a * value + b, b * b - 4 * a * c
    if square > 0 and slope:
        error = abs(((a * value + b) * value + c) / (slope * value))
        # Many triples have a product as small as this one's.
        odds = _odds(error, 30.0 * abs(a * (b or 1) * (c or 1)))
        if odds < _CHANCE:
            yield odds, lambda: (int(np.sign(slope)) * sp.sqrt(square) - b) / (2 * a)


@cache
def _logarithms() -> list[tuple[int, int]]:
    """The ratios above 1 whose logarithms are tried as units."""
    small = [(p, q) for p in range(2, 13) for q in range(1, p) if math.gcd(p, q) == 1]
    return [*small, *((p, 1) for p in range(13, 51))]


def _multiples(value: float) -> Images:
    """5*log(5)/2 and 1/log(2)."""
    pairs = _logarithms()
    logs = np.log([p / q for p, q in pairs])

    def make(place: int, ratio: Expr) -> Expr:
        inverse, k = divmod(place, len(pairs))
        return ratio * sp.log(sp.Rational(*pairs[k])) ** (-1 if inverse else 1)

    return np.concatenate([value / logs, value * logs]), make


_SCALES = [(1, 1), (2, 1), (3, 1), (4, 1), (5, 1), (1, 2), (1, 5), (1, 10), (1, 20), (1, 100)]


def _inverses(value: float) -> Images:
    """exp(-3/2), log(200/3)/2, atan(3/4), acos(1/3): a function of the value is a ratio."""
    turns, half_turns = round(value / math.tau), round(value / math.pi)
    side = int(np.sign(value - turns * math.tau))
    table: list[tuple[float, Callable[[Expr], Expr]]] = [
        (np.log(abs(value)), lambda r: int(np.sign(value)) * sp.exp(r)),
        (np.tan(value), lambda r: sp.atan(r) + half_turns * sp.pi),
        (np.tan(value) ** 2, lambda r: side * sp.atan(sp.sqrt(r))),
        (np.cos(value), lambda r: side * sp.acos(r) + 2 * turns * sp.pi),
        (np.sin(value), lambda r: (-1) ** (half_turns % 2) * sp.asin(r) + half_turns * sp.pi),
        (np.sinh(value), lambda r: sp.log(r + sp.sqrt(r**2 + 1))),
        *((np.exp(value * p / q), partial(_logarithm, sp.Rational(q, p))) for p, q in _SCALES),
    ]
    # Beside 1, a function has lost the digits that would tell a ratio from its neighbours.
    images = np.array([image if abs(abs(image) - 1) > 1e-4 else np.nan for image, _ in table])
    return images, lambda k, ratio: table[k][1](ratio)


def _logarithm(factor: Expr, ratio: Expr) -> Expr:
    base, power = sp.perfect_power(ratio) or (ratio, 1)
    return factor * power * sp.log(base)


def _shifted(value: float) -> Iterator[Guess]:
    """1 + pi/2, 2 - log(3), e - 1, 1 + 2^(1/3): a small ratio, plus a multiple of a constant."""
    units = [(sp.pi, 1), (sp.pi, -1), (sp.E, 1), (sp.E, -1)]
    units += [(k, sp.Rational(1, 3)) for k in (2, 3, 4)]
    numbers = [float(base) ** float(power) for base, power in units]
    logs = (2, 3, 5)
    sizes = np.array([*numbers, *np.log(logs)])[:, None, None]
    below, times = np.arange(1, 13)[:, None], np.r_[-12:0, 1:13]
    rest = below * value - times * sizes
    odds = _odds(abs(rest - np.rint(rest)), rest.size) + _ROUNDING * abs(value) * rest.size

    def make(k: int, row: int, column: int) -> Expr:
        unit = sp.Pow(*units[k]) if k < len(units) else sp.log(logs[k - len(units)])
        return (round(rest[k, row, column]) + int(times[column]) * unit) / (row + 1)

    for place in np.argwhere(odds < _CHANCE).tolist():
        yield odds[*place], partial(make, *place)


_BESIDE_PI = [(a, b) for a, b in product(range(-8, 17), (1, 2, 3)) if a and math.gcd(a, b) == 1]


def _over_pi(value: float) -> Images:
    """10/(4 + pi) and 10*pi/(4 + pi), as for a wire bent into a square and a circle."""
    pairs = _BESIDE_PI
    sums = np.array([a + b * np.pi for a, b in pairs])

    def make(place: int, ratio: Expr) -> Expr:
        power, k = divmod(place, len(pairs))
        return ratio * sp.pi**power / (pairs[k][0] + pairs[k][1] * sp.pi)

    return np.concatenate([value * sums, value * sums / np.pi]), make


_TABLES = [_itself, _roots, _inverses, _multiples, _over_pi]
_FAMILIES = [_decimals, _ratios, _surds, _shifted]


def is_zero(expr: Expr) -> bool:
    """True only if it is shown to be exactly 0. It is quick, and may miss a tangled zero."""
    try:
        return not (expr.is_number and _numeric_sign(_guarded(expr))) and _vanishes(expr)
    except UndecidedError:
        return False


def sign_of(number: Expr) -> int:
    """-1, 0 or 1 for a real number. It raises `UndecidedError` if that cannot be shown."""
    sign = _numeric_sign(_guarded(number))
    if not sign and not _vanishes(number):
        raise UndecidedError
    return sign


def expanded(expr: Expr) -> Expr:
    """Multiplied out, with logarithms of ratios split. It raises `UndecidedError` if too large."""
    if _guarded(expr).is_Atom:
        return expr
    splits = {log: _split(log.args[0]) for log in expr.atoms(sp.log) if log.args[0].is_Rational}
    return _guarded(_guarded(expr.xreplace(splits)).expand())


def _split(ratio: Expr) -> Expr:
    if ratio <= 0 or max(ratio.p, ratio.q) > _MOST_FACTORED:
        return sp.log(ratio)
    return sp.Add(*(power * sp.log(prime) for prime, power in sp.factorrat(ratio).items()))


def _numeric_sign(number: Expr) -> int:
    """0 where the digits do not tell."""
    if number.is_Rational:
        return (number.p > 0) - (number.p < 0)
    try:
        value = number.evalf(15, strict=True)
    except PrecisionExhausted:
        return 0
    if not value.is_Number or not value.is_finite:
        raise UndecidedError
    return int(sp.sign(value))


def _vanishes(expr: Expr, squarings: int = _MOST_SQUARINGS) -> bool:
    if _guarded(expr).is_Atom:
        return expr is sp.S.Zero
    above, below = expanded(_in_plain_functions(expr)).as_numer_denom()
    if below.is_number and not _numeric_sign(_guarded(below)):
        return False
    above = _with_like_roots_collected(expanded(above))
    if above.is_Atom or not (squarings and above.is_number):
        return above is sp.S.Zero
    # a + b*sqrt(u) is 0 if a^2 = b^2*u, and a - b*sqrt(u) is not.
    roots = [p for p in above.atoms(sp.Pow) if p.exp is sp.S.Half and not p.base.is_Rational]
    if not roots:
        return False
    root = max(roots, key=lambda p: (p.count(sp.Pow), sp.default_sort_key(p)))
    terms = sp.Add.make_args(above)
    a = sp.Add(*(term for term in terms if root not in sp.Mul.make_args(term)))
    b = sp.Add(*(term / root for term in terms if root in sp.Mul.make_args(term)))
    if a is sp.S.Zero:
        return _vanishes(b, squarings - 1)
    return bool(_numeric_sign(a - b * root)) and _vanishes(a**2 - b**2 * root.base, squarings - 1)


def _with_like_roots_collected(expr: Expr) -> Expr:
    """SymPy has several spellings of one root, such as 12^(2/3) and 2*18^(1/3). By primes there
    is only one, and unlike ones never cancel (Besicovitch, 1940)."""
    like: dict[tuple[frozenset, Expr], list[tuple[Expr, Expr]]] = {}
    for term in sp.Add.make_args(expr):
        count, factors = term.as_coeff_mul()
        powers: Counter[int] = Counter()
        roots = [f for f in factors if f.is_Pow and f.exp.is_Rational and f.base.is_Integer]
        roots = [root for root in roots if 0 < root.base <= _MOST_FACTORED]
        for root in roots:
            powers.update({p: n * root.exp for p, n in sp.factorint(int(root.base)).items()})
        count *= sp.Mul(*(sp.Integer(p) ** (n // 1) for p, n in powers.items()))
        rest = sp.Mul(*(factor for factor in factors if factor not in roots))
        kind = frozenset((p, n % 1) for p, n in powers.items() if n % 1)
        like.setdefault((kind, rest), []).append((count, term))
    # Each kind is spelt as its first term is.
    totals = ((sum(count for count, _ in terms), *terms[0]) for terms in like.values())
    return sp.Add(*(total / count * term for total, count, term in totals if count))


def _in_plain_functions(expr: Expr) -> Expr:
    """With hyperbolic functions as exponentials, and functions of an arc made algebraic."""
    if expr.has(*_HYPERBOLIC):
        for call in expr.atoms(*_HYPERBOLIC):
            refuse_large_exponent(call.args[0])
        expr = expr.rewrite(_HYPERBOLIC, sp.exp)
    for call in expr.atoms(sp.sin, sp.cos, sp.tan):
        terms = sp.Add.make_args(call.args[0])
        is_small = all(abs(term.as_coeff_Mul()[0]) <= _MOST_MULTIPLE for term in terms)
        if call.has(sp.asin, sp.acos, sp.atan) and is_small and len(terms) <= 2:
            expr = expr.xreplace({call: sp.expand_trig(call, deep=False)})
    return expr


_HYPERBOLIC = (sp.sinh, sp.cosh, sp.tanh, sp.sech, sp.csch, sp.coth)


def refuse_large_exponent(exponent: Expr) -> None:
    """SymPy works exp(n*log(2)) out as 2^n, whatever the size of n."""
    if exponent.has(sp.log) and any(max(abs(r.p), r.q) > 1000 for r in exponent.atoms(sp.Rational)):
        raise UndecidedError


def _guarded(expr: Expr) -> Expr:
    _terms(expr)
    return expr


def _terms(expr: Expr) -> int:
    """A bound on its terms when multiplied out. It raises `UndecidedError` if that is unsafe."""
    if expr.is_Float or (expr.is_Rational and digits_of(expr) > _MOST_DIGITS):
        raise UndecidedError
    counts = [_terms(arg) for arg in expr.args]
    count = sum(counts) if expr.is_Add else math.prod(counts) if expr.is_Mul else 1
    if expr.is_Pow and not expr.base.is_Symbol:
        whole = math.ceil(abs(expr.exp.as_coeff_Add()[0]))
        if whole > _MOST_TERMS:
            raise UndecidedError
        count = math.comb(whole + counts[0] - 1, whole)
    if isinstance(expr, sp.exp):
        refuse_large_exponent(expr.args[0])
    if count > _MOST_TERMS:
        raise UndecidedError
    return count


def digits_of(expr: Expr) -> float:
    """The length of the longest whole number in it."""
    ratios = [expr] if expr.is_Rational else expr.atoms(sp.Rational)
    return max((math.log10(max(abs(r.p), r.q)) for r in ratios), default=0.0)
