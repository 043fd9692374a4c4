"""Each rule for orders of growth holds its result at every scale, by mpmath."""

import random
from fractions import Fraction

import mpmath as mp
import pytest

from symgd.interval import growth

DEGREES = [0, 0, 1, 1, 2, 3, -1, -2, Fraction(1, 2), Fraction(-1, 3)]
EXPONENTS = [2, 3, 4, -1, -2, -3, Fraction(1, 2), Fraction(5, 3), Fraction(-1, 2)]
FACTORS = [1.0, -1.0, 0.3, -2.5]
RULES = [
    ("linear", FACTORS, 4, lambda *args: mp.fdot(args, FACTORS)),
    ("product", None, 2, mp.fmul),
    *(("power", e, 1, lambda u, e=e: u ** mp.convert(e)) for e in EXPONENTS),
    *((name, None, 1, getattr(mp, name)) for name in ["exp", "log", "expm1", "cosh", "sinh"]),
    ("log1p", None, 1, lambda u: mp.log(1 + u)),
    ("cbrt", None, 1, lambda u: mp.sign(u) * mp.cbrt(abs(u))),
    ("softplus", None, 1, lambda u: mp.log1p(mp.exp(u))),
    ("x log x", None, 1, lambda u: u * mp.log(abs(u))),
    ("atan", None, 1, mp.atan),
    ("abs", None, 1, abs),
    ("max", None, 2, max),
    ("min", None, 2, min),
]


def at(factor, degree, scale):
    return mp.mpf(factor) * scale ** mp.convert(degree)


def random_argument(rng, scale):
    """A growth, and a value that it holds at this scale: mostly one of its ends."""
    sizes = [0, 1, rng.random(), 10 ** rng.uniform(-3, 3), 10 ** rng.uniform(-200, 20)]
    terms = [(float(rng.choice([-1, 1]) * rng.choice(sizes)), rng.choice(DEGREES)) for _ in "ab"]
    below, above = sorted(terms, key=lambda term: at(*term, scale))
    low, high = at(*below, scale), at(*above, scale)
    return (*below, *above), rng.choice([low, high, low + (high - low) * rng.random()])


@mp.workdps(500)
def check_rule(rng, name, detail, arity, function):
    scale = mp.mpf(1 + rng.choice([0, rng.random(), 10 ** rng.uniform(-3, 12)]))
    growths, values = zip(*(random_argument(rng, scale) for _ in range(arity)), strict=True)
    low, a, high, b = found = growth.image(name, detail, list(growths))
    try:
        true = mp.convert(function(*values))
    except ZeroDivisionError:
        return False
    if not isinstance(true, mp.mpf) or not mp.isfinite(true):
        return False
    slack = abs(true) * mp.mpf("1e-400")  # for mpmath's own rounding
    assert at(low, a, scale) - slack <= true <= at(high, b, scale) + slack, (name, growths, found)
    return True


@pytest.mark.parametrize("rule", RULES, ids=lambda rule: f"{rule[0]} {rule[1]}")
def test_a_rule_holds_its_result_at_any_scale(rule):
    rng = random.Random(0)
    assert sum(check_rule(rng, *rule) for _ in range(100)) > 20


def test_a_factor_of_zero_does_not_hide_the_lower_degrees():
    low, degree, _, _ = growth.combination([(0.0, 4, 1.0, 4), (1.0, 2, 1.0, 2)], [1.0, 1.0])
    assert (low, degree) == (pytest.approx(1), 2)


def test_terms_of_one_degree_all_count():
    low, degree, _, _ = growth.combination([(4.0, 2, 4.0, 2), (1.0, 2, 1.0, 2)], [1.0, 1.0])
    assert (low, degree) == (pytest.approx(5), 2)


@pytest.mark.parametrize("name", ["odd power", "even power"])
@pytest.mark.parametrize("exponent", [0.2, 2 / 3, 2.4])
def test_a_real_power_is_held_at_every_scale(name, exponent):
    base = (-3.0, 2, 0.5, 1)
    low, a, high, b = growth.image(name, None, [base, growth.steady((exponent, exponent))])
    assert max(a, b) < 2 * exponent + 0.1 and max(-low, high) < 100
    for scale in (1.0, 7.0, 1e30):
        for u in (-3 * scale**2, -0.01, 0.5 * scale):
            true = abs(u) ** exponent * (-1 if u < 0 and name == "odd power" else 1)
            assert low * scale**a <= true <= high * scale**b
