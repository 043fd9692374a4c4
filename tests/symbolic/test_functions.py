"""The special functions and their derivatives, against mpmath at high precision."""

import mpmath as mp
import numpy as np
import pytest
import scipy.special

import symgd


def voigt(x, s, g):
    z = (x + 1j * g) / (s * mp.sqrt(2))
    return mp.re(mp.exp(-(z**2)) * mp.erfc(-1j * z)) / (s * mp.sqrt(2 * mp.pi))


def real_power(p, q):
    return lambda u: mp.sign(u) ** p * abs(u) ** (mp.mpf(p) / q)


CASES = [
    ("sinc(a)", mp.sinc, [[0], [1e-7], [0.49], [0.51], [-30]]),
    ("erfcx(a)", lambda u: mp.exp(u * u) * mp.erfc(u), [[-3], [0], [5], [21], [1e6]]),
    ("expm1(a)", mp.expm1, [[1e-12], [3]]),
    ("log1p(a)", mp.log1p, [[1e-12], [-0.5]]),
    ("a!", mp.factorial, [[0], [4], [2.5]]),
    ("log(a!)", lambda u: mp.loggamma(u + 1), [[500]]),
    ("lambertw(a)", lambda u: mp.lambertw(u).real, [[0], [-0.3], [1e9]]),
    ("lambertw(2*exp(a))", lambda u: mp.lambertw(2 * mp.exp(u)).real, [[1], [2000]]),
    ("besselj(0, a)", lambda u: mp.besselj(0, u), [[0], [7]]),
    ("besselj(1.5, a)", lambda u: mp.besselj(1.5, u), [[2]]),
    ("besselj(1, a)/a", lambda u: mp.hyp0f1(2, -u * u / 4) / 2, [[0], [1e-6], [3]]),
    ("besseli(1, a)", lambda u: mp.besseli(1, u), [[0], [-2]]),
    ("log(besseli(0, a))", lambda u: mp.log(mp.besseli(0, u)), [[2], [900]]),
    (
        "voigt(a, b, c)",
        voigt,
        [[0.3, 1, 0.5], [9, 1, 0.2], [11, 1, 0.2], [0.4, 1e-4, 1], [2, 1, 0]],
    ),
    ("gaussian(a, b, c)", lambda x, m, s: mp.npdf(x, m, s) / mp.npdf(m, m, s), [[1, 0.2, 2]]),
    ("lorentzian(a, b, c)", lambda x, m, w: w**2 / (w**2 + (x - m) ** 2), [[1, 0.2, 2]]),
    ("norm(a, b, c)", lambda *parts: mp.norm(parts), [[1, -2, 2]]),
    ("a^(2/3)", real_power(2, 3), [[-8], [2]]),
    ("a^(3/5)", real_power(3, 5), [[-8], [2]]),
    ("a^(-1/3)", real_power(-1, 3), [[-8]]),
    ("relu(a)*floor(b)*ceil(b)", lambda a, b: max(a, 0) * -2 * -1, [[2, -1.5], [-2, -1.5]]),
    ("mod(a, b)", lambda a, b: a - b * mp.floor(a / b), [[7.5, 2], [-7.5, 2]]),
    ("prod(a + i*b, i = 0..2)", lambda a, b: a * (a + b) * (a + 2 * b), [[0, 2]]),
]


@pytest.mark.parametrize(("formula", "exact", "points"), CASES, ids=[case[0] for case in CASES])
def test_values_and_two_derivatives_keep_their_digits(formula, exact, points):
    derivation = symgd.derive(formula)
    exported = {}
    exec(derivation.to_python(), exported)
    for point in points:
        unit = np.eye(len(point), dtype=int)
        with mp.workdps(60):
            at = [mp.mpf(value) for value in point]
            gradient = [float(mp.diff(exact, at, [*map(int, i)])) for i in unit]
            hessian = [[float(mp.diff(exact, at, [*map(int, i + j)])) for j in unit] for i in unit]
            value = float(exact(*at))
        assert derivation.fun(point) == pytest.approx(value, rel=1e-11, abs=1e-40)
        assert derivation.jac(point) == pytest.approx(gradient, rel=1e-9, abs=1e-40)
        assert derivation.hess(point) == pytest.approx(np.array(hessian), rel=1e-6, abs=1e-40)
        assert exported["gradient"](point) == pytest.approx(gradient, rel=1e-9, abs=1e-40)


def test_the_printed_derivative_of_voigt_is_the_true_one():
    derivation = symgd.derive("voigt(a, b, c)")
    gradient = derivation.gradient
    assert gradient == {name: derivation.cost_formula.diff(name) for name in "abc"}
    found = [float(gradient[name].subs({"a": 0.3, "b": 1, "c": 0.5}).evalf()) for name in "abc"]
    orders = np.eye(3, dtype=int).tolist()
    assert found == pytest.approx([float(mp.diff(voigt, (0.3, 1, 0.5), n)) for n in orders])


def test_an_even_root_or_a_decimal_power_has_no_value_below_zero():
    assert np.isnan([symgd.derive(f"x^{p}").fun([-8]) for p in ("(1/2)", "(3/4)", "0.2")]).all()


def test_the_order_of_a_bessel_function_cannot_vary():
    with pytest.raises(symgd.InputError, match="n is the order of besselj"):
        symgd.minimize("besselj(n, x)")
    assert symgd.derive("besselj(n, x)").variables == ["x"]


def test_c_refuses_a_function_that_it_does_not_have():
    with pytest.raises(symgd.InputError, match="Standard C has no voigt"):
        symgd.derive("voigt(x, 1, 2)").to_c()


X = np.linspace(400, 700, 301)


@pytest.mark.parametrize(
    ("model", "y", "expected"),
    [
        (
            "a*voigt(x - m, s, g) + c",
            900 * scipy.special.voigt_profile(X - 520, 8, 5) + 2,
            {"a": 900, "m": 520, "s": 8, "g": 5, "c": 2},
        ),
        (
            "a*gaussian(x, m, s) + b*lorentzian(x, p, w)",
            3 * np.exp(-((X - 470) ** 2) / 200) + 2 / (1 + ((X - 610) / 6) ** 2),
            {"a": 3, "m": 470, "s": 10, "b": 2, "p": 610, "w": 6},
        ),
        (
            "a*sinc(k*(x - m))^2",
            4 * np.sinc(0.1 * (X - 555) / np.pi) ** 2,
            {"a": 4, "k": 0.1, "m": 555},
        ),
        (
            "a*besselj(0, k*(x - 400))",
            2 * scipy.special.j0(0.2 * (X - 400)),
            {"a": 2, "k": 0.2},
        ),
        ("a*relu(x - m) + c", 0.5 * np.maximum(X - 600.5, 0) + 1, {"a": 0.5, "m": 600.5, "c": 1}),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_they_fit_with_no_start(model, y, expected):
    assert symgd.fit(f"y = {model}", {"x": X, "y": y}).params == pytest.approx(expected, rel=1e-6)


def test_the_cusp_of_a_real_power_is_a_minimum():
    result = symgd.minimize("(x - 1)^(2/3) + 2")
    assert result.success and result.params == pytest.approx({"x": 1})
