import numpy as np
import pytest
import sympy as sp
from scipy.optimize import brentq
from scipy.special import lambertw

import symgd
from symgd import InputError
from symgd.compile.kernel import value_of
from symgd.language.parsing import expression
from symgd.predictors.roots import root
from symgd.symbolic.calculus import differentiate

X, A, B, SEEN = sp.symbols("x a b seen")


def solved(right, seen=None, by=None, **given):
    node = root(expression(right), X, "x", None if seen is None else SEEN)
    values = {sp.Symbol(name): np.asarray(v, float) for name, v in given.items()}
    values |= {} if seen is None else {SEEN: np.asarray(seen, float)}
    with np.errstate(all="ignore"):
        return value_of(node if by is None else differentiate(node, by), values)


def test_a_root_and_its_derivative_have_every_digit_at_any_scale():
    a = np.geomspace(1e-100, 1e100, 41)
    w = lambertw(a).real
    assert solved("a*exp(-x)", a=a) == pytest.approx(w, rel=1e-13, abs=0)
    assert solved("a*exp(-x)", by=A, a=a) == pytest.approx(w / a / (1 + w), rel=1e-11, abs=0)


@pytest.mark.parametrize("unit", [1e-12, 1, 1e9])
def test_a_column_takes_the_nearest_root_also_of_a_close_pair(unit):
    rng = np.random.default_rng(0)
    first = rng.uniform(-3, 3, 300)
    roots = unit * np.array([first, first + 10 ** rng.uniform(-5, 0, 300), rng.uniform(-3, 3, 300)])
    seen = unit * rng.uniform(-4, 4, 300)
    a, b, c = roots
    found = solved("x + (x - a)*(x - b)*(x - c)/k", seen, a=a, b=b, c=c, k=unit**2)
    nearest = roots[abs(roots - seen).argmin(axis=0), np.arange(300)]
    assert found == pytest.approx(nearest, rel=1e-8, abs=0)


def test_a_pole_or_a_jump_is_no_root():
    assert np.isnan(solved("x - 1/(x - a)", 1.0, a=1.1))
    assert np.isnan(solved("x - sign(x - a) - 0.5", 1.0, a=1.1))
    assert solved("x - 1/(x - a) + 0.1", 1.0, a=1.1) == pytest.approx(11.1)


def test_a_root_may_lie_closer_to_the_edge_than_any_float():
    assert solved("a + log(1 - x)", 0.9, a=200) == pytest.approx(1)


def test_a_name_takes_the_smallest_positive_root_or_else_the_largest():
    spontaneous = brentq(lambda m: np.tanh(1.01 * m) - m, 1e-3, 1, xtol=1e-15)
    assert solved("tanh(a*x)", a=[1.01, 0.9]) == pytest.approx([spontaneous, 0], abs=1e-12)
    assert solved("x + (x - a)*(x - b)", a=[2, -2], b=[5, -5]) == pytest.approx([2, -2])


def diode(v):
    return brentq(lambda i: 2e-9 * np.expm1((v - 3 * i) / 0.045) - i, 0, 1, xtol=1e-30)


def test_a_diode_is_fitted_with_no_start_and_predicts_with_no_observation():
    v = np.linspace(0.2, 1.0, 12)
    model = "Vd = V - I*Rs; I = Is*(exp(Vd/Vt) - 1)"
    found = symgd.fit(model, {"V": v, "I": [*map(diode, v)]}, sigma="0.02*I")
    assert found.params == pytest.approx({"Is": 2e-9, "Rs": 3, "Vt": 0.045}, rel=1e-6, abs=0)
    assert found.predict(V=1.3).value == pytest.approx(diode(1.3))
    assert "nearest the observation" in str(found)


def test_a_prediction_follows_the_branch_of_the_data_beside_it():
    t = np.arange(1.0, 9)
    y = np.sqrt(2 * t) * np.where(t < 5, 1, -1)
    found = symgd.fit("y = a*t/y", {"t": t, "y": y}, {"a": 1})
    assert found.predict(t=[2.1, 7.9]).value == pytest.approx([4.2**0.5, -(15.8**0.5)])
    assert found.predict(t=2, y=-1).value == pytest.approx(-2)


def test_coupled_lines_are_solved_together():
    lines = "p = exp(-p - q) + a; q = sin(q)/2 + p; (q - 2)^2"
    p = 2 - np.sin(2) / 2
    assert symgd.minimize(lines, {"a": 1}).params["a"] == pytest.approx(p - np.exp(-p - 2))


def test_a_line_that_is_linear_in_its_column_is_solved_unless_the_left_side_is_no_plain_name():
    s = np.array([1.0, 2, 4, 8, 16])
    data = {"S": s, "v": 5 * s / (3 + s) + [0.1, -0.1, 0.1, -0.1, 0]}
    implicit, as_data = (symgd.fit(f"{left} = V - K*v/S", data) for left in ("v", "1*v"))
    assert implicit.params == pytest.approx(symgd.fit("v = V*S/(K + S)", data).params)
    slope, intercept = np.polyfit(data["v"] / s, data["v"], 1)
    assert as_data.params == pytest.approx({"V": intercept, "K": -slope})
    assert "taken as data" in str(as_data)


def test_a_derivation_shows_the_implicit_function_theorem():
    text = str(symgd.derive("E = M + c*sin(E); cos(E)"))
    assert "implicit function theorem" in text
    assert "∂E/∂M = 1/(1 - c cos(E))" in text


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("u = u + x; u^2", "drops out"),
        ("u = x*u; u^2", "only 0 solves"),
        ("u = u/1000; (x - u)^2", "itself and nothing else"),
        ("p = cos(p + q); q = cos(q + r + p); r = cos(r + p + x); r", "hold each other"),
    ],
)
def test_a_line_that_settles_nothing_gets_one_message(text, words):
    with pytest.raises(InputError, match=words):
        symgd.minimize(text)
