"""Roots and integrals where rows lie on a singularity, or parameters far from a fit."""

import numpy as np
import pytest
import sympy as sp
from scipy import special

import symgd


def test_the_mean_of_a_function_has_its_limit_where_the_range_is_empty():
    x = np.linspace(0, 5, 8)
    y = np.append(2, 2 * np.sqrt(3 * np.pi) / 2 * special.erf(x[1:] / 3**0.5) / x[1:])
    result = symgd.fit(
        "y = a*integral(exp(-u^2/b), u = 0..x)/x", {"x": x, "y": y}, start={"a": 1, "b": 2}
    )
    assert result.params == pytest.approx({"a": 2, "b": 3})


def test_an_amplitude_is_solved_for_beside_a_pole_that_cancels_inside_a_power():
    x = np.geomspace(0.05, 5, 30)
    y = 0.3 * x + 4 * (x / 2) ** 2 * np.exp(-2 / x) * np.expm1(2 / x) ** 2 * np.exp(-2 / x)
    result = symgd.fit("y = g*x + a*(x/b)^2*(1 - exp(-b/x))^2", {"x": x, "y": y}, sigma="0.01*y")
    assert result.params == pytest.approx({"g": 0.3, "a": 4, "b": 2})


def test_keplers_equation_is_solved_where_plain_newton_steps_wander():
    anomaly = np.linspace(-7, 7, 401)
    data = {"M": anomaly - 0.999 * np.sin(anomaly), "y": anomaly}
    result = symgd.fit("E = M + 0.999*sin(E); y = a*E", data)
    assert result.predict(M=data["M"]).value == pytest.approx(anomaly, abs=1e-10)


def test_sympy_sees_a_root_as_a_function_of_what_it_holds():
    cost = symgd.derive("E = M + k*sin(E); E^2").cost_formula
    assert cost == sp.Function("E")(*sp.symbols("M k")) ** 2


def test_an_observation_outside_the_domain_does_not_blind_the_search():
    t = np.linspace(0, 3600, 14)
    exact = 2e-4 * special.wrightomega(np.log(5) + (1e-3 - 8e-7 * t) / 2e-4)
    observed = np.append(exact[:-1], -exact[-1])
    result = symgd.fit("S = S0 - V*t + K*log(S0/S)", {"t": t, "S": observed})
    assert result.verdict == "optimum"
    assert result.rss <= np.sum((observed - exact) ** 2)


def test_a_magnetisation_follows_the_sign_of_its_field():
    m = np.array([-0.95, -0.8, -0.76, 0.76, 0.8, 0.95])
    h = np.arctanh(m) - 1.3 * m  # the inner four have three roots
    result = symgd.fit("m = tanh(1.3*m + h); M = M0*m", {"h": h, "M": 2 * m})
    assert result.predict(h=h).value == pytest.approx(2 * m)


@pytest.mark.parametrize(
    ("formula", "curvature"),
    [
        ("integral(sqrt(a^2 - u^2), u = -a..a)", np.pi),  # of pi*a^2/2
        ("integral(u^2/sqrt(a^2 - u^2), u = 0..a)", np.pi / 2),  # of pi*a^2/4
        ("integral(sqrt(u + a), u = -a..0)", 1 / 8**0.5),  # of 2*a^1.5/3
    ],
)
def test_an_integral_up_to_a_turning_point_has_a_second_derivative(formula, curvature):
    found = symgd.derive(formula, at={"a": 2}, hessian=True).at.hessian["a", "a"]
    assert float(found) == pytest.approx(curvature)
