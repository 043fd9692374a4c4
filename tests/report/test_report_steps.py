import mpmath
import pytest
import sympy as sp

import symgd
from symgd.report.notation.plain import Unicode
from symgd.report.steps import steps
from symgd.symbolic.convert import to_sympy
from symgd.symbolic.tree import Slope, substitute, walk

X, Y, Z = sp.symbols("x y z")
POINT = (0.7, 1.3, 0.4)


def function_of(expr):
    return sp.lambdify((X, Y, Z), to_sympy(expr), "mpmath")


def value(line, variable):
    """Derivatives that are still to be taken are found by finite differences, at 40 digits."""
    orders = [int(symbol == variable) for symbol in (X, Y, Z)]
    with mpmath.workdps(40):
        taken = {
            node: sp.Float(mpmath.diff(function_of(node.args[0]), POINT, orders), 40)
            for node in walk([line])
            if isinstance(node, Slope)
        }
        return float(function_of(substitute(line, taken))(*map(mpmath.mpf, POINT)))


@pytest.mark.parametrize("seed", range(40))
def test_every_line_equals_the_finite_difference_and_the_last_is_what_is_compiled(
    seed, random_formula
):
    problem = symgd.derive(random_formula(seed)).problem
    variable = (X, Y, Z)[seed % 3]
    posed, *lines = (step.expr for step in steps(problem.term, variable))
    expected = value(posed, variable)
    assert [value(line, variable) for line in lines] == pytest.approx(
        [expected] * len(lines), 1e-12
    )
    assert lines[-1] is problem.partials[variable.name]


def shown(formula):
    notation = Unicode()
    lines = list(steps(symgd.derive(formula).problem.term, X, "d"))[1:]
    return [(notation(line), notation.text(reason)) for line, reason in lines]


def test_each_line_names_the_rule_that_led_to_it():
    assert shown("x^2*sin(3x)") == [
        ("d/dx[x²] sin(3 x) + x² d/dx[sin(3 x)]", "product rule"),
        ("2 x sin(3 x) + x² cos(3 x) d/dx[3 x]", "power rule; chain rule with inner 3 x"),
        ("2 x sin(3 x) + 3 x² cos(3 x)", "slope of a linear term"),
    ]


@pytest.mark.parametrize(
    ("formula", "rule"),
    [
        ("x^2 + sin(x)", "sum rule"),
        ("sin(x)/x", "quotient rule"),
        ("2^x", "exponential rule"),
        ("x^x", "general power rule"),
        ("e^x", "derivative of exp"),
        ("where(x < 0, x^2, x^3)", "each case in turn"),
    ],
)
def test_the_first_rule_is_that_of_the_outermost_operation(formula, rule):
    assert shown(formula)[0][1] == rule


def test_constant_factors_and_terms_take_no_line_of_their_own():
    assert shown("5 + 3x^4/7") == [("12 x³/7", "power rule")]


def test_a_very_deep_derivation_is_cut_short_but_ends_in_the_derivative():
    problem = symgd.derive("sin(" * 40 + "x" + ")" * 40).problem
    lines = list(steps(problem.term, X))
    assert len(lines) <= 12
    assert lines[-1].expr is problem.partials["x"]
