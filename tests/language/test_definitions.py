"""Formulas of several lines."""

import pickle

import numpy as np
import pytest
import sympy as sp

import symgd
from symgd import InputError
from symgd.report.sections.subject import Subject
from symgd.symbolic.convert import to_sympy

X = np.linspace(0, 20, 81)
PEAKS = {"x": X, "y": 3 * np.exp(-((X - 6) ** 2) / 2) + 2 * np.exp(-((X - 12) ** 2) / 4.5) + 0.5}
NETWORK = "z1 = w1*x + b; h = tanh(z1); z2 = w2*h + w1*x; a = sigmoid(z2); L = (a - y)^2 + w2^2"


@pytest.mark.parametrize(
    ("formula", "value"),
    [
        ("u = x + 1; u^2", 16),
        ("u = x + 1  # shifted\n\n# the cost\nu^2", 16),
        ("v = u^2; u = x + 1; cost = v", 16),
        ("u = x +\r\n 1\r\n(u\n - 1)*u\n + 4", 16),
        ("u = x + 1; -u^2;", -16),
        ("g(x) = x^2; g(g(x - 1))", 16),
        ("g(x) = x + u; u = 2*x; g(10)", 16),  # the x of u is the outer one
        ("e = x + 1; e^2", 16),
        ("relu(u) = u^2; relu(x + 1)", 16),
        ("n = 3; r[i] = x + i; sum(r[i], i = 1..n) + 1", 16),
        ("p = 4/3; (x - 11)^p", 16),
    ],
)
def test_definitions_are_written_into_the_last_line(formula, value):
    assert symgd.derive(formula).fun([3]) == pytest.approx(value)


@pytest.mark.parametrize(
    ("formula", "words"),
    [
        ("x^2\ny^2", "operator is missing"),
        ("(x\ny)", "operator is missing"),
        ("a = b; b = a + x; a", "in terms of itself"),
        ("g(u) = g(u - 1); g(x)", "in terms of itself"),
        ("a = x; a = 2; a", "defined twice"),
        ("g(a, b) = a*b; g(x)", "Give it 2 arguments"),
        ("g(a, a) = a; g(x, x)", "argument twice"),
        ("g(a) = a; g + x", "Write g(...)"),
        ("x + y = 1; x*y", "subject_to"),
        ("u = 2*x; u[1]", "plain name"),
        ("u0 = x;" + "".join(f"u{k + 1} = u{k}*u{k};" for k in range(40)) + "u40", "parts"),
        (
            "".join(f"g{k + 1}(u) = g{k}(g{k}(u));" for k in range(40)) + "g0(u) = u + 1; g40(x)",
            "deep",
        ),
    ],
    ids=lambda text: text[:25],
)
def test_bad_lines_get_their_cause(formula, words):
    with pytest.raises(InputError) as refusal:
        symgd.minimize(formula)
    assert words in str(refusal.value)


def test_a_defined_name_takes_no_start():
    with pytest.raises(InputError, match="u is defined by a line"):
        symgd.minimize("u = 2*x; u^2", {"u": 1})


def test_constraints_use_the_definitions_and_keep_their_names():
    result = symgd.minimize(
        "V = pi*r^2*h; A = 2*pi*r^2 + 2*pi*r*h", subject_to="V = 2*pi", bounds=(0, None)
    )
    assert result.params == pytest.approx({"h": 2, "r": 1})
    assert result.to_dict()["constraints"] == ["V = 2*pi"]


def test_a_fit_finds_the_observed_line_wherever_it_stands():
    result = symgd.fit(
        "y = a*g(m1, s1) + b*g(m2, s2) + c; g(m, s) = exp(-(x - m)^2/(2*s^2)); gap = |m2 - m1|",
        PEAKS,
        derived=["gap", "twice = 2*gap"],
    )
    assert sorted([result.params["m1"], result.params["m2"]]) == pytest.approx([6, 12])
    assert [quantity.value for quantity in result.derived.values()] == pytest.approx([6, 12])
    assert result.predict(x=6.0).value == pytest.approx(PEAKS["y"][24])
    again = symgd.fit(pickle.loads(pickle.dumps(result)).to_dict()["formula"], PEAKS)
    assert again.params == pytest.approx(result.params)


def test_a_model_none_of_whose_lines_is_observed_is_refused():
    with pytest.raises(InputError, match="signal"):
        symgd.fit("half = 1/k; signal = a*exp(-k*x)", PEAKS)


@pytest.mark.parametrize(
    "formula",
    [
        NETWORK,
        "g(u, v) = u*exp(v) + k; k = x*y; p = g(x, y)/g(y, k); p*sin(p) + k",
        "n = 3; h = x/n; s = sum(h*i*y, i = 1..n); s^2 + h",
    ],
)
def test_the_derivatives_that_keep_the_names_are_those_that_run(formula):
    derivation = symgd.derive(formula, hessian=True)
    subject = Subject(derivation.problem, derivation.options, None)
    point = np.linspace(0.3, 0.9, len(derivation.variables))
    at = dict(zip(sp.symbols(derivation.variables), point, strict=True))

    def value(named):
        return float(to_sympy(derivation.problem.written.expanded(named)).doit().subs(at))

    names = derivation.variables
    assert [value(subject.partials[name]) for name in names] == pytest.approx(derivation.jac(point))
    second = [[value(subject.second_partial(a, b)) for b in names] for a in names]
    assert second == pytest.approx(derivation.hess(point))


def test_a_derivation_reads_as_backpropagation():
    report = symgd.derive("z = w*x + b; a = sigmoid(z); L = (a - y)^2", wrt=["w", "b"]).to_text()
    steps = ["∂L/∂a =", "∂a/∂z =", "= a (1 - a)", "∂L/∂z = ∂L/∂a ∂a/∂z", "∂L/∂w = ∂L/∂z ∂z/∂w"]
    places = [report.index(step) for step in steps]
    assert places == sorted(places)
    assert "∂L/∂w = 2 a x (a - y) (1 - a)" in report


def test_the_gradient_of_a_model_keeps_its_names_and_names_the_residual():
    report = symgd.derive("u = exp(-k*x); y = a*u", PEAKS).to_text()
    assert "rᵢ = yᵢ - a uᵢ" in report
    assert "∂J/∂k = (2/n) Σ rᵢ a xᵢ uᵢ" in report


def test_a_derivation_has_a_page_with_no_pictures():
    page = symgd.derive(NETWORK).to_html()
    assert "<math" in page and "<img" not in page


def test_paths_through_several_lines_are_added():
    assert "∂L/∂w1 = ∂L/∂z1 ∂z1/∂w1 + ∂L/∂z2 ∂z2/∂w1" in symgd.derive(NETWORK).to_text()
