"""Constraints and norms on whole vectors, and names that only the data can explain."""

import numpy as np
import pandas as pd
import pytest
import sympy as sp
from scipy.optimize import linprog

import symgd
from symgd.symbolic.convexity import Form, form_of
from symgd.symbolic.tree import Call, Times

RANDOM = np.random.default_rng(0)
DIET = {name: RANDOM.uniform(1, 5, shape) for name, shape in {"A": (3, 5), "b": 3, "c": 5}.items()}


def test_a_comparison_of_vectors_holds_for_each_entry():
    result = symgd.minimize("dot(c, x)", data=DIET, subject_to=["dot(A, x) >= b", "x >= 0"])
    oracle = linprog(DIET["c"], -DIET["A"], -DIET["b"])
    assert result.params["x"] == pytest.approx(oracle.x, abs=1e-9)
    assert result.multipliers[0] == pytest.approx(-oracle.ineqlin.marginals, abs=1e-9)
    assert result.multipliers[1] == pytest.approx(oracle.lower.marginals, abs=1e-9)
    assert result.to_dict()["gaps"][0] == pytest.approx(oracle.slack, abs=1e-9)


@pytest.mark.parametrize(
    ("formula", "options", "cost"),
    [
        ("sum(x[t]^2, t = 0..3)", {"subject_to": "x >= 1"}, 4),
        ("sum(x[i, j]^2, i = 1..3, j = 0..1)", {"subject_to": "x >= 1"}, 6),
        ("sum(x[t]^2, t = -4..-1)", {"subject_to": "sum(x) = 1"}, 1 / 4),
        ("sum(x[t]^2, t = 2..3) + dot(x, x)", {"data": {"r": [1] * 4}, "subject_to": "x >= r"}, 6),
        ("t + m", {"data": {"r": [1, 4, 7]}, "subject_to": ["-t <= r - m <= t", "m = 4"]}, 7),
        ("dot(x, x) + 1", {"start": [1, 2, 3]}, 1),
        ("sum(x)", {"bounds": ([1, 2], None)}, 3),
        ("‖x - r‖₂² + ‖r‖₁", {"start": {"x": [0, 0]}, "data": {"r": [3, -4]}}, 7),
        (r"\|x - r\|_2^2 + \|r\|_2", {"start": {"x": [0, 0]}, "data": {"r": [3, -4]}}, 5),
        ("(x - b[to[1] + 1])^2 + x", {"data": {"b": [1, 2, 3], "to": [2, 0]}}, 2.75),
        ("sum((w - w0)^2) + sum(w)", {"data": pd.DataFrame({"w0": [1, 2]})}, 2.5),
        ("dot(r, w) + dot(w, w)", {"data": pd.DataFrame({"w0": [1, 2], "r": [2, 4]})}, -5),
        ("sum((x[0, j] - x0[j] - x1[j])^2, j = 1..2)", {"data": {"x0": [1, 2], "x1": [1, 2]}}, 0),
    ],
)
def test_the_best_cost_is_that_of_the_indices_written_out(formula, options, cost):
    assert symgd.minimize(formula, **options).cost == pytest.approx(cost, abs=1e-9)


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("dot(c, x)", {"subject_to": "dot(A, x) - s = b"}, "s could be one number or a vector"),
        ("sum(c*x)", {"subject_to": "x <= c"}, "x could be one number or a vector"),
        ("dot(c, x)", {"subject_to": "dot(A, x) >= c"}, r">= c needs .* A has 3 rows"),
        ("dot(c, x)", {"subject_to": "x[i] <= c for i = 1..5"}, "c has 5 values .* no index"),
        ("dot(c, x)", {"subject_to": "sum(c[i]*x, i = 1..5) = 1"}, "also stands alone"),
        ("dot(c, x)", {"fixed": {"x[1]": 1}}, r"a constraint such as x\[1\] = 1"),
        ("c[1]*sum(x[t]^2, t = 2020..2023)", {"subject_to": "sum(x) = 1"}, "from 2020 to 2023"),
        ("dot(c, dot(S, x))", {}, "If it holds a matrix, give that in the data"),
        ("mean((x - c)^2)", {}, "no function mean"),
        ("max(c[i]*x[i], i = 1..5)", {}, r"t >= x\[i\] for"),
        ("‖x - c‖₃", {}, "order 1 or 2"),
        ("(x - c[1])₂", {}, "operator is missing before ₂"),
    ],
)
def test_what_could_be_misread_is_refused(formula, options, message):
    with pytest.raises(symgd.InputError, match=message):
        symgd.minimize(formula, data=DIET, **options)


@pytest.mark.parametrize("constraint", ["w >= 0", "w[2] >= 0"])
def test_a_model_keeps_to_constraints_on_its_vector(constraint):
    x = np.repeat(np.eye(2), 2, axis=0)
    result = symgd.fit("y = dot(w, x)", {"x": x, "y": [1, 3, -1, -2]}, subject_to=constraint)
    assert result.params["w"] == pytest.approx([2, 0], abs=1e-9)


def test_symbols_that_are_equal_but_not_identical_show_convexity():
    one, other = (sp.Symbol.__xnew__(sp.Symbol, "uncached") for _ in range(2))
    assert one is not other
    for product in (Times(one, other), Times(one, Call("log", other))):
        assert form_of(product, lambda _: Form(True, True, 0, 1), lambda _: False).convex
