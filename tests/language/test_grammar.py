import math
import pickle

import numpy as np
import pytest
import sympy as sp
from hypothesis import given, settings
from hypothesis import strategies as st

import symgd
from symgd import InputError


def value(formula, **point):
    derivation = symgd.derive(formula)
    return derivation.fun([point[name] for name in derivation.variables])


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("2x", 6),
        ("3(x + 1)", 12),
        ("x(x + 1)", 12),
        ("2 sin(x)", 2 * math.sin(3)),
        ("1e-3x", 0.003),
        ("-x^2", -9),
        ("2^-x", 0.125),
        ("2^x^2", 512),
        ("x**2", 9),
        ("x/2/3", 0.5),
        ("x - -x", 6),
        ("|x - 5|", 2),
        ("||x| - 5|", 2),
        ("2|x||1 - x|", 12),
        ("x² − 2×x·π", 9 - 6 * math.pi),
        ("x⁻¹", 1 / 3),
        ("√(x + 1)", 2),
        ("2πx", 6 * math.pi),
        ("f(x) = x + 1", 4),
        ("e^x", math.exp(3)),
        ("ln(x) + log10(x) + log2(x)", math.log(3) + math.log10(3) + math.log2(3)),
        ("arctan(x) + cbrt(-9x)", math.atan(3) - 3),
        ("max(x, 1, 7) + min(x, 2)", 9),
        ("where(1 < x <= 3, x, 0) + step(x) + sign(-x)", 3),
        ("gamma(x) + erf(x) + erfc(x)", 3),
        ("sum(x^i, i = 0..2)", 13),
        ("007*x", 21),
    ],
)
def test_formulas_are_read_as_people_write_them(formula, expected):
    assert value(formula, x=3) == pytest.approx(expected, rel=1e-15)


def test_every_word_that_is_not_called_is_the_users():
    names = ["gamma", "lambda", "E", "I", "N", "S", "e", "sin", "θ", "µ", "μ", "import"]
    result = symgd.minimize(" + ".join(f"({name} - {k})^2" for k, name in enumerate(names)))
    assert result.params == pytest.approx({name: k for k, name in enumerate(names)})


def test_a_start_claims_the_name_of_a_constant():
    assert symgd.minimize("(e - 2)^2 + e^2 + (pi - 1)^2", {"e": 0, "pi": 0}).params == {
        "e": 1,
        "pi": 1,
    }


def test_typed_numbers_keep_every_digit_and_their_grouping():
    assert value("0.12345678901234567*x", x=1) == 0.12345678901234567
    assert value("exp(x - 800.5)", x=801) == math.exp(0.5)
    x = 1.7e9 + 0.00123405
    assert symgd.derive("(1000*(x - 1.7e9))^2").jac([x])[0] == pytest.approx(
        2e6 * (x - 1.7e9), rel=1e-15
    )


def test_nothing_is_cancelled_so_the_domain_stays():
    assert np.isnan([value("exp(log(x))", x=-1), value("sqrt(x)^2", x=-1)]).all()


@pytest.mark.parametrize(
    ("formula", "words"),
    [
        ("sine(x)", "Did you mean sin?"),
        ("1/2x", "1/2*x or 1/(2*x)"),
        ("e^2x", "e^(2*x)"),
        ("gamma x", "gamma(x)"),
        ("gamma^2(x)", "gamma(...)^2"),
        ("x 2", "operator is missing"),
        ("(x + 1", "never closed"),
        ("x + 1)", "no partner"),
        ("x +", "ends too early"),
        ("", "empty"),
        ("log(x, 2, 3)", "takes 1 argument"),
        ("x/0", "divides by zero"),
        ("x + log(-1)", "log(-1) is undefined"),
        ("x + 9^9^9^9", "overflows"),
        ("x + 1e999999999", "beyond floating point"),
        ("x > 1", "subject_to"),
        ("3 + 4", "no free parameter"),
        ("__import__('os').system('true')", "is not part of a formula"),
        ("(" * 5000 + "x" + ")" * 5000, "nest more than 100"),
        ("x^" * 5000 + "x", "nests more than 100"),
        ("x+" * 150_000 + "x", "limit is 200,000"),
        ("sum(x[i]^2, i = 1..10^12)", "10,000,000 terms"),
        ("sum(x[i/2]^2, i = 1..5)", "whole number"),
        ("sum(x[i], i = 1..n)", "n is the limit"),
        ("x[1] + x", "stands alone"),
        ("prod(x[i], x = 1..3)", "both a vector and the index"),
        ("\\theta + \\", "is not read"),
        ("i + sum(x[i], i = 1..3)", "stands outside"),
        ("*".join(f"sin(x + {k})" for k in range(1500)), "swell"),
    ],
    ids=lambda text: text[:25],
)
def test_a_bad_formula_gets_its_cause_and_its_fix(formula, words):
    with pytest.raises(InputError) as refusal:
        symgd.minimize(formula)
    assert words in str(refusal.value)


def test_an_error_points_at_the_place():
    with pytest.raises(InputError) as refusal:
        symgd.minimize("x^2 + sine(x)")
    formula, pointer = str(refusal.value).splitlines()[1:]
    assert formula[pointer.index("^") :] == "sine(x)"


def test_a_sympy_expression_is_a_formula_too():
    x, y = sp.symbols("x y", real=True)
    result = symgd.minimize(
        (x - sp.Rational(1, 3)) ** 2 + sp.cosh(y), {x: 1, y: 1}, subject_to=[y >= 1]
    )
    assert result.params == pytest.approx({"x": 1 / 3, "y": 1}, rel=1e-13)


def test_sympy_forms_keep_their_meaning():
    x = sp.Symbol("x")
    assert value(sp.log(x, 2, evaluate=False), x=8) == pytest.approx(3)
    assert value(sp.Heaviside(x, 0) + x, x=0) == 0
    with pytest.raises(InputError, match="same name"):
        symgd.derive(sp.Dummy("x") * sp.Dummy("x"))


def test_words_are_split_only_where_a_model_would_use_no_column():
    data = {"x": [0, 1, 2, 3], "y": [1, 6, 17, 34]}
    result = symgd.fit("y = ax^2 + bx + c", data)
    assert result.params == pytest.approx({"a": 3, "b": 2, "c": 1})
    assert "ax is read as a*x." in result.notes
    assert set(symgd.fit("y = ax*x^2 + c", data).params) == {"ax", "c"}


PIECES = [
    *"xy2(|)+-*/^,=<.[]`²√π ",
    "sin(",
    "max(",
    "where(",
    "sum(",
    "i=1..3)",
    "x[i]",
    "1e300",
    "0",
    "e",
    "log(",
    "dot(",
    "gamma(",
    *";\n#!{}_$",
    *["u = ", "u", "g(m) = ", "g(", "xy", "sinx", "ln ", "np.", "Sin[", "^(1/3)", "prod("],
    *["\\frac", "\\sqrt", "\\left|", "\\right|", "\\sum_{i=1}^3", "\\text{", "\\theta", "\\,"],
]


@settings(derandomize=True, max_examples=1500, deadline=None, database=None)
@given(st.lists(st.sampled_from(PIECES), max_size=10).map("".join) | st.text(max_size=12))
def test_any_text_gives_a_result_that_reads_back_or_an_input_error(text):
    try:
        derivation = pickle.loads(pickle.dumps(symgd.derive(text)))
    except InputError:
        return
    assert set(derivation.gradient) == set(derivation.to_dict()["gradient"])
    if derivation.problem.model is None:
        assert symgd.derive(derivation.to_dict()["formula"]).cost_formula == derivation.cost_formula
