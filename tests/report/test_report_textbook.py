"""Derivations end as a textbook's do."""

import json
import math
import re
import subprocess
import sys
from fractions import Fraction

import numpy as np
import pytest
import sympy as sp

import symgd

CROSS_ENTROPY = "-y*log({0}) - (1 - y)*log(1 - {0})"
SOFTMAX = "p[i] = exp(z[i])/sum(exp(z[j]), j = 1..n); L = -sum(y[i]*log(p[i]), i = 1..n)"


def text_of(result, **choices):
    return " ".join(result.to_text(width=200, **choices).split())


def test_the_quotient_rule_has_one_denominator():
    text = text_of(symgd.derive("(x^2 - 1)/(x^2 + 1)"))
    assert "= (d/dx[x² - 1] (x² + 1) - (x² - 1) d/dx[x² + 1])/(x² + 1)² quotient rule" in text
    assert "= (2 x (x² + 1) - 2 x (x² - 1))/(x² + 1)² power rule = 4 x/(x² + 1)² simplify" in text


def test_a_plain_report_has_the_simplified_gradient():
    text = text_of(symgd.minimize("sin(x)^2 + cos(x)^2 + (y - 1)^2 + (y - 3)^2", {"x": 1, "y": 0}))
    assert "∂f/∂x = 0 ∂f/∂y = 4 y - 8" in text


def test_a_plain_report_with_nothing_to_simplify_does_not_load_the_simplifier():
    program = (
        "import sys, symgd; str(symgd.minimize('x^2 + sin(x)', 1));"
        "str(symgd.minimize('(1 - x)^2 + 100*(y - x^2)^2', {'x': 0, 'y': 0}));"
        "str(symgd.fit('y = a*exp(-k*x)', {'x': [0, 1, 2], 'y': [4, 2, 1.1]}));"
        "sys.exit('symgd.exact.simplify.candidates' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", program], check=False).returncode == 0


@pytest.mark.parametrize(
    ("formula", "options", "end"),
    [
        (CROSS_ENTROPY.format("sigmoid(w*x + b)"), {"wrt": "w"}, "(sigmoid(w x + b) - y) x"),
        (CROSS_ENTROPY.format("1/(1 + e^(-w*x))"), {"wrt": "w"}, "(sigmoid(w x) - y) x"),
        ("z = w*x; p = 1/(1 + exp(-z)); " + CROSS_ENTROPY.format("p"), {"wrt": "w"}, "(p - y) x"),
        ("y = b + w*x", {"loss": "logistic"}, "(1/n) Σ (sigmoid(b + w xᵢ) - yᵢ) xᵢ"),
        (
            f"sum({CROSS_ENTROPY.format('sigmoid(w*x[i])').replace('y', 'y[i]')}, i = 1..n)",
            {"wrt": "w"},
            "Σ[i=1..n] (sigmoid(w xᵢ) - yᵢ) xᵢ",
        ),
        ("S = exp(a) + exp(b) + exp(c); p = exp(a)/S; -log(p)", {"wrt": "a"}, "p - 1"),
        (SOFTMAX, {"wrt": "z"}, "pₖ - yₖ if Σ[i=1..n] yᵢ = 1"),
    ],
)
def test_a_classifier_ends_in_its_prediction_less_its_label(formula, options, end):
    assert text_of(symgd.derive(formula, **options)).endswith(f"= {end}")


def test_what_is_compiled_stays_safe_from_overflow():
    derivation = symgd.derive(CROSS_ENTROPY.format("1/(1 + exp(-w))"), fixed={"y": 1})
    assert derivation.simplified
    assert derivation.fun([-1000]) == pytest.approx(1000)
    assert derivation.jac([1000])[0] == 0
    assert derivation.jac([50])[0] == pytest.approx(-math.exp(-50), rel=1e-9, abs=0)


def test_the_hessian_is_a_simplified_matrix_in_every_format():
    derivation = symgd.derive("x/(x + 1) + x*y^2", hessian=True)
    assert "H = ⎡ -2/(x + 1)³ 2 y ⎤ ⎣ 2 y 2 x ⎦" in text_of(derivation)
    assert "H = [ -2/(x + 1)^3 2*y ] [ 2*y 2*x ]" in text_of(derivation, ascii=True)
    assert r"\begin{array}{cc}" in derivation.to_latex()
    assert r"\begin{array}{cc}" in derivation.to_markdown()
    assert derivation.to_html().count("<mtd") == 4
    assert derivation.to_dict()["simplified_hessian"]["x"] == {"x": "-2/(x + 1)^3", "y": "2*y"}
    assert derivation.simplified_hessian["x", "x"] == -2 / (sp.Symbol("x") + 1) ** 3


@pytest.mark.parametrize("count", [3, 8])
def test_a_wide_hessian_fits_the_line(count):
    names = [f"x{k}" for k in range(count)]
    text = symgd.derive(f"exp({'*'.join(names)})", hessian=True).to_text(width=70)
    assert len(re.findall("[⎡⎢⎣]", text)) == count
    assert max(map(len, text[text.index("⎡") :].splitlines())) <= 70


@pytest.mark.parametrize(
    ("formula", "tex"),
    [
        ("sin(x)^2 + cos(2x)^3", r"\sin^{2} x + \cos^{3}(2 x)"),
        ("sin(x)^2*y", r"\sin^{2}(x)\,y"),
        ("ln(x)*e^x", r"\ln(x)\,\mathrm{e}^{x}"),
        ("x*log(x)", r"x \log x"),
        ("sigmoid(w*x)", r"\sigma(w\,x)"),
        ("sigma*sigmoid(x)", r"\sigma  \operatorname{sigmoid}(x)"),
    ],
)
def test_latex_is_written_as_by_hand_and_reads_back(formula, tex):
    derivation = symgd.derive(formula)
    assert f"f &= {tex}\n" in derivation.to_latex()
    assert symgd.derive(tex).gradient == derivation.gradient


def test_text_keeps_the_users_ln():
    assert "df/dx = ln(x) + 1" in text_of(symgd.derive("x*ln(x)"))


def test_sigma_in_latex_is_a_number_where_it_also_stands_alone():
    assert symgd.derive(r"\sigma(x + 1) + \sigma").fun([2, 3]) == 10


def test_values_at_a_point_are_exact_and_in_decimals():
    derivation = symgd.derive("x^2*sin(y)", at={"x": "sqrt(2)", "y": "pi/3"})
    root = sp.sqrt
    assert derivation.at.value == root(3)
    assert derivation.at.gradient == {"x": root(6), "y": 1}
    assert derivation.at.hessian["y", "x"] == root(2)
    assert "∂f/∂x = √6 ≈ 2.449489743 ∂f/∂y = 1 H = ⎡ √3 √2 ⎤ ⎣ √2 -√3 ⎦" in text_of(derivation)
    fields = json.loads(derivation.render("json"))["at"]
    assert fields["value"] == {"exact": "sqrt(3)", "decimal": pytest.approx(3**0.5)}


@pytest.mark.parametrize("third", ["1/3", Fraction(1, 3), sp.Rational(1, 3)])
def test_a_point_may_be_text_a_fraction_or_sympy(third):
    assert symgd.derive("x^2", at=third).at.value == sp.Rational(1, 9)


def test_constants_stay_in_the_values_at_a_point():
    found = symgd.derive("a*x^3 + exp(a*(x - 2))", wrt="x", at={"x": 2}).at
    assert found.gradient["x"] == 13 * sp.Symbol("a")


def test_a_model_and_a_vector_are_evaluated_at_a_point():
    small = symgd.derive("y = m*x", {"x": [1, 2, 3], "y": [2, 4, 7]}, at={"m": 1}).at
    assert (small.value, small.gradient["m"]) == (7, sp.Rational(-34, 3))
    x = np.arange(100.0)
    large = symgd.derive("y = m*x", {"x": x, "y": 2 * x}, at={"m": 1}).at
    assert float(large.hessian["m", "m"]) == pytest.approx(2 * np.mean(x**2))
    vector = symgd.derive("sum(v[i]^3, i = 1..2)", at={"v": [1, "1/2"]}).at
    assert vector.gradient == {"v[1]": 3, "v[2]": sp.Rational(3, 4)}


@pytest.mark.parametrize(
    ("formula", "first", "second"),
    [
        ("abs(x)", sp.nan, sp.nan),
        ("x*abs(x)", 0, sp.nan),
        ("abs(x)^3", 0, 0),
        ("floor(x)", sp.nan, sp.nan),
        ("x*sqrt(x)", 0, sp.nan),
    ],
)
def test_a_derivative_that_does_not_exist_is_undefined(formula, first, second):
    found = symgd.derive(formula, at=0).at
    assert (found.gradient["x"], found.hessian["x", "x"]) == (first, second)


@pytest.mark.parametrize(
    ("formula", "at", "message"),
    [
        ("x*y", {"x": 1}, "no value for y"),
        ("x*y", 1, "which variable"),
        ("x", {"x": 1, "z": 2}, "at names z"),
        ("x", {"x": "2q"}, "at for x is '2q'. Give a real number"),
        ("x", {"x": math.nan}, "Give a real number"),
        ("x", {"x": "9^9^9^9"}, "no finite value"),
        ("x", {}, "at is empty"),
        ("asin(x)", 2, "no finite value at x = 2"),
        ("tan(x)", "pi/2", "no finite value at x = pi/2"),
        ("1/(x^2 - 2)", "sqrt(2)", "no finite value"),
        ("y = m*x", {"m": 1}, "needs data"),
        ("sum(v[i]^2, i = 1..3)", {"v": [1, 2]}, "has 2 values. Give 3"),
    ],
)
def test_a_bad_point_is_refused(formula, at, message):
    with pytest.raises(symgd.InputError, match=re.escape(message)):
        symgd.derive(formula, at=at)


DATA = {"x": [1, 2, 3, 5], "y": [2, 4, 7, 9]}


@pytest.mark.parametrize(
    ("formula", "loss", "form"),
    [
        ("y = c + m*x", "squares", "m = (n Σ xᵢ yᵢ - (Σ xᵢ) Σ yᵢ)/(n Σ xᵢ² - (Σ xᵢ)²)"),
        ("y = c", "squares", "c = (1/n) Σ yᵢ"),
        ("y = m*x", "squares", "m = (Σ xᵢ yᵢ)/(Σ xᵢ²)"),
        ("y = a*x^2 - b*x + c", "squares", "θ = (Aᵀ A)⁻¹ Aᵀ z"),
        ("y = m*x", "poisson", "m = (Σ yᵢ)/(Σ xᵢ)"),
        ("y = exp(b)", "poisson", "b = log((1/n) Σ yᵢ)"),
    ],
)
def test_a_closed_form_is_shown_and_agrees_with_the_descent(formula, loss, form):
    derivation = symgd.derive(formula, DATA, loss=loss)
    assert form in text_of(derivation)
    for name, value in symgd.fit(formula, DATA, loss=loss).params.items():
        (shown,) = re.findall(rf"(?m)^ +{name} (?:= .* )?= (-?[0-9.]+)$", derivation.to_text())
        assert float(shown) == pytest.approx(value, rel=1e-8)


def test_a_singular_system_is_not_solved():
    assert "singular" in text_of(symgd.derive("y = m*x + c", {"x": [2, 2, 2], "y": [1, 2, 3]}))
    assert "Closed form" not in text_of(symgd.derive("y = m*x + 1", DATA, loss="poisson"))
