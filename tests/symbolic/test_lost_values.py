"""Values that plain floating point loses: 0/0, cancellation, and huge times tiny."""

import mpmath
import numpy as np
import pytest
import sympy as sp

import symgd


def exact(formula, point):
    """The value and two derivatives in many digits, a hair beside the point."""
    known = {"sigmoid": lambda u: 1 / (1 + sp.exp(-u))}
    expr, x = sp.sympify(formula.replace("^", "**"), known, rational=True), sp.Symbol("x")
    with mpmath.workdps(600):
        at = mpmath.mpf(point) + mpmath.mpf("1e-60")
        return [float(sp.lambdify(x, expr.diff(x, k), "mpmath")(at)) for k in range(3)]


def found(formula, point):
    derivation = symgd.derive(formula)
    return [derivation.fun([point]), derivation.jac([point])[0], derivation.hess([point])[0, 0]]


@pytest.mark.parametrize("distance", [0, 1e-200, -1e-15, 1e-8, -1e-4, 0.01, 0.3])
@pytest.mark.parametrize(
    ("formula", "centre"),
    [
        ("sin(x)/x", 0),
        ("(1 - cos(x))/x^2", 0),
        ("(sin(3*x)/(3*x))^2", 0),
        ("x/(exp(x) - 1)", 0),
        ("((1 + x/12)^120 - 1)/(x/12)", 0),
        ("log(1 + x)/x", 0),
        ("tanh(x)/x", 0),
        ("coth(x) - 1/x", 0),
        ("(sqrt(1 + x) - 1)/x", 0),
        ("(x^2 - 1)/(x - 1)", 1),
        ("(x + 40)/(1 - exp(-(x + 40)/10))", -40),
    ],
)
def test_a_removable_singularity_has_its_limit(formula, centre, distance):
    expected = exact(formula, centre + distance)
    assert found(formula, centre + distance) == pytest.approx(expected, rel=1e-8, abs=1e-9)


@pytest.mark.parametrize("formula", ["1/x", "sin(x)/x^2", "cos(x)/x", "abs(x)/x", "(x + 1e-20)/x"])
def test_a_pole_or_a_jump_stays_undefined(formula):
    assert not np.isfinite(symgd.derive(formula).fun([0]))


@pytest.mark.parametrize(
    ("formula", "point"),
    [
        ("exp(x^2)*erfc(x)", 30),
        ("exp(x^2)*erfc(x)", 26.5),
        ("exp(-190)*190^x/gamma(x + 1)", 200),
        ("exp(x)/exp(x - 3)", 900),
        ("sinh(x)/cosh(x - 1)*x", 800),
        ("log(erfc(x))", 40),
        ("-log(1 - sigmoid(x))", 37),
        ("1 - erf(x)", 7),
    ],
)
def test_a_modest_value_is_found_however_extreme_its_parts(formula, point):
    assert found(formula, point) == pytest.approx(exact(formula, point), rel=1e-6, abs=1e-10)
    assert found(formula, point)[0] == pytest.approx(exact(formula, point)[0], rel=1e-11, abs=0)


def test_a_row_at_a_removable_singularity_is_fitted_with_the_others():
    x = np.linspace(-3, 3, 31)
    result = symgd.fit("y = a*sin(k*x)/(k*x)", {"x": x, "y": 2 * np.sinc(1.7 * x / np.pi)})
    assert (result.verdict, result.rows) == ("optimum", 31)
    assert result.params == pytest.approx({"a": 2, "k": 1.7})
