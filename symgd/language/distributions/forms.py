"""Small formulas that distributions are built from."""

from collections.abc import Callable, Sequence
from functools import cache, partial, reduce

import sympy as sp
from sympy import Expr

from ...symbolic.algebra import add, multiply, negative, subtract
from ...symbolic.rewrites import as_sigmoid, exponent_of, stabilised
from ...symbolic.structure import factors_of
from ...symbolic.tree import (
    HALF,
    MINUS_ONE,
    ONE,
    ZERO,
    Applied,
    Call,
    Numeral,
    Plus,
    Power,
    Times,
    difference,
    exact,
    is_call,
    leaves,
    rewrite,
    substitute,
    walk,
)
from ..parsing import Vocabulary, parse

# Stands for log(0), whose products with 0 would be undefined.
NEVER = negative(Numeral("1e300"))
LOG_HALF = Call("log", HALF)
_UNDERFLOW = sp.Integer(-746)  # a logarithm
# From here on, the series of Stirling's remainder (DLMF 5.11.1) has every digit.
_STIRLING_FROM = sp.Integer(50)
_REMAINDER = "(1/12 - (1/360 - (1/1260 - 1/(1680*r^2))/r^2)/r^2)/r"


@cache
def template(text: str, names: frozenset[str]) -> Expr:
    own: dict[str, Callable[..., Expr]] = {"rising": _rising, "tail": partial(Call, "normal tail")}
    vocabulary = Vocabulary(declared=names, functions=frozenset(own))
    line = parse(text, (), vocabulary).lines[0]
    return rewrite(line, lambda n: own[n.name](*n.args) if isinstance(n, Applied) else n)


def filled(text: str, **values: Expr) -> Expr:
    """A formula of the table with these for its names, and with links such as exp undone."""
    formula = template(text, frozenset(values))
    formula = substitute(formula, {sp.Symbol(name): value for name, value in values.items()})
    return rewrite(stabilised(formula), lambda n: log(n.args[0]) if is_call(n, "log") else n)


def _rising(r: Expr, k: Expr) -> Expr:
    far = add(
        filled("(r + k - 1/2)*log1p(k/r) - k", r=r, k=k),
        subtract(filled(_REMAINDER, r=add(r, k)), filled(_REMAINDER, r=r)),
    )
    near = filled("loggamma(r + k) - loggamma(r) - k*log(r)", r=r, k=k)
    return either(r, _STIRLING_FROM, far, near)


def log(value: Expr) -> Expr:
    exponent = exponent_of(value)
    return exponent if exponent is not None else ZERO if value is ONE else Call("log", value)


def _is_steep(factor: Expr) -> bool:
    """Whether it is an exponential or a power that varies, which is positive wherever defined."""
    is_raised = isinstance(factor, Power) and bool(leaves(factor.args[1]))
    return is_raised or exponent_of(factor) is not None


def _is_reciprocal(node: Expr) -> bool:
    return isinstance(node, Power) and node.args[1] is MINUS_ONE


def raised_factors(density: Expr) -> list[Expr]:
    """Its factors, with 1/u^k as u^(-k) and 1/exp(u) as exp(-u)."""

    def raised(factor: Expr) -> Expr:
        if not _is_reciprocal(factor):
            return factor
        if (exponent := exponent_of(inner := factor.args[0])) is not None:
            return Call("exp", negative(exponent))
        return Power(inner.args[0], negative(inner.args[1])) if _is_steep(inner) else factor

    return [*map(raised, factors_of(density))]


def _compounded(node: Expr) -> Expr:
    """(1 + k*z)^(1/k) in a form that keeps its digits as k nears 0, as the shape of a GEV does."""
    if not (isinstance(node, Power) and isinstance(base := node.args[0], Plus)):
        return node
    divisors = (n.args[0] for n in walk(node.args[1:]) if _is_reciprocal(n))
    if ONE not in base.args or not any(leaves(divisor) & leaves(base) for divisor in divisors):
        return node
    small = add(*base.args[: (k := base.args.index(ONE))], *base.args[k + 1 :])
    logarithm = either(base, HALF, Call("log1p", small), Call("log", base))
    return Call("exp", multiply(node.args[1], logarithm))


def _split(density: Expr) -> tuple[Expr, list[Expr]]:
    """Its steep factors are taken out, as logarithms, so that none overflows."""
    factors = raised_factors(density)
    steep = [factor for factor in factors if _is_steep(factor)]
    logarithms = [
        multiply(f.args[1], log(f.args[0])) if exponent_of(f) is None else log(f) for f in steep
    ]
    return multiply(*(f for f in factors if f not in steep)) if steep else density, logarithms


def log_of_typed(density: Expr) -> Expr:
    if is_call(density, "where"):
        return Call("where", density.args[0], *map(log_of_typed, density.args[1:]))
    rest, logarithms = _split(density)
    return add(log(rest), *logarithms) if logarithms else log(rest)


def is_steep(density: Expr) -> bool:
    return bool(_split(density)[1])


def as_integrand(density: Expr, shift: Expr = ZERO) -> Expr:
    """With one exponential. Where that underflows, the derivatives are 0 and not 0 times inf."""
    if is_call(density, "where"):
        return Call("where", density.args[0], *map(as_integrand, density.args[1:]))
    rest, logarithms = _split(rewrite(density, _compounded))
    if not logarithms:
        return density
    total = subtract(add(*logarithms), shift)
    return either(_UNDERFLOW, total, ZERO, multiply(rest, Call("exp", total)))


def sign_of_typed(density: Expr) -> Expr:
    """What is left of it without the parts that cannot be negative."""
    if is_call(density, "where"):
        yes, no = map(sign_of_typed, density.args[1:])
        return ONE if yes is no is ONE else Call("where", density.args[0], yes, no)
    kept = (f for f in raised_factors(density) if not (_is_steep(f) or is_never_negative(f)))
    return multiply(*kept)


def exp(value: Expr) -> Expr:
    if value is ZERO or value is NEVER:
        return ONE if value is ZERO else ZERO
    return value.args[0] if is_call(value, "log") else Call("exp", value)


def log_complement(logarithm: Expr) -> Expr:
    """log(1 - p), from log(p)."""
    return Call("log", negative(Call("expm1", logarithm)))


def either(value: Expr, seam: Expr, above: Expr, below: Expr) -> Expr:
    """One of two forms of the same function."""
    return Call("where", Call("past seam", value, seam), above, below)


def where(condition: Expr | None, yes: Expr, no: Expr) -> Expr:
    """No condition is one that always holds."""
    if condition is None:
        return yes
    sides = [exact(side) for side in condition.args]
    if None in sides:
        return Call("where", condition, yes, no)
    return yes if sp.Rel(*sides, {"=": "=="}.get(condition.name, condition.name)) else no


def all_of(conditions: Sequence[Expr]) -> Expr | None:
    return reduce(lambda a, b: Call("and", a, b), conditions) if conditions else None


def is_never_negative(value: Expr) -> bool:
    if (constant := exact(value)) is not None:
        return constant >= 0
    if isinstance(value, Plus | Times):
        return all(map(is_never_negative, value.args))
    if isinstance(value, Power) and isinstance(order := exact(value.args[1]), int):
        return order % 2 == 0 or is_never_negative(value.args[0])
    return (
        exponent_of(value) is not None
        or as_sigmoid(value) is not None
        or is_call(value, "sqrt", "abs", "softplus")
    )


def unless_negative(tested: Expr, value: Expr) -> Expr:
    return (
        value if is_never_negative(stabilised(tested)) else Call("unless negative", tested, value)
    )


def log_sum(terms: Sequence[tuple[Expr, Expr, Expr | None]]) -> Expr:
    """log(sum(weight*exp(logarithm))), where each term is 0 unless its condition holds."""
    largest = Call("common shift", *(where(holds, value, NEVER) for _, value, holds in terms))
    shifted = (
        multiply(weight, where(holds, Call("exp", difference(value, largest)), ZERO))
        for weight, value, holds in terms
    )
    return add(largest, Call("log", add(*shifted)))
