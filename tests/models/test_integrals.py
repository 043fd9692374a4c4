import pickle

import mpmath as mp
import numpy as np
import pytest
import sympy as sp
from scipy.integrate import quad

import symgd
from symgd import InputError
from symgd.compile.kernel import value_of
from symgd.language.parsing import parse
from symgd.language.specifying import of_cost
from symgd.language.vectors import Sizes
from symgd.report.notation.tex import TeX
from symgd.symbolic.calculus import differentiate
from symgd.symbolic.printing import to_text

A = sp.Symbol("a")


def expanded(text):
    written = of_cost(parse(text).lines, (), (), Sizes())
    return written.expanded(written.goal)


def at(expr, a):
    with np.errstate(all="ignore"):
        return value_of(expr, {A: np.asarray(a, float)})


CLOSED_FORMS = [
    (
        "integral(u^4*exp(a*u)/(exp(a*u) - 1)^2, u = 0..inf)",
        [1e-14, 1e21],
        lambda a: 4 * mp.pi**4 / 15 / a**5,
    ),
    ("integral(a^2*exp(-(u - 1e6)^2*a^2), u = -oo..∞)", [1e-9, 1e8], lambda a: a * mp.sqrt(mp.pi)),
    ("integral(u^(a - 1)*exp(-u), u = 0..inf)", [0.1, 100], mp.gamma),
    ("integral(u^(a - 1)*(1 - u)^(a - 1), u = 0..1)", [0.1, 300], lambda a: mp.beta(a, a)),
    (
        "integral(1/sqrt(cos(u) - cos(a)), u = 0..a)",
        [0.5, 3],
        lambda a: mp.sqrt(2) * mp.ellipk(mp.sin(a / 2) ** 2),
    ),
    ("integral(step(u - a)*u*a, u = 0..1)", [0.3], lambda a: a * (1 - a**2) / 2),
    ("integral(where(u < a, u, 5), u = 0..a)", [0.3], lambda a: a**2 / 2),
    ("integral(floor(a*u), u = 0..1)", [3.5], lambda a: 3 - 6 / a),
    ("integral(cos(a*u), u = 1..0)", [1, 300], lambda a: -mp.sin(a) / a),
    ("integral(exp(-a*v), u = 0..1, v = 0..u)", [2], lambda a: 1 / a + mp.expm1(-a) / a**2),
    (
        "f = exp(-a*u); g(z) = integral(z*u, u = 0..1); integral(f*g(u), u = 0..inf)",
        [2],
        lambda a: 1 / (2 * a**2),
    ),
    ("integral(sum(a^k*u^k, k = 1..2), u = 0..1)", [2], lambda a: a / 2 + a**2 / 3),
    ("im(integral(exp(1j*a*u), u = 0..1))", [2], lambda a: (1 - mp.cos(a)) / a),
    (
        r"\int_0^\infty \frac{dx}{a^2+x^2} + \int_{0}^{a} t^2\,\mathrm{d}t",
        [2],
        lambda a: mp.pi / 2 / a + a**3 / 3,
    ),
]


@pytest.mark.parametrize(("text", "places", "exact"), CLOSED_FORMS)
def test_an_integral_and_its_derivative_match_the_closed_form(text, places, exact):
    expr = expanded(text)
    with mp.workdps(40):
        values = [float(exact(mp.mpf(a))) for a in places]
        slopes = [float(mp.diff(exact, mp.mpf(a), h=mp.mpf(a) / 10**12)) for a in places]
    assert at(expr, places) == pytest.approx(values, rel=1e-10, abs=0)
    assert at(differentiate(expr, A), places) == pytest.approx(slopes, rel=1e-9, abs=0)


def test_a_removable_singularity_costs_no_digits():
    found = at(expanded("integral((a*u - sin(a*u))/u^3, u = 0..1)"), 1e-4)
    assert found == pytest.approx(1e-12 / 6 - 1e-20 / 360, rel=1e-11, abs=0)


@pytest.mark.parametrize(
    "text",
    [
        "integral(u^(-a), u = 1..inf)",
        "integral(1/(u - a), u = 0..2)",
        "integral(u^2/u^3*a, u = 0..1)",
        "integral(sqrt(a - u)*exp(-u), u = 0..inf)",
        "integral(cos(1e7*a*u), u = 0..1)",
    ],
)
def test_an_integral_that_diverges_or_misses_its_bound_is_undefined(text):
    assert np.isnan(at(expanded(text), 1.0))


def test_the_best_line_in_the_mean_crosses_a_convex_curve_at_the_quarters():
    found = symgd.minimize("integral(abs(exp(u) - a - b*u), u = 0..1)", {"a": 1, "b": 1})
    slope = 2 * (np.exp(0.75) - np.exp(0.25))
    assert found.success and not found.proven
    assert found.params == pytest.approx({"a": np.exp(0.25) - slope / 4, "b": slope})


def test_an_integral_may_stand_in_a_constraint():
    found = symgd.minimize("x", {"x": 1}, subject_to="integral(exp(-u), u = x..inf) <= 0.05")
    assert found.params["x"] == pytest.approx(np.log(20))


def test_a_fit_recovers_a_debye_temperature_and_survives_pickling():
    t = np.geomspace(4, 400, 12)
    c = [3 * (x / 200) ** 3 * quad(lambda u: u**3 / np.expm1(u), 0, 200 / x)[0] for x in t]
    model = "C = n*(T/theta)^3*integral(u^3/(exp(u) - 1), u = 0..theta/T)"
    area = "area = integral(exp(-u/theta), u = 0..inf)"
    found = symgd.fit(model, {"T": t, "C": c}, {"n": 1, "theta": 100}, derived=[area])
    assert found.params == pytest.approx({"n": 3, "theta": 200})
    assert found.derived["area"].value == pytest.approx(200)
    assert pickle.loads(pickle.dumps(found)).predict(T=t[3]).value == pytest.approx(c[3])


def test_the_variable_may_have_the_name_of_one_outside():
    assert at(expanded("a*integral(a^2, a = 0..a)"), 3.0) == pytest.approx(27)


@pytest.mark.parametrize("printer", [to_text, TeX()])
def test_a_printed_integral_is_read_again(printer):
    line = parse("integral(exp(-a*u^2), u = -inf..inf)/2").lines[0]
    assert at(expanded(printer(line)), np.pi) == pytest.approx(0.5)


def test_a_derivation_names_leibnizs_rule():
    derivation = symgd.derive("integral(exp(-a*u^2), u = 0..b)")
    assert "Leibniz's rule" in str(derivation)
    assert "exp(-a b²)" in str(derivation)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("integral(x*u)", "Write an integral as"),
        ("integral(x*u, u = 0..2*inf)", "stands alone"),
        ("x + ∞", "only be a limit"),
        (r"\int x u \, du", "both limits"),
        ("integral(x[u], u = 0..1)", "variable of an integral"),
    ],
)
def test_a_malformed_integral_gets_one_message(text, words):
    with pytest.raises(InputError, match=words):
        symgd.minimize(text)
