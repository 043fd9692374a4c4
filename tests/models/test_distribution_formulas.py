"""The formulas of the named distributions and of their compositions, against scipy.stats."""

import mpmath
import numpy as np
import pytest
import sympy as sp
from scipy import stats

from symgd.compile.kernel import value_of
from symgd.language.distributions import read_distribution
from symgd.symbolic.algebra import add, multiply, subtract
from symgd.symbolic.calculus import differentiate
from symgd.symbolic.distributions import FAMILIES, named
from symgd.symbolic.tree import ONE, ZERO

X, LOST = sp.symbols("x lost")
CASES = {
    "normal": ((1.0, 2.0), stats.norm, (0, 3)),
    "lognormal": ((0.3, 0.6), lambda mu, sd: stats.lognorm(sd, scale=np.exp(mu)), (1, 3)),
    "exponential": ((0.7,), lambda rate: stats.expon(scale=1 / rate), (1, 3)),
    "gamma": ((2.5, 1.5), lambda a, rate: stats.gamma(a, scale=1 / rate), (0.5, 3)),
    "weibull": ((1.5, 2.0), lambda k, scale: stats.weibull_min(k, scale=scale), (1, 3)),
    "beta": ((2.0, 0.7), stats.beta, (0.2, 0.9)),
    "student": ((4.5, 1.0, 2.0), stats.t, (1, 5)),
    "cauchy": ((1.0, 2.0), stats.cauchy, (-3, 2)),
    "laplace": ((1.0, 2.0), stats.laplace, (-3, 2)),
    "gumbel": ((1.0, 2.0), stats.gumbel_r, (-1, 4)),
    "uniform": ((1.0, 4.0), lambda a, b: stats.uniform(a, b - a), (2, 3)),
    "poisson": ((3.5,), stats.poisson, (2, 6)),
    "bernoulli": ((0.3,), stats.bernoulli, (0, 1)),
    "binomial": ((12.0, 0.3), stats.binom, (1, 6)),
    "negative_binomial": ((3.5, 2.0), lambda m, r: stats.nbinom(r, r / (r + m)), (1, 7)),
}


def at(expr, values, x, lost=0.0):
    given = {s: np.float64(v) for s, v in values.items()} | {X: x, LOST: np.float64(lost)}
    with np.errstate(all="ignore"):
        return value_of(expr, given) + np.zeros_like(x)


def built(name, support=None):
    args, oracle, _ = CASES[name]
    values = dict(zip(sp.symbols(list(FAMILIES[name].arguments)), args, strict=True))
    return read_distribution(X, named(name, *values), support, LOST), values, oracle(*args)


def log_density(oracle, x):
    return oracle.logpmf(x) if hasattr(oracle, "logpmf") else oracle.logpdf(x)


@pytest.mark.parametrize("name", FAMILIES)
def test_each_distribution_is_scipys(name):
    ours, values, oracle = built(name)
    shares = np.array([0.01, 0.3, 0.6])
    x = oracle.ppf(shares)
    assert FAMILIES[name].quantile(shares, *values.values()) == pytest.approx(x)
    assert at(ours.log_likelihood, values, x) == pytest.approx(log_density(oracle, x), rel=1e-12)
    assert at(ours.log_likelihood, values, x, 1) == pytest.approx(oracle.logsf(x), rel=1e-11)
    seen = ours.posed.args[0]  # the term of the rows that are not censored
    assert at(seen, values, x) == pytest.approx(-log_density(oracle, x), rel=1e-12)
    assert at(ours.cdf, values, x) == pytest.approx(oracle.cdf(x), rel=1e-11)
    assert all(np.all(at(condition.holds, values, x)) for condition in ours.conditions)
    if name != "cauchy":
        moments = np.array([at(ours.mean, values, x), at(ours.variance, values, x)])
        assert moments == pytest.approx(np.outer(oracle.stats(), np.ones(3)))


@pytest.mark.parametrize("name", FAMILIES)
def test_truncation_divides_by_the_chance_of_the_support(name):
    low, high = support = CASES[name][2]
    ours, values, oracle = built(name, support)
    before = oracle.cdf(low - ours.counts)
    mass = oracle.cdf(high) - before
    x = oracle.ppf(before + mass * np.array([0.1, 0.6]))
    expected = log_density(oracle, x) - np.log(mass)
    assert at(ours.log_likelihood, values, x) == pytest.approx(expected, rel=1e-11)
    later = np.log((oracle.cdf(high) - oracle.cdf(x)) / mass)
    assert at(ours.log_likelihood, values, x, 1) == pytest.approx(later, rel=1e-10)
    assert at(ours.cdf, values, x) == pytest.approx((oracle.cdf(x) - before) / mass)
    mean = oracle.expect(lambda u: u, lb=low, ub=high, conditional=True)
    variance = oracle.expect(lambda u: (u - mean) ** 2, lb=low, ub=high, conditional=True)
    assert at(ours.mean, values, x) == pytest.approx(mean)
    assert at(ours.variance, values, x) == pytest.approx(variance)


@pytest.mark.parametrize("name", FAMILIES)
def test_an_argument_out_of_its_range_leaves_the_likelihood_undefined(name):
    ours, values, oracle = built(name)
    for symbol, kind in zip(values, FAMILIES[name].arguments.values(), strict=True):
        for wrong in {"positive": [-2.5], "probability": [-0.5, 1.5]}.get(kind, []):
            for lost in (0, 1):
                x = oracle.ppf([0.3])
                assert np.isnan(at(ours.log_likelihood, values | {symbol: wrong}, x, lost)).all()


@pytest.mark.parametrize("name", ["gamma", "beta", "student", "negative_binomial"])
def test_incomplete_functions_have_the_second_derivatives_of_their_values(name):
    ours, values, oracle = built(name)
    x, first = oracle.ppf([0.05, 0.5, 0.99]), next(iter(values))
    slope = differentiate(ours.log_likelihood, first)
    for formula in (ours.log_likelihood, slope):
        for symbol, value in values.items():
            up, down = (at(formula, values | {symbol: value + h}, x, 1) for h in (1e-5, -1e-5))
            exact = at(differentiate(formula, symbol), values, x, 1)
            assert exact == pytest.approx((up - down) / 2e-5, rel=1e-6, abs=1e-8)


@pytest.mark.parametrize(
    ("name", "x"), [("normal", 200.0), ("gamma", 900.0), ("student", 1e80), ("poisson", 400.0)]
)
def test_a_survival_too_small_for_a_float_keeps_its_logarithm(name, x):
    ours, values, _ = built(name)
    mp = mpmath.mp
    expected = {
        "normal": lambda: mp.ncdf(-(x - 1) / 2),
        "gamma": lambda: mp.gammainc(2.5, 1.5 * x, regularized=True),
        "student": lambda: mp.betainc(2.25, 0.5, 0, 4.5 / (4.5 + (x / 2) ** 2), True) / 2,
        "poisson": lambda: mp.gammainc(x + 1, 0, 3.5, regularized=True),
    }[name]()
    found = at(ours.log_likelihood, values, np.array([x]), 1)
    assert found == pytest.approx(float(mp.log(expected)), rel=1e-12)


def test_a_mixture_keeps_its_logarithm_where_both_densities_underflow():
    f = sp.Symbol("f")
    right = add(
        multiply(f, named("normal", ZERO, ONE)),
        multiply(subtract(ONE, f), named("exponential", sp.Integer(3))),
    )
    ours, x = read_distribution(X, right), np.array([-60.0, 1.0, 400.0])
    terms = [np.log(0.3) + stats.norm.logpdf(x), np.log(0.7) + stats.expon(0, 1 / 3).logpdf(x)]
    assert at(ours.log_likelihood, {f: 0.3}, x) == pytest.approx(np.logaddexp(*terms))
    assert np.isnan(at(ours.log_likelihood, {f: 1.01}, x)).all()


def test_a_typed_density_that_is_negative_away_from_the_data_is_undefined():
    a = sp.Symbol("a")
    ours = read_distribution(X, add(ONE, multiply(a, X)), (-1, 1))
    x = np.array([0.5])
    assert at(ours.log_likelihood, {a: 0.9}, x) == pytest.approx(np.log(1.45 / 2))
    assert np.isnan(at(ours.log_likelihood, {a: 1.001}, x)).all()
